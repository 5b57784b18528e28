import { randomBytes } from 'node:crypto'
import { chmodSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite, { type Database } from 'better-sqlite3'
import { GangwayError, messageOf } from '../protocol/errors.js'

const FILE_NAME = 'gangway.db'

/** The gateway's one SQLite file. Each part of core, and each plugin, migrates its own tables. */
export class Store {
  /** A commit here is on disk before it returns. */
  readonly db: Database
  /** The same file, for frequent writes. A commit outlives a crash, but maybe not a power cut. */
  readonly quickDb: Database
  /** Tells this gateway from others that use the same computer. */
  readonly gatewayId: string

  constructor(readonly dataDir: string) {
    try {
      mkdirSync(dataDir, { recursive: true, mode: 0o700 })
      chmodSync(dataDir, 0o700)
      this.db = connect(join(dataDir, FILE_NAME), 'FULL')
      this.quickDb = connect(join(dataDir, FILE_NAME), 'NORMAL')
    } catch (error) {
      throw new GangwayError(
        'STORE_FAILED',
        `Cannot open the database in ${dataDir}: ${messageOf(error)}.`,
        'Check that this user owns the folder and that its disk has room, or change dataDir.',
      )
    }
    this.db.exec(`CREATE TABLE IF NOT EXISTS migrations (
      owner TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT`)
    this.migrate('core/gateway', ['CREATE TABLE gateway (one INTEGER PRIMARY KEY, id TEXT) STRICT'])
    this.db
      .prepare('INSERT OR IGNORE INTO gateway VALUES (1, ?)')
      .run(randomBytes(6).toString('hex'))
    this.gatewayId = String(this.db.prepare('SELECT id FROM gateway').pluck().get())
  }

  /** Runs those of `owner`'s steps that have not run yet. A released step is never edited. */
  migrate(owner: string, steps: readonly string[]): Database {
    const upgrade = this.db.transaction(() => {
      const row = this.db
        .prepare<[string], { version: number }>('SELECT version FROM migrations WHERE owner = ?')
        .get(owner)
      const version = row?.version ?? 0
      if (version === steps.length) return
      if (version > steps.length) {
        throw new GangwayError(
          'STORE_FAILED',
          `The database in ${this.dataDir} was written by a newer version of ${owner}.`,
          'Upgrade, or restore a backup made before the newer version ran.',
        )
      }
      for (const step of steps.slice(version)) this.db.exec(step)
      this.db.prepare('INSERT OR REPLACE INTO migrations VALUES (?, ?)').run(owner, steps.length)
    })
    upgrade.immediate()
    return this.db
  }

  close(): void {
    this.quickDb.close()
    this.db.close()
  }
}

function connect(file: string, synchronous: 'FULL' | 'NORMAL'): Database {
  const db = new Sqlite(file, { timeout: 3000 })
  db.pragma('journal_mode = WAL')
  db.pragma(`synchronous = ${synchronous}`)
  db.pragma('foreign_keys = ON')
  return db
}
