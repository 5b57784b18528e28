import type { AuditLog } from '../audit/log.js'
import { OWNER, type Caller } from '../auth/caller.js'
import type { Grants } from '../auth/grants.js'
import { GangwayError } from '../protocol/errors.js'
import type { Store } from '../store/store.js'

const MIGRATIONS = ['CREATE TABLE withdrawals (callerId TEXT PRIMARY KEY) STRICT']

/** Revokes tokens, in the gateway or in a command, and remembers whose work is still to be withdrawn. */
export class Revocations {
  readonly #db

  constructor(private readonly core: { store: Store; grants: Grants; audit: AuditLog }) {
    this.#db = core.store.migrate('core/withdrawals', MIGRATIONS)
  }

  /** `given` is an id, a name, or the token itself. Returns the id. */
  revoke(given: string, cancelWork: boolean, { account, client }: Caller = OWNER): string {
    const { grants, audit } = this.core
    const { id, name, revokedAt } = this.#find(given.trim())
    this.#db.transaction(() => {
      grants.revoke(id)
      if (cancelWork) this.#db.prepare('INSERT OR IGNORE INTO withdrawals VALUES (?)').run(id)
    })()
    // Filed under the token's id, so that `gangway audit --account ID` shows its whole life.
    const entry = { grantId: id, account, client, tool: 'token-revoke', arguments: { id, name } }
    if (revokedAt === null) audit.record({ ...entry, outcome: 'ok' })
    return id
  }

  toWithdraw(): string[] {
    return this.#db.prepare<[], string>('SELECT callerId FROM withdrawals').pluck().all()
  }

  markWithdrawn(id: string): void {
    this.#db.prepare('DELETE FROM withdrawals WHERE callerId = ?').run(id)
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
