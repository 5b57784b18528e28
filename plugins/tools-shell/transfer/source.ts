import type { Computer } from 'gangway-mcp/plugin'
import { filesProgram } from '../files-client.js'
import { namingLookAlike } from '../look-alike-paths.js'
import { checkSize } from './size.js'

const HASH_DEADLINE_MS = 30 * 60_000

/** Describes a file that is to be moved, or throws the reason why it may not be. */
export async function findSource(computer: Computer, path: string) {
  const opened = computer.files.readStream(path, { length: 0, guarded: true })
  const { stream, ...file } = await namingLookAlike(computer, path, opened)
  await stream.toArray()
  checkSize(file.size)
  return file
}

export function hashSource(computer: Computer, path: string, signal: AbortSignal) {
  return filesProgram.call(computer, 'hash', path, { signal, timeoutMs: HASH_DEADLINE_MS })
}
