import { mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

/** What both Linux and macOS allow. */
const MAX_SOCKET_PATH_BYTES = 103

/** Lends a path by which a socket can be bound or reached. One that lies too deep is reached by a link. */
export async function withShortPath<T>(socket: string, use: (path: string) => Promise<T>) {
  if (Buffer.byteLength(socket) <= MAX_SOCKET_PATH_BYTES) return use(socket)
  const folder = mkdtempSync('/tmp/gangway-')
  try {
    symlinkSync(dirname(socket), join(folder, 'link'))
    return await use(join(folder, 'link', basename(socket)))
  } finally {
    rmSync(folder, { recursive: true })
  }
}
