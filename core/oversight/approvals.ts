import { randomBytes } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import pTimeout from 'p-timeout'
import Type from 'typebox'
import type { Principal } from '../auth/caller.js'
import type { Grants } from '../auth/grants.js'
import { RateLimit } from '../auth/rate-limit.js'
import type { Needs } from '../events/needs.js'
import { cancelled, GangwayError } from '../../protocol/errors.js'
import { MINUTE_MS } from '../../protocol/time-units.js'
import type { Clock } from '../store/clock.js'
import { fromNow } from '../times.js'
import type { ValidCall } from '../tools/pipeline.js'
import { ResendGuard } from '../tools/resend-guard.js'
import { defineTool } from '../tools/tool.js'
import type { Pause } from './pause.js'

const WAIT_MS = 45_000
const LIFETIME_MS = 10 * MINUTE_MS
const MOST_WAITING_PER_CALLER = 5
const MOST_ASKED_PER_LIFETIME = 20
/** The owner is shown all of it, so it must be possible to read. */
const MAX_INPUT_CHARS = 200_000
const NEED_PREFIX = 'approval/'

interface Approval {
  id: string
  /** Of the caller, the tool, the computer and the whole input. */
  fingerprint: string
  principal: Principal
  tool: string
  computer: string
  arguments: Record<string, unknown>
  reason: string
  expiresAt: string
  state: 'waiting' | 'approved' | 'denied'
  decidedBy?: string
}

/**
 * The calls that wait for the owner's word. Their inputs may hold secrets, so they are kept only in
 * memory, and after a restart a caller asks again.
 */
export class Approvals {
  readonly #byFingerprint = new Map<string, Approval>()
  readonly #asked = new RateLimit(MOST_ASKED_PER_LIFETIME, LIFETIME_MS)
  /** Emits an approval's id when it stops waiting. */
  readonly #decisions = new EventEmitter().setMaxListeners(0)
  readonly #waitingCalls = new Set<AbortController>()

  constructor(
    private readonly core: { needs: Needs; grants: Grants; pause: Pause; clock: Clock },
  ) {}

  /** Returns once the owner has approved this very call, and uses that approval up. */
  async obtain(call: ValidCall, reason: string): Promise<void> {
    const { principal, tool, input, computer, control } = call
    this.prune()
    const fingerprint = ResendGuard.fingerprint(principal.id, tool.name, { ...input, computer })
    const approval = this.#unexpired(fingerprint) ?? this.#open(call, fingerprint, reason)
    const { id } = approval
    call.audit({ approval: id })
    if (approval.state === 'waiting') await this.#wait(approval, call)

    const { signal } = control
    if (signal.aborted) throw signal.reason instanceof GangwayError ? signal.reason : cancelled()
    this.core.pause.check(call)
    this.prune()
    const isCurrent = this.#unexpired(fingerprint) === approval
    if (isCurrent && approval.state === 'waiting') {
      const problem = `This call needs the owner’s approval, and has not run. ${reason}`.trim()
      const fix = `Ask the owner to approve it on the board, or with \`gangway approve ${id}\`, by ${approval.expiresAt}. Then send the identical call again.`
      throw new GangwayError('APPROVAL_NEEDED', problem, fix)
    }
    if (isCurrent) this.#byFingerprint.delete(fingerprint)
    if (approval.state === 'denied') {
      const problem = 'The owner denied this call, so it did not run.'
      throw new GangwayError(
        'POLICY_DENIED',
        problem,
        'Do not send it again, or look for a way round.',
      )
    }
    if (isCurrent) {
      call.audit({ approvedBy: approval.decidedBy })
      return
    }
    const problem = `This call has not run: ${id} has lapsed, or an identical call has used it.`
    throw new GangwayError(
      'APPROVAL_NEEDED',
      problem,
      'If it is still wanted, send it again to ask anew.',
    )
  }

