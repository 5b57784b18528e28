import { setTimeout as sleep } from 'node:timers/promises'
import type { AuditLog } from '../audit/log.js'
import { sha256 } from '../auth/secrets.js'
import { GangwayError } from '../protocol/errors.js'
import { isRecord } from '../schema/json-schema.js'
import { failure, type Outcome } from './outcome.js'

const RECENT_MS = 10 * 60_000
const OUTCOMES_KEPT = 500
const BREAK_NOTICE_MS = 250

const REPLAYED =
  'Nothing ran again: this is the outcome of an identical call whose reply was lost. To run it anew, call once more.'

/** Resolves to true once a reply has gone out, or to false if the client went away first. */
export type Delivery = Promise<boolean>

/**
 * Clients send a call again when its stream breaks, so a repeat of an acting call whose reply never
 * went out gets that call's outcome instead of running. The audit log knows which calls those are, even
 * after a crash. Their results may hold secrets, so they are kept only in memory.
 */
export class ResendGuard {
  /** Calls that a client is still waiting for. One just like them is a separate call, not a repeat. */
  readonly #awaited = new Map<number, string>()
  readonly #outcomes = new Map<number, Promise<Outcome>>()

  constructor(
    private readonly audit: AuditLog,
    private readonly onError: (error: unknown) => void,
  ) {}

  static fingerprint(grantId: string, tool: string, input: unknown): string {
    const inOrder = (_key: string, value: unknown) =>
      isRecord(value)
        ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
        : value
    return sha256(JSON.stringify([grantId, tool, input], inOrder))
  }

  /** A retry can arrive just before we see its first connection close, so it waits a moment for that. */
  async waitForDisconnect(fingerprint: string): Promise<void> {
    if ([...this.#awaited.values()].includes(fingerprint)) await sleep(BREAK_NOTICE_MS)
  }

  /** If this call repeats an unanswered one, the outcome to give it. */
  replay(fingerprint: string, delivery: Delivery): Promise<Outcome> | undefined {
    const earlier = this.audit
      .unanswered(fingerprint, new Date(Date.now() - RECENT_MS))
      .find(({ id }) => !this.#awaited.has(id))
    if (!earlier) return undefined
    const outcome = this.#outcomes.get(earlier.id)
    this.#follow(earlier.id, fingerprint, delivery)
    return outcome?.then(markReplayed) ?? Promise.resolve(forgotten(earlier.outcome))
  }

  /** Remembers a call that is about to run, by the id of its audit entry. */
  track(id: number, fingerprint: string, outcome: Promise<Outcome>, delivery: Delivery): void {
    this.#outcomes.set(id, outcome)
    this.#follow(id, fingerprint, delivery)
    const [oldest] = this.#outcomes.keys()
    if (this.#outcomes.size > OUTCOMES_KEPT && oldest !== undefined) this.#outcomes.delete(oldest)
  }

  #follow(id: number, fingerprint: string, delivery: Delivery): void {
    this.#awaited.set(id, fingerprint)
    const settle = (delivered: boolean) => {
      this.#awaited.delete(id)
      if (!delivered) return
      this.#outcomes.delete(id)
      this.audit.markAnswered(id)
    }
    delivery.then(settle).catch(this.onError)
  }
}

function markReplayed(outcome: Outcome): Outcome {
  if (!outcome.ok) return { ...outcome, text: `${outcome.text} ${REPLAYED}` }
  return { ...outcome, result: { ...outcome.result, replayed: REPLAYED } }
}

function forgotten(recorded: string): Outcome {
  return failure(
    new GangwayError(
      'OUTCOME_UNKNOWN',
      `An identical call was started, and its reply was lost (the audit log says: ${recorded}). Nothing ran again.`,
      'Check its effects, and status for jobs. To run it anew, call once more.',
    ),
  )
}
