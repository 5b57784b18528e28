import { randomUUID } from 'node:crypto'
import type { Database } from 'better-sqlite3'

export const MIGRATIONS = [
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
  // A message that has not been put off is due at 0, and so goes before every retry.
  `ALTER TABLE outbox ADD COLUMN postponedAt INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX outbox_by_postponement ON outbox (channel, postponedAt);
  UPDATE outbox SET dueAt = 0`,
]

const MOST_WAITING = 10_000

export interface Message {
  id: string
  /** As JSON. */
  payload: string
  createdAt: number
  /** How often it has failed, apart from rate limits. */
  attempts: number
}

/** The stored messages of one outbox. */
export class Waiting {
  constructor(
    private readonly db: Database,
    private readonly channel: string,
  ) {}

  /** Returns how many of the oldest were dropped to make room. */
  add(id: string, payload: string): number {
    // Only a rest puts off a message that has never failed. A new one joins it, or a restart would end it.
    const insert = `INSERT OR IGNORE INTO outbox (channel, id, payload, createdAt, dueAt, postponedAt, problem)
      SELECT @channel, @id, @payload, @now, ifnull(max(dueAt), 0), ifnull(postponedAt, 0), problem
      FROM (SELECT * FROM outbox WHERE channel = @channel AND dueAt > @now AND attempts = 0 LIMIT 1)`
    this.#run(insert, { id, payload })
    const excess = this.count() - MOST_WAITING
    const oldest = 'SELECT rowid FROM outbox WHERE channel = @channel ORDER BY rowid LIMIT @excess'
    return excess > 0 ? this.#run(`DELETE FROM outbox WHERE rowid IN (${oldest})`, { excess }) : 0
  }

  /** The message to send next, and how long until it is due. */
  next(): (Message & { dueInMs: number }) | undefined {
    const columns = 'id, payload, createdAt, attempts'
    // One that was put off at a time which has not come was put off by a clock that has since gone back.
    const stranded = `SELECT ${columns}, 0 AS dueInMs FROM outbox
      WHERE channel = @channel AND postponedAt > @now LIMIT 1`
    const earliest = `SELECT ${columns}, dueAt - @now AS dueInMs FROM outbox
      WHERE channel = @channel ORDER BY dueAt, rowid LIMIT 1`
    type Next = ReturnType<Waiting['next']>
    return this.#get<Next>(stranded) ?? this.#get<Next>(earliest)
  }

  /**
   * Replaces a message and its like with one new one, since a receiver would drop an id that was tried.
   * Those that have been refused are kept apart from the rest, which they could otherwise keep out.
   */
  fold(first: Message, join: (payloads: string[]) => string): Message {
    const alike = 'channel = @channel AND (attempts > 0) = @refused'
    const values = { channel: this.channel, refused: Number(first.attempts > 0) }
    const payloads = this.db
      .prepare<object, string>(`SELECT payload FROM outbox WHERE ${alike} ORDER BY rowid`)
      .pluck()
      .all(values)
    if (payloads.length === 1) return first
    const folded = { ...values, id: randomUUID(), payload: join(payloads) }
    // It keeps their count of attempts and their problem, so that the back-off and `status` go on.
    const insert = `INSERT INTO outbox (channel, id, payload, createdAt, dueAt, attempts, problem)
      SELECT channel, @id, @payload, max(createdAt), 0, max(attempts), max(problem)
      FROM outbox WHERE ${alike} RETURNING id, payload, createdAt, attempts`
    return this.db.transaction(() => {
      const message = this.#get<Message>(insert, folded)
      this.#run(`DELETE FROM outbox WHERE ${alike} AND id != @id`, folded)
      return message
    })()
  }

  postpone(id: string, waitMs: number, problem: string): void {
    const update = `UPDATE outbox
      SET attempts = attempts + 1, postponedAt = @now, dueAt = @now + @waitMs, problem = @problem
      WHERE channel = @channel AND id = @id`
    this.#run(update, { id, waitMs, problem })
  }

  /** So that a restart does not end the rest that the destination asked for. */
  postponeAll(waitMs: number, problem: string): void {
    const update = `UPDATE outbox SET postponedAt = @now, dueAt = @now + @waitMs, problem = @problem
      WHERE channel = @channel`
    this.#run(update, { waitMs: Math.ceil(waitMs), problem })
  }

  remove(id: string): void {
    this.#run('DELETE FROM outbox WHERE channel = @channel AND id = @id', { id })
  }

  count(): number {
    const query = 'SELECT count(*) AS count FROM outbox WHERE channel = @channel'
    return this.#get<{ count: number }>(query).count
  }

  /** How many have not been accepted, and the newest reason. */
  failing(): { count: number; problem: string } | undefined {
    const query = `SELECT count(*) OVER () AS count, problem FROM outbox
      WHERE channel = @channel AND problem IS NOT NULL ORDER BY postponedAt DESC LIMIT 1`
    return this.#get<ReturnType<Waiting['failing']>>(query)
  }

  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- As `prepare` has it.
  #get<Row>(query: string, values: object = {}): Row {
    return this.db.prepare(query).get(this.#bind(values)) as Row
  }

  #run(statement: string, values: object): number {
    return this.db.prepare(statement).run(this.#bind(values)).changes
  }

  #bind(values: object): object {
    return { channel: this.channel, now: Date.now(), ...values }
  }
}
