import { once } from 'node:events'
import { Mutex } from 'async-mutex'
import pTimeout from 'p-timeout'
import { OWNER } from './auth/caller.js'
import { loadConfig, type Config } from './config/config.js'
import { UnsetVariable } from './config/document.js'
import { recordServed } from './config/trust.js'
import { serveControl, type Reloaded } from './control/server.js'
import { buildGateway, runGateway, tryAddress, type Gateway } from './gateway.js'
import { readPolicy } from './oauth/policy.js'
import { asGangwayError, codeOf, GangwayError } from '../protocol/errors.js'
import type { Services } from './services.js'
import { sweepScratch } from './store/scratch.js'
import { Store } from './store/store.js'
import type { RunningCall } from './tools/shares.js'

/** Longer than a call may take by default. */
const SETTLE_DEADLINE_MS = 60_000
/** A keeper dials again within ten seconds. */
const RECONNECT_DEADLINE_MS = 15_000
const UNCHANGED = 'The gateway goes on with the config that it had.'

/**
 * What lasts as long as the process: the hold on the data folder, the control socket, and one gateway
 * after another. A reload replaces the gateway whole, so no part of it need know about changing config.
 */
export class Server {
  #gateway: Gateway
  #control: { close(): Promise<void> } | undefined
  #closing: Promise<void> | undefined
  readonly #reloading = new Mutex()
  /** Held from when one gateway begins to close until the next is running. */
  readonly #replacing = new Mutex()

  private constructor(
    private readonly store: Store,
    gateway: Gateway,
    private readonly onLost: (error: unknown) => void,
  ) {
    this.#gateway = gateway
  }

  /** `onLost` hears if a reload leaves no gateway running, with the new config or the old. */
  static async start(config: Config, onLost: (error: unknown) => void = () => undefined) {
    const store = new Store(config.dataDir, { lock: true })
    const started = runGateway(config, store).then((gateway) => new Server(store, gateway, onLost))
    // A command that comes while the gateway starts then waits for it, rather than finding none.
    const control = serveControl(config.dataDir, {
      core: async () => (await started).#settledCore(),
      reload: async (variables) => (await started).reload(variables),
    })
    try {
      const [server, socket] = await Promise.all([started, control])
      server.#control = socket
      store.writer.watch((err) =>
        server.core.log.error({ err }, 'the database could not be written'),
      )
      server.#tidyDataDir()
      return server
    } catch (error) {
      await Promise.allSettled([
        started.then((server) => server.#gateway.close()),
        control.then((socket) => socket.close()),
      ])
      store.close()
      throw error
    }
  }

  get core(): Gateway['core'] {
    return this.#gateway.core
  }

  /**
   * Applies the config file as it is now, or throws and goes on as before. `variables` are the config's,
   * as the shell that asks has them.
   */
  reload(variables: Record<string, string> = {}): Promise<Reloaded> {
    return this.#reloading.runExclusive(async () => {
      const linked = this.core.fleet.links.filter((link) => link.current).map(({ name }) => name)
      try {
        await this.#replace(await this.#readConfig())
      } catch (error) {
        this.#record(codeOf(error) ?? 'INTERNAL')
        const { code, problem, fix } = explainReload(error)
        throw new GangwayError(code, problem, `${fix} ${UNCHANGED}`.trim())
      }
      this.#record('ok')
      const { file = null, secrets } = this.core.config
      const outdated = [...secrets]
        .filter(([name, value]) => (variables[name] ?? value) !== value)
        .map(([name]) => name)
      const away = await this.#awaitLinks(linked)
      return outdated.length > 0 ? { file, away, outdated } : { file, away }
    })
  }

  /** Ends the calls in flight with honest outcomes, then lets go of everything. */
  close(): Promise<void> {
    return (this.#closing ??= this.#replacing.runExclusive(async () => {
      await this.#gateway.close()
      await this.#control?.close()
      this.store.close()
    }))
  }

  /** None of this is worth not serving for. */
  #tidyDataDir(): void {
    const { config, log } = this.core
    sweepScratch(config.dataDir, (err) =>
      log.error(
        { err },
        'a copy of the data folder that a killed command left could not be removed',
      ),
    )
    try {
      recordServed(config)
    } catch (err) {
      log.warn({ err }, 'the config could not be recorded as served')
    }
  }

  async #settledCore(): Promise<Services> {
    await this.#replacing.waitForUnlock()
    return this.core
  }

  /** Finds the mistakes that can be found while the old gateway still runs. */
  async #readConfig(): Promise<Config> {
    const old = this.core.config
    const config = loadConfig(old.file)
    if (config.dataDir !== old.dataDir)
      throw config.document.mistake(['dataDir'], 'can be changed only by a restart.')
    if (config.listen.port === 0) config.listen.port = old.listen.port
    readPolicy(config)
    await buildGateway(config, this.store)
    // The old gateway still holds its own port, so there only the host can be tried.
    const { host, port } = config.listen
    await tryAddress({ host, port: port === old.listen.port ? 0 : port })
    return config
  }

  async #replace(config: Config): Promise<void> {
    const old = this.#gateway
    await settle(old.core)
    await this.#replacing.runExclusive(async () => {
      if (this.#closing) throw new GangwayError('GATEWAY_OFFLINE', 'The gateway is stopping.', '')
      await old.close()
      try {
        this.#gateway = await runGateway(config, this.store)
      } catch (error) {
        await runGateway(old.core.config, this.store).then(
          (again) => (this.#gateway = again),
          this.onLost,
        )
        throw error
      }
    })
  }

  /** Returns those of these computers that are still in the config, and did not come back in time. */
  async #awaitLinks(names: string[]): Promise<string[]> {
    const links = this.core.fleet.links.filter(({ name }) => names.includes(name))
    const signal = AbortSignal.timeout(RECONNECT_DEADLINE_MS)
    const away = () => links.filter((link) => !link.current)
    await Promise.allSettled(away().map((link) => once(link, 'up', { signal })))
    return away().map(({ name }) => name)
  }

  #record(outcome: string): void {
    const { id: grantId, account } = OWNER
    this.core.audit.recordEventually({ grantId, account, tool: 'reload', outcome })
  }
}

