import { createHash } from 'node:crypto'
import type { Scope } from '../auth/caller.js'
import { newSecret, sha256 } from '../auth/secrets.js'
import { DAY_MS, MINUTE_MS } from '../../protocol/time-units.js'
import type { Clock } from '../store/clock.js'
import type { Store } from '../store/store.js'
import type { Authorization } from './authorization.js'
import { OAuthError } from './error.js'
import { fromNow } from '../times.js'

const MIGRATIONS = [
  `CREATE TABLE oauth_codes (
    hash TEXT PRIMARY KEY,
    -- Names the owner's approval, which yields one code at most.
    approval TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL REFERENCES oauth_accounts ON DELETE CASCADE,
    clientId TEXT NOT NULL,
    redirectUri TEXT NOT NULL,
    challenge TEXT NOT NULL,
    scope TEXT NOT NULL,
    expiresAt TEXT NOT NULL,
    -- Set once the code is spent.
    grantId TEXT
  ) STRICT`,
]

const CODE_LIFE_MS = 5 * MINUTE_MS

export interface Code {
  hash: string
  account: string
  clientId: string
  redirectUri: string
  challenge: string
  scope: Scope
  expiresAt: string
  grantId: string | null
}

/** What a client shows to redeem a code. */
export interface Claim {
  code: string
  clientId: string
  verifier: string
  /** OAuth 2.1 lets a client leave this out, since PKCE does its work. */
  redirectUri: string | undefined
}

/** Authorization codes. A spent one is kept for a day, so that its replay is recognised. */
export class Codes {
  readonly #db

  constructor(
    store: Store,
    private readonly clock: Clock,
  ) {
    this.#db = store.migrate('core/oauth/codes', MIGRATIONS)
  }

  issue(authorization: Authorization, account: string, approval: string): string {
    const { clientId, redirectUri, challenge, scope } = authorization
    const code = newSecret()
    const expiresAt = fromNow(CODE_LIFE_MS)
    this.#db
      .prepare('DELETE FROM oauth_codes WHERE expiresAt < ?')
      .run(this.clock.cutoffTime(DAY_MS))
    const { changes } = this.#db
      .prepare(
        `INSERT OR IGNORE INTO oauth_codes
          (hash, approval, account, clientId, redirectUri, challenge, scope, expiresAt)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
      )
      .run(sha256(code), approval, account, clientId, redirectUri, challenge, scope, expiresAt)
    if (changes === 0) throw new OAuthError('invalid_request', 'This sign-in is already finished.')
    return code
  }

  /** The code, spent or not, if the claim comes from the client that asked for it. */
  match({ code, clientId, verifier, redirectUri }: Claim): Code {
    if (!/^[\w.~-]{43,128}$/.test(verifier))
      throw new OAuthError('invalid_grant', 'code_verifier must be 43 to 128 URL-safe characters.')
    const found = this.#db
      .prepare<[string], Code>('SELECT * FROM oauth_codes WHERE hash = ?')
      .get(sha256(code))
    if (found?.clientId !== clientId)
      throw new OAuthError('invalid_grant', 'No such code was issued to this client.')
    if (createHash('sha256').update(verifier).digest('base64url') !== found.challenge)
      throw new OAuthError('invalid_grant', 'code_verifier does not match the challenge.')
    if (redirectUri !== undefined && redirectUri !== found.redirectUri)
      throw new OAuthError('invalid_grant', 'The code was sent to another redirect_uri.')
    return found
  }

  spend({ hash }: Code, grantId: string): void {
    this.#db.prepare('UPDATE oauth_codes SET grantId = ? WHERE hash = ?').run(grantId, hash)
  }
}
