import { uptime } from 'node:os'
import { Loop } from '../../protocol/loop.js'
import type { Store } from './store.js'

const MIGRATIONS = [
  `CREATE TABLE clock_spans (
    id INTEGER PRIMARY KEY,
    fromMs INTEGER NOT NULL,
    toMs INTEGER NOT NULL,
    -- How long the machine had been up at toMs.
    uptimeMs INTEGER NOT NULL
  ) STRICT`,
]

/** A clock that is corrected by less than this has not jumped. */
const DRIFT_MS = 5000
const MOST_SPANS = 1000
const WATCH_MS = 1000

export interface Reading {
  wallMs: number
  uptimeMs: number
}

/** A stretch of time through which the clock kept pace with the machine's uptime. */
export interface Span {
  id: number
  fromMs: number
  toMs: number
  uptimeMs: number
}

/**
 * Tells how old a record surely is, so that a wrong clock deletes nothing. It believes only time that the
 * machine's uptime vouches for. That counts sleep, but neither a jump nor the time for which it was off.
 */
export class Clock {
  /** Records are dated by a wrong clock at once, so even a brief jump must be known to the next start. */
  readonly watch = new Loop({
    run: () => this.#saveIfJumped(),
    everyMs: WATCH_MS,
    backOff: { firstMs: WATCH_MS, longestMs: WATCH_MS },
  })
  readonly #db
  /** Newest first. */
  readonly #spans: Span[]
  #savedId: number

  constructor(
    private readonly store: Store,
    private readonly read = (): Reading => ({ wallMs: Date.now(), uptimeMs: uptime() * 1000 }),
  ) {
    this.#db = store.migrate('core/clock', MIGRATIONS)
    this.#spans = this.#db.prepare<[], Span>('SELECT * FROM clock_spans ORDER BY id DESC').all()
    this.#savedId = this.#spans[0]?.id ?? 0
  }

  /**
   * For a database that has no spans yet: `wallMs` is the last time that it is known to have been in use.
   * Without it, a wrong clock at the first start would be believed.
   */
  beginAt(wallMs: number): void {
    if (this.#spans.length > 0) return
    this.#spans.push({ id: 1, fromMs: wallMs, toMs: wallMs, uptimeMs: this.#now().uptimeMs })
  }

  /**
   * A record from before this time is at least `ageMs` old. If the clock has jumped in that while, any of
   * its settings may have been the right one, so the earliest answer holds.
   */
  cutoff(ageMs: number): number {
    this.#advance()
    let earliest = Infinity
    let leftMs = ageMs
    for (const { fromMs, toMs } of this.#spans) {
      earliest = Math.min(earliest, toMs - leftMs)
      leftMs -= toMs - fromMs
      if (leftMs <= 0) break
    }
    return earliest
  }

  /** As `cutoff`, in the form in which the database keeps times. */
  cutoffTime(ageMs: number): string {
    return new Date(this.cutoff(ageMs)).toISOString()
  }

  save(): void {
    this.#advance()
    const { quickDb } = this.store
    const put = quickDb.prepare(
      `INSERT OR REPLACE INTO clock_spans (id, fromMs, toMs, uptimeMs)
       VALUES (@id, @fromMs, @toMs, @uptimeMs)`,
    )
    quickDb.transaction(() => {
      for (const span of this.#spans) if (span.id >= this.#savedId) put.run(span)
      quickDb.prepare('DELETE FROM clock_spans WHERE id < ?').run(this.#spans.at(-1)?.id)
    })()
    this.#savedId = this.#spans[0]?.id ?? 0
  }

  #saveIfJumped(): void {
    this.#advance()
    if (this.#spans[0]?.id === this.#savedId) return
    this.store.writer.now(() => this.save())
  }

  #advance(): void {
    const { wallMs, uptimeMs } = this.#now()
    const [newest] = this.#spans
    const shownMs = wallMs - (newest?.toMs ?? wallMs)
    // After a restart of the machine, at least its new uptime has passed.
    const passedMs = newest && uptimeMs >= newest.uptimeMs ? uptimeMs - newest.uptimeMs : uptimeMs
    if (newest && Math.abs(shownMs - passedMs) < DRIFT_MS) {
      Object.assign(newest, { toMs: wallMs, uptimeMs })
      return
    }
    // The database may have moved to a machine that has been up for longer than it was away.
    const fromMs = wallMs - Math.min(passedMs, Math.abs(shownMs))
    this.#spans.unshift({ id: (newest?.id ?? 0) + 1, fromMs, toMs: wallMs, uptimeMs })
    this.#spans.splice(MOST_SPANS)
  }

  #now(): Reading {
    const { wallMs, uptimeMs } = this.read()
    return { wallMs, uptimeMs: Math.round(uptimeMs) }
  }
}
