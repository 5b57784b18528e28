import type { AuditLog } from '../audit/log.js'
import { OWNER, type Caller } from '../auth/caller.js'
import type { Grants } from '../auth/grants.js'
import { GangwayError } from '../../protocol/errors.js'
import type { Store } from '../store/store.js'

const MIGRATIONS = [
  'CREATE TABLE withdrawals (callerId TEXT PRIMARY KEY) STRICT',
  'ALTER TABLE withdrawals ADD COLUMN endsJobs INTEGER NOT NULL DEFAULT 1',
]

export interface Withdrawal {
  id: string
  endsJobs: boolean
}

/** Revokes tokens, in the gateway or in a command, and remembers whose work is still to be withdrawn. */
export class Revocations {
  readonly #db

  constructor(private readonly core: { store: Store; grants: Grants; audit: AuditLog }) {
    this.#db = core.store.migrate('core/withdrawals', MIGRATIONS)
  }

  /** `given` is an id, a name, or the token itself. Returns the id. */
  revoke(given: string, cancelWork: boolean, { account, client }: Caller = OWNER): string {
    const { id, name, revokedAt } = this.#find(given.trim())
    this.end({ id, endsJobs: cancelWork })
    // Filed under the token's id, so that `gangway audit --account ID` shows its whole life.
    const entry = { grantId: id, account, client, tool: 'token-revoke', arguments: { id, name } }
    if (revokedAt === null) this.core.audit.record({ ...entry, outcome: 'ok' })
    return id
  }

  /** Revokes a grant, and notes in the same commit that its work must be withdrawn. */
  end({ id, endsJobs }: Withdrawal): void {
    const note = this.#db.prepare(
      `INSERT INTO withdrawals (callerId, endsJobs) VALUES (?, ?)
       ON CONFLICT DO UPDATE SET endsJobs = max(endsJobs, excluded.endsJobs)`,
    )
    this.#db.transaction(() => {
      this.core.grants.revoke(id)
      note.run(id, Number(endsJobs))
    })()
  }

  toWithdraw(): Withdrawal[] {
    return this.#db
      .prepare<[], { id: string; endsJobs: number }>(
        'SELECT callerId AS id, endsJobs FROM withdrawals',
      )
      .all()
      .map(({ id, endsJobs }) => ({ id, endsJobs: endsJobs === 1 }))
  }

  /** A wish to end its jobs that came meanwhile stays noted. */
  markWithdrawn({ id, endsJobs }: Withdrawal): void {
    this.#db
      .prepare('DELETE FROM withdrawals WHERE callerId = ? AND endsJobs <= ?')
      .run(id, Number(endsJobs))
  }

  #find(given: string) {
    const { grants } = this.core
    const named = grants.named(grants.idOf(given) ?? given)
    const live = named.filter(({ revokedAt }) => revokedAt === null)
    const [found, another] = live.length > 0 ? live : named
    if (!found)
      throw new GangwayError(
        'NOT_FOUND',
        'No token has that id or name.',
        '`gangway token list` shows them.',
      )
    if (!another) return found
    const ids = (live.length > 0 ? live : named).map(({ id }) => id).join(', ')
    const problem = `Several tokens have that name, so none was revoked: ${ids}.`
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      problem,
      'Give an id. `gangway token list` tells them apart.',
    )
  }
}
