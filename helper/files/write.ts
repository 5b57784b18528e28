import { createHash } from 'node:crypto'
import { constants, createReadStream } from 'node:fs'
import * as fs from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import type { Readable } from 'node:stream'
import { codeOf, dataOf, GangwayError } from '../../protocol/errors.js'
import type { Written } from '../../protocol/files.js'
import type { InputOf } from '../../protocol/operations.js'
import { writeLock } from '../../protocol/staging.js'
import { explain, unlessMissing } from '../failures.js'
import type { Machine, RequestContext } from '../machine.js'
import { requireOrdinaryFile } from './open-file.js'
import { below } from './places.js'
import { stagingOf } from './recovery.js'

const MAX_LINKS = 40

interface Writing extends InputOf<'write'> {
  /** Where `path` leads. */
  target: string
  content: Buffer | Readable
  signal: AbortSignal
}

export async function write(
  request: InputOf<'write'>,
  content: Buffer | Readable,
  { machine, signal }: RequestContext,
): Promise<Written> {
  const path = machine.resolve(request.path)
  const { ifExists = request.ifSha256 === undefined ? 'fail' : 'overwrite' } = request
  if (request.path.endsWith('/')) {
    const problem = `${request.path} ends in a slash, so it names a folder.`
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Add the file’s name.')
  }
  try {
    const target = await followLinks(path)
    const existing = await unlessMissing(fs.stat(target))
    if (existing) requireOrdinaryFile(path, existing)
    if (existing && ifExists === 'fail') throw alreadyExists(path)
    const writing = { ...request, path, target, content, signal }
    // A rename would replace a file that its mode protects.
    await (existing ? fs.access(target, constants.W_OK) : requireUnchanged(writing))
    await fs.mkdir(dirname(target), { recursive: true })
    if (ifExists === 'append') return await writeLock.run(target, () => append(writing))
    return await replace(writing, ifExists, machine)
  } catch (error) {
    throw codeOf(error) === 'EEXIST' ? alreadyExists(path) : explain(error, path)
  }
}

function replace(writing: Writing, ifExists: 'fail' | 'overwrite', machine: Machine) {
  const { path, target, mode, signal } = writing
  return stagingOf(machine).write({
    target,
    ifExists,
    mode,
    // Gangway's own programs read these at any moment.
    mustBeAtomic: below(machine.gangwayHome, path) !== undefined,
    fill: (file) => fill(file, writing),
    async check() {
      await requireUnchanged(writing)
      signal.throwIfAborted()
    },
  })
}

/** An append that fails part-way is undone, unless somebody else has written to the file meanwhile. */
async function append(writing: Writing): Promise<Written> {
  const { path, target } = writing
  await requireUnchanged(writing)
  const before = await unlessMissing(fs.stat(target))
  const file = await fs.open(target, 'a', writing.mode)
  let added = 0
  try {
    const written = await fill(file, writing, (bytes) => (added += bytes))
    await file.sync()
    return written
  } catch (error) {
    const undo = async () => {
      if ((await file.stat()).size !== (before?.size ?? 0) + added) return false
      await (before ? file.truncate(before.size) : fs.rm(target))
      return true
    }
    const isUndone = (await undo().catch(() => false)) || added === 0
    const { code, problem, fix } = dataOf(explain(error, path))
    const outcome = isUndone
      ? 'Nothing was appended.'
      : `Only the first ${added} bytes were appended.`
    throw new GangwayError(code, `${problem} ${outcome}`, fix)
  } finally {
    await file.close()
  }
}

/** Writes the content, and checks it against what was promised. */
async function fill(file: fs.FileHandle, writing: Writing, onWritten?: (bytes: number) => void) {
  const { path, content, size, signal } = writing
  const hash = createHash('sha256')
  let bytes = 0
  for await (const chunk of Buffer.isBuffer(content)
    ? [content]
    : (content as AsyncIterable<Buffer>)) {
    signal.throwIfAborted()
    if ((bytes += chunk.length) > (size ?? Infinity)) break
    hash.update(chunk)
    for (let at = 0; at < chunk.length;) {
      const { bytesWritten } = await file.write(chunk, at)
      at += bytesWritten
      onWritten?.(bytesWritten)
    }
  }
  const sha256 = hash.digest('hex')
  if (bytes !== (size ?? bytes) || sha256 !== (writing.sha256?.toLowerCase() ?? sha256)) {
    const problem = `What was sent for ${path} does not have the size or hash that was announced, so it was not written.`
    throw new GangwayError('FAILED', problem, 'Send it again.')
  }
  return { path, bytes, sha256 }
}

async function requireUnchanged({ path, target, ifSha256 }: Writing): Promise<void> {
  if (ifSha256 === undefined) return
  const found = await unlessMissing(sha256Of(target))
  if (found === ifSha256.toLowerCase()) return
  const problem = `${path} ${found ? 'has changed' : 'has gone'} since it was read, so nothing was written.`
  throw new GangwayError('FILE_CHANGED', problem, 'Read it again, and work from what it holds now.')
}

async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256')
  for await (const chunk of createReadStream(path, { highWaterMark: 1024 * 1024 }))
    hash.update(chunk as Buffer)
  return hash.digest('hex')
}

/** Where a chain of links ends, even if nothing is there yet. */
async function followLinks(start: string): Promise<string> {
  let path = start
  for (let links = 0; links < MAX_LINKS; links++) {
    if (!(await unlessMissing(fs.lstat(path)))?.isSymbolicLink()) break
    path = resolve(await fs.realpath(dirname(path)), await fs.readlink(path))
  }
  return path
}

function alreadyExists(path: string): GangwayError {
  const fix = 'Set ifExists to overwrite or append, or choose another path.'
  return new GangwayError('FILE_EXISTS', `${path} already exists, and was left as it is.`, fix)
}
