// Where the soak's notices go: a healthy webhook, and three that misbehave for the whole run.
import { until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const ACCEPT = [200]
const REFUSALS_PER_NOTICE = 3
/** The gateway waits 10 s for an answer, so this leaves it as long again to catch up. */
const HANG_EVERY_MS = 20_000
/** Under five a minute, so that the gateway's own limit adds no wait at the end of the run. */
const REST_MS = 13_000
/** Attempts that were cut short lengthen the back-off too. */
const TOLD_WITHIN_MS = 150_000

/** Each makes a function that answers a request, given the notice's key. */
const BEHAVIOURS = {
  healthy: () => () => ACCEPT,
  failing() {
    const attempts = new Map()
    return (key) => {
      attempts.set(key, (attempts.get(key) ?? 0) + 1)
      return attempts.get(key) > REFUSALS_PER_NOTICE ? ACCEPT : [503]
    }
  },
  hanging() {
    let hungAt = -Infinity
    return () => {
      if (performance.now() - hungAt < HANG_EVERY_MS) return ACCEPT
      hungAt = performance.now()
      return new Promise(() => {})
    }
  },
  limiting() {
    let openAt = 0
    return () => {
      const seconds = Math.ceil((openAt - performance.now()) / 1000)
      if (seconds > 0) return [429, { error: 'limit reached' }, { 'retry-after': seconds }]
      openAt = performance.now() + REST_MS
      return ACCEPT
    }
  },
}

/** Each has its `settings` for the config, the requests that it `accepted` by key, and a count of `refused`. */
export function startDestinations(t) {
  const start = async ([name, behave]) => {
    const hook = await startWebhook(t)
    const format = name === 'limiting' ? 'ntfy' : 'json'
    const settings = { url: hook.url, format, events: ['need.opened'] }
    const destination = { name, settings, accepted: new Map(), refused: 0 }
    const answerTo = behave()
    hook.answer = (request) => {
      const key = request.headers['idempotency-key']
      const answer = answerTo(key)
      if (answer === ACCEPT) destination.accepted.set(key, request)
      else destination.refused++
      return answer
    }
    return destination
  }
  return Promise.all(Object.entries(BEHAVIOURS).map(start))
}

/** Each of `failures`, the ids of calls whose jobs failed, must open a need, and every need must be told. */
export async function auditNotices({ gateway, destinations }, failures) {
  const opened = "SELECT body FROM events WHERE type = 'need.opened'"
  const healthy = destinations.find(({ name }) => name === 'healthy')
  // A long run makes more events than are kept, so the earliest are known only from their notices.
  const readNeeds = () => {
    const stored = gateway.withStore(({ db }) => db.prepare(opened).pluck().all())
    const told = [...healthy.accepted.values()].map(({ body }) => body)
    const needs = [...stored, ...told].map((body) => JSON.parse(body).need)
    return [...new Map(needs.map((need) => [need.id, need])).values()]
  }
  const findViolations = () => {
    const needs = readNeeds()
    const causes = new Set(needs.map(({ summary }) => /call-\d+/.exec(summary)?.[0]))
    return [
      ...failures.filter((id) => !causes.has(id)).map((id) => `${id} failed, and opened no need`),
      ...destinations
        .map((destination) => [destination.name, countUntold(destination, needs)])
        .filter(([, untold]) => untold > 0)
        .map(([name, untold]) => `${untold} of ${needs.length} needs were never told (${name})`),
    ]
  }
  await until(() => findViolations().length === 0, 'every notice', TOLD_WITHIN_MS).catch(() => {})
  return findViolations()
}

/** A 429 may follow each notice that is accepted. A restart or a jump of the clock may cost a few more. */
export function auditRests({ destinations }, faults) {
  const { accepted, refused } = destinations.find(({ name }) => name === 'limiting')
  const isHeeded = refused <= accepted.size + 3 * faults
  return isHeeded ? [] : [`Retry-After was not heeded: ${refused} requests came too early`]
}

function countUntold({ settings, accepted }, needs) {
  const requests = [...accepted.values()]
  if (settings.format === 'json') {
    const told = new Set(requests.map(({ body }) => JSON.parse(body).need.id))
    return needs.filter(({ id }) => !told.has(id)).length
  }
  // A folded notice lists only ten, so all that can be checked is the count in its title.
  const counts = requests.map(({ headers }) =>
    Number(/^(\d+) things/.exec(headers.title)?.[1] ?? 1),
  )
  return counts.reduce((untold, count) => untold - count, needs.length)
}
