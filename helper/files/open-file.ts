// Reads are synchronous: a trip through Node's thread pool costs more than reading a cached page.
// Long ones go a chunk at a time, and yield in between.
import * as fs from 'node:fs'
import type { Stats } from 'node:fs'
import { GangwayError, toolAdvice } from '../../protocol/errors.js'
import type { FileType } from '../../protocol/files.js'

export function typeOf(stats: Pick<Stats, 'isFile' | 'isDirectory' | 'isSymbolicLink'>): FileType {
  if (stats.isFile()) return 'file'
  if (stats.isDirectory()) return 'folder'
  return stats.isSymbolicLink() ? 'link' : 'other'
}

export function requireOrdinaryFile(path: string, stats: Stats): void {
  const type = typeOf(stats)
  if (type === 'file') return
  if (type === 'folder')
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      `${path} is a folder.`,
      toolAdvice('list_dir', 'Use list_dir for a folder.'),
    )
  const kind = type === 'link' ? 'a link, which is not followed here' : 'a pipe, socket or device'
  throw new GangwayError('INVALID_ARGUMENTS', `${path} is ${kind}.`, 'Name an ordinary file.')
}

interface Guard {
  checkName(path: string): void
  checkOpened(path: string, file: OpenFile): Promise<void>
}

/** An ordinary file, open for reading. */
export class OpenFile {
  private constructor(
    readonly fd: number,
    readonly stats: Stats,
  ) {}

  static async with<T>(
    path: string,
    { followLink = true, guard }: { followLink?: boolean; guard?: Guard },
    use: (file: OpenFile) => T | Promise<T>,
  ): Promise<T> {
    guard?.checkName(path)
    // Looked at first, because merely opening a device can set it off.
    requireOrdinaryFile(path, followLink ? fs.statSync(path) : fs.lstatSync(path))
    const { O_RDONLY, O_NONBLOCK, O_NOCTTY, O_NOFOLLOW } = fs.constants
    const fd = fs.openSync(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | (followLink ? 0 : O_NOFOLLOW))
    try {
      const stats = fs.fstatSync(fd)
      requireOrdinaryFile(path, stats)
      const file = new OpenFile(fd, stats)
      await guard?.checkOpened(path, file)
      return await use(file)
    } finally {
      fs.closeSync(fd)
    }
  }

  /** Up to `length` bytes. It reads to the real end, since files in /proc misstate their size. */
  read(position: number, length: number): Buffer {
    const { size } = this.stats
    const buffer = Buffer.allocUnsafe(
      size > 0 ? Math.max(0, Math.min(length, size - position)) : length,
    )
    let filled = 0
    while (filled < buffer.length) {
      const count = fs.readSync(this.fd, buffer, filled, buffer.length - filled, position + filled)
      if (count === 0) break
      filled += count
    }
    return buffer.subarray(0, filled)
  }
}
