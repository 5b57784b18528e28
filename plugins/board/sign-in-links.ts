import { createHash, randomBytes } from 'node:crypto'
import { defineTool, Type, type Gangway } from 'gangway-mcp/plugin'
import { DAY_MS, MINUTE_MS } from 'gangway-mcp/time-units'
import { SIGN_IN_PATH } from './protocol.js'

const MIGRATIONS = [
  // A database from 0.2.0 has it already.
  `CREATE TABLE IF NOT EXISTS sign_in_links (
    hash TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    expiresAt TEXT NOT NULL
  ) STRICT`,
]

const LIFE_MS = 15 * MINUTE_MS
/** The account of the command line. Every other is an address that Google vouched for. */
const OWNER = 'owner'

/** Links that sign one browser in. The secret is in the fragment, which reaches no server's log. */
export class SignInLinks {
  readonly #db

  constructor(private readonly gangway: Gangway) {
    this.#db = gangway.migrate('board-sign-in', MIGRATIONS)
  }

  /** A session could otherwise make more sessions, and so outlive its own revocation. */
  readonly tool = defineTool({
    name: 'link_board',
    title: 'Make a link to the board',
    description: 'Makes a link that signs one browser in to the board, within 15 minutes.',
    effect: 'control',
    ownerOnly: 'terminal',
    input: Type.Object({}),
    output: Type.Object({ url: Type.String(), expiresAt: Type.String() }),
    run: () => this.create(OWNER),
  })

  create(account: string): { url: string; expiresAt: string } {
    const secret = randomBytes(32).toString('base64url')
    const expiresAt = new Date(Date.now() + LIFE_MS).toISOString()
    this.#db
      .prepare('DELETE FROM sign_in_links WHERE expiresAt < ?')
      .run(new Date(this.gangway.cutoff(DAY_MS)).toISOString())
    this.#db
      .prepare('INSERT INTO sign_in_links (hash, account, expiresAt) VALUES (?, ?, ?)')
      .run(hashOf(secret), account, expiresAt)
    return { url: `${this.gangway.publicUrl}${SIGN_IN_PATH}#${secret}`, expiresAt }
  }

  /** Returns the link's account, unless it has been used or has expired. */
  spend(secret: string): string | undefined {
    const spend = 'DELETE FROM sign_in_links WHERE hash = ? AND expiresAt > ? RETURNING account'
    return this.#db
      .prepare<[string, string], string>(spend)
      .pluck()
      .get(hashOf(secret), new Date().toISOString())
  }

  /** At each start, as the new config may not allow them. A browser spends such a link at once anyway. */
  dropThoseOfAddresses(): void {
    this.#db.prepare('DELETE FROM sign_in_links WHERE account != ?').run(OWNER)
  }
}

function hashOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex')
}
