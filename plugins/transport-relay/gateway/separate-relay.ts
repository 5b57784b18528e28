import { createServer } from 'node:http'
import type { Duplex } from 'node:stream'
import type { FastifyInstance } from 'fastify'
import type { Check } from 'gangway-mcp/plugin'
import { dial } from '../wire/dial.js'
import type { Call, Decline } from '../wire/frames.js'
import type { Identity } from '../wire/identity.js'
import { MAX_STREAMS_PER_GATEWAY } from '../wire/limits.js'
import { pathOf } from '../wire/paths.js'
import type { RelayedComputers } from './computers.js'
import { Registration } from './registration.js'
import { UnverifiedStreams } from './unverified-streams.js'

/** Each holds a copy of the installer until it has been read. */
const MAX_DOWNLOADS = 32

interface Settings {
  url: string
  key: string | undefined
  publish: boolean
}

/** Registers at a relay and answers its calls. Nothing that the relay says is taken on trust. */
export function useSeparateRelay(
  app: FastifyInstance,
  { url, key, publish }: Settings,
  identity: Identity,
  computers: RelayedComputers,
): Registration {
  const { gangway, log } = app
  const mcpUrl = url + pathOf('mcp', identity.id)
  const dialIn = gangway.dialIn('relay')
  const published = publish ? dialIn.publish(mcpUrl) : undefined
  const downloads = installerServer((hash) => dialIn.installer(hash))
  const streams = new Set<Duplex>()
  let dialling = 0
  let isClosed = false

  /** What to do with a call's stream, or why not to open one. */
  const route = ({ purpose, computer }: Call): ((stream: Duplex) => void) | Decline['reason'] => {
    if (streams.size + dialling >= MAX_STREAMS_PER_GATEWAY) return 'busy'
    if (purpose === 'http') return published?.wanted ? (it) => published.accept(it) : 'offline'
    if (!computers.hasAny) return 'unknown'
    if (purpose === 'enrol') return (it) => computers.enrol(it)
    if (purpose === 'download') return downloads
    const name = computers.identify(computer ?? '')
    return name === undefined ? 'unknown' : (it) => computers.link(name, it)
  }

  const answer = async (ticket: string, take: (stream: Duplex) => void) => {
    dialling++
    const stream = await dial(url + pathOf('answer', identity.id, ticket)).finally(() => dialling--)
    if (isClosed || stream.destroyed) return void stream.destroy()
    streams.add(stream.on('close', () => streams.delete(stream)))
    take(stream)
  }

  const wanted = () => computers.hasAny || published?.wanted === true
  const registration = new Registration({
    url,
    identity,
    relayKey: key,
    wanted,
    receive(call) {
      const take = route(call)
      if (typeof take === 'string') return take
      answer(call.ticket, take).catch((error: unknown) =>
        log.debug({ err: error }, 'a call from the relay could not be answered'),
      )
      return undefined
    },
    onChange(trouble) {
      if (trouble) log.warn(trouble.message)
      else log.info({ relay: url, id: identity.id }, 'registered at the relay')
    },
  })

  gangway.addGatewayCheck(() => {
    const { trouble } = registration
    const checks: Check[] = []
    if (!wanted()) {
      const detail = `Not connected to ${url}, for nothing needs it. The gateway’s id is ${identity.id}.`
      checks.push({ name: 'relay', ok: true, detail })
    } else if (trouble) {
      checks.push({ name: 'relay', ok: false, detail: trouble.problem, fix: trouble.fix })
    } else {
      checks.push({ name: 'relay', ok: true, detail: `Registered at ${url} as ${identity.id}.` })
    }
    if (published?.wanted === false) {
      const fix = 'Run `gangway token create --name NAME --remote`.'
      const detail = `${mcpUrl} is offline, for no token could be used there.`
      checks.push({ name: 'publish', ok: false, optional: true, detail, fix })
    } else if (published && !trouble) {
      checks.push({ name: 'publish', ok: true, detail: `Published at ${mcpUrl}` })
    }
    return checks
  })
  app.addHook('onReady', async () => registration.start())
  app.addHook('preClose', async () => {
    isClosed = true
    registration.stop()
    for (const stream of streams) stream.destroy()
  })
  return registration
}

/** A server of its own, so that a gateway which is not published shows the relay nothing else. */
function installerServer(find: (hash: string) => string | undefined) {
  const room = new UnverifiedStreams(MAX_DOWNLOADS)
  const server = createServer(({ url = '' }, response) => {
    const installer = find(url.slice(1))
    response.writeHead(installer ? 200 : 404, { 'content-type': 'text/plain', connection: 'close' })
    response.end(installer ?? 'No such installer. Run `gangway enroll` again.\n')
  })
  server.maxRequestsPerSocket = 1
  return (stream: Duplex) => void server.emit('connection', room.admit(stream))
}
