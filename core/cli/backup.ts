import { execFile } from 'node:child_process'
import fs from 'node:fs'
import { dirname, join, relative, resolve, sep } from 'node:path'
import { promisify } from 'node:util'
import { loadConfig } from '../config/config.js'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { openSqlite } from '../store/sqlite.js'
import { DATABASE, requireDatabase } from '../store/store.js'
import { printJson, type CommonOptions } from './output.js'

/** The database is copied by SQLite, and the rest of these belong to the running process. */
const NOT_COPIED = /^(gangway\.db(-wal|-shm)?|gateway\.lock|control\.sock)$/
const ALL_PAGES = 0x7fffffff

const tar = (...args: string[]) => promisify(execFile)('tar', args)

export async function backup(name: string, options: CommonOptions): Promise<void> {
  const { dataDir } = loadConfig(options.config)
  const file = resolve(name)
  requireDatabase(dataDir)
  if (fs.existsSync(file))
    throw new GangwayError(
      'FILE_EXISTS',
      `${file} already exists, and was left as it is.`,
      'Name another file.',
    )
  if (file.startsWith(dataDir + sep))
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      'A backup cannot go inside the data folder.',
      'Name a file elsewhere.',
    )

  await beside(file, 'The backup could not be written', async (scratch) => {
    const copy = join(scratch, 'data')
    const filter = (path: string) => !NOT_COPIED.test(relative(dataDir, path))
    fs.cpSync(dataDir, copy, { recursive: true, dereference: true, filter })
    const db = openSqlite(join(dataDir, DATABASE), { fileMustExist: true })
    // In one step, since a copy that is made in several starts again whenever the gateway writes.
    await db.backup(join(copy, DATABASE), { progress: () => ALL_PAGES }).finally(() => db.close())
    checkDatabase(copy)
    const archive = join(scratch, 'archive')
    await tar('-czf', archive, '-C', copy, '.')
    fs.chmodSync(archive, 0o600)
    fs.renameSync(archive, file)
  })
  if (options.json) printJson({ file, bytes: fs.statSync(file).size })
  else console.log(`Wrote ${file}. It holds the gateway’s private keys, so guard it.`)
}

export async function restore(name: string, options: CommonOptions): Promise<void> {
  const { dataDir } = loadConfig(options.config)
  if (!fs.existsSync(name))
    throw new GangwayError(
      'NOT_FOUND',
      `There is no ${name}.`,
      'Name a file from `gangway backup`.',
    )
  if (fs.existsSync(dataDir) && fs.readdirSync(dataDir).length > 0) {
    const problem = `${dataDir} is not empty, so nothing was restored.`
    throw new GangwayError(
      'FILE_EXISTS',
      problem,
      'Stop the gateway, and move what is in it elsewhere.',
    )
  }
  // Unpacked inside the folder, because a service's user may not write to the one above it.
  fs.mkdirSync(dataDir, { recursive: true, mode: 0o700 })
  await beside(join(dataDir, DATABASE), `${name} could not be restored`, async (scratch) => {
    await tar('-xzf', resolve(name), '-C', scratch)
    checkDatabase(scratch)
    for (const each of fs.readdirSync(scratch))
      fs.renameSync(join(scratch, each), join(dataDir, each))
  })
  if (options.json) printJson({ dataDir })
  else
    console.log(
      `Restored ${dataDir}. Tokens that were revoked after the backup work again: see \`gangway token list\`.`,
    )
}

/** Lends a private folder on the same disk as `file`, so that a failure leaves nothing half made. */
async function beside(file: string, failure: string, work: (scratch: string) => Promise<void>) {
  let scratch: string | undefined
  try {
    scratch = fs.mkdtempSync(join(dirname(file), '.gangway-'))
    await work(scratch)
  } catch (error) {
    const fix = 'Check the path, that this user may write there, and that the disk has room.'
    throw new GangwayError('FAILED', `${failure}: ${messageOf(error).trim()}.`, fix)
  } finally {
    if (scratch) fs.rmSync(scratch, { recursive: true, force: true })
  }
}

function checkDatabase(folder: string): void {
  if (!fs.existsSync(join(folder, DATABASE))) throw new Error(`it has no ${DATABASE}`)
  const db = openSqlite(join(folder, DATABASE), { fileMustExist: true })
  try {
    if (db.pragma('quick_check', { simple: true }) !== 'ok')
      throw new Error('its database is damaged')
  } finally {
    db.close()
  }
}
