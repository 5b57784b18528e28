// Makes tampering with the audit log show. Each link hashes the link before it and one entry's fields.
//
// - An acting call gets two links: one for what is known when it starts, one for all of it when it ends.
// - Strangers' entries are pushed out long before their neighbours, so they have a chain of their own.
// - Pruning takes links only from the start of a chain, and leaves the last of them as an anchor.
import { hash } from 'node:crypto'
import type { Database } from 'better-sqlite3'
import { fromNow } from '../times.js'

export const CHAIN_MIGRATION = `CREATE TABLE audit_links (
  stranger INTEGER NOT NULL,
  position INTEGER NOT NULL,
  -- Null for the anchor, which is the first link of its chain.
  entry INTEGER,
  whole INTEGER NOT NULL,
  hash TEXT NOT NULL,
  PRIMARY KEY (stranger, position)
) STRICT, WITHOUT ROWID;
-- An anchor that is not whole marks a log whose earlier entries are still to be linked.
INSERT INTO audit_links SELECT value, 0, NULL, 0, lower(hex(randomblob(32))) FROM json_each('[0, 1]')`

/** The outcome of an acting call that has been recorded and has not ended. */
export const RUNNING = 'running'

/** Each field follows its length, so no text can pass from one field to the next unseen. */
const encode = (columns: string[]) =>
  `concat(${columns.map((name) => `octet_length(audit.${name}), ':', audit.${name}, ','`).join(', ')})`
const AT_START = ['id', 'time', 'grantId', 'account', 'client', 'tool', 'arguments', 'stranger']
const AT_END = [...AT_START, 'computer', 'durationMs', 'outcome', 'details']
const TEXT = `iif(whole, ${encode(AT_END)}, ${encode(AT_START)})`

const PROGRESS_STEP = 5000
const PROBLEMS_LISTED = 20

export interface Verification {
  ok: boolean
  entries: number
  /** The newest hash of the main chain. */
  head: string
  /** The time of the oldest entry. Whatever came before it is taken to have been pruned. */
  since: string | null
  /** The first of them, if it is not ok. */
  problems?: string[]
}

/** Its writes belong in the transaction that writes the entry, which keeps other processes out. */
export class Chain {
  readonly #last
  readonly #text
  readonly #add

