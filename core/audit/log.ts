import { RateLimit } from '../auth/rate-limit.js'
import { Masker } from '../masking/masker.js'
import type { Store } from '../store/store.js'
import { Chain, CHAIN_MIGRATION, RUNNING } from './chain.js'
import { summarise } from './summarise.js'

const MIGRATIONS = [
  `CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    grantId TEXT,
    account TEXT,
    client TEXT,
    tool TEXT,
    computer TEXT,
    arguments TEXT NOT NULL,
    durationMs INTEGER,
    outcome TEXT NOT NULL,
    stranger INTEGER NOT NULL,
    -- An acting call's fingerprint, for as long as its reply has not gone out.
    unanswered TEXT
  ) STRICT;
  CREATE INDEX audit_by_time ON audit (time);
  CREATE INDEX audit_of_strangers ON audit (id) WHERE stranger;
  CREATE INDEX audit_unanswered ON audit (unanswered) WHERE unanswered IS NOT NULL`,
  'ALTER TABLE audit ADD COLUMN details TEXT',
  CHAIN_MIGRATION,
]

const STRANGERS_PER_MINUTE = 120
const STRANGERS_KEPT = 10_000
const LINKS_PRUNED_AT_ONCE = 2000

export { RUNNING }

export interface AuditEvent {
  grantId?: string
  account?: string
  client?: string
  tool?: string
  computer?: string
  arguments?: unknown
  /** The arguments say what ran or was sent, so long ones are kept whole. */
  whole?: boolean
  /** What the handler added with `context.audit`. */
  details?: object
  durationMs?: number
  /** `ok`, an error's code, or how a command or job ended if that was not `done`. */
  outcome: string
  unanswered?: string
}

export interface AuditQuery {
  since?: string
  until?: string
  tool?: string
  account?: string
  computer?: string
  limit: number
  /** No older entry is read once the arguments add up to this. */
  maxChars?: number
}

interface AuditRow {
  id: number
  time: string
  account: string | null
  client: string | null
  tool: string | null
  computer: string | null
  arguments: string
  details: string | null
  durationMs: number | null
  outcome: string
  grantId: string | null
}

export class AuditLog {
  readonly #db
  readonly #writer
  readonly #chain
  readonly #insert
  readonly #finish
  readonly #markAnswered
  readonly #strangers = new RateLimit(STRANGERS_PER_MINUTE, 60_000)

