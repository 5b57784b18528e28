// Makes a call with a `messageId` or a `startId` act once, however often it is repeated.
import type { Database } from 'better-sqlite3'
import { KeyedLock } from 'gangway-mcp/locks'
import { GangwayError, type Caller, type Gangway } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import { digest } from './screen/text.js'

const KEPT_MS = 30 * DAY_MS
const MOST_KEPT = 20_000
const IS_ROW = 'caller_id = @callerId AND field = @field AND key = @key'

type Row = Record<'callerId' | 'field' | 'key' | 'fingerprint', string>

export interface Key {
  caller: Caller
  field: 'messageId' | 'startId'
  /** Without one, the call just runs. */
  key: string | undefined
  /** What a repeat must have in common with the first call. */
  input: unknown[]
}

export interface Attempt<Result> {
  /** The same for every repeat. Undefined without a key. */
  mark: string | undefined
  /** Call it just before the act, with what a repeat is to be told if the gateway stops during that. */
  commit: (interim: Result) => void
}

export class Idempotency {
  readonly #locks = new KeyedLock()

  constructor(
    private readonly db: Database,
    private readonly clock: Pick<Gangway, 'cutoff'>,
  ) {}

  /** A refusal leaves the key unused, since nothing was done. */
  async once<Result extends object>(
    { caller, field, key, input }: Key,
    act: (attempt: Attempt<Result>) => Promise<Result>,
  ): Promise<Result & { duplicate?: boolean }> {
    if (key === undefined) return act({ mark: undefined, commit: () => undefined })
    const row = { callerId: caller.id, field, key, fingerprint: digest(JSON.stringify(input)) }
    const mark = Buffer.from(digest(JSON.stringify(row))).toString('hex')
    return this.#locks.run(JSON.stringify([caller.id, field, key]), async () => {
      const earlier = this.#find(row)
      if (earlier?.fingerprint === row.fingerprint)
        return { ...(JSON.parse(earlier.result) as Result), duplicate: true }
      if (earlier) throw takenKey({ field, key })
      const commit = (result: Result) => this.#store({ ...row, result: JSON.stringify(result) })
      const result = await act({ mark, commit }).catch((error: unknown) => {
        if (error instanceof GangwayError && error.code !== 'OUTCOME_UNKNOWN') this.#forget(row)
        throw error
      })
      commit(result)
      return result
    })
  }

  #find(row: Row) {
    return this.db
      .prepare<[Row], { fingerprint: string; result: string }>(
        `SELECT fingerprint, result FROM panes_idempotency WHERE ${IS_ROW}`,
      )
      .get(row)
  }

  #store(row: Row & { result: string }): void {
    const { lastInsertRowid } = this.db
      .prepare(
        `INSERT OR REPLACE INTO panes_idempotency (caller_id, field, key, fingerprint, result, made_at)
        VALUES (@callerId, @field, @key, @fingerprint, @result, @now)`,
      )
      .run({ ...row, now: Date.now() })
    this.db
      .prepare('DELETE FROM panes_idempotency WHERE made_at < ? OR rowid <= ?')
      .run(this.clock.cutoff(KEPT_MS), Number(lastInsertRowid) - MOST_KEPT)
  }

  #forget(row: Row): void {
    this.db.prepare(`DELETE FROM panes_idempotency WHERE ${IS_ROW}`).run(row)
  }
}

export function takenKey({ field, key = '' }: Pick<Key, 'field' | 'key'>): GangwayError {
  const problem = `${field} "${key}" already stands for something else, so nothing was done.`
  return new GangwayError('INVALID_ARGUMENTS', problem, 'Choose another, or leave it out.')
}
