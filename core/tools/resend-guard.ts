import { setTimeout as sleep } from 'node:timers/promises'
import { RUNNING, type AuditLog } from '../audit/log.js'
import { sha256 } from '../auth/secrets.js'
import { GangwayError } from '../../protocol/errors.js'
import { isRecord } from '../schema/json-schema.js'
import type { Clock } from '../store/clock.js'
import { failure, type Outcome } from './outcome.js'

/** How long a call whose reply was lost is remembered. */
const LOST_KEPT_MS = 10 * 60_000
/** How long a call whose reply went out is remembered, in case it did not arrive. */
const SENT_KEPT_MS = 3000
const OUTCOMES_KEPT = 500
/** A retry can arrive just before we see its first connection close, so it waits this long for that. */
const DISCONNECT_WAIT_MS = 250

const CALL_AGAIN = 'To run it anew, call once more.'
const REPLAYED = `Nothing ran again: this is the outcome of an identical call whose reply was lost. ${CALL_AGAIN}`

/** What is known of a call's reply. */
export interface Delivery {
  /**
   * - `waiting`: the client seems to be waiting for it.
   * - `sent`: it went out.
   * - `unsure`: it went out, but then the connection closed, so the client may have just left.
   * - `lost`: the client went away, or gave up, without it.
   */
  readonly state: 'waiting' | 'sent' | 'unsure' | 'lost'
  /** Resolves when it stops being `waiting`. */
  readonly settled: Promise<void>
}

/** A call that got as far as its handler. */
interface Run {
  auditId: number
  fingerprint: string
  /** Of the latest request that asked for its outcome. */
  delivery: Delivery
  outcome: Promise<Outcome>
  /** `ok` or an error's code, once it has ended. */
  ending?: string
  expiry?: NodeJS.Timeout
}

const LOST: Delivery = { state: 'lost', settled: Promise.resolve() }

/**
 * Makes acting calls idempotent. Clients send a call again when its stream breaks or times out, so a
 * repeat of a call whose reply was lost gets that call's outcome instead of running. The audit log
 * remembers such calls across a restart. Their results may hold secrets, so those stay in memory.
 */
export class ResendGuard {
  readonly #runs = new Map<string, Set<Run>>()
  /** The lost runs whose results are still held, oldest first. */
  readonly #held = new Set<Run>()

  constructor(
    private readonly audit: AuditLog,
    clock: Clock,
  ) {
    const since = new Date(clock.cutoff(LOST_KEPT_MS))
    for (const { id, fingerprint, time, outcome, stopped, job } of audit.unanswered(since)) {
      const recorded = outcome === RUNNING ? 'OUTCOME_UNKNOWN' : outcome
      // For a call that left a job, `ok` says only that it was started.
      const known = job ? `get_job tells how ${job} fared` : `the audit log says: ${recorded}`
      const what = stopped
        ? `was cut short when the gateway stopped, and ${outcome === 'cancelled' ? 'ran' : 'may have run'} in part`
        : `was started, and its reply was lost (${known})`
      const run = { auditId: id, fingerprint, delivery: LOST, outcome: unknownOutcome(what) }
      this.#add(run)
      this.#forgetIn(run, Math.min(Date.parse(time) - since.getTime(), LOST_KEPT_MS))
    }
  }

  static fingerprint(grantId: string, tool: string, input: unknown): string {
    const inOrder = (_key: string, value: unknown) =>
      isRecord(value)
        ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
        : value
    return sha256(JSON.stringify([grantId, tool, input], inOrder))
  }

