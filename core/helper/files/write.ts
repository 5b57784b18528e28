import { createHash, randomBytes } from 'node:crypto'
import { constants, createReadStream, type Stats } from 'node:fs'
import * as fs from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import type { Readable } from 'node:stream'
import AsyncLock from 'async-lock'
import { codeOf, GangwayError } from '../../protocol/errors.js'
import type { Written } from '../../protocol/files.js'
import type { InputOf } from '../../protocol/operations.js'
import { explain, unlessMissing } from '../failures.js'
import type { RequestContext } from '../machine.js'
import { requireOrdinaryFile } from './open-file.js'

const MAX_LINKS = 40

/** Keeps two writes to one file from both passing `ifSha256`, and two appends from mixing. */
const locks = new AsyncLock({ maxPending: Infinity })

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
    const writing = { ...request, path, ifExists, target, content, signal }
    // A rename would replace a file that its mode protects.
    await (existing ? fs.access(target, constants.W_OK) : requireUnchanged(writing))
    await fs.mkdir(dirname(target), { recursive: true })
    if (ifExists === 'append') return await locks.acquire(target, () => append(writing))
    return await replace(writing, existing)
  } catch (error) {
    throw codeOf(error) === 'EEXIST' ? alreadyExists(path) : explain(error, path)
  }
}

/** A reader sees the old content or the new, never a part. */
async function replace(writing: Writing, existing: Stats | undefined): Promise<Written> {
  const { target, ifExists, mode, signal } = writing
  const staged = join(dirname(target), `.gangway-${randomBytes(8).toString('hex')}.tmp`)
  const file = await fs.open(staged, 'wx', existing ? 0o600 : mode)
  try {
    const written = await fill(file, writing)
    if (existing) {
      // Only root can give a file away. Anyone else ends up owning it, as with any editor.
      await file.chown(existing.uid, existing.gid).catch(() => undefined)
      await file.chmod(existing.mode)
    }
    await locks.acquire(target, async () => {
      await requireUnchanged(writing)
      signal.throwIfAborted()
      await (ifExists === 'overwrite' ? fs.rename(staged, target) : placeIfAbsent(staged, target))
    })
    return written
  } finally {
    await Promise.all([file.close(), fs.rm(staged, { force: true })])
  }
}

/** An append that fails part-way is undone, unless somebody else has written to the file meanwhile. */
async function append(writing: Writing): Promise<Written> {
  const { path, target } = writing
  await requireUnchanged(writing)
  const before = await unlessMissing(fs.stat(target))
  const file = await fs.open(target, 'a', writing.mode)
  let added = 0
  try {
    return await fill(file, writing, (bytes) => (added += bytes))
  } catch (error) {
    const undo = async () => {
      if ((await file.stat()).size !== (before?.size ?? 0) + added) return false
      await (before ? file.truncate(before.size) : fs.rm(target))
      return true
    }
    const isUndone = (await undo().catch(() => false)) || added === 0
    const { code, problem, fix } = explain(error, path)
    const outcome = isUndone
      ? 'Nothing was appended.'
      : `Only the first ${added} bytes were appended.`
    throw new GangwayError(code, `${problem} ${outcome}`, fix)
  } finally {
    await file.close()
  }
}

/** Puts the content on the disk, and checks it against what was promised. */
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
  await file.sync()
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

/** Unlike a rename, a link fails if somebody has made the file since we looked. */
async function placeIfAbsent(staged: string, target: string): Promise<void> {
  try {
    await fs.link(staged, target)
  } catch (error) {
    // FAT and many mounted drives have no hard links.
    if (!['EPERM', 'ENOTSUP', 'ENOSYS'].includes(codeOf(error) ?? '')) throw error
    await fs.rename(staged, target)
  }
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
