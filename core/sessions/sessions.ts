import { fastifyCookie as cookies } from '@fastify/cookie'
import type { FastifyRequest } from 'fastify'
import type { AuditLog } from '../audit/log.js'
import type { Principal } from '../auth/caller.js'
import { BOARD, type Grants } from '../auth/grants.js'
import type { Publication } from '../auth/publication.js'
import { newSecret, sha256 } from '../auth/secrets.js'
import { answersTo } from '../config/address.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../../protocol/errors.js'
import { DAY_MS, MINUTE_MS } from '../../protocol/time-units.js'
import type { Clock } from '../store/clock.js'
import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'

const MIGRATIONS = [
  `CREATE TABLE sign_in_links (
    hash TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    expiresAt TEXT NOT NULL
  ) STRICT`,
]

const LINK_LIFE_MS = 15 * MINUTE_MS
/** Each visit starts this again. */
const IDLE_LIFE_MS = 180 * DAY_MS
const KEY_CHARS = 22
/** Another site's page cannot send a header of ours without asking first, and we never agree. */
const HEADER = 'x-gangway-board'

interface SessionServices {
  config: Config
  store: Store
  clock: Clock
  grants: Grants
  audit: AuditLog
  publication: Publication
}

/**
 * The owner's signed-in browsers. A session is a grant whose token travels in a cookie. Cookies ignore
 * ports, so over plain HTTP any server on the same host receives ours. There the token's end is held
 * back as a key, which the page keeps in its origin's own storage and sends in a header.
 */
export class Sessions {
  /** The page that spends a sign-in link. Until a plugin names one, there are no sessions. */
  signInPath: string | undefined
  offersGoogle = false
  readonly #db

  constructor(private readonly core: SessionServices) {
    this.#db = core.store.migrate('core/sessions', MIGRATIONS)
  }

  enable(signInPath: string): void {
    this.signInPath = signInPath
    if (this.core.config.publicUrl.startsWith('https:')) this.core.publication.carriesSignIn = true
  }

  /** A link that signs one browser in. Its secret is in the fragment, which reaches no server's log. */
  invite(account = 'owner'): { url: string; expiresAt: string } {
    if (this.signInPath === undefined) {
      const fix = 'Add `board:` under plugins in the config, and run `gangway reload`.'
      throw new GangwayError('INVALID_CONFIG', 'This gateway serves no board.', fix)
    }
    const secret = newSecret()
    const expiresAt = fromNow(LINK_LIFE_MS)
    this.#db
      .prepare('DELETE FROM sign_in_links WHERE expiresAt < ?')
      .run(this.core.clock.cutoffTime(DAY_MS))
    this.#db
      .prepare('INSERT INTO sign_in_links VALUES (?, ?, ?)')
      .run(sha256(secret), account, expiresAt)
    return { url: `${this.core.config.publicUrl}${this.signInPath}#${secret}`, expiresAt }
  }

  /** Withdraws the unspent links of every account but these. */
  keepInvitationsOf(accounts: unknown[]): void {
    this.#db
      .prepare('DELETE FROM sign_in_links WHERE account NOT IN (SELECT value FROM json_each(?))')
      .run(JSON.stringify(accounts))
  }

