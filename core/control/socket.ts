import { mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'

/** What both Linux and macOS allow. */
const MAX_SOCKET_PATH_BYTES = 103

/** Lends a path to the control socket. A data folder that lies too deep is reached by a link. */
export async function withSocketPath<T>(dataDir: string, use: (path: string) => Promise<T>) {
  const direct = join(dataDir, 'control.sock')
  if (Buffer.byteLength(direct) <= MAX_SOCKET_PATH_BYTES) return use(direct)
  const folder = mkdtempSync('/tmp/gangway-')
  try {
    symlinkSync(dataDir, join(folder, 'data'))
    return await use(join(folder, 'data/control.sock'))
  } finally {
    rmSync(folder, { recursive: true })
  }
}
