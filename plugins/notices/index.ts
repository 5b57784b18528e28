import { createHash, randomUUID } from 'node:crypto'
import fp from 'fastify-plugin'
import { defineTool, Type, type Gangway, type GangwayEvent, type Static } from 'gangway-mcp/plugin'
import { fold, FORMATS, toRequest, type Notice } from './formats.js'
import { tellUntoldReplies } from './untold-replies.js'

const DEFAULT_EVENTS = ['need.opened', 'task.replied', 'agent.finished', 'job.ended']
const OTHER_EVENTS = [
  'need.closed',
  'file.received',
  'computer.offline',
  'computer.online',
  'audit.head',
]

const Destination = Type.Object({
  url: Type.String({
    pattern: '^https?://',
    description: 'An ntfy topic or a webhook: http(s)://…',
  }),
  format: Type.Enum(FORMATS, { default: 'json' }),
  key: Type.Optional(Type.String({ description: 'Sent as a bearer token.' })),
  events: Type.Array(
    Type.String({ pattern: '^[\\w-]+(\\.[\\w-]+)+$', description: 'Such as need.opened.' }),
    { default: DEFAULT_EVENTS, description: 'The types of event to send.' },
  ),
})

export const options = Type.Object({
  to: Type.Array(Destination, { default: [], maxItems: 20, description: 'Where notices go.' }),
})

export default fp<Static<typeof options>>(
  async (app, { to }) => {
    const { gangway } = app
    const repeat = to.findIndex((each, at) =>
      to.slice(0, at).some((other) => channelOf(other) === channelOf(each)),
    )
    if (repeat >= 0) {
      const text = 'has the url and format of an earlier one. List it once, with all of its events.'
      throw gangway.mistake(['to', repeat], text)
    }
    const destinations = to.map((settings, index) => open(gangway, settings, `to.${index}`))
    const wantingReplies = destinations.filter(({ events }) => events.includes('task.replied'))
    app.addHook('onReady', async () => tellUntoldReplies(gangway, wantingReplies))
    gangway.addGatewayCheck(() => destinations.flatMap(({ check }) => check()))
    gangway.addTools([
      defineTool({
        name: 'test_notices',
        title: 'Send a test notice',
        description: 'Sends one notice to each destination now, and says how each answered.',
        effect: 'control',
        ownerOnly: true,
        input: Type.Object({}),
        output: Type.Object({
          destinations: Type.Array(
            Type.Object({ name: Type.String(), ok: Type.Boolean(), detail: Type.String() }),
          ),
        }),
        run: async (_, { signal }) => ({
          destinations: await Promise.all(destinations.map(({ test }) => test(signal))),
        }),
      }),
    ])
  },
  { name: 'notices' },
)

function open(gangway: Gangway, settings: Static<typeof Destination>, place: string) {
  const { url, format, key, events } = settings
  const webhook = gangway.webhook(`${place}.url`, url, key)
  // The rest of the URL is a secret.
  const name = `${place} (${format}, ${new URL(url).host})`
  const send = (notice: Notice, { id, signal }: { id: string; signal: AbortSignal }) => {
    // An earlier version may have left it in the outbox unmasked.
    const { body, headers } = toRequest(format, gangway.mask(notice), id)
    return webhook.deliver(body, headers, signal)
  }
  const channel = channelOf(settings)
  const outbox = gangway.outbox(channel, send, format === 'json' ? {} : { fold })
  const tell = (event: GangwayEvent, id?: string) => {
    if (deservesNotice(event, events)) outbox.add(event, id)
  }
  gangway.events.subscribe(channel, tell)

  return {
    channel,
    events,
    tell,
    check: () => {
      const failing = outbox.failing()
      if (!failing) return []
      const detail = `Notices that ${name} has not accepted: ${failing.count} (${failing.problem}).`
      const fix =
        'Check its url under notices, then run `gangway notices test`. They are retried for a week.'
      return [{ name: 'notices', ok: false, detail, fix }]
    },
    test: (signal: AbortSignal) => {
      const summary = 'This is a test. Notices from Gangway will arrive here.'
      const notice = { id: 0, type: 'notices.test', time: new Date().toISOString(), summary }
      return send(notice, { id: randomUUID(), signal }).then(
        () => ({ name, ok: true, detail: `It was accepted.${spellingAdvice(events)}` }),
        (error: unknown) => ({ name, ok: false, detail: String(error) }),
      )
    },
  }
}

/** Named for where it leads, so that reordering the list neither loses nor repeats a notice. */
function channelOf({ format, url }: Static<typeof Destination>): string {
  return createHash('sha256').update(`${format} ${url}`).digest('hex').slice(0, 16)
}

/** A misspelt type would silence a destination. It cannot be refused, since a plugin may make any type. */
function spellingAdvice(types: string[]): string {
  const unknown = types.filter((type) => ![...DEFAULT_EVENTS, ...OTHER_EVENTS].includes(type))
  if (unknown.length === 0) return ''
  return ` Gangway itself makes no ${unknown.join(' or ')} event, so check the spelling under events.`
}

/** One cause makes one notice: where it also opened a need, the need's notice is the one. */
function deservesNotice({ type, quiet, raisesNeed }: GangwayEvent, types: string[]): boolean {
  return types.includes(type) && !quiet && !(raisesNeed && types.includes('need.opened'))
}
