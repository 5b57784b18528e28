import { randomUUID } from 'node:crypto'
import type { Database } from 'better-sqlite3'
import type { FastifyBaseLogger } from 'fastify'
import pTimeout from 'p-timeout'
import { createTimeout } from 'retry'
import { RateLimit } from '../auth/rate-limit.js'
import { messageOf } from '../protocol/errors.js'
import type { Store } from '../store/store.js'
import { DAY_MS, MINUTE_MS } from '../times.js'

const MIGRATIONS = [
  `CREATE TABLE outbox (
    channel TEXT NOT NULL,
    id TEXT NOT NULL,
    payload TEXT NOT NULL,
    createdAt INTEGER NOT NULL,
    dueAt INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    UNIQUE (channel, id)
  ) STRICT;
  CREATE INDEX outbox_by_due_time ON outbox (channel, dueAt)`,
]

const RETRY = { minTimeout: 1000, maxTimeout: 15 * MINUTE_MS }
const GIVE_UP_MS = 7 * DAY_MS
const DELIVERY_DEADLINE_MS = 30_000
/** A delivery in flight gets this long to land, or the next start would send it again. */
const CLOSE_GRACE_MS = 2000
const MOST_WAITING = 10_000
const UNFOLDED_PER_MINUTE = 5

/** Throw to have it tried again. The message shows in `status`; `retryAfterMs` on the error delays it. */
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

interface Message {
  id: string
  payload: string
  createdAt: number
  dueAt: number
  attempts: number
}

/** Every plugin's outboxes. They deliver only while the gateway serves. */
export class Outboxes {
  readonly #db
  readonly #channels = new Map<string, Pick<Channel<never>, 'start' | 'close'>>()
  #running = false

  constructor(store: Store) {
    this.#db = store.migrate('core/outbox', MIGRATIONS)
  }

