import { join } from 'node:path'
import { withShortPath } from '../../protocol/short-path.js'

/** Lends a path to the control socket. */
export function withSocketPath<T>(dataDir: string, use: (path: string) => Promise<T>) {
  return withShortPath(join(dataDir, 'control.sock'), use)
}
