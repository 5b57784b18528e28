import type { AuditLog } from '../audit/log.js'
import { scopesWithin, type Scope } from '../auth/caller.js'
import type { Grants, Route } from '../auth/grants.js'
import { newSecret, sha256 } from '../auth/secrets.js'
import type { Tokens as Revoker } from '../oversight/tokens.js'
import { DAY_MS, MINUTE_MS } from '../../protocol/time-units.js'
import type { Store } from '../store/store.js'
import type { Client } from './clients.js'
import type { Claim, Codes } from './codes.js'
import { OAuthError } from './error.js'
import { fromNow } from '../times.js'

const MIGRATIONS = [
  `CREATE TABLE oauth_refresh_tokens (
    number INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    grantId TEXT NOT NULL REFERENCES grants ON DELETE CASCADE,
    rotatedAt TEXT
  ) STRICT;
  CREATE INDEX oauth_refresh_tokens_by_grant ON oauth_refresh_tokens (grantId)`,
]

const ACCESS_LIFE_MS = 60 * MINUTE_MS
/** Every refresh starts this again. */
const IDLE_LIFE_MS = 365 * DAY_MS
/** Clients refresh from several workers at once, and again when an answer is lost. */
const GRACE_MS = 2 * MINUTE_MS
/** Of each grant. An older one is refused too, but is no longer recognised as stolen. */
const REFRESH_TOKENS_KEPT = 1000

interface GrantKeepers {
  grants: Grants
  audit: AuditLog
  tokens: Revoker
}

/** The life of a grant that is made by signing in: its first tokens, their successors, its end. */
export class Tokens {
  readonly #db

  constructor(
    private readonly core: GrantKeepers & { store: Store },
    private readonly codes: Codes,
  ) {
    this.#db = core.store.migrate('core/oauth/tokens', MIGRATIONS)
  }

  redeem(client: Client, claim: Claim, route: Required<Route>) {
    const { grants, audit } = this.core
    const code = this.codes.match(claim)
    const { account, scope, redirectUri } = code
    if (code.grantId !== null) {
      endGrant(this.core, code.grantId, 'Its code was used twice.')
      throw new OAuthError('invalid_grant', 'The code was used before, so its grant is revoked.')
    }
    if (code.expiresAt <= fromNow()) throw new OAuthError('invalid_grant', 'The code has expired.')

    const { grantId, answer } = this.#db.transaction(() => {
      const signIn = { clientId: client.id, client: client.name, resource: route.resource }
      const grantId = grants.open({ name: account, scope, remote: route.remote, signIn })
      this.codes.spend(code, grantId)
      return { grantId, answer: this.#issue(grantId, scope) }
    })()
    audit.record({
      grantId,
      account,
      client: client.name,
      tool: 'sign-in',
      arguments: { scope, clientId: client.id, redirectUri, remote: route.remote },
      outcome: 'ok',
    })
    return answer
  }

  refresh(client: Client, token: string, route: Route) {
    const row = this.#find(token)
    const grant = row && this.core.grants.standing(row.grantId, route)
    if (!row || grant?.clientId !== client.id)
      throw new OAuthError('invalid_grant', 'No such refresh token was issued to this client.')
    if (grant.refusal !== undefined) throw new OAuthError('invalid_grant', grant.refusal)
    if (row.rotatedAt !== null && row.rotatedAt < fromNow(-GRACE_MS)) {
      endGrant(this.core, grant.id, 'A refresh token was used again long after it was replaced.')
      throw new OAuthError('invalid_grant', 'The token was used before, so its grant is revoked.')
    }

    return this.#db.transaction(() => {
      // Its siblings from parallel refreshes retire with it, so a grant never forks for good.
      const retire = this.#db.prepare(
        'UPDATE oauth_refresh_tokens SET rotatedAt = ? WHERE grantId = ? AND rotatedAt IS NULL',
      )
      if (row.rotatedAt === null) retire.run(fromNow(), grant.id)
      return this.#issue(grant.id, grant.scope)
    })()
  }

  /** Either kind of token ends its whole grant. An unknown one is no error (RFC 7009). */
  revoke(client: Client, token: string, route: Route): void {
    const { grants } = this.core
    const id = this.#find(token)?.grantId ?? grants.idOf(token)
    if (id === undefined) return
    const grant = grants.standing(id, route)
    if (grant?.clientId !== client.id)
      throw new OAuthError('invalid_grant', 'The token was not issued to this client.')
    endGrant(this.core, grant.id, 'The client asked for it.', { keepWork: true })
  }

  #find(token: string) {
    return this.#db
      .prepare<[string], { grantId: string; rotatedAt: string | null }>(
        'SELECT grantId, rotatedAt FROM oauth_refresh_tokens WHERE hash = ?',
      )
      .get(sha256(token))
  }

  #issue(grantId: string, scope: Scope) {
    const { grants } = this.core
    const refreshToken = `${grantId}_${newSecret()}`
    this.#db
      .prepare('INSERT INTO oauth_refresh_tokens (hash, grantId) VALUES (?, ?)')
      .run(sha256(refreshToken), grantId)
    this.#db
      .prepare(
        `DELETE FROM oauth_refresh_tokens WHERE number IN (SELECT number FROM oauth_refresh_tokens
         WHERE grantId = ? ORDER BY number DESC LIMIT -1 OFFSET ?)`,
      )
      .run(grantId, REFRESH_TOKENS_KEPT)
    grants.extend(grantId, fromNow(IDLE_LIFE_MS))
    return {
      access_token: grants.issue(grantId, fromNow(ACCESS_LIFE_MS)),
      token_type: 'Bearer',
      expires_in: ACCESS_LIFE_MS / 1000,
      refresh_token: refreshToken,
      scope: scopesWithin(scope).join(' '),
    }
  }
}

/**
 * Revokes a grant, withdraws what it queued, and records why. One that has already ended is not recorded
 * again. `keepWork` is for a holder who leaves in good standing.
 */
export function endGrant(
  { grants, audit, tokens }: GrantKeepers,
  grantId: string,
  reason: string,
  { keepWork = false } = {},
): void {
  const grant = grants.list().find(({ id }) => id === grantId)
  if (!grant) return
  if (keepWork) grants.revoke(grantId)
  else tokens.revoke(grantId)
  audit.record({
    grantId,
    account: grant.name,
    client: grant.client ?? undefined,
    tool: 'sign-out',
    arguments: { reason },
    outcome: 'ok',
  })
}
