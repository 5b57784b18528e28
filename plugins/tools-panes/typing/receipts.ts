import { randomBytes } from 'node:crypto'
import type { Database } from 'better-sqlite3'
import { GangwayError, type Gangway } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'

const KEPT_MS = 7 * DAY_MS
const MOST_KEPT = 2000

/** What a wait must know to tell the turn that answers a message from all that came before it. */
export interface Receipt {
  /** Or the address of an agent that has no pane. */
  paneId: string
  /**
   * `working`: the agent was seen to start on it. `queued`: it was busy with something else.
   * `held`: it is a first prompt, which has not been typed yet.
   */
  stage: 'held' | 'sent' | 'working' | 'queued'
  /** The message, squeezed. */
  letters: string
  /** The digests of the lines that the pane held before it, separated by spaces. */
  linesBefore: string
}

/** The receipts that `after` stands for. They are stored, so that it outlasts a restart. */
export class Receipts {
  constructor(
    private readonly db: Database,
    private readonly clock: Pick<Gangway, 'cutoff'>,
  ) {}

  newId(): string {
    return `msg_${randomBytes(8).toString('hex')}`
  }

  /** Returns the `after`. Given one, it replaces that receipt. */
  keep(receipt: Receipt, id = this.newId()): string {
    const { lastInsertRowid } = this.db
      .prepare(
        `INSERT OR REPLACE INTO panes_receipts (id, pane_id, stage, letters, lines_before, sent_at)
        VALUES (@id, @paneId, @stage, @letters, @linesBefore, @now)`,
      )
      .run({ ...receipt, id, now: Date.now() })
    this.db
      .prepare('DELETE FROM panes_receipts WHERE sent_at < ? OR rowid <= ?')
      .run(this.clock.cutoff(KEPT_MS), Number(lastInsertRowid) - MOST_KEPT)
    return id
  }

  find(after: string): Receipt {
    const receipt = this.db
      .prepare<[string], Receipt>(
        `SELECT pane_id AS paneId, stage, letters, lines_before AS linesBefore
         FROM panes_receipts WHERE id = ?`,
      )
      .get(after.trim())
    if (receipt) return receipt
    throw new GangwayError(
      'NOT_FOUND',
      `after "${after}" is not from a recent message or answer.`,
      'Pass it exactly as it was returned, or leave it out.',
    )
  }
}
