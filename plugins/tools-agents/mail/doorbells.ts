import { setMaxListeners } from 'node:events'
import type { Gangway, Posted, Webhook } from 'gangway-mcp/plugin'
import { normalise } from '../roster/match.js'
import type { Roster } from '../roster/roster.js'
import { fieldAt, oneLine, parseJson, textAt } from '../sources/fields.js'
import type { Agent } from '../sources/source.js'
import type { MailOptions } from './options.js'
import type { Database } from './tables.js'
import type { Ring, Task, Tasks } from './tasks.js'

const HOUR_MS = 3_600_000
/** xAI's limits on runs: for one routine, and for all of an account's. */
const RINGS_AN_HOUR = { each: 200, all: 300 }
const PAUSE_WHEN_LIMITED_MS = 60_000

export interface RingOutcome {
  doorbell: Ring
  note?: string
}

interface Bell {
  /** Its key in the config. */
  label: string
  webhook: Webhook
  secrets: string[]
  limitedUntil: number
}

/** The webhook routines that make a Bot work now, and wake its computer. */
export class Doorbells {
  readonly #bells: Bell[]
  readonly #ringing = new Map<number, Promise<RingOutcome>>()
  readonly #stop = new AbortController()

  constructor(
    private readonly gangway: Gangway,
    options: MailOptions['doorbells'],
    private readonly roster: Roster,
    private readonly tasks: Tasks,
    private readonly db: Database,
  ) {
    setMaxListeners(0, this.#stop.signal)
    this.#bells = Object.entries(options).map(([label, { url, key: typed = '' }]) => {
      const key = typed.trim().replace(/^Bearer +/i, '')
      const webhook = gangway.webhook(`doorbells.${label}.url`, url, key)
      const { href, pathname, search } = new URL(url)
      const secrets = [key, href, pathname, search].filter((secret) => secret.length > 1)
      return { label, webhook, secrets, limitedUntil: 0 }
    })
  }

  has(agentId: string): boolean {
    return this.#bellOf(agentId) !== undefined
  }

  /** The agents that have a doorbell. */
  among(agents: readonly Agent[]): Agent[] {
    const owners = this.#bells.map(({ label }) => this.#agentsOf(label))
    const ids = new Set(owners.map(([agent, other]) => (other ? undefined : agent?.id)))
    return agents.filter(({ id }) => ids.has(id))
  }

  /** The doorbells that belong to no agent, or whose name several share, with those agents. */
  unmatched(): { label: string; agents: Agent[] }[] {
    return this.#bells
      .map(({ label }) => ({ label, agents: this.#agentsOf(label) }))
      .filter(({ agents }) => agents.length !== 1)
  }

  /** Rings for a task if that is still owed, and says how its ring went. */
  async ring(task: Task): Promise<RingOutcome> {
    const ringing = this.#ringing.get(task.id)
    if (ringing) return ringing
    const { doorbell, ringNote } = this.tasks.reload(task)
    if (doorbell !== null) return { doorbell, note: ringNote ?? undefined }
    if (!this.gangway.paused) return this.#ringFor(task, [task])
    return { doorbell: 'none', note: 'The doorbell will be rung when the owner resumes.' }
  }

  /** Rings once for each agent whose ring was put off by a crash, a pause or a failed delivery. */
  async ringOwed(isDue: (task: Task) => boolean): Promise<void> {
    if (this.gangway.paused) return
    const owed = this.tasks.owedRings().filter(isDue)
    const newest = new Map(owed.map((task) => [task.agentId, task]))
    const sameAgent = ({ agentId }: Task) => owed.filter((task) => task.agentId === agentId)
    await Promise.all([...newest.values()].map((task) => this.#ringFor(task, sameAgent(task))))
  }

  async close(): Promise<void> {
    this.#stop.abort()
    await Promise.allSettled(this.#ringing.values())
  }

  #ringFor(task: Task, covered: readonly Task[]): Promise<RingOutcome> {
    const record = ({ doorbell, note }: RingOutcome) =>
      this.tasks.transaction(() => {
        for (const each of covered) this.tasks.update(each, { doorbell, ringNote: note ?? null })
      })
    // Recorded as unknown before the request, so that a crash during it does not cause a second ring.
    record(unknown('the gateway stopped'))
    const ringing = this.#post(task)
      .then((rang) => {
        record(rang)
        return rang
      })
      .finally(() => covered.forEach(({ id }) => this.#ringing.delete(id)))
    for (const { id } of covered) this.#ringing.set(id, ringing)
    return ringing
  }

  async #post({ agentId, taskId }: Task): Promise<RingOutcome> {
    const bell = this.#bellOf(agentId)
    if (!bell) return { doorbell: 'none' }
    const limitedMs = Math.max(0, bell.limitedUntil - performance.now())
    const waitMs = limitedMs || this.#countRing(bell.label)
    if (waitMs > 0)
      return failed(`it is at its rate limit for ${Math.ceil(waitMs / 60_000)} more minute(s)`)

    const body = JSON.stringify({ event: 'gangway.task', taskId })
    const headers = { 'content-type': 'application/json' }
    const posted = await bell.webhook.post(body, headers, this.#stop.signal)
    if (posted.answered && isRateLimit(posted)) {
      const pauseMs = Math.min(posted.retryAfterMs ?? PAUSE_WHEN_LIMITED_MS, HOUR_MS)
      bell.limitedUntil = performance.now() + pauseMs
    }
    return ringOutcome(posted, bell.secrets)
  }

  /**
   * Counts one ring and returns 0, or, at either limit, the milliseconds to wait. Rings are stored,
   * because xAI goes on counting while the gateway restarts.
   */
  #countRing(doorbell: string): number {
    const now = Date.now()
    this.db.prepare('DELETE FROM agents_rings WHERE time <= ?').run(now - HOUR_MS)
    const all = this.db
      .prepare<[], { doorbell: string; time: number }>('SELECT * FROM agents_rings ORDER BY time')
      .all()
    const own = all.filter((ring) => ring.doorbell === doorbell)
    const inTheWay = own.at(-RINGS_AN_HOUR.each) ?? all.at(-RINGS_AN_HOUR.all)
    if (inTheWay) return inTheWay.time + HOUR_MS - now
    this.db.prepare('INSERT INTO agents_rings VALUES (?, ?)').run(doorbell, now)
    return 0
  }

  #bellOf(agentId: string): Bell | undefined {
    const isOnlyFor = ({ label }: Bell) => {
      const [agent, ...others] = this.#agentsOf(label)
      return agent?.id === agentId && others.length === 0
    }
    const byId = this.#bells.find(({ label }) => normalise(label) === agentId.toLowerCase())
    return byId ?? this.#bells.find(isOnlyFor)
  }

  #agentsOf(label: string): Agent[] {
    const typed = normalise(label)
    const all = this.roster.remembered()
    const byId = all.filter(({ id }) => id.toLowerCase() === typed)
    const matches =
      byId.length > 0 ? byId : all.filter(({ name }) => name && normalise(name) === typed)
    return [...new Map(matches.map((agent) => [agent.id, agent])).values()]
  }
}

function isRateLimit({ status, body }: { status: number; body: string }): boolean {
  return status === 429 || (status === 400 && /rate|limit|too many/i.test(body))
}

/** A run started only if the answer is a 2xx without `success: false`. */
function ringOutcome(posted: Posted, secrets: readonly string[]): RingOutcome {
  if (!posted.answered) return (posted.maybeArrived ? unknown : failed)(posted.cause)
  const { status } = posted
  // These come from a proxy that lost touch with the service, which may have acted.
  if (status === 502 || status === 504) return unknown(`HTTP ${status}`)
  const answer = parseJson(posted.body)
  if (status < 300 && fieldAt(answer, 'success') !== false) return { doorbell: 'rung' }

  const hint = status === 401 || status === 403 ? 'its key was refused' : 'is the routine enabled?'
  const reason = secrets.reduce(
    (text, secret) => text.replaceAll(secret, '[hidden]'),
    textAt(answer, 'error') ?? hint,
  )
  return failed(`HTTP ${status}: ${oneLine(reason, 200)}`)
}

function failed(reason: string): RingOutcome {
  const note = `The doorbell did not ring (${reason}). To ring again, repeat send_task with the same taskId.`
  return { doorbell: 'failed', note }
}

function unknown(reason: string): RingOutcome {
  const note = `The doorbell may or may not have rung (${reason}), and will not be rung again for this task.`
  return { doorbell: 'unknown', note }
}
