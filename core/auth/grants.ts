import { randomBytes } from 'node:crypto'
import type { Store } from '../store/store.js'
import { OWNER, type Principal, type Scope } from './caller.js'
import { newSecret, sha256 } from './secrets.js'

const MIGRATIONS = [
  `CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    plugins TEXT,
    computers TEXT,
    remote INTEGER NOT NULL,
    client TEXT,
    -- These two are set for a grant that was made by signing in.
    clientId TEXT,
    resource TEXT,
    createdAt TEXT NOT NULL,
    expiresAt TEXT,
    lastUsedAt TEXT,
    revokedAt TEXT
  ) STRICT;
  CREATE TABLE access_tokens (
    hash TEXT PRIMARY KEY,
    grantId TEXT NOT NULL REFERENCES grants ON DELETE CASCADE,
    expiresAt TEXT
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX access_tokens_by_grant ON access_tokens (grantId, expiresAt)`,
]

/** `lastUsedAt` is only this exact, which spares most requests a write. */
const LAST_USED_STEP_MS = 60_000

/** Of each grant. An expired one is kept, so that its sender is told to refresh, not to slow down. */
const ACCESS_TOKENS_KEPT = 1000

/** The client and the resource of a board session, which is a grant too. */
export const BOARD = 'board'

/** How a request arrived. */
export interface Route {
  remote: boolean
  /** The gateway's own `/mcp`, which a token from signing in must have been issued for. */
  resource?: string
}

export interface GrantTerms {
  name: string
  scope: Scope
  plugins?: string[]
  computers?: string[]
  /** It works through a relay's published URL, and nowhere else. */
  remote?: boolean
  expiresAt?: string
  /** For a grant that was made by signing in: who holds it, and the URL that it is for. */
  signIn?: { clientId: string; client: string; resource: string }
}

interface GrantRow {
  id: string
  name: string
  scope: Scope
  plugins: string | null
  computers: string | null
  remote: number
  client: string | null
  clientId: string | null
  resource: string | null
  createdAt: string
  expiresAt: string | null
  lastUsedAt: string | null
  revokedAt: string | null
}

interface JudgedRow extends Omit<GrantRow, 'createdAt' | 'expiresAt' | 'clientId' | 'resource'> {
  signedIn: number
  isBoard: number | null
  misdirected: number | null
  expired: number | null
}

/** Every request reads these. SQLite compares, since handing over its strings would cost more. */
const judged = (expiresAt: string) => `id, name, scope, plugins, computers, remote, client,
  lastUsedAt, revokedAt, clientId IS NOT NULL AS signedIn, resource = '${BOARD}' AS isBoard,
  resource != ifnull(?, '') AS misdirected,
  julianday(${expiresAt}) <= julianday('now') AS expired`

export type Verdict =
  | { valid: true; principal: Principal }
  /** The last two are set when the token is one of ours, so its sender is not guessing. */
  | { valid: false; reason: string; account?: string; grantId?: string }

/** Who may call, and with what rights. Every check reads the database, so a revocation is instant. */
export class Grants {
  readonly #db
  readonly #byHash
  readonly #touch
  readonly #writer

