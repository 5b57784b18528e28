import { randomUUID } from 'node:crypto'
import { newSecret, sha256 } from '../auth/secrets.js'
import type { Store } from '../store/store.js'
import { OAuthError } from './error.js'
import { BUILT_IN_CLIENTS, type KnownClient } from './known-clients.js'
import type { Registration } from './registration.js'
import { fromNow } from '../times.js'

const MIGRATIONS = [
  `CREATE TABLE oauth_clients (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    -- Separated by spaces, which no URI holds.
    redirectUris TEXT NOT NULL,
    secretHash TEXT,
    createdAt TEXT NOT NULL,
    signedIn INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX oauth_clients_unused ON oauth_clients (number) WHERE NOT signedIn`,
]

/** Of clients that nobody has signed in with. The others are kept for good. */
export const UNUSED_CLIENTS_KEPT = 5000

export interface Client {
  id: string
  name: string
  redirectUris: string[]
  secretHash: string | null
  /** Its name is ours or the owner's. Any other client chose its own. */
  builtIn: boolean
}

type ClientRow = Pick<Client, 'id' | 'name' | 'secretHash'> & { redirectUris: string }

/** The programs that may ask the owner for a grant. Being one gives no access. */
export class Clients {
  readonly #db

  constructor(
    store: Store,
    private readonly configured: KnownClient[] = [],
  ) {
    this.#db = store.migrate('core/oauth/clients', MIGRATIONS)
  }

  find(id: string): Client | undefined {
    const row = this.#db
      .prepare<[string], ClientRow>(
        'SELECT id, name, redirectUris, secretHash FROM oauth_clients WHERE id = ?',
      )
      .get(id)
    if (row) return { ...row, redirectUris: row.redirectUris.split(' '), builtIn: false }
    const known = [...this.configured, ...BUILT_IN_CLIENTS].find((client) => client.id === id)
    return known && { ...known, secretHash: null, builtIn: true }
  }

  authenticate({ id, secret = '' }: { id?: string; secret?: string }): Client {
    const client = id === undefined ? undefined : this.find(id)
    if (client && (client.secretHash === null || client.secretHash === sha256(secret)))
      return client
    throw new OAuthError('invalid_client', 'The client is not known, or its secret is wrong.')
  }

  register({ name, redirectUris, authMethod }: Registration): { id: string; secret?: string } {
    const id = randomUUID()
    const secret = authMethod === 'none' ? undefined : newSecret()
    this.#db.transaction(() => {
      this.#db
        .prepare(
          `INSERT INTO oauth_clients (id, name, redirectUris, secretHash, createdAt, signedIn)
          VALUES (?, ?, ?, ?, ?, 0)`,
        )
        .run(id, name, redirectUris.join(' '), secret && sha256(secret), fromNow())
      this.#db
        .prepare(
          `DELETE FROM oauth_clients WHERE number IN (SELECT number FROM oauth_clients
           WHERE NOT signedIn ORDER BY number DESC LIMIT -1 OFFSET ?)`,
        )
        .run(UNUSED_CLIENTS_KEPT)
    })()
    return { id, secret }
  }

  /** The owner has signed in with it, so no number of registrations may push it out. */
  keep(id: string): void {
    this.#db.prepare('UPDATE oauth_clients SET signedIn = 1 WHERE id = ?').run(id)
  }
}
