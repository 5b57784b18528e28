import { EventEmitter, once } from 'node:events'
import type { FastifyBaseLogger } from 'fastify'
import type { Principal } from '../auth/caller.js'
import { codeOf } from '../../protocol/errors.js'
import { Loop } from '../../protocol/loop.js'
import { DAY_MS } from '../../protocol/time-units.js'
import type { Clock } from '../store/clock.js'
import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'
import { bound } from '../tools/outcome.js'
import type { ToolRegistry } from '../tools/registry.js'
import { visibleTo, type Audience, type AudienceColumns } from './audience.js'

const MIGRATIONS = [
  `CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    type TEXT NOT NULL,
    time TEXT NOT NULL,
    computer TEXT,
    tool TEXT,
    callerId TEXT,
    key TEXT UNIQUE,
    body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX events_by_type ON events (type, computer);
  CREATE TABLE event_cursors (subscriber TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT`,
]

const KEPT_MS = 7 * DAY_MS
const MOST_KEPT = 20_000
const BATCH = 500
const BACK_OFF = { firstMs: 1000, longestMs: 10_000 }

export interface NewEvent {
  /** Such as `job.ended`. */
  type: string
  /** One line for a person. */
  summary: string
  computer?: string
  audience: Audience
  /** A second event with this key is dropped, for as long as the first is kept. */
  key?: string
  /** It is worth recording, but not worth a notice. */
  quiet?: boolean
  /** Its cause also opens a need, so one who hears of needs has no use for a second notice. */
  raisesNeed?: boolean
  [field: string]: unknown
}

export interface GangwayEvent {
  id: number
  type: string
  time: string
  summary: string
  computer?: string
  quiet?: boolean
  raisesNeed?: boolean
  [field: string]: unknown
}

export interface EventPage {
  events: GangwayEvent[]
  /** Pass it back to read on. */
  after: string
  /** Why the given `after` could not be used. The page then starts from now. */
  lost?: string
}

interface EventRow extends AudienceColumns {
  id: number
  type: string
  time: string
  body: string
}

export interface Subscriber {
  handle(event: GangwayEvent): void
  /** What to handle first, at the very first subscription under this name. */
  backlog(): GangwayEvent[]
}

/** What has happened: stored, numbered, and pruned with age. */
export class Events {
  readonly #db
  /** Each has a loop of its own, so one that fails holds up no other. */
  readonly #subscribers = new Map<string, Loop>()
  readonly #waiting = new EventEmitter().setMaxListeners(0)
  #running = false

  constructor(
    store: Store,
    private readonly clock: Clock,
    private readonly tools: ToolRegistry,
    private readonly log: FastifyBaseLogger,
  ) {
    this.#db = store.migrate('core/events', MIGRATIONS)
  }