  constructor(store: Store) {
    this.#db = store.migrate('core/grants', MIGRATIONS)
    this.#byHash = store.quickDb.prepare<[string | undefined, string], JudgedRow>(
      `SELECT ${judged('coalesce(access_tokens.expiresAt, grants.expiresAt)')}
       FROM access_tokens JOIN grants ON id = grantId WHERE hash = ?`,
    )
    this.#writer = store.writer
    this.#touch = store.quickDb.prepare('UPDATE grants SET lastUsedAt = ?, client = ? WHERE id = ?')
  }

  /** Makes a bearer token. Only its hash is kept. */
  create(terms: GrantTerms): { id: string; token: string } {
    return this.#db.transaction(() => {
      const id = this.open(terms)
      return { id, token: this.issue(id) }
    })()
  }

  /** Makes a grant that has no token yet, and returns its id. */
  open({ name, scope, plugins, computers, remote, expiresAt, signIn }: GrantTerms): string {
    const id = `gw_${randomBytes(4).toString('hex')}`
    this.#db
      .prepare(
        `INSERT INTO grants (id, name, scope, plugins, computers, remote, client, clientId,
           resource, createdAt, expiresAt) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      )
      .run(
        id,
        name,
        scope,
        plugins?.join(','),
        computers?.join(','),
        Number(remote ?? false),
        signIn?.client,
        signIn?.clientId,
        signIn?.resource,
        new Date().toISOString(),
        expiresAt,
      )
    return id
  }

  /** Makes a token for a grant. With no `expiresAt`, it lasts as long as the grant. */
  issue(id: string, expiresAt?: string): string {
    const token = `${id}_${newSecret()}`
    // Room is made first, or a clock that was set back would make the new token the one to go.
    this.#db
      .prepare(
        `DELETE FROM access_tokens WHERE hash IN (SELECT hash FROM access_tokens
         WHERE grantId = ? ORDER BY expiresAt DESC LIMIT -1 OFFSET ?)`,
      )
      .run(id, ACCESS_TOKENS_KEPT - 1)
    this.#db
      .prepare('INSERT INTO access_tokens (hash, grantId, expiresAt) VALUES (?, ?, ?)')
      .run(sha256(token), id, expiresAt)
    return token
  }

  /** It never shortens a grant's life, as it would while the clock is behind. */
  extend(id: string, expiresAt: string): void {
    this.#db
      .prepare("UPDATE grants SET expiresAt = max(ifnull(expiresAt, ''), ?) WHERE id = ?")
      .run(expiresAt, id)
  }

  /** Whose grant this is, and what keeps it from being used on a route, if anything does. */
  standing(id: string, route: Route) {
    const row = this.#db
      .prepare<[string | undefined, string], JudgedRow & Pick<GrantRow, 'clientId'>>(
        `SELECT ${judged('expiresAt')}, clientId FROM grants WHERE id = ?`,
      )
      .get(route.resource, id)
    return row && { id, scope: row.scope, clientId: row.clientId, refusal: refusal(row, route) }
  }

  /** Undefined once the grant is revoked or has expired. */
  holderOf(id: string): Principal | undefined {
    if (id === OWNER.id) return OWNER
    const row = this.#db
      .prepare<[null, string], JudgedRow>(`SELECT ${judged('expiresAt')} FROM grants WHERE id = ?`)
      .get(null, id)
    return row?.revokedAt === null && !row.expired ? toPrincipal(row) : undefined
  }

  /** The grant that a token was issued for, whether or not it still works. */
  idOf(token: string): string | undefined {
    return this.#byHash.get(undefined, sha256(token))?.id
  }

  verify(token: string, route: Route): Verdict {
    const row = this.#byHash.get(route.resource, sha256(token))
    if (!row) return { valid: false, reason: 'The token is not known.' }
    const reason = refusal(row, route)
    if (reason !== undefined) return { valid: false, reason, account: row.name, grantId: row.id }
    const principal = toPrincipal(row)
    if (Date.now() - Date.parse(row.lastUsedAt ?? '1970') > LAST_USED_STEP_MS)
      this.noteUse(principal)
    return { valid: true, principal }
  }

  /** Records when a grant was used and what its client calls itself. */
  noteUse({ id, client }: Principal): void {
    try {
      this.#writer.now(() => this.#touch.run(new Date().toISOString(), client, id))
    } catch {
      // A full disk must not lock the owner out of the tools that would show it.
    }
  }

  /** The grants that have not been revoked, oldest first. */
  list() {
    return this.#db
      .prepare<[], GrantRow>('SELECT * FROM grants WHERE revokedAt IS NULL ORDER BY createdAt')
      .all()
      .map((row) => ({
        id: row.id,
        kind: row.resource === BOARD ? 'board' : row.clientId === null ? 'bearer' : 'oauth',
        name: row.name,
        scope: row.scope,
        createdAt: row.createdAt,
        lastUsedAt: row.lastUsedAt,
        expiresAt: row.expiresAt,
        client: row.client,
        clientId: row.clientId,
        plugins: row.plugins?.split(',') ?? null,
        computers: row.computers?.split(',') ?? null,
        remote: row.remote === 1,
      }))
  }

  /** The grant with this id, or else those with this name, whether or not they have been revoked. */
  named(given: string) {
    const find = (condition: string) =>
      this.#db
        .prepare<[string], Pick<GrantRow, 'id' | 'name' | 'revokedAt'>>(
          `SELECT id, name, revokedAt FROM grants WHERE ${condition} ORDER BY createdAt`,
        )
        .all(given)
    const byId = find('id = ?')
    return byId.length > 0 ? byId : find('name = ? COLLATE NOCASE')
  }

  /** Returns false if no grant has this id. */
  revoke(id: string): boolean {
    const revoke = this.#db.prepare(
      'UPDATE grants SET revokedAt = coalesce(revokedAt, ?) WHERE id = ?',
    )
    return revoke.run(new Date().toISOString(), id).changes > 0
  }

  isRevoked(id: string): boolean {
    const find = this.#db.prepare('SELECT 1 FROM grants WHERE id = ? AND revokedAt IS NOT NULL')
    return find.get(id) !== undefined
  }

  /** Whether no grant was ever made. */
  isEmpty(): boolean {
    return this.#db.prepare('SELECT 1 FROM grants').get() === undefined
  }

  hasRemoteToken(): boolean {
    const live = 'remote AND revokedAt IS NULL AND (expiresAt IS NULL OR expiresAt > ?)'
    const now = new Date().toISOString()
    return this.#db.prepare(`SELECT 1 FROM grants WHERE ${live}`).get(now) !== undefined
  }
}

function refusal(row: JudgedRow, route: Route): string | undefined {
  if (row.revokedAt !== null) return 'The token was revoked.'
  if (row.expired) return 'The token has expired.'
  if (row.misdirected || (route.resource === BOARD && !row.isBoard))
    return 'The token was issued for another URL.'
  if (route.remote === (row.remote === 1)) return undefined
  if (row.signedIn) return 'The token works only on the route that it was issued on.'
  return route.remote
    ? 'Only a token made with --remote works through a relay.'
    : 'A token made with --remote works only through the relay.'
}

function toPrincipal(row: JudgedRow): Principal {
  return {
    id: row.id,
    account: row.name,
    client: row.client ?? undefined,
    signedIn: row.signedIn === 1,
    scope: row.scope,
    owner: row.isBoard === 1,
    remote: row.remote === 1,
    plugins: row.plugins?.split(','),
    computers: row.computers?.split(','),
  }
}
