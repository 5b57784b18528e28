import type { Store } from '../store/store.js'

const MIGRATIONS = [
  `CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    tool TEXT NOT NULL,
    computer TEXT NOT NULL,
    label TEXT NOT NULL,
    data TEXT NOT NULL,
    startedAt TEXT NOT NULL,
    confirmed INTEGER NOT NULL DEFAULT 0,
    endSeenAt TEXT
  ) STRICT`,
  'ALTER TABLE jobs ADD COLUMN outcome TEXT',
  `ALTER TABLE jobs ADD COLUMN callerId TEXT;
  ALTER TABLE jobs ADD COLUMN toCancel INTEGER NOT NULL DEFAULT 0`,
  `ALTER TABLE jobs ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;
  UPDATE jobs SET announced = 1 WHERE endSeenAt IS NOT NULL`,
]

export interface JobRecord {
  id: string
  tool: string
  computer: string
  label: string
  /** The kind's own, as JSON. */
  data: string
  startedAt: string
  /** 1 once the computer has said that the job began. */
  confirmed: number
  /** Null for a job on a computer. For one in the gateway, how it ended, as JSON. */
  outcome: string | null
  /** Who started it. Null in a record from before this was kept. */
  callerId: string | null
}

/** The jobs that this gateway has asked for. How each one fares is known only on its computer. */
export class JobRecords {
  constructor(private readonly store: Store) {
    store.migrate('core/jobs', MIGRATIONS)
  }

  add(job: Omit<JobRecord, 'confirmed'>): void {
    const columns = 'id, tool, computer, label, data, startedAt, outcome, callerId'
    const values = '@id, @tool, @computer, @label, @data, @startedAt, @outcome, @callerId'
    this.store.db.prepare(`INSERT INTO jobs (${columns}) VALUES (${values})`).run(job)
  }

  get(id: string): JobRecord | undefined {
    return this.#select('id = ?', id)[0]
  }

  /** Those that have not been seen to end, oldest first. */
  open(computer: string): JobRecord[] {
    return this.#select('computer = ? AND endSeenAt IS NULL ORDER BY rowid', computer)
  }

  /** One caller's that have not been seen to end and are not being cancelled, oldest first. */
  goingOn(callerId: string) {
    const condition = 'callerId = ? AND endSeenAt IS NULL AND NOT toCancel ORDER BY rowid'
    return this.#select(condition, callerId).map(({ id, tool, computer, label, startedAt }) => ({
      job: id,
      tool,
      computer,
      label,
      startedAt,
    }))
  }

  /** The ended ones that are older than `before`, or not among the last `keep`. */
  expired(computer: string, before: Date, keep: number): JobRecord[] {
    const ended = 'computer = ? AND endSeenAt IS NOT NULL'
    const latest = `SELECT id FROM jobs WHERE ${ended} ORDER BY endSeenAt DESC, rowid DESC LIMIT ?`
    const condition = `${ended} AND (endSeenAt < ? OR id NOT IN (${latest}))`
    return this.#select(condition, computer, before.toISOString(), computer, keep)
  }

  /** Marks the open jobs, or one caller's, as to be cancelled. */
  markForCancelling(callerId?: string): void {
    const mark = `UPDATE jobs SET toCancel = 1
      WHERE endSeenAt IS NULL AND (@callerId IS NULL OR callerId = @callerId)`
    this.store.db.prepare(mark).run({ callerId })
  }

  toCancel(): JobRecord[] {
    return this.#select('toCancel AND endSeenAt IS NULL ORDER BY rowid')
  }

  /** Those whose end nobody has been told of, whether or not they have ended. */
  unannounced(computer: string): JobRecord[] {
    return this.#select('computer = ? AND NOT announced', computer)
  }

  /** False if it was marked already. */
  markAnnounced(id: string): boolean {
    const { db, quickDb } = this.store
    const mark = 'UPDATE jobs SET announced = 1 WHERE id = ? AND NOT announced'
    return (db.inTransaction ? db : quickDb).prepare(mark).run(id).changes > 0
  }

  confirm(id: string): void {
    this.#note('UPDATE jobs SET confirmed = 1 WHERE id = ?', id)
  }

  keepOutcome(id: string, outcome: string): void {
    this.#note('UPDATE jobs SET outcome = ? WHERE id = ?', outcome, id)
  }

  markEnded(id: string): void {
    const now = new Date().toISOString()
    this.#note('UPDATE jobs SET endSeenAt = ? WHERE id = ? AND endSeenAt IS NULL', now, id)
  }

  remove(id: string): void {
    this.#note('DELETE FROM jobs WHERE id = ?', id)
  }

  #select(condition: string, ...values: unknown[]): JobRecord[] {
    const query = `SELECT * FROM jobs WHERE ${condition}`
    return this.store.db.prepare<unknown[], JobRecord>(query).all(...values)
  }

  #note(statement: string, ...values: unknown[]): void {
    try {
      this.store.quickDb.prepare(statement).run(...values)
    } catch {
      // The computer can be asked again, so a full disk here must not hide what happened there.
    }
  }
}
