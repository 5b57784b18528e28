import type { Gangway } from 'gangway-mcp/plugin'
import { DAY_MS, HOUR_MS, MINUTE_MS } from 'gangway-mcp/time-units'
import type { Database } from './tables.js'

/** xAI's limits on runs: for one routine, and for all of an account's. */
const RINGS_AN_HOUR = { each: 200, all: 300 }
/** Across a jump of the clock a ring's age cannot be worked out, so a long wait is checked this often. */
const RECOUNT_MS = MINUTE_MS

interface StoredRest {
  doorbell: string
  endsAt: number
  lengthMs: number
}

/** When a doorbell may be rung. It is stored, because xAI goes on counting while the gateway restarts. */
export class RingLimits {
  /** By doorbell, on the clock of `performance.now()`. */
  readonly #restEnds = new Map<string, number>()

  constructor(
    private readonly db: Database,
    private readonly clock: Pick<Gangway, 'cutoff'>,
  ) {
    const query = 'SELECT doorbell, endsAt, lengthMs FROM agents_doorbell_rests'
    // However the clock has moved since, no more than the whole of a rest is left.
    for (const { doorbell, endsAt, lengthMs } of db.prepare<[], StoredRest>(query).all())
      this.#restEnds.set(doorbell, performance.now() + Math.min(endsAt - Date.now(), lengthMs))
  }

  /** How long until it is worth asking again, or 0 if the doorbell may be rung now. */
  waitMs(doorbell: string): number {
    const restMs = (this.#restEnds.get(doorbell) ?? 0) - performance.now()
    if (restMs > 0) return restMs

    const { db } = this
    const hourAgo = this.clock.cutoff(HOUR_MS)
    // A ring from a clock that was ahead would count until that day came.
    db.prepare('UPDATE agents_rings SET time = @now WHERE time > @now').run({ now: Date.now() })
    db.prepare('DELETE FROM agents_rings WHERE time <= ?').run(hourAgo)
    const query = 'SELECT doorbell, time FROM agents_rings ORDER BY time'
    const all = db.prepare<[], { doorbell: string; time: number }>(query).all()
    const own = all.filter((ring) => ring.doorbell === doorbell)
    const inTheWay = own.at(-RINGS_AN_HOUR.each) ?? all.at(-RINGS_AN_HOUR.all)
    return inTheWay ? Math.min(inTheWay.time - hourAgo, RECOUNT_MS) : 0
  }

  /** Counts a ring that is about to be tried. */
  count(doorbell: string): void {
    const { db } = this
    db.prepare('INSERT INTO agents_rings (doorbell, time) VALUES (?, ?)').run(doorbell, Date.now())
    db.prepare('DELETE FROM agents_doorbell_rests WHERE doorbell = ?').run(doorbell)
  }

  /** Its last ring started no run. If it counted, one broken doorbell would use up the others' share. */
  refund(doorbell: string): void {
    const last = 'SELECT max(rowid) FROM agents_rings WHERE doorbell = ?'
    this.db.prepare(`DELETE FROM agents_rings WHERE rowid = (${last})`).run(doorbell)
  }

  /** Leaves a doorbell alone for as long as its service asked, up to a day. */
  rest(doorbell: string, askedMs: number): void {
    const lengthMs = Math.ceil(Math.min(askedMs, DAY_MS))
    this.#restEnds.set(doorbell, performance.now() + lengthMs)
    const insert = `INSERT OR REPLACE INTO agents_doorbell_rests (doorbell, endsAt, lengthMs)
      VALUES (@doorbell, @endsAt, @lengthMs)`
    this.db.prepare(insert).run({ doorbell, endsAt: Date.now() + lengthMs, lengthMs })
  }
}
