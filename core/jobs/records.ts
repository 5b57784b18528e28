import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'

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
  'ALTER TABLE jobs ADD COLUMN onlyOutput INTEGER NOT NULL DEFAULT 0',
  'ALTER TABLE jobs ADD COLUMN attached INTEGER NOT NULL DEFAULT 0',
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
  /** 1 for a command that the helper runs itself. It ends with the link on which it began. */
  attached: number
  /** 1 once its end has been told. */
  announced: number
}

export type NewJob = Omit<JobRecord, 'confirmed' | 'attached' | 'announced'>

/** The jobs that this gateway has asked for. How each one fares is known only on its computer. */
export class JobRecords {
  /** Those whose work has begun, and that the database has not yet taken. */
  readonly #unsaved = new Map<string, { record: JobRecord; isOpen: boolean }>()

  constructor(private readonly store: Store) {
    store.migrate('core/jobs', MIGRATIONS)
  }

  /** For a job that has yet to begin. If this throws, it must not. */
  add(job: NewJob): void {
    this.#insert({ ...job, confirmed: 0, attached: 0, announced: 0 }, null)
  }

  /** For a command that is running or has run, so a locked or full database must not lose it. */
  addBegun(job: NewJob, { onlyOutput }: { onlyOutput: boolean }): JobRecord {
    const record = { ...job, confirmed: 1, attached: 1, announced: Number(onlyOutput) }
    this.#unsaved.set(job.id, { record, isOpen: !onlyOutput })
    this.store.writer.eventually(() => {
      this.#insert(record, onlyOutput ? fromNow() : null)
      this.#unsaved.delete(job.id)
    })
    return record
  }

  get(id: string): JobRecord | undefined {
    return this.#select('id = ?', id)[0] ?? this.#unsaved.get(id)?.record
  }

  ids(computer: string): string[] {
    return [...this.#select('computer = ?', computer).map(({ id }) => id), ...this.#unsaved.keys()]
  }

  /** Those that have not been seen to end, oldest first. */
  open(computer: string): JobRecord[] {
    const unsaved = [...this.#unsaved.values()]
      .filter(({ record, isOpen }) => isOpen && record.computer === computer)
      .map(({ record }) => record)
    return [
      ...this.#select('computer = ? AND endSeenAt IS NULL ORDER BY rowid', computer),
      ...unsaved,
    ]
  }

  /**
   * One caller's that may still run and are not being cancelled, oldest first. By default no gateway is
   * running, and so no attached command.
   */
  goingOn(callerId: string, mayRun = ({ attached }: JobRecord) => !attached) {
    const condition = 'callerId = ? AND endSeenAt IS NULL AND NOT toCancel ORDER BY rowid'
    const records = this.#select(condition, callerId).filter(mayRun)
    return records.map(({ id, tool, computer, label, startedAt }) => ({
      job: id,
      tool,
      computer,
      label,
      startedAt,
    }))
  }

  /**
   * The ended ones that are older than `before`, or not among the last. Commands' kept outputs are
   * counted apart, so that they crowd out no job.
   */
  expired(computer: string, before: string, keep: { jobs: number; outputs: number }): JobRecord[] {
    const ended = 'computer = @computer AND endSeenAt IS NOT NULL'
    const latest = (which: string, count: string) =>
      `(SELECT id FROM jobs WHERE ${ended} AND ${which} ORDER BY rowid DESC LIMIT ${count})`
    const isCrowdedOut = `id NOT IN ${latest('NOT onlyOutput', '@jobs')}
      AND id NOT IN ${latest('onlyOutput', '@outputs')}`
    const values = { computer, before, jobs: keep.jobs, outputs: keep.outputs }
    return this.#select(`${ended} AND (endSeenAt < @before OR ${isCrowdedOut})`, values)
  }

  /** Marks the open jobs, or one caller's, as to be cancelled. */
  markForCancelling(callerId?: string): void {
    if (this.#unsaved.size > 0) this.store.writer.probe()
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

  /** The row moves to the end, so that rows are in the order of their endings, whatever the clock says. */
  markEnded(id: string): void {
    const unsaved = this.#unsaved.get(id)
    if (unsaved) unsaved.isOpen = false
    const mark = `UPDATE jobs SET endSeenAt = ?, rowid = (SELECT max(rowid) + 1 FROM jobs)
      WHERE id = ? AND endSeenAt IS NULL`
    const { writer, quickDb } = this.store
    writer.eventually(() => quickDb.prepare(mark).run(fromNow(), id))
  }

  remove(id: string): void {
    this.#note('DELETE FROM jobs WHERE id = ?', id)
  }

  /** One that has ended already is only a command's output, and nobody need be told of it. */
  #insert(job: JobRecord, endSeenAt: string | null): void {
    const insert = `INSERT INTO jobs (id, tool, computer, label, data, startedAt, outcome, callerId,
        confirmed, attached, endSeenAt, announced, onlyOutput)
      VALUES (@id, @tool, @computer, @label, @data, @startedAt, @outcome, @callerId,
        @confirmed, @attached, @endSeenAt, @announced, @endSeenAt IS NOT NULL)`
    const { db, quickDb } = this.store
    const connection = endSeenAt === null ? db : quickDb
    connection.prepare(insert).run({ ...job, endSeenAt })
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