  /**
   * Replays the outcome of the call that this one repeats, or else calls `start`. That calls `track`
   * once the call is in the audit log and about to run.
   */
  async once(
    fingerprint: string,
    delivery: Delivery,
    start: (track: (auditId: number, outcome: Promise<Outcome>) => void) => Promise<Outcome>,
  ): Promise<{ outcome: Outcome; replayed: boolean }> {
    const identical = () => [...(this.#runs.get(fingerprint) ?? [])]
    const overlapping = identical().filter((run) => run.delivery.state === 'waiting')
    if (overlapping.length > 0) await sleep(DISCONNECT_WAIT_MS)

    const lost = identical().find(wasLost)
    if (lost) {
      this.#follow(lost, delivery)
      return { outcome: markReplayed(await lost.outcome), replayed: true }
    }

    // The gateway cannot tell a repeat of one of these from a second call, so it runs.
    const doubtful = [...overlapping, ...identical().filter(mayBeLost)]
    const outcome = await start((auditId, running) => {
      const run: Run = { auditId, fingerprint, delivery, outcome: running }
      void running.then((ended) => (run.ending = ended.ok ? 'ok' : ended.code))
      this.#add(run)
      this.#follow(run, delivery)
    })
    return { outcome: await qualifyOffline(outcome, doubtful), replayed: false }
  }

  #add(run: Run): void {
    this.#runs.set(run.fingerprint, (this.#runs.get(run.fingerprint) ?? new Set()).add(run))
  }

  #follow(run: Run, delivery: Delivery): void {
    clearTimeout(run.expiry)
    this.#held.delete(run)
    const isFirst = run.delivery === delivery
    run.delivery = delivery
    void Promise.all([run.outcome, delivery.settled]).then(([outcome]) => {
      if (run.delivery !== delivery) return
      // A client that hears that the gateway stopped will try again once it is back.
      if (delivery.state === 'lost' || (isFirst && outcome.stopped)) return this.#keep(run)
      this.audit.markAnswered(run.auditId)
      // A cancellation may still be on its way, having crossed the reply.
      const review = () => (delivery.state === 'lost' ? this.#keep(run) : this.#forget(run))
      run.expiry = setTimeout(review, SENT_KEPT_MS).unref()
    })
  }

  #keep(run: Run): void {
    this.#forgetIn(run, LOST_KEPT_MS)
    const [oldest] = this.#held.add(run)
    if (this.#held.size <= OUTCOMES_KEPT || !oldest) return
    this.#held.delete(oldest)
    oldest.outcome = unknownOutcome('was started, and its reply was lost')
  }

  #forgetIn(run: Run, ms: number): void {
    run.expiry = setTimeout(() => this.#forget(run), ms).unref()
  }

  #forget(run: Run): void {
    const runs = this.#runs.get(run.fingerprint)
    runs?.delete(run)
    if (runs?.size === 0) this.#runs.delete(run.fingerprint)
    this.#held.delete(run)
  }
}

/** Saying "unknown" twice does no harm, so for that outcome a doubt is enough. */
function wasLost({ delivery: { state }, ending }: Run): boolean {
  return state === 'lost' || (state === 'unsure' && ending === 'OUTCOME_UNKNOWN')
}

function mayBeLost({ delivery: { state }, ending }: Run): boolean {
  return state !== 'sent' || ending === 'OUTCOME_UNKNOWN'
}

/** `COMPUTER_OFFLINE` means that nothing ran, which is untrue if this call repeats one that did. */
async function qualifyOffline(outcome: Outcome, doubtful: Run[]): Promise<Outcome> {
  const isOffline = (each: Outcome) => !each.ok && each.code === 'COMPUTER_OFFLINE'
  if (!isOffline(outcome)) return outcome
  const earlier = await Promise.all(doubtful.map((run) => run.outcome))
  if (earlier.every(isOffline)) return outcome
  const problem =
    'The computer is offline, so nothing ran just now. But an identical call a moment ago did start, and may have run in full or in part.'
  const fix = 'If you did not get its reply, check its effects before you repeat it.'
  return failure(new GangwayError('OUTCOME_UNKNOWN', problem, fix))
}

function markReplayed(outcome: Outcome): Outcome {
  if (outcome.ok) return { ...outcome, result: { ...outcome.result, replayed: REPLAYED } }
  return outcome.isReplay ? outcome : { ...outcome, remarks: [...outcome.remarks, REPLAYED] }
}

async function unknownOutcome(what: string): Promise<Outcome> {
  const problem = `An identical call ${what}. Nothing ran again.`
  const error = new GangwayError('OUTCOME_UNKNOWN', problem, `Check its effects. ${CALL_AGAIN}`)
  return { ...failure(error), isReplay: true }
}