  /** Spends a link's secret on a new session. */
  open(request: FastifyRequest, secret: string): { cookie: string; key?: string } {
    const { grants, audit, publication } = this.core
    const address = publication.sender(request)
    const spend = 'DELETE FROM sign_in_links WHERE hash = ? AND expiresAt > ? RETURNING account'
    const account = this.#db
      .prepare<unknown[], string>(spend)
      .pluck()
      .get(sha256(secret), fromNow())
    const entry = { client: BOARD, tool: 'sign-in', arguments: { address } }
    if (account === undefined) {
      audit.recordStranger({ ...entry, outcome: 'UNAUTHORIZED' })
      const problem = 'This link has been used already, or has expired.'
      throw refusal(401, problem, 'Run `gangway board` for a new one.')
    }
    const { id: grantId, token } = grants.create({
      name: account,
      scope: 'control',
      remote: publication.carried(request),
      expiresAt: fromNow(IDLE_LIFE_MS),
      signIn: { clientId: BOARD, client: BOARD, resource: BOARD },
    })
    audit.record({ ...entry, grantId, account, outcome: 'ok' })
    if (this.#isSecure(request)) return { cookie: this.#cookie(request, token) }
    const cookie = this.#cookie(request, token.slice(0, -KEY_CHARS))
    return { cookie, key: token.slice(-KEY_CHARS) }
  }

  /** Refuses a request that does not come from a page of our own origin. */
  requireOwnPage({ headers }: FastifyRequest): void {
    const { host, origin, 'sec-fetch-site': site = 'same-origin' } = headers
    if (!answersTo(this.core.config, host)) {
      const fix = 'Use the gateway’s publicUrl, or add this name to allowedHosts.'
      throw refusal(403, 'The gateway does not answer to this host name.', fix)
    }
    const isForeign =
      origin !== undefined &&
      origin !== this.core.config.publicUrl &&
      URL.parse(origin)?.host !== host
    if (isForeign || site !== 'same-origin' || headers[HEADER] === undefined)
      throw refusal(403, 'Only the board’s own page may send this.', 'Open the board itself.')
  }

  /** The owner, if the request belongs to a live session. */
  find(request: FastifyRequest): Principal | undefined {
    this.requireOwnPage(request)
    const key = this.#isSecure(request) ? '' : String(request.headers[HEADER])
    const route = { remote: this.core.publication.carried(request), resource: BOARD }
    const verdict = this.core.grants.verify(this.#cookieValue(request) + key, route)
    return verdict.valid ? verdict.principal : undefined
  }

  require(request: FastifyRequest): Principal {
    const owner = this.find(request)
    if (owner) return owner
    throw refusal(401, 'This browser is not signed in.', 'Run `gangway board` for a link.')
  }

  /** Returns the cookie, with its life started again. */
  renew(request: FastifyRequest, { id }: Principal): string {
    this.core.grants.extend(id, fromNow(IDLE_LIFE_MS))
    return this.#cookie(request, this.#cookieValue(request))
  }

  /** Returns the cookie that removes the session's. */
  end(request: FastifyRequest): string {
    const { id: grantId, account } = this.require(request)
    this.core.grants.revoke(grantId)
    this.core.audit.record({ grantId, account, client: BOARD, tool: 'sign-out', outcome: 'ok' })
    return this.#cookie(request, '', 0)
  }

  #isSecure({ headers }: FastifyRequest): boolean {
    const { protocol, host, hostname } = new URL(this.core.config.publicUrl)
    // nginx's $host leaves the port out.
    return protocol === 'https:' && (headers.host === host || headers.host === hostname)
  }

  /** The prefix keeps a neighbouring subdomain from planting one. The id keeps two gateways apart. */
  #cookieName(request: FastifyRequest): string {
    return `${this.#isSecure(request) ? '__Host-' : ''}gangway-${this.core.store.gatewayId}`
  }

  #cookieValue(request: FastifyRequest): string {
    return cookies.parse(request.headers.cookie ?? '')[this.#cookieName(request)] ?? ''
  }

  #cookie(request: FastifyRequest, value: string, lifeMs = IDLE_LIFE_MS): string {
    const secure = this.#isSecure(request)
    const attributes = { path: '/', httpOnly: true, secure, maxAge: lifeMs / 1000 }
    return cookies.serialize(this.#cookieName(request), value, {
      ...attributes,
      sameSite: 'strict',
    })
  }
}

/** Fastify answers with an error's `statusCode`. */
function refusal(statusCode: 401 | 403, problem: string, fix: string): GangwayError {
  const error = new GangwayError(statusCode === 401 ? 'UNAUTHORIZED' : 'FORBIDDEN', problem, fix)
  return Object.assign(error, { statusCode })
}
