// The work on files that is done where they lie, so that their bytes need not cross the link.
import { createHash } from 'node:crypto'
import { constants, createReadStream, existsSync } from 'node:fs'
import { access, lstat, readdir, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { codeOf, defineProgram, type ProgramContext } from 'gangway-mcp/program'
import { fold } from './look-alikes.js'

const CHUNK_BYTES = 512 * 1024
const PROGRESS_MS = 500

export interface Copy {
  from: string
  to: string
  options: { ifExists: 'fail' | 'overwrite'; sha256: string; mode: number }
}

export const run = defineProgram({ findLine, findLookAlike, inspect, hash, copy })

/** `offset` is where the line starts, or the file's size if it has no such line. */
async function findLine(input: { path: string; line: number }, context: ProgramContext) {
  const path = context.resolve(input.path)
  await context.checkRead(path)
  let [offset, newlines, endsLine] = [0, 0, true]
  const chunks: AsyncIterable<Buffer> = createReadStream(path, {
    highWaterMark: 256 * 1024,
    signal: context.signal,
  })
  for await (const chunk of chunks) {
    for (let at = chunk.indexOf(0x0a); at >= 0; at = chunk.indexOf(0x0a, at + 1)) {
      newlines++
      if (newlines === input.line - 1) return { offset: offset + at + 1, linesBefore: newlines }
    }
    offset += chunk.length
    endsLine = chunk.at(-1) === 0x0a
  }
  return { offset, linesBefore: newlines + (endsLine ? 0 : 1) }
}

/**
 * Follows a path, taking a look-alike for each name that is missing. Gives as much of the path as
 * has a look-alike, and that look-alike; or null if it took none.
 */
async function findLookAlike(path: string, context: ProgramContext) {
  let [given, found] = ['/', '/']
  for (const name of context.resolve(path).split('/')) {
    const isPresent = await lstat(join(found, name)).catch(() => false)
    const mayList = !isPresent && (await context.mayRead(found))
    const names = mayList ? await readdir(found).catch(() => []) : []
    const folded = fold(name)
    const taken = isPresent ? name : names.find((each) => fold(each) === folded)
    if (taken === undefined) break
    given = join(given, name)
    found = join(found, taken)
  }
  return given === found ? null : { given, found }
}

/** Unlike `files.scan`, this also sees a symbolic link that leads nowhere. */
async function inspect(input: { path: string; followLink: boolean }, context: ProgramContext) {
  const path = context.resolve(input.path)
  return { path, type: await typeOf(path, input.followLink), isWritable: await isWritable(path) }
}

async function typeOf(
  path: string,
  followLink: boolean,
): Promise<'file' | 'folder' | 'other' | 'absent'> {
  try {
    const stats = await (followLink ? stat : lstat)(path)
    if (stats.isDirectory()) return 'folder'
    return stats.isFile() ? 'file' : 'other'
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return 'absent'
    throw error
  }
}

/** For a path that is absent, this is about the nearest folder above it. */
function isWritable(path: string): Promise<boolean> {
  if (!existsSync(path)) return isWritable(dirname(path))
  return access(path, constants.W_OK).then(
    () => true,
    () => false,
  )
}

/** What the far end of a transfer is checked against. */
async function hash(given: string, context: ProgramContext) {
  const path = context.resolve(given)
  await context.checkRead(path)
  const sha256 = createHash('sha256')
  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES })
  await pipeline(file, sha256, { signal: context.signal })
  return { sha256: sha256.digest('hex'), mode: (await stat(path)).mode & 0o777 }
}

/** It emits how many bytes are done. */
async function copy({ from, to, options }: Copy, context: ProgramContext<number>) {
  await context.checkRead(from)
  const source = createReadStream(from, { highWaterMark: CHUNK_BYTES, signal: context.signal })
  source.on('error', () => undefined) // The write reports it.
  const reporting = setInterval(() => context.emit(source.bytesRead), PROGRESS_MS)
  try {
    return await context.write(to, source, options)
  } finally {
    clearInterval(reporting)
    source.destroy()
  }
}
