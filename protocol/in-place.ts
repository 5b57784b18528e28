// Changing a file's bytes without replacing the file, and judging what a cut change has left.
import type { FileHandle } from 'node:fs/promises'

const CHUNK_BYTES = 1024 * 1024

/** Gives `target` the content of `source`, and syncs it. */
export async function overwrite(target: FileHandle, source: FileHandle): Promise<void> {
  const [before, after] = await Promise.all([sizeOf(target), sizeOf(source)])
  // The file grows first, so that a full disk shows before an old byte is lost.
  await copyRange(target, source, before, after)
  await copyRange(target, source, 0, Math.min(before, after))
  await target.truncate(after)
  await target.sync()
}

/**
 * What became of a file that was being overwritten: it is one of the two versions, or a mix such as
 * `overwrite` leaves, or somebody else has changed it.
 */
export async function judge(
  target: FileHandle,
  versions: [old: FileHandle, fresh: FileHandle],
): Promise<'whole' | 'mixed' | 'changed'> {
  const size = await sizeOf(target)
  const sizes = await Promise.all(versions.map(sizeOf))
  const [oldSize = 0, freshSize = 0] = sizes
  const wasGrowing = oldSize < size && size < freshSize
  if (!wasGrowing && !sizes.includes(size)) return 'changed'
  let [isOld, isFresh] = [size === oldSize, size === freshSize]
  for (let at = 0; at < size; at += CHUNK_BYTES) {
    const [found, old, fresh] = await Promise.all([
      chunkAt(target, at, size),
      chunkAt(versions[0], at, size),
      chunkAt(versions[1], at, size),
    ])
    const [matchesOld, matchesFresh] = [found.equals(old), found.equals(fresh)]
    isOld &&= matchesOld
    isFresh &&= matchesFresh
    if (matchesOld || matchesFresh) continue
    if (found.some((byte, index) => byte !== old[index] && byte !== fresh[index])) return 'changed'
  }
  return isOld || isFresh ? 'whole' : 'mixed'
}

async function copyRange(target: FileHandle, source: FileHandle, start: number, end: number) {
  for (let at = start; at < end;) {
    const chunk = await chunkAt(source, at, end)
    if (chunk.length === 0) throw new Error('the file shrank while it was being copied')
    at += (await target.write(chunk, 0, chunk.length, at)).bytesWritten
  }
}

async function chunkAt(file: FileHandle, at: number, end: number): Promise<Buffer> {
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at))
  const { bytesRead } = await file.read(buffer, 0, buffer.length, at)
  return buffer.subarray(0, bytesRead)
}

const sizeOf = async (file: FileHandle) => (await file.stat()).size
