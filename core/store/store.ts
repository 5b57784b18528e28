import { randomBytes } from 'node:crypto'
import { chmodSync, existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import type { Database } from 'better-sqlite3'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import { explainStoreError } from './failure.js'
import { Writer } from './writer.js'
import { holdLock, openSqlite } from './sqlite.js'

export const DATABASE = 'gangway.db'
/** Long enough for a command that is migrating to finish. */
const LOCK_WAIT_MS = 2000

/** The gateway's one SQLite file. Each part of core, and each plugin, migrates its own tables. */
export class Store {
  /** A commit here is on disk before it returns. */
  readonly db: Database
  /** The same file, for frequent writes. A commit outlives a crash, but maybe not a power cut. */
  readonly quickDb: Database
  /** For writes that must not stall the gateway, or be lost, while the file is locked or full. */
  readonly writer: Writer
  /** Tells this gateway from others that use the same computer. */
  readonly gatewayId: string
  readonly #lock: Database | undefined

  /** A gateway takes the data folder's `lock`, which keeps a second one out. */
  constructor(
    readonly dataDir: string,
    { lock = false } = {},
  ) {
    try {
      mkdirSync(dataDir, { recursive: true, mode: 0o700 })
      chmodSync(dataDir, 0o700)
      if (lock) this.#lock = this.#takeLock('Stop it, or give this one another dataDir.')
      this.db = connect(join(dataDir, DATABASE), 'FULL')
      this.quickDb = connect(join(dataDir, DATABASE), 'NORMAL')
    } catch (error) {
      this.#lock?.close()
      if (error instanceof GangwayError) throw error
      throw (
        explainStoreError(error) ??
        new GangwayError(
          'STORE_FAILED',
          `Cannot open the database in ${dataDir}: ${messageOf(error)}.`,
          'Check that this user owns the folder and that its disk has room, or change dataDir.',
        )
      )
    }
    this.writer = new Writer([this.quickDb, this.db])
    this.db.exec(`CREATE TABLE IF NOT EXISTS migrations (
      owner TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT`)
    this.migrate('core/gateway', ['CREATE TABLE gateway (one INTEGER PRIMARY KEY, id TEXT) STRICT'])
    const readId = () => this.db.prepare<[], string>('SELECT id FROM gateway').pluck().get()
    const insert = 'INSERT OR IGNORE INTO gateway (one, id) VALUES (1, ?)'
    if (!readId()) this.db.prepare(insert).run(randomBytes(6).toString('hex'))
    this.gatewayId = String(readId())
  }

  /** Runs those of `owner`'s steps that have not run yet. A released step is never edited. */
  migrate(owner: string, steps: readonly string[]): Database {
    const read = this.db.prepare<[string], number>('SELECT version FROM migrations WHERE owner = ?')
    const version = () => read.pluck().get(owner) ?? 0
    if (version() === steps.length) return this.db
    if (version() > steps.length) {
      throw new GangwayError(
        'STORE_FAILED',
        `The database in ${this.dataDir} was written by a newer version of ${owner}.`,
        'Upgrade, or restore a backup made before the newer version ran.',
      )
    }
    const upgrade = this.db.transaction(() => {
      for (const step of steps.slice(version())) this.db.exec(step)
      this.db
        .prepare('INSERT OR REPLACE INTO migrations (owner, version) VALUES (?, ?)')
        .run(owner, steps.length)
    })
    // A newer command must not change the tables under an older gateway.
    const fix = 'It is older than this command, so restart it first.'
    const borrowed = this.#lock ? undefined : this.#takeLock(fix)
    try {
      upgrade.immediate()
    } finally {
      borrowed?.close()
    }
    // A connection sees another's change to the tables only once it has run a query.
    this.quickDb.exec('SELECT 1 FROM migrations')
    return this.db
  }

  close(): void {
    this.writer.close()
    this.quickDb.close()
    this.db.close()
    this.#lock?.close()
  }

  #takeLock(fix: string): Database {
    const lock = holdLock(join(this.dataDir, 'gateway.lock'), LOCK_WAIT_MS)
    if (lock) return lock
    throw new GangwayError('CANNOT_LISTEN', `A gateway is already running on ${this.dataDir}.`, fix)
  }
}

/** Opens the store for one piece of a command's work. */
export function withStore<T>(dataDir: string, use: (store: Store) => T, { lock = false } = {}): T {
  const store = new Store(dataDir, { lock })
  try {
    return use(store)
  } finally {
    store.close()
  }
}

export function requireDatabase(dataDir: string): void {
  if (existsSync(join(dataDir, DATABASE))) return
  const fix = 'Name the gateway’s config with --config.'
  throw new GangwayError('NOT_FOUND', `${dataDir} has no database.`, fix)
}

function connect(file: string, synchronous: 'FULL' | 'NORMAL'): Database {
  const db = openSqlite(file, { timeout: 3000 })
  db.pragma('journal_mode = WAL')
  db.pragma(`synchronous = ${synchronous}`)
  db.pragma('foreign_keys = ON')
  return db
}
