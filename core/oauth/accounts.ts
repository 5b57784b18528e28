import type { Store } from '../store/store.js'
import { foldAddress, type Policy } from './policy.js'

const MIGRATIONS = [
  `CREATE TABLE oauth_accounts (
    address TEXT PRIMARY KEY,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL
  ) STRICT`,
]

/** What the provider says of the person who signed in. */
export interface Identity {
  subject: string
  address: string
  verified: boolean
}

/** The people who have signed in. An address can change hands, so each is pinned to its subject. */
export class Accounts {
  readonly #db

  constructor(
    store: Store,
    private readonly policy: Policy | undefined,
  ) {
    this.#db = store.migrate('core/oauth/accounts', MIGRATIONS)
  }

  /** Returns why this person may not come in. If they may, they are pinned. */
  admit({ subject, address: given, verified }: Identity): string | undefined {
    const address = foldAddress(given)
    if (!verified) return 'The provider has not verified this address.'
    if (!this.policy?.allow.includes(address)) return 'This address is not on the allow list.'
    this.#db
      .prepare('INSERT OR IGNORE INTO oauth_accounts (address, issuer, subject) VALUES (?, ?, ?)')
      .run(address, this.policy.issuer, subject)
    const pinned = this.#db.prepare('SELECT subject FROM oauth_accounts WHERE address = ?')
    if (pinned.pluck().get(address) === subject) return undefined
    return 'This address belonged to a different account when it first signed in.'
  }

  /** Forgets those whom the config no longer allows, and returns the addresses that remain. */
  prune(): Set<unknown> {
    this.#db
      .prepare(
        `DELETE FROM oauth_accounts
         WHERE issuer IS NOT ? OR address NOT IN (SELECT value FROM json_each(?))`,
      )
      .run(this.policy?.issuer, JSON.stringify(this.policy?.allow ?? []))
    return new Set(this.#db.prepare('SELECT address FROM oauth_accounts').pluck().all())
  }
}
