import { randomUUID } from 'node:crypto'
import type { Database } from 'better-sqlite3'
import type { FastifyBaseLogger } from 'fastify'
import pTimeout from 'p-timeout'
import { messageOf } from '../../protocol/errors.js'
import { backOffMs, Loop, retryAfterMsOf, type Rest } from '../../protocol/loop.js'
import { DAY_MS, MINUTE_MS } from '../../protocol/time-units.js'
import type { Clock } from '../store/clock.js'
import type { Store } from '../store/store.js'
import { MIGRATIONS, Waiting, type Message } from './waiting.js'

const BACK_OFF = { firstMs: 1000, longestMs: 15 * MINUTE_MS }
const GIVE_UP_MS = 7 * DAY_MS
const DELIVERY_DEADLINE_MS = 30_000
/** A delivery in flight gets this long to land, or the next start would send it again. */
const CLOSE_GRACE_MS = 2000
const UNFOLDED_PER_MINUTE = 5
const PROBLEM_CHARS = 200

/**
 * Throw to have this message tried again, while the others go on. The error's message shows in `status`.
 * With `retryAfterMs` on the error, the whole outbox waits that long.
 */
export type Deliver<Payload> = (
  payload: Payload,
  attempt: { id: string; signal: AbortSignal },
) => Promise<void>

export interface OutboxOptions<Payload> {
  /** With this, messages past five a minute wait for the minute to end, and go as one. */
  fold?: (payloads: Payload[]) => Payload
}

/** Messages that are stored, and then delivered at least once. Failures are retried for a week. */
export interface Outbox<Payload> {
  /** It may be called in a transaction. Every attempt at one message has the same `id`. */
  add(payload: Payload, id?: string): void
  failing(): { count: number; problem: string } | undefined
}

/** Every plugin's outboxes. They deliver only while the gateway serves. */
export class Outboxes {
  readonly #db: Database
  readonly #channels = new Map<string, Pick<Channel<never>, 'start' | 'close'>>()
  #running = false

  constructor(
    store: Store,
    private readonly clock: Clock,
  ) {
    this.#db = store.migrate('core/outbox', MIGRATIONS)
  }

  open<Payload>(name: string, terms: ChannelTerms<Payload>): Outbox<Payload> {
    if (this.#channels.has(name)) throw new Error(`there is already an outbox "${name}".`)
    const channel = new Channel(new Waiting(this.#db, name), this.clock, terms)
    this.#channels.set(name, channel)
    if (this.#running) channel.start()
    return channel
  }

  start(): void {
    this.#running = true
    for (const channel of this.#channels.values()) channel.start()
  }

  async close(): Promise<void> {
    await Promise.all([...this.#channels.values()].map((channel) => channel.close()))
  }

  /** Drops what is left for a destination that has gone from the config. */
  prune(): void {
    const abandoned = `DELETE FROM outbox
      WHERE createdAt < ? AND channel NOT IN (SELECT value FROM json_each(?))`
    const open = JSON.stringify([...this.#channels.keys()])
    this.#db.prepare(abandoned).run(this.clock.cutoff(2 * GIVE_UP_MS), open)
  }
}

interface ChannelTerms<Payload> extends OutboxOptions<Payload> {
  deliver: Deliver<Payload>
  log: FastifyBaseLogger
}

/** One destination. Its messages go one at a time, so a slow one delays no other destination. */
class Channel<Payload> implements Outbox<Payload> {
  readonly #abandon = new AbortController()
  readonly #loop = new Loop({
    run: () => this.#sendDue(),
    backOff: BACK_OFF,
    onError: (error) => {
      if (retryAfterMsOf(error) === 0)
        this.terms.log.error({ err: error }, 'an outbox could not be read or written')
    },
  })
  /** When the last few were accepted. One that failed has buzzed nobody, so it does not count. */
  #acceptedAt: number[] = []
  /** Messages have piled up behind a rate limit, ours or the destination's. */
  #wasHeld = false
  /** Stores how the last attempt went. Until that succeeds, it would be sent again and again. */
  #record: (() => void) | undefined

  constructor(
    private readonly waiting: Waiting,
    private readonly clock: Clock,
    private readonly terms: ChannelTerms<Payload>,
  ) {}

  add(payload: Payload, id: string = randomUUID()): void {
    const dropped = this.waiting.add(id, JSON.stringify(payload))
    if (dropped > 0) this.terms.log.warn('an outbox is full, so its oldest was dropped')
    // If the database was what failed, this write has shown that it works again.
    if (retryAfterMsOf(this.#loop.error) === 0) void this.#loop.runNow()
  }

  failing() {
    const { error } = this.#loop
    if (error === undefined) return this.waiting.failing()
    return { count: this.waiting.count(), problem: problemOf(error) }
  }

  start(): void {
    void this.#loop.start()
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => this.#abandon.abort(), CLOSE_GRACE_MS)
    await this.#loop.stop()
    clearTimeout(timer)
  }

  /** Sends one message if one is due. It throws if the destination asks for a rest. */
  async #sendDue(): Promise<Rest> {
    this.#recordAttempt()
    const next = this.waiting.next()
    if (!next) return undefined
    if (next.dueInMs > 0) return next.dueInMs
    const { fold } = this.terms
    const heldMs = fold ? this.#heldMs() : 0
    if (heldMs > 0) {
      this.#wasHeld = true
      return heldMs
    }
    const join = (payloads: string[]) => JSON.stringify(fold?.(payloads.map(parse<Payload>)))
    const message = fold && this.#wasHeld ? this.waiting.fold(next, join) : next
    this.#wasHeld = false
    this.#record = await this.#attempt(message)
    this.#recordAttempt()
    return 0
  }

  #recordAttempt(): void {
    this.#record?.()
    this.#record = undefined
  }

  #heldMs(): number {
    const oldest = this.#acceptedAt.at(-UNFOLDED_PER_MINUTE) ?? -Infinity
    return oldest + MINUTE_MS - performance.now()
  }

  /** Resolves to the write that records how it went. */
  async #attempt({ id, payload, createdAt, attempts }: Message): Promise<(() => void) | undefined> {
    const { signal } = this.#abandon
    try {
      const delivery = this.terms.deliver(parse(payload), { id, signal })
      await pTimeout(delivery, { milliseconds: DELIVERY_DEADLINE_MS, signal })
      this.#acceptedAt = [...this.#acceptedAt, performance.now()].slice(-UNFOLDED_PER_MINUTE)
    } catch (error) {
      if (signal.aborted) return undefined
      const problem = problemOf(error)
      const restMs = retryAfterMsOf(error)
      if (restMs > 0) {
        this.waiting.postponeAll(restMs, problem)
        this.#wasHeld = true
        throw error
      }
      if (createdAt >= this.clock.cutoff(GIVE_UP_MS))
        return () => this.waiting.postpone(id, backOffMs(attempts + 1, BACK_OFF), problem)
      this.terms.log.warn({ id, problem }, 'a notice was given up')
    }
    return () => this.waiting.remove(id)
  }
}

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- `add` stored it.
function parse<Payload>(json: string): Payload {
  return JSON.parse(json) as Payload
}

function problemOf(error: unknown): string {
  return messageOf(error).slice(0, PROBLEM_CHARS)
}