  /** Forgets the approvals that have surely expired, and those whose callers are no longer let in. */
  prune(): void {
    if (this.#byFingerprint.size === 0) return
    const surelyPast = new Date(this.core.clock.cutoff(LIFETIME_MS) + LIFETIME_MS).toISOString()
    for (const approval of this.#byFingerprint.values()) {
      if (approval.expiresAt > surelyPast && this.core.grants.holderOf(approval.principal.id))
        continue
      this.#forget(approval)
    }
  }

  /** Ends the calls that are waiting for an answer now. None of them has run. */
  refuseWaiting(reason: GangwayError): void {
    for (const control of this.#waitingCalls) control.abort(reason)
  }

  /** At start-up: the requests of the last run went with it. */
  clearNeeds(computers: string[]): void {
    for (const computer of computers) this.core.needs.sync('core', computer, NEED_PREFIX, [])
  }

  get tools() {
    const decide = <Name extends string>(
      name: Name,
      state: Approval['state'],
      description: string,
    ) =>
      defineTool({
        name,
        title: `Answer a request: ${name}`,
        description,
        effect: 'control',
        ownerOnly: true,
        input: Type.Object({ id: Type.String({ maxLength: 100 }) }),
        output: Listed,
        run: ({ id }, { caller }) => this.#decide(id.trim(), state, caller.account),
      })
    return [
      defineTool({
        name: 'list_approvals',
        title: 'List requests for approval',
        description:
          'Lists the calls that wait for approval, oldest first, each with its whole input.',
        effect: 'read',
        ownerOnly: true,
        input: Type.Object({}),
        output: Type.Object({ approvals: Type.Array(Listed) }),
        run: () => {
          this.prune()
          return { approvals: this.#waiting().map(toListed) }
        },
      }),
      decide(
        'approve',
        'approved',
        'Lets a call that waits for approval run, once, within ten minutes.',
      ),
      decide('deny', 'denied', 'Refuses a call that waits for approval.'),
    ]
  }

  #open({ principal, tool, input, computer }: ValidCall, fingerprint: string, reason: string) {
    if (JSON.stringify(input).length > MAX_INPUT_CHARS) {
      const problem = `This call needs approval, and at over ${MAX_INPUT_CHARS} characters it is too long for the owner to read. It did not run.`
      throw new GangwayError('TOO_LARGE', problem, 'Send less at a time.')
    }
    const waiting = this.#waiting().filter((each) => each.principal.id === principal.id)
    if (waiting.length >= MOST_WAITING_PER_CALLER || this.#asked.take(principal.id) > 0) {
      const problem = `This call needs approval, and did not run. A token may have ${MOST_WAITING_PER_CALLER} requests waiting, and make ${MOST_ASKED_PER_LIFETIME} in ten minutes.`
      throw new GangwayError(
        'RATE_LIMITED',
        problem,
        'Wait for the owner to answer, and try later.',
      )
    }
    const id = `ap_${randomBytes(4).toString('hex')}`
    const expiresAt = fromNow(LIFETIME_MS)
    // A notice carries its need whole, so neither the input nor the reason, which may quote it, is here.
    this.core.needs.raise('core', {
      key: NEED_PREFIX + id,
      kind: 'approval',
      computer,
      summary: `${principal.account} asks to call ${tool.name} on ${computer}`,
      audience: { callerId: principal.id },
      approvalId: id,
      expiresAt,
    })
    const request = { principal, tool: tool.name, computer, arguments: input, reason }
    const approval: Approval = { id, fingerprint, ...request, expiresAt, state: 'waiting' }
    const lapsed = this.#byFingerprint.get(fingerprint)
    if (lapsed) this.#forget(lapsed)
    this.#byFingerprint.set(fingerprint, approval)
    return approval
  }

  async #wait({ id }: Approval, { control, progress }: ValidCall): Promise<void> {
    if (control.signal.aborted) return
    progress(`Waiting for the owner to approve ${id}`)
    const waiting = new AbortController()
    const decided = once(this.#decisions, id, { signal: waiting.signal })
    this.#waitingCalls.add(control)
    // However the wait ends, the approval's state says what to do next.
    await pTimeout(decided, { milliseconds: WAIT_MS, signal: control.signal }).catch(
      () => undefined,
    )
    this.#waitingCalls.delete(control)
    waiting.abort()
  }

  #decide(id: string, state: Approval['state'], decidedBy: string) {
    this.prune()
    const approval = [...this.#byFingerprint.values()].find((each) => each.id === id)
    if (approval?.state !== 'waiting' || hasExpired(approval)) {
      // What the owner was told is over must not come back with the clock.
      if (approval && hasExpired(approval)) this.#forget(approval)
      const problem =
        'No request with this id is waiting. It may have been answered, or have expired.'
      throw new GangwayError('NOT_FOUND', problem, '`gangway approvals` lists those that are.')
    }
    Object.assign(approval, { state, decidedBy, expiresAt: fromNow(LIFETIME_MS) })
    this.#stopWaiting(approval)
    return toListed(approval)
  }

  #forget(approval: Approval): void {
    this.#byFingerprint.delete(approval.fingerprint)
    this.#stopWaiting(approval)
  }

  #stopWaiting({ id }: Approval): void {
    this.#decisions.emit(id)
    this.core.needs.clear('core', NEED_PREFIX + id)
  }

  #unexpired(fingerprint: string): Approval | undefined {
    const approval = this.#byFingerprint.get(fingerprint)
    return approval && !hasExpired(approval) ? approval : undefined
  }

  #waiting(): Approval[] {
    return [...this.#byFingerprint.values()].filter(
      (approval) => approval.state === 'waiting' && !hasExpired(approval),
    )
  }
}

function hasExpired({ expiresAt }: Approval): boolean {
  return expiresAt <= fromNow()
}

export const Listed = Type.Object({
  id: Type.String(),
  tool: Type.String(),
  computer: Type.String(),
  account: Type.String(),
  arguments: Type.Record(Type.String(), Type.Unknown()),
  reason: Type.Optional(Type.String()),
  expiresAt: Type.String(),
})

function toListed({ id, tool, computer, principal, reason, expiresAt, ...rest }: Approval) {
  const { account } = principal
  return {
    id,
    tool,
    computer,
    account,
    arguments: rest.arguments,
    reason: reason || undefined,
    expiresAt,
  }
}
