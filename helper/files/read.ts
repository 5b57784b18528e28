import { fstatSync, type Stats } from 'node:fs'
import { GangwayError } from '../../protocol/errors.js'
import type { InputOf } from '../../protocol/operations.js'
import type { RequestContext } from '../machine.js'
import { OpenFile } from './open-file.js'
import { ReadGuard } from './read-guard.js'

const DEFAULT_BYTES = 1024 * 1024
const MAX_BYTES = 16 * 1024 * 1024
const LARGEST_PAGE = 64 * 1024
const CHUNK_BYTES = 512 * 1024

export function read(request: InputOf<'read'>, context: RequestContext) {
  return withContent(request, context, async (content, facts) => {
    const asked = request.offset ?? 0
    const offset = asked < 0 ? Math.max(0, facts.size + asked) : asked
    const length = Math.min(request.maxBytes ?? DEFAULT_BYTES, MAX_BYTES, facts.size - offset)
    for (const chunk of chunksOf(content, offset, length, context.signal))
      await context.sendBytes(chunk)
    return { ...facts, offset }
  })
}

/** The first event describes the file, and its bytes follow. */
export function readStream(request: InputOf<'readStream'>, context: RequestContext) {
  return withContent(request, context, async (content, facts, { fd, stats }) => {
    const { offset = 0 } = request
    let left = Math.min(request.length ?? Infinity, facts.size - offset)
    await context.emit({ ...facts, version: versionOf(stats) })
    for (const chunk of chunksOf(content, offset, left, context.signal)) {
      // Checked before each chunk leaves, so that a mix of two versions never reaches its full length.
      if (versionOf(fstatSync(fd)) !== versionOf(stats)) break
      await context.sendBytes(chunk)
      left -= chunk.length
    }
    const problem = `${facts.path} changed while it was being read.`
    if (left > 0) throw new GangwayError('FILE_CHANGED', problem, 'Try again once it is complete.')
  })
}

/** A program can put a file's mtime back, but not its ctime. */
const versionOf = ({ ino, size, mtimeMs, ctimeMs }: Stats) =>
  [ino, size, mtimeMs, ctimeMs].join('-')

type Content = Pick<OpenFile, 'read'>
type Facts = { path: string; size: number; modifiedAt: string }

function withContent<Result>(
  request: InputOf<'read'>,
  { machine }: RequestContext,
  use: (content: Content, facts: Facts, file: OpenFile) => Promise<Result>,
): Promise<Result> {
  const path = machine.resolve(request.path)
  return OpenFile.with(path, { ...request, guard: ReadGuard.of(request, machine) }, (file) => {
    const { blocks, size, mtime } = file.stats
    const facts = { path, size, modifiedAt: mtime.toISOString() }
    if (blocks > 0 || size > LARGEST_PAGE) return use(file, facts, file)
    // A file in /proc says that it is empty, and one in /sys that it fills a page: only reading tells.
    const whole = file.read(0, MAX_BYTES)
    const content = { read: (at: number, length: number) => whole.subarray(at, at + length) }
    return use(content, { ...facts, size: whole.length }, file)
  })
}

function* chunksOf(content: Content, offset: number, length: number, signal: AbortSignal) {
  for (let done = 0; done < length;) {
    signal.throwIfAborted()
    const chunk = content.read(offset + done, Math.min(CHUNK_BYTES, length - done))
    if (chunk.length === 0) return
    done += chunk.length
    yield chunk
  }
}
