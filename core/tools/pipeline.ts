import { setTimeout as sleep } from 'node:timers/promises'
import { RUNNING, type AuditEvent, type AuditLog } from '../audit/log.js'
import type { Principal } from '../auth/caller.js'
import type { Grants } from '../auth/grants.js'
import type { Fleet } from '../computer/fleet.js'
import type { Link } from '../computer/link.js'
import type { Config } from '../config/config.js'
import { codeOf, GangwayError } from '../../protocol/errors.js'
import type { Clock } from '../store/clock.js'
import { runHandler, type HandlerRun } from './handler.js'
import { auditWord, failure, withAdviceFor, type Outcome } from './outcome.js'
import { checkInput, type RegisteredTool, type ToolRegistry } from './registry.js'
import { ResendGuard, type Delivery } from './resend-guard.js'
import { Shares, type RunningCall } from './shares.js'
import type { Tool } from './tool.js'

/** An acting call tries again after each of these, in case the database was locked only briefly. */
const AUDIT_RETRIES_MS = [100, 300, 600]

export interface Call {
  principal: Principal
  name: string
  arguments: unknown
  /** Aborted to cancel the call. */
  control?: AbortController
  progress?: (message: string) => void
  /** Given for a client that may send the call again by itself. A person who repeats one means it. */
  delivery?: Delivery
  /** Leaves a read out of the audit log, as when a page repeats it to stay current. */
  unaudited?: boolean
  /** What its audit entry's `details` start with. */
  details?: object
}

/** A call that its caller may make, with valid input. */
export interface ValidCall {
  principal: Principal
  tool: Tool
  input: Record<string, unknown>
  /** The computer that it names, or else the caller's default. */
  computer: string
  /** All that it may reach. */
  computers: string[]
  control: AbortController
  progress: (message: string) => void
  /** Adds to the call's audit entry. */
  audit: (details: object) => void
}

interface Prepared extends ValidCall {
  call: Call
  entry: RegisteredTool
  links: [Link, ...Link[]]
  /** The call's audit entry, as it stands now. */
  event: (outcome: string, computer?: string) => AuditEvent
}

/**
 * Every call goes this way: check its scope, validate it, replay it if it is a resend, take a place in
 * its caller's share, pass the guards, audit it, and run its handler.
 */
export class Pipeline {
  /** Each may refuse a valid call, by throwing a `GangwayError`, before it is audited and run. */
  readonly guards: ((call: ValidCall) => void | Promise<void>)[] = []
  readonly shares: Shares
  readonly #resends: ResendGuard
  readonly #unfinished = new Set<Promise<Outcome>>()
  readonly #admitted = new Map<RunningCall, Promise<Outcome>>()
  #stopping = false

  constructor(
    private readonly core: {
      config: Config
      grants: Grants
      tools: ToolRegistry
      fleet: Fleet
      audit: AuditLog
      clock: Clock
    },
  ) {
    this.#resends = new ResendGuard(core.audit, core.clock)
    this.shares = new Shares(
      () => core.config.settings.callsPerToken,
      (id) => core.grants.isRevoked(id),
    )
  }

  /** `signal` cancels the call as its client would, giving no reason. */
  async call(call: Call, signal?: AbortSignal): Promise<Outcome> {
    const { control = new AbortController() } = call
    const cancel = () => control.abort()
    if (signal?.aborted) cancel()
    signal?.addEventListener('abort', cancel)
    const processing = this.#process(call, control)
    this.#unfinished.add(processing)
    try {
      const outcome = await processing
      if (outcome.ok) return outcome
      return withAdviceFor(outcome, this.core.tools.forbidden(call.principal))
    } finally {
      signal?.removeEventListener('abort', cancel)
      this.#unfinished.delete(processing)
    }
  }

  /** Cancels the chosen calls, waits until they have outcomes, and returns how many there were. */
  async cancel(reason: GangwayError, chosen: (call: RunningCall) => boolean): Promise<number> {
    this.shares.end(reason, chosen)
    return this.waitFor(chosen)
  }

  /** Waits for the chosen ones of the calls that are running now, and returns how many there were. */
  async waitFor(chosen: (call: RunningCall) => boolean): Promise<number> {
    const running = [...this.#admitted].filter(([call]) => chosen(call))
    return (await Promise.allSettled(running.map(([, outcome]) => outcome))).length
  }

  /** Refuses new calls, cancels those in flight, and waits until they have outcomes. */
  async drain(): Promise<void> {
    this.#stopping = true
    const problem = 'The gateway stopped during this call.'
    this.shares.end(new GangwayError('GATEWAY_OFFLINE', problem, 'Try again once it is back.'))
    await Promise.allSettled(this.#unfinished)
  }

  async #process(call: Call, control: AbortController): Promise<Outcome> {
    const { tools, fleet, audit } = this.core
    const { principal, name, delivery } = call
    const started = performance.now()
    const audited = tools.auditedInput(name, call.arguments)
    let { details } = call
    let acts = false
    const event = (outcome: string, computer?: string): AuditEvent => {
      const { id: grantId, account, client } = principal
      const durationMs = Math.round(performance.now() - started)
      // A flood of refused calls must not fill the disk.
      const whole = acts && outcome !== 'RATE_LIMITED'
      const what = { tool: name, computer, arguments: audited, whole, details }
      return { grantId, account, client, ...what, outcome, durationMs }
    }

    let computer: string | undefined
    try {
      const entry = tools.authorise(name, principal, call.arguments)
      const input = checkInput(entry, call.arguments)
      const named = typeof input.computer === 'string' ? input.computer : undefined
      const links = fleet.choose(principal, named)
      computer = links[0].name
      acts = entry.tool.effect !== 'read'
      const prepared: Prepared = {
        principal,
        tool: entry.tool,
        input,
        computer,
        computers: entry.tool.allComputers ? links.map((link) => link.name) : [computer],
        progress: call.progress ?? (() => undefined),
        audit: (more) => (details = { ...details, ...more }),
        call,
        entry,
        links,
        control,
        event,
      }
      if (!acts) return await this.#admit(prepared, () => this.#read(prepared))
      if (!delivery || entry.tool.idempotent?.(input))
        return await this.#admit(prepared, () => this.#act(prepared))

      const fingerprint = ResendGuard.fingerprint(principal.id, name, input)
      const { outcome, replayed } = await this.#resends.once(fingerprint, delivery, (track) =>
        this.#admit(prepared, () => this.#act(prepared, { fingerprint, track })),
      )
      if (replayed) audit.recordEventually(event('replayed', computer))
      return outcome
    } catch (error) {
      if (!(error instanceof GangwayError)) throw error
      audit.recordEventually(event(error.code, computer))
      return failure(error)
    }
  }