  constructor(
    store: Store,
    private readonly masker = new Masker(),
  ) {
    store.migrate('core/audit', MIGRATIONS)
    this.#db = store.quickDb
    this.#writer = store.writer
    const chain = (this.#chain = new Chain(this.#db))
    chain.begin()
    const insert = this.#db.prepare(
      `INSERT INTO audit (time, grantId, account, client, tool, computer, arguments,
        durationMs, outcome, stranger, unanswered, details)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    )
    const update = this.#db.prepare(
      'UPDATE audit SET outcome = ?, durationMs = ?, computer = ?, details = ? WHERE id = ?',
    )
    this.#insert = this.#db.transaction((row: unknown[], stranger: boolean) => {
      const id = Number(insert.run(row).lastInsertRowid)
      chain.append(id)
      if (stranger) chain.keepStrangers(STRANGERS_KEPT)
      return id
    })
    this.#finish = this.#db.transaction((id: number, ending: unknown[]) => {
      update.run(ending, id)
      chain.append(id)
    })
    this.#markAnswered = this.#db.prepare('UPDATE audit SET unanswered = NULL WHERE id = ?')
  }

  /** Returns the entry's id. Throws if it could not be written. */
  record(event: AuditEvent, stranger = false): number {
    const row = this.#toRow(event, stranger)
    return this.#writer.now(() => this.#insert.immediate(row, stranger))
  }

  /** For what has already happened. While the database cannot be written, the entry waits in memory. */
  recordEventually(event: AuditEvent): void {
    const row = this.#toRow(event, false)
    this.#writer.eventually(() => this.#insert.immediate(row, false))
  }

  #toRow(event: AuditEvent, stranger: boolean): unknown[] {
    return [
      new Date(Date.now() - (event.durationMs ?? 0)).toISOString(),
      event.grantId,
      event.account,
      event.client && this.masker.mask(event.client),
      event.tool && this.masker.mask(event.tool.slice(0, 400)).slice(0, 100),
      event.computer,
      summarise(event.arguments, this.masker, event.whole),
      event.durationMs,
      event.outcome,
      Number(stranger),
      event.unanswered,
      event.details && summarise(event.details, this.masker),
    ]
  }

  /** Records a refusal that anyone could cause. These are bounded, and push out only each other. */
  recordStranger(event: AuditEvent): void {
    if (this.#strangers.take('all') > 0) return
    this.record(event, true)
  }

  finish(id: number, { outcome, durationMs, computer, details }: AuditEvent): void {
    const more = details && summarise(details, this.masker)
    this.#writer.eventually(() => this.#finish.immediate(id, [outcome, durationMs, computer, more]))
  }

  /** The acting calls since `since` whose clients may send them again. */
  unanswered(since: Date) {
    type Row = {
      id: number
      fingerprint: string
      time: string
      outcome: string
      stopped: unknown
      job: string | null
    }
    return this.#db
      .prepare<[string], Row>(
        `SELECT id, unanswered AS fingerprint, time, outcome, details ->> 'gatewayStopped' AS stopped,
           details ->> 'job' AS job
         FROM audit INDEXED BY audit_unanswered WHERE unanswered IS NOT NULL AND time > ?`,
      )
      .all(since.toISOString())
  }

  markAnswered(id: number): void {
    this.#writer.eventually(() => this.#markAnswered.run(id))
  }

  /** At start-up: whatever was running when the last gateway died may or may not have happened. */
  closeInterrupted(): void {
    // An entry with no link was not written by a gateway, and must not gain one here.
    const close = `UPDATE audit SET outcome = 'OUTCOME_UNKNOWN'
      WHERE outcome = ? AND id IN (SELECT entry FROM audit_links WHERE NOT whole) RETURNING id`
    this.#db
      .transaction(() => {
        for (const id of this.#db.prepare<[string], number>(close).pluck().all(RUNNING))
          this.#chain.append(id)
      })
      .immediate()
  }

  /** Removes a batch of the entries from before `cutoff`, so as not to hold calls up. Returns whether more remain. */
  prune(cutoff: string): boolean {
    if (!this.hasEntryBefore(cutoff)) return false
    return this.#db
      .transaction(() => this.#chain.pruneBefore(cutoff, LINKS_PRUNED_AT_ONCE))
      .immediate()
  }

  /** The time of the newest entry, in milliseconds. If there is none, now. */
  lastUsedAt(): number {
    const newest = 'SELECT time FROM audit ORDER BY id DESC LIMIT 1'
    return Date.parse(this.#db.prepare<[], string>(newest).pluck().get() ?? '') || Date.now()
  }

  hasEntryBefore(time: string): boolean {
    return this.#db.prepare('SELECT 1 FROM audit WHERE time < ?').get(time) !== undefined
  }

  get head(): string {
    return this.#chain.head
  }

  verify(...options: Parameters<Chain['verify']>) {
    return this.#chain.verify(...options)
  }

  /** The newest entries that match, oldest first, and how many older ones were left out. */
  read({
    since = '',
    until = '9999',
    tool,
    account,
    computer,
    limit,
    maxChars = Infinity,
  }: AuditQuery) {
    const matching = `FROM audit
      WHERE time >= @since AND time <= @until AND (@tool IS NULL OR tool = @tool)
        AND (@account IS NULL OR account = @account COLLATE NOCASE OR grantId = @account)
        AND (@computer IS NULL OR instr(',' || computer || ',', ',' || @computer || ','))`
    const filters = { since, until, tool, account, computer }
    const newest = this.#db
      .prepare<object, AuditRow>(
        `SELECT time, account, client, tool, computer, arguments, details, durationMs, outcome, grantId, id
         ${matching} ORDER BY time DESC, id DESC LIMIT @limit`,
      )
      .iterate({ ...filters, limit })
    const rows: AuditRow[] = []
    let room = maxChars
    for (const row of newest) {
      rows.push(row)
      room -= row.arguments.length
      if (room < 0) break
    }
    const count = this.#db.prepare<object, number>(`SELECT count(*) ${matching}`).pluck()
    const entries = rows.reverse().map((row) => ({
      ...row,
      arguments: parseStored(row.arguments),
      details: row.details === null ? undefined : parseStored(row.details),
    }))
    const isAll = rows.length < limit && room >= 0
    return { entries, omitted: isAll ? 0 : Number(count.get(filters)) - rows.length }
  }
}

/** An entry that has been tampered with must still be readable. */
function parseStored(json: string): unknown {
  try {
    return JSON.parse(json)
  } catch {
    return json
  }
}