  constructor(private readonly db: Database) {
    this.#last = db.prepare<[number], { position: number; hash: string }>(
      'SELECT position, hash FROM audit_links WHERE stranger = ? ORDER BY position DESC LIMIT 1',
    )
    this.#text = db.prepare<[number], { stranger: number; whole: number; text: string }>(
      `SELECT stranger, whole, ${TEXT} AS text
       FROM (SELECT *, outcome != '${RUNNING}' AS whole FROM audit WHERE id = ?) AS audit`,
    )
    this.#add = db.prepare(
      'INSERT INTO audit_links (stranger, position, entry, whole, hash) VALUES (?, ?, ?, ?, ?)',
    )
  }

  get head(): string {
    return this.#last.get(0)?.hash ?? ''
  }

  /** Links the entries from before there was a chain. It does so once, and never mends a broken one. */
  begin(): void {
    const unstarted = 'stranger = 0 AND position = 0 AND NOT whole'
    const isNew = () => this.#value(`SELECT 1 FROM audit_links WHERE ${unstarted}`) !== undefined
    const adopt = this.db.transaction(() => {
      if (!isNew()) return
      this.db.exec('UPDATE audit_links SET whole = 1 WHERE position = 0')
      const entries = this.db.prepare<[], number>('SELECT id FROM audit ORDER BY id')
      for (const id of entries.pluck().all()) this.append(id)
    })
    if (isNew()) adopt.immediate()
  }

  append(id: number): void {
    const entry = this.#text.get(id)
    if (!entry) return
    const last = this.#last.get(entry.stranger) ?? { position: 0, hash: '' }
    this.#add.run(entry.stranger, last.position + 1, id, entry.whole, link(last.hash, entry.text))
  }

  /**
   * Removes entries older than `time` from the start of each chain, about `limit` links at most. One that is
   * dated in the future was written by a wrong clock, and goes when an old entry follows it.
   */
  pruneBefore(time: string, limit: number): boolean {
    const oldest = this.db.prepare<object, { position: number; time: string; outcome: string }>(
      `SELECT position, time, outcome FROM audit_links CROSS JOIN audit ON id = entry
       WHERE audit_links.stranger = @stranger AND (time <= @now OR outcome = '${RUNNING}')
       ORDER BY position LIMIT @limit`,
    )
    let hasMore = false
    for (const stranger of [0, 1]) {
      const old: number[] = []
      for (const row of oldest.iterate({ stranger, now: fromNow(), limit })) {
        if (row.time >= time || row.outcome === RUNNING) break
        old.push(row.position)
      }
      this.#cut(stranger, old.at(-1) ?? 0)
      hasMore ||= old.length === limit
    }
    return hasMore
  }

  keepStrangers(count: number): void {
    this.#cut(1, (this.#last.get(1)?.position ?? 0) - count)
  }

  /** `head` is a hash from an earlier check, which must still be in the chain. */
  verify(head?: string, onProgress?: (done: number, total: number) => void) {
    // One transaction sees one state of the log, whatever the gateway writes meanwhile.
    return this.db.transaction((): Verification => {
      const problems: string[] = []
      const report = (problem: string) => {
        if (problems.length < PROBLEMS_LISTED && !problems.includes(problem)) problems.push(problem)
      }
      const { ended, unfinished, hasHead } = this.#walk(report, head, onProgress)

      const isRunning = this.db.prepare(
        'SELECT 1 FROM audit WHERE id = ? AND outcome = ? AND durationMs IS NULL',
      )
      for (const id of unfinished)
        if (!isRunning.get(id, RUNNING)) report(`Entry ${id} was changed.`)

      const entries = Number(this.#value('SELECT count(*) FROM audit'))
      if (problems.length > 0 || entries !== ended + unfinished.size) {
        const unlinked = 'SELECT id FROM audit EXCEPT SELECT entry FROM audit_links LIMIT ?'
        for (const id of this.db.prepare<[number], number>(unlinked).pluck().all(PROBLEMS_LISTED))
          report(`Entry ${id} was inserted.`)
        if (problems.length === 0) report('The entries and the links differ in number.')
      }
      if (!hasHead)
        report(
          'That head is not in the chain. The log was cut or rewritten, or the head is older than what is kept.',
        )

      const since = this.db.prepare<[], string>('SELECT min(time) FROM audit').pluck().get() ?? null
      const ok = problems.length === 0
      return { ok, entries, head: this.head, since, problems: ok ? undefined : problems }
    })()
  }

  #walk(
    report: (problem: string) => void,
    head: string | undefined,
    onProgress?: (done: number, total: number) => void,
  ) {
    const total = Number(this.#value('SELECT count(*) FROM audit_links'))
    const links = this.db.prepare<[number], [number | null, number, string, string | null]>(
      `SELECT entry, whole, hash, iif(id IS NULL, NULL, ${TEXT})
       FROM audit_links LEFT JOIN audit ON id = entry WHERE audit_links.stranger = ? ORDER BY position`,
    )
    const unfinished = new Set<number>()
    let hasHead = head === undefined
    let ended = 0
    let done = 0
    for (const stranger of [0, 1]) {
      let previous: string | undefined
      for (const [entry, whole, stored, text] of links.raw().iterate(stranger)) {
        if (entry === null) {
          if (previous !== undefined) report('A link was emptied, so its entry was removed.')
        } else if (text === null) report(`Entry ${entry} was removed.`)
        else {
          if (stored !== link(previous ?? '', text))
            report(`Entry ${entry} was changed, or what came before it was removed.`)
          if (whole) unfinished.delete(entry)
          else unfinished.add(entry)
          ended += whole
        }
        hasHead ||= stored === head
        previous = stored
        if (++done % PROGRESS_STEP === 0) onProgress?.(done, total)
      }
    }
    return { ended, unfinished, hasHead }
  }

  /** Makes the link at `position` the anchor. An entry goes when the link that covers all of it does. */
  #cut(stranger: number, position: number): void {
    if (position <= 0) return
    const run = (statement: string) => this.db.prepare(statement).run(stranger, position)
    run(
      'DELETE FROM audit WHERE id IN (SELECT entry FROM audit_links WHERE stranger = ? AND position <= ? AND whole)',
    )
    run('DELETE FROM audit_links WHERE stranger = ? AND position < ?')
    run('UPDATE audit_links SET entry = NULL WHERE stranger = ? AND position = ?')
  }

  #value(query: string): unknown {
    return this.db.prepare(query).pluck().get()
  }
}

function link(previous: string, text: string): string {
  return hash('sha256', previous + text)
}