  async #admit(prepared: Prepared, run: () => Promise<Outcome>): Promise<Outcome> {
    if (this.#stopping) {
      const problem = 'The gateway is stopping, so it did not start this call.'
      throw new GangwayError('GATEWAY_OFFLINE', problem, 'Try again once it is back.')
    }
    const leave = this.shares.enter(prepared)
    const outcome = (async () => {
      for (const guard of this.guards) await guard(prepared)
      return run()
    })()
    this.#admitted.set(prepared, outcome)
    try {
      return await outcome
    } finally {
      this.#admitted.delete(prepared)
      leave()
    }
  }

  async #read(prepared: Prepared): Promise<Outcome> {
    const { outcome, event } = await this.#run(prepared)
    if (!prepared.call.unaudited) this.core.audit.recordEventually(event)
    return outcome
  }

  /** An acting call is recorded first, so that not even a crash can hide it. */
  async #act(
    prepared: Prepared,
    resend?: { fingerprint: string; track: (auditId: number, outcome: Promise<Outcome>) => void },
  ): Promise<Outcome> {
    const starting = { ...prepared.event(RUNNING, prepared.computer), durationMs: undefined }
    const id = await this.#recordOrRefuse(
      { ...starting, unanswered: resend?.fingerprint },
      prepared,
    )
    const finished = this.#run(prepared).then(({ outcome, event }) => {
      this.core.audit.finish(id, event)
      return outcome
    })
    resend?.track(id, finished)
    return finished
  }

  async #recordOrRefuse(event: AuditEvent, { entry }: Prepared): Promise<number> {
    const refusal = 'The call could not be recorded in the audit log, so it did not run.'
    for (let attempt = 0; ; attempt++) {
      try {
        return this.core.audit.record(event)
      } catch (error) {
        if (!(error instanceof GangwayError)) {
          entry.log.error({ err: error }, 'the audit log could not be written')
          throw new GangwayError('AUDIT_FAILED', refusal, 'The gateway’s log has the cause.')
        }
        const delay = codeOf(error.cause) === 'SQLITE_BUSY' && AUDIT_RETRIES_MS[attempt]
        if (!delay) throw new GangwayError('AUDIT_FAILED', `${refusal} ${error.problem}`, error.fix)
        await sleep(delay)
      }
    }
  }

  async #run({ progress, entry, principal, tool, input, links, control, audit, event }: Prepared) {
    const { config, fleet, tools } = this.core
    const mask = config.masker.maskFor(principal)
    const reachesRoutes = !principal.remote || config.settings.publicUrl !== undefined
    // A tool may look beyond the default computer, and the audit log says which it used.
    const used = new Set<string>()
    const transfers: HandlerRun['transfers'] = {}
    const handle = (link: Link) =>
      fleet.handle(link, {
        signal: control.signal,
        scope: principal.scope,
        onUse: () => used.add(link.name),
        onTransfer: () => transfers.onMove?.(),
      })
    const computer = handle(links[0])
    const outcome = await runHandler({
      tool,
      input,
      control,
      transfers,
      context: {
        computer,
        computers: [computer, ...links.slice(1).map(handle)],
        computerNamed: (name) => handle(fleet.choose(principal, name)[0]),
        progress: tool.masked ? (message) => progress(mask(message)) : progress,
        caller: principal,
        mask,
        mayCall: (name) => tools.mayCall(name, principal),
        origin: reachesRoutes ? config.publicUrl : undefined,
        audit,
        log: entry.log,
      },
    })
    if (outcome.stopped) audit({ gatewayStopped: true })

    const reported = links.find(({ name }) => outcome.ok && outcome.result.computer === name)
    const concerned = reported?.name ?? ([...used].join(',') || computer.name)
    const isCertain = used.size === 1 || (used.size === 0 && links.length === 1)
    if (outcome.ok && entry.namesComputer && isCertain)
      outcome.result = { ...outcome.result, computer: outcome.result.computer ?? concerned }
    return { outcome, event: event(auditWord(tool, outcome), concerned) }
  }
}
