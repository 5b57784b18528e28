import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import type { Program } from 'gangway-mcp/plugin'

export interface Hashed {
  sha256: string
  mode: number
}

/** Hashes a file where it lies, so that the far end of a transfer can be checked against it. */
export const run: Program<{ path: string }, Hashed> = async (input, context) => {
  const path = context.resolve(input.path)
  await context.checkRead(path)
  const hash = createHash('sha256')
  const file = createReadStream(path, { highWaterMark: 512 * 1024 })
  await pipeline(file, hash, { signal: context.signal })
  return { sha256: hash.digest('hex'), mode: (await stat(path)).mode & 0o777 }
}