  /** Returns the event as stored, or nothing if its key has been used. */
  emit({ type, computer, audience, key, ...body }: NewEvent): GangwayEvent | undefined {
    const used = this.#db.prepare('SELECT 1 FROM events WHERE key = ?')
    if (key !== undefined && used.get(key)) return undefined
    const insert = `INSERT INTO events (type, time, computer, tool, callerId, key, body)
      VALUES (@type, @time, @computer, @tool, @callerId, @key, @json) RETURNING *`
    const { tool, callerId } = audience
    const json = JSON.stringify(bound(body))
    const row = this.#db
      .prepare<object, EventRow>(insert)
      .get({ type, time: fromNow(), computer, tool, callerId, key, json })
    // Not at once, because the caller may be in a transaction that has yet to commit.
    setImmediate(() => this.#waiting.emit('event'))
    for (const loop of this.#subscribers.values()) loop.wake()
    return row && toEvent(row)
  }

  /** The events since `after` that a caller may see. Reading consumes nothing. */
  after(caller: Principal, after?: string, limit = 100): EventPage {
    const newest = this.#newest()
    const fromPresent = (lost?: string) => ({ events: [], after: String(newest), lost })
    if (after === undefined) return fromPresent()
    const position = /^\d{1,15}$/.test(after.trim()) ? Number(after) : Infinity
    if (position > newest) return fromPresent('This is not an `after` that the gateway gave out.')
    if (position < this.#lastPruned())
      return fromPresent('The events since this `after` are no longer kept.')

    const isVisible = visibleTo(caller, this.tools)
    const events: GangwayEvent[] = []
    for (const row of this.#since(position)) {
      if (isVisible(row)) events.push(toEvent(row))
      if (events.length === limit) return { events, after: String(row.id) }
    }
    return { events, after: String(newest) }
  }

  /** Resolves at the next event, whoever may see it, or when `signal` aborts. */
  async next(signal: AbortSignal): Promise<void> {
    await once(this.#waiting, 'event', { signal }).catch(() => undefined)
  }

  subscribe(name: string, subscriber: Subscriber): void {
    if (this.#subscribers.has(name)) throw new Error(`"${name}" is already subscribed to events.`)
    const advance = this.#db.transaction(() => this.#advance(name, subscriber))
    const loop = new Loop({
      run: () => (advance() ? 0 : undefined),
      backOff: BACK_OFF,
      onError: (err, failures) => {
        // A command such as `token create` may write at the same moment. The next try then succeeds.
        if (failures === 1 && codeOf(err)?.startsWith('SQLITE_BUSY')) return
        this.log.error({ err, subscriber: name }, 'events could not be handled')
      },
    })
    this.#subscribers.set(name, loop)
    if (this.#running) void loop.start()
  }

  start(): void {
    this.#running = true
    for (const loop of this.#subscribers.values()) void loop.start()
  }

  async stop(): Promise<void> {
    this.#running = false
    await Promise.all([...this.#subscribers.values()].map((loop) => loop.stop()))
  }

  prune(): void {
    // An event that looks old but follows a young one was dated by a wrong clock.
    const firstYoung = 'SELECT min(id) FROM events WHERE time BETWEEN @cutoff AND @now'
    const lastOld = `SELECT max(id) FROM events
      WHERE time < @cutoff AND id < ifnull((${firstYoung}), @newest + 1)`
    this.#db
      .prepare(`DELETE FROM events WHERE id <= max(@newest - @most, ifnull((${lastOld}), 0))`)
      .run({
        newest: this.#newest(),
        most: MOST_KEPT,
        cutoff: this.clock.cutoffTime(KEPT_MS),
        now: fromNow(),
      })
    // One that comes back after missing pruned events starts afresh, with its backlog.
    const departed = `DELETE FROM event_cursors WHERE position < ?
      AND subscriber NOT IN (SELECT value FROM json_each(?))`
    this.#db
      .prepare(departed)
      .run(this.#lastPruned(), JSON.stringify([...this.#subscribers.keys()]))
  }

  /**
   * What a subscriber stores commits with its cursor, so a crash neither loses nor repeats an event.
   * Returns whether more events wait.
   */
  #advance(name: string, subscriber: Subscriber): boolean {
    const cursor = 'SELECT position FROM event_cursors WHERE subscriber = ?'
    const position = this.#db.prepare<[string], number>(cursor).pluck().get(name)
    const newest = this.#newest()
    if (position === newest) return false
    const isNew = position === undefined
    const events = isNew ? subscriber.backlog() : [...this.#since(position, BATCH)].map(toEvent)
    for (const event of events) subscriber.handle(event)
    const reached = (isNew ? undefined : events.at(-1)?.id) ?? newest
    this.#db
      .prepare('INSERT OR REPLACE INTO event_cursors (subscriber, position) VALUES (?, ?)')
      .run(name, reached)
    return reached < newest
  }

  #since(position: number, limit = -1) {
    const query = 'SELECT * FROM events WHERE id > ? ORDER BY id LIMIT ?'
    return this.#db.prepare<[number, number], EventRow>(query).iterate(position, limit)
  }

  #lastPruned(): number {
    const query = 'SELECT min(id) - 1 FROM events'
    return this.#db.prepare<[], number | null>(query).pluck().get() ?? this.#newest()
  }

  #newest(): number {
    const query = "SELECT seq FROM sqlite_sequence WHERE name = 'events'"
    return this.#db.prepare<[], number>(query).pluck().get() ?? 0
  }
}

function toEvent({ id, type, time, computer, body }: EventRow): GangwayEvent {
  const fields = JSON.parse(body) as { summary: string }
  return { ...fields, id, type, time, computer: computer ?? undefined }
}
