import { createRequire } from 'node:module'
import { dirname } from 'node:path'
import type BetterSqlite from 'better-sqlite3'
import { codeOf, GangwayError } from '../../protocol/errors.js'

const require = createRequire(import.meta.url)
/** Version 13 carries its binaries, but crashes on Node 20. Version 12 must be fetched or compiled. */
const PACKAGE = parseInt(process.versions.node) >= 22 ? 'better-sqlite3-13' : 'better-sqlite3'

export function openSqlite(file: string, options?: BetterSqlite.Options): BetterSqlite.Database {
  try {
    const Sqlite = require(PACKAGE) as typeof BetterSqlite
    return new Sqlite(file, options)
  } catch (error) {
    const isUnbuilt = ['MODULE_NOT_FOUND', 'ERR_DLOPEN_FAILED'].includes(codeOf(error) ?? '')
    if (!isUnbuilt && !String(error).includes('bindings file')) throw error
    const folder = dirname(require.resolve('gangway-mcp/package.json'))
    throw new GangwayError(
      'STORE_FAILED',
      `SQLite was not installed for Node ${process.versions.node}, in ${folder}.`,
      'Install Gangway again with Node 22 or newer, and with optional dependencies. Node 20 also needs python3, make and g++, and npm’s install scripts.',
    )
  }
}

/**
 * Node has no flock, but SQLite's lock is the same thing: the kernel frees it if we die. Closing lets it
 * go. Undefined if another process still holds it after `waitMs`.
 */
export function holdLock(file: string, waitMs = 0): BetterSqlite.Database | undefined {
  const lock = openSqlite(file, { timeout: waitMs })
  try {
    return lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE')
  } catch (error) {
    lock.close()
    if (codeOf(error) === 'SQLITE_BUSY') return undefined
    throw error
  }
}
