import type { FastifyBaseLogger } from 'fastify'
import { RUNNING, type AuditEvent, type AuditLog } from '../audit/log.js'
import type { Principal } from '../auth/caller.js'
import type { Fleet } from '../computer/fleet.js'
import type { Link } from '../computer/link.js'
import { GangwayError } from '../protocol/errors.js'
import { runHandler } from './handler.js'
import { auditWord, failure, type Outcome } from './outcome.js'
import type { ToolRegistry } from './registry.js'
import { ResendGuard, type Delivery } from './resend-guard.js'
import type { Tool } from './tool.js'

const MAX_CALLS_AT_ONCE = 1000

export interface Call {
  principal: Principal
  name: string
  arguments: unknown
  /** Aborted to cancel the call. */
  control: AbortController
  progress: (message: string) => void
  delivery: Delivery
  unaudited?: boolean
}

interface Admitted {
  tool: Tool
  log: FastifyBaseLogger
  input: Record<string, unknown>
  links: [Link, ...Link[]]
}

/** Every call goes this way: check scope, validate, audit, run, bound the result. */
export class Pipeline {
  readonly #guard: ResendGuard
  readonly #running = new Map<Call, Promise<Outcome>>()
  #draining = false

  constructor(
    private readonly tools: ToolRegistry,
    private readonly fleet: Fleet,
    private readonly audit: AuditLog,
    private readonly log: FastifyBaseLogger,
  ) {
    this.#guard = new ResendGuard(audit, (error) => this.#auditFailed(error))
  }

  async call(call: Call): Promise<Outcome> {
    const outcome = this.#process(call)
    this.#running.set(call, outcome)
    try {
      return await outcome
    } finally {
      this.#running.delete(call)
    }
  }

  /** Refuses new calls, cancels those in flight, and waits until they have outcomes. */
  async drain(): Promise<void> {
    this.#draining = true
    for (const { control } of this.#running.keys()) control.abort()
    await Promise.allSettled(this.#running.values())
  }

  async #process(call: Call): Promise<Outcome> {
    const { id: grantId, account, client } = call.principal
    const entry = { grantId, account, client, tool: call.name, arguments: call.arguments }
    const started = performance.now()
    const ending = (outcome: string, computer?: string) => {
      return { outcome, computer, durationMs: Math.round(performance.now() - started) }
    }

    let admitted: Admitted
    try {
      admitted = this.#admit(call)
    } catch (error) {
      if (!(error instanceof GangwayError)) throw error
      this.#tryToAudit(() => this.audit.record({ ...entry, ...ending(error.code) }))
      return failure(error)
    }
    if (admitted.tool.effect !== 'read') return this.#act(call, admitted, entry, ending)

    const { outcome, computer } = await this.#run(call, admitted)
    if (call.unaudited) return outcome
    this.#tryToAudit(() =>
      this.audit.record({ ...entry, ...ending(auditWord(admitted.tool, outcome), computer) }),
    )
    return outcome
  }

  async #act(
    call: Call,
    admitted: Admitted,
    entry: Omit<AuditEvent, 'outcome'>,
    ending: (outcome: string, computer?: string) => AuditEvent,
  ): Promise<Outcome> {
    const [{ name: computer }] = admitted.links
    const fingerprint = ResendGuard.fingerprint(call.principal.id, call.name, admitted.input)
    await this.#guard.waitForDisconnect(fingerprint)
    let id: number
    try {
      const replay = this.#guard.replay(fingerprint, call.delivery)
      if (replay) {
        this.#tryToAudit(() => this.audit.record({ ...entry, ...ending('replayed', computer) }))
        return await replay
      }
      id = this.audit.record({ ...entry, computer, outcome: RUNNING, unanswered: fingerprint })
    } catch (error) {
      this.#auditFailed(error)
      const problem = 'The call could not be recorded in the audit log, so it did not run.'
      return failure(
        new GangwayError('AUDIT_FAILED', problem, 'Check the gateway’s disk and its log.'),
      )
    }

    const finished = this.#run(call, admitted).then((run) => {
      this.#tryToAudit(() =>
        this.audit.finish(id, ending(auditWord(admitted.tool, run.outcome), run.computer)),
      )
      return run.outcome
    })
    this.#guard.track(id, fingerprint, finished, call.delivery)
    return finished
  }

  #admit({ name, principal, arguments: given }: Call): Admitted {
    const { tool, log, input: checker } = this.tools.authorise(name, principal)
    if (this.#draining) {
      const problem = 'The gateway is stopping, so it did not start this call.'
      throw new GangwayError('GATEWAY_OFFLINE', problem, 'Try again once it is back.')
    }
    if (this.#running.size >= MAX_CALLS_AT_ONCE) {
      const problem = `${MAX_CALLS_AT_ONCE} calls are already running, so this one did not.`
      throw new GangwayError('RATE_LIMITED', problem, 'Try again when some have ended.')
    }
    const checked = checker.check(given ?? {})
    if (!checked.ok) {
      const mistakes = checked.mistakes.map(
        ({ path, text }) => `${path.join('.') || 'The input'} ${text}`,
      )
      throw new GangwayError(
        'INVALID_ARGUMENTS',
        mistakes.join(' '),
        `Correct it and call ${name} again.`,
      )
    }
    const input: Record<string, unknown> = checked.value
    const named = typeof input.computer === 'string' ? input.computer : undefined
    return { tool, log, input, links: this.fleet.choose(principal, named) }
  }

  /** Also says which computers the call concerned, for a tool may look beyond the default. */
  async #run({ principal, control, progress }: Call, { tool, log, input, links }: Admitted) {
    const used = new Set<string>()
    const handle = (link: Link) =>
      this.fleet.handle(link, control.signal, () => used.add(link.name))
    const computer = handle(links[0])
    const computers = [computer, ...links.slice(1).map(handle)]
    const context = { computer, computers, progress, caller: principal, log }
    const outcome = await runHandler({ tool, input, control, context })
    const reported = links.find(({ name }) => outcome.ok && outcome.result.computer === name)
    return { outcome, computer: reported?.name ?? ([...used].join(',') || computer.name) }
  }

  /** For entries written after the fact: by then, failing the call would misreport it. */
  #tryToAudit(write: () => void): void {
    try {
      write()
    } catch (error) {
      this.#auditFailed(error)
    }
  }

  #auditFailed(error: unknown): void {
    this.log.error({ err: error }, 'the audit log could not be written')
  }
}