  open<Payload>(name: string, terms: ChannelTerms<Payload>): Outbox<Payload> {
    if (this.#channels.has(name)) throw new Error(`there is already an outbox "${name}".`)
    const channel = new Channel(this.#db, name, terms)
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
    this.#db.prepare('DELETE FROM outbox WHERE createdAt < ?').run(Date.now() - 2 * GIVE_UP_MS)
  }
}

interface ChannelTerms<Payload> extends OutboxOptions<Payload> {
  deliver: Deliver<Payload>
  log: FastifyBaseLogger
}

/** One destination. Its messages go one at a time, so a slow one delays no other destination. */
class Channel<Payload> implements Outbox<Payload> {
  readonly #stop = new AbortController()
  readonly #rate = new RateLimit(UNFOLDED_PER_MINUTE, MINUTE_MS)
  #running = false
  #heldBack = false
  #timer: NodeJS.Timeout | undefined
  #sending: Promise<void> | undefined

  constructor(
    private readonly db: Database,
    private readonly name: string,
    private readonly terms: ChannelTerms<Payload>,
  ) {}

  add(payload: Payload, id: string = randomUUID()): void {
    const { db, name } = this
    db.prepare('INSERT OR IGNORE INTO outbox VALUES (?, ?, ?, ?, ?, 0, NULL)').run(
      name,
      id,
      JSON.stringify(payload),
      Date.now(),
      Date.now(),
    )
    const oldest =
      'SELECT rowid FROM outbox WHERE channel = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?'
    const dropped = db
      .prepare(`DELETE FROM outbox WHERE rowid IN (${oldest})`)
      .run(name, MOST_WAITING)
    if (dropped.changes > 0) this.terms.log.warn('an outbox is full, so its oldest was dropped')
    this.#sendIn(0)
  }

  failing() {
    const query = `SELECT count(*) AS count, max(problem) AS problem FROM outbox
      WHERE channel = ? AND attempts > 0 HAVING count(*) > 0`
    return this.db.prepare<[string], { count: number; problem: string }>(query).get(this.name)
  }

  start(): void {
    this.#running = true
    this.#sendIn(0)
  }

  async close(): Promise<void> {
    this.#running = false
    clearTimeout(this.#timer)
    const timer = setTimeout(() => this.#stop.abort(), CLOSE_GRACE_MS)
    await this.#sending
    clearTimeout(timer)
  }

  #sendIn(ms: number): void {
    clearTimeout(this.#timer)
    if (!this.#running) return
    this.#timer = setTimeout(() => {
      this.#sending ??= this.#sendDue()
        .catch((error: unknown) => {
          this.terms.log.error({ err: error }, 'an outbox could not be read or written')
          this.#sendIn(MINUTE_MS)
        })
        .finally(() => (this.#sending = undefined))
    }, ms)
  }

  /** Sends what is due, and sets the timer for the rest. */
  async #sendDue(): Promise<void> {
    const { fold } = this.terms
    const first = 'SELECT * FROM outbox WHERE channel = ? ORDER BY dueAt, rowid LIMIT 1'
    while (this.#running) {
      const message = this.db.prepare<[string], Message>(first).get(this.name)
      if (!message) return
      const dueInMs = Math.min(message.dueAt - Date.now(), RETRY.maxTimeout)
      const heldMs = fold && dueInMs <= 0 ? this.#rate.take('all') : 0
      if (dueInMs > 0 || heldMs > 0) {
        this.#heldBack ||= heldMs > 0
        this.#sendIn(Math.max(dueInMs, heldMs))
        return
      }
      const folded = fold && this.#heldBack ? this.#foldAll(fold) : undefined
      this.#heldBack = false
      await this.#send(folded ?? message)
    }
  }

  /** What is folded is a new message. Under an id that was tried, a receiver would drop it as a repeat. */
  #foldAll(fold: (payloads: Payload[]) => Payload): Message | undefined {
    const { db, name } = this
    const all = 'SELECT payload FROM outbox WHERE channel = ? ORDER BY rowid'
    const stored = db.prepare<[string], string>(all).pluck().all(name)
    if (stored.length === 1) return undefined
    const payload = JSON.stringify(fold(stored.map((each) => JSON.parse(each) as Payload)))
    // It keeps their count of attempts and their problem, so that the back-off and `status` go on.
    const insert = `INSERT INTO outbox
      SELECT channel, ?, ?, max(createdAt), min(dueAt), max(attempts), max(problem)
      FROM outbox WHERE channel = ? RETURNING *`
    return db.transaction(() => {
      const id = randomUUID()
      const folded = db.prepare<unknown[], Message>(insert).get(id, payload, name)
      db.prepare('DELETE FROM outbox WHERE channel = ? AND id != ?').run(name, id)
      return folded
    })()
  }

  async #send({ id, payload, createdAt, attempts }: Message): Promise<void> {
    const { db, name, terms } = this
    const { signal } = this.#stop
    try {
      const delivery = terms.deliver(JSON.parse(payload) as Payload, { id, signal })
      await pTimeout(delivery, { milliseconds: DELIVERY_DEADLINE_MS, signal })
    } catch (error) {
      if (signal.aborted) return
      const problem = messageOf(error).slice(0, 200)
      if (Date.now() - createdAt < GIVE_UP_MS) {
        const asked =
          error instanceof Error && 'retryAfterMs' in error && Number(error.retryAfterMs)
        const waitMs = Math.max(
          createTimeout(attempts, RETRY),
          Math.min(asked || 0, RETRY.maxTimeout),
        )
        const retry =
          'UPDATE outbox SET attempts = ?, dueAt = ?, problem = ? WHERE channel = ? AND id = ?'
        db.prepare(retry).run(attempts + 1, Date.now() + Math.ceil(waitMs), problem, name, id)
        return
      }
      terms.log.warn({ id, problem }, 'a notice was given up')
    }
    db.prepare('DELETE FROM outbox WHERE channel = ? AND id = ?').run(name, id)
  }
}