function explainReload(error: unknown): GangwayError {
  if (error instanceof UnsetVariable) {
    const { code, place, variable } = error
    const problem = `${place} uses \${${variable}}, which the gateway was started without. A reload cannot add it.`
    return new GangwayError(
      code,
      problem,
      `Set ${variable} where the gateway starts, and restart it.`,
    )
  }
  return asGangwayError(error)
}

/** Lets the calls that are acting finish, and starts no more. Throws if a reload would lose a job. */
async function settle(core: Services): Promise<void> {
  const { pipeline, approvals } = core
  requireNoJobAtRisk(core)
  const acts = ({ tool }: RunningCall) => tool.effect !== 'read' && !tool.ownerOnly
  const problem = 'The gateway is reloading its config, so it did not start this call.'
  const reloading = new GangwayError('GATEWAY_OFFLINE', problem, 'Try again in a moment.')
  const refuse = (call: RunningCall) => {
    if (acts(call) && !call.tool.whilePaused?.(call.input)) throw reloading
  }
  pipeline.guards.unshift(refuse)
  try {
    // The new rules judge these afresh.
    approvals.refuseWaiting(reloading)
    await pTimeout(pipeline.waitFor(acts), { milliseconds: SETTLE_DEADLINE_MS, message: false })
    requireNoJobAtRisk(core)
  } catch (error) {
    pipeline.guards.splice(pipeline.guards.indexOf(refuse), 1)
    throw error
  }
}

function requireNoJobAtRisk({ jobs, fleet }: Services): void {
  const running = jobs.endingWithGateway(fleet.links.map(({ name }) => name))
  if (running.length === 0) return
  const problem = `A reload would cut short ${running.join(', ')}, whose work depends on this gateway or its link.`
  throw new GangwayError('FAILED', problem, 'Wait for it to end, or use cancel_job.')
}
