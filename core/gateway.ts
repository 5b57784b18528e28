import { setImmediate as nextTurn } from 'node:timers/promises'
import Fastify, {
  LogController,
  type FastifyBaseLogger,
  type FastifyInstance,
  type onRequestHookHandler,
} from 'fastify'
import { DAY_MS, MINUTE_MS } from '../protocol/time-units.js'
import type { Address } from './config/address.js'
import type { Config } from './config/config.js'
import { upgradeKeepers } from './enrolment/upgrades.js'
import { reportPresence } from './events/presence.js'
import { announceHead } from './oversight/audit.js'
import { announceLoaded, loadPlugins } from './plugins/loader.js'
import { loadedPlugins } from './plugins/modules.js'
import { codeOf, GangwayError, messageOf } from '../protocol/errors.js'
import { Loop } from '../protocol/loop.js'
import { registerServices, type Services } from './services.js'
import { Store } from './store/store.js'

const BODY_DEADLINE_MS = 120_000
const PLUGIN_DEADLINE_MS = 30_000
const PRUNE_INTERVAL_MS = MINUTE_MS

export interface Gateway {
  core: Services & { log: FastifyBaseLogger }
  /** Ends the calls in flight with honest outcomes, then lets go of everything. */
  close(): Promise<void>
}

/** Builds the gateway with its plugins. Nothing listens or connects until it is started. */
export async function buildGateway(config: Config, shared?: Store) {
  const store = shared ?? new Store(config.dataDir)
  const app = Fastify({
    logger: {
      level: config.settings.logLevel,
      stream: { write: (line) => process.stderr.write(maskedLine(line, config)) },
      base: undefined,
      timestamp: () => `,"time":"${new Date().toISOString()}"`,
      formatters: { level: (level) => ({ level }) },
    },
    // A URL may hold a sign-in code, and the audit log already has every call.
    logController: new LogController({ disableRequestLogging: true }),
    childLoggerFactory: (logger) => logger,
    trustProxy: 'loopback',
    pluginTimeout: PLUGIN_DEADLINE_MS,
    forceCloseConnections: true,
    routerOptions: { ignoreTrailingSlash: true },
  })
  try {
    app.addHook('onRequest', limitBodyTime)
    app.get('/healthz', () => ({ ok: true }))
    const { core } = await registerServices(app, config, store)
    const startPlugins = await loadPlugins(app, core)
    core.fleet.assemble()
    announceLoaded(core)
    return { app, core, startPlugins }
  } catch (error) {
    if (!shared) store.close()
    throw error
  }
}

/** Builds a gateway, listens, and connects to its computers. The store must hold the folder's lock. */
export async function runGateway(config: Config, store: Store): Promise<Gateway> {
  const { app, core, startPlugins } = await buildGateway(config, store)
  const { audit, fleet, pipeline, connectWork, events, needs, outboxes, approvals } = core
  const stopReporting = fleet.links.map((link) => reportPresence(link, store, events))
  let closing: Promise<void> | undefined
  const close = async () => {
    await pruning.stop()
    for (const stop of stopReporting) stop()
    await pipeline.drain()
    await nextTurn() // The last replies are written.
    const queuesStopped = core.queues.stop()
    for (const link of fleet.links) link.stop()
    await queuesStopped
    await events.stop()
    await outboxes.close()
    await app.close().catch((error: unknown) => {
      app.log.error({ err: error }, 'a plugin failed to close')
    })
  }
  const pruning = new Loop({
    run: () => (prune(core) ? 0 : PRUNE_INTERVAL_MS),
    onError: (err) => app.log.error({ err }, 'old records could not be removed'),
  })

  try {
    audit.closeInterrupted()
    const computers = fleet.links.map(({ name }) => name)
    needs.keepOnly(['core', ...loadedPlugins(config)], computers)
    approvals.clearNeeds(computers)
    core.jobs.tellOfCutOff(computers)
    await core.tokens.withdrawPending()
    for (const link of fleet.links) connectWork.follow(link)
    upgradeKeepers(core)
    await startPlugins()
    await listen(app, config.listen)
  } catch (error) {
    await close()
    throw error
  }
  void pruning.start()
  await pruning.nextRound()
  events.start()
  outboxes.start()
  core.queues.start()
  for (const link of fleet.links) link.maintain()
  return { core, close: () => (closing ??= close()) }
}

/** Removes what is too old to keep. Returns whether more remains. */
function prune(core: Services): boolean {
  const { config, clock, audit, approvals, needs, events, outboxes } = core
  clock.save()
  const hasMore = audit.prune(clock.cutoffTime(config.settings.audit.retentionDays * DAY_MS))
  for (const each of [approvals, needs, events, outboxes]) each.prune()
  announceHead(core)
  return hasMore
}

/** Node's own `requestTimeout` would also cut a long upload, which a route allows with `slowBody`. */
const limitBodyTime: onRequestHookHandler = ({ raw, routeOptions }, reply, proceed) => {
  if (!('slowBody' in routeOptions.config)) {
    const timer = setTimeout(() => raw.complete || raw.destroy(), BODY_DEADLINE_MS).unref()
    // A refusal is sent before the body is read, and the deadline must outlive it.
    reply.raw.once('close', () => raw.complete && clearTimeout(timer))
  }
  proceed()
}

/** Throws what a gateway would, if it could not listen there. */
export async function tryAddress(address: Address): Promise<void> {
  const app = Fastify({ forceCloseConnections: true })
  await listen(app, address).finally(() => app.close())
}

async function listen(app: FastifyInstance, address: Address): Promise<void> {
  try {
    await app.listen(address)
  } catch (error) {
    if (!['EADDRINUSE', 'EADDRNOTAVAIL', 'EACCES', 'ENOTFOUND'].includes(codeOf(error) ?? ''))
      throw error
    const fix =
      'Stop what is using that address, or choose another in the config or with GANGWAY_LISTEN.'
    throw new GangwayError('CANNOT_LISTEN', `${messageOf(error)}.`, fix)
  }
  const bound = app.server.address()
  if (bound && typeof bound === 'object') address.port = bound.port
}

/** An error may quote a command, a screen or a reply. */
function maskedLine(line: string, { masker }: Config): string {
  return `${JSON.stringify(masker.mask(JSON.parse(line)))}\n`
}
