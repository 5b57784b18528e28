import { execFile } from 'node:child_process'
import fs from 'node:fs'
import { dirname, join, relative, resolve, sep } from 'node:path'
import { promisify } from 'node:util'
import { loadConfig } from '../config/config.js'
import { AFTER_RESTORE, PauseRecord } from '../oversight/pause-record.js'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import { isScratchNote, Scratch, sweepScratch } from '../store/scratch.js'
import { openSqlite } from '../store/sqlite.js'
import { DATABASE, requireDatabase, withStore } from '../store/store.js'
import { printJson, type CommonOptions } from './output.js'

/** The database is copied by SQLite, and the rest of these belong to the running process. */
const NOT_COPIED = /^(gangway\.db(-wal|-shm)?|gateway\.lock|control\.sock)$/
const ALL_PAGES = 0x7fffffff

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

type Work = (scratch: string, tar: (...args: string[]) => Promise<unknown>) => Promise<void>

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

  sweep(dataDir)
  await inScratch(
    dataDir,
    dirname(file),
    'The backup could not be written',
    async (scratch, tar) => {
      const copy = join(scratch, 'data')
      const isCopied = (name: string) => !NOT_COPIED.test(name) && !isScratchNote(name)
      const filter = (path: string) => isCopied(relative(dataDir, path))
      fs.cpSync(dataDir, copy, { recursive: true, dereference: true, filter })
      const db = openSqlite(join(dataDir, DATABASE), { fileMustExist: true })
      // In one step, since a copy that is made in several starts again whenever the gateway writes.
      await db.backup(join(copy, DATABASE), { progress: () => ALL_PAGES }).finally(() => db.close())
      checkDatabase(copy)
      const archive = join(scratch, 'archive')
      await tar('-czf', archive, '-C', copy, '.')
      fs.chmodSync(archive, 0o600)
      fs.renameSync(archive, file)
    },
  )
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
  fs.mkdirSync(dataDir, { recursive: true, mode: 0o700 })
  sweep(dataDir)
  if (!fs.readdirSync(dataDir).every(isScratchNote)) {
    const problem = `${dataDir} is not empty, so nothing was restored.`
    throw new GangwayError(
      'FILE_EXISTS',
      problem,
      'Stop the gateway, and move what is in it elsewhere.',
    )
  }
  // Unpacked inside the folder, because a service's user may not write to the one above it.
  await inScratch(dataDir, dataDir, `${name} could not be restored`, async (scratch, tar) => {
    await tar('-xzf', resolve(name), '-C', scratch)
    checkDatabase(scratch)
    withStore(scratch, (store) => new PauseRecord(store).begin('restore'))
    // The database goes last, so that it is never there without the keys.
    const rest = fs.readdirSync(scratch).filter((each) => each !== DATABASE)
    for (const each of [...rest, DATABASE]) fs.renameSync(join(scratch, each), join(dataDir, each))
  })
  if (options.json) printJson({ dataDir, paused: true })
  else
    console.log(
      `Restored ${dataDir}. The gateway will start paused.\n${AFTER_RESTORE.why}\n${AFTER_RESTORE.next}`,
    )
}

/** Lends a private folder in `parent`, so that neither a failure nor a signal leaves anything half made. */
async function inScratch(dataDir: string, parent: string, failure: string, work: Work) {
  let scratch: Scratch | undefined
  const stopping = new AbortController()
  const tar = (...args: string[]) => promisify(execFile)('tar', args, { signal: stopping.signal })
  const cleanUp = () => {
    stopping.abort()
    scratch?.remove()
    for (const signal of ENDING_SIGNALS) process.off(signal, dieCleanly)
  }
  const dieCleanly = (signal: NodeJS.Signals) => {
    cleanUp()
    process.kill(process.pid, signal)
  }
  for (const signal of ENDING_SIGNALS) process.on(signal, dieCleanly)
  try {
    scratch = new Scratch(dataDir, parent)
    await work(scratch.path, tar)
  } catch (error) {
    if (error instanceof GangwayError) throw error
    const fix = 'Check the path, that this user may write there, and that the disk has room.'
    throw new GangwayError('FAILED', `${failure}: ${messageOf(error).trim()}.`, fix)
  } finally {
    cleanUp()
  }
}

function sweep(dataDir: string): void {
  sweepScratch(dataDir, (error) =>
    console.error(`A copy that an earlier command left could not be removed: ${messageOf(error)}.`),
  )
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
