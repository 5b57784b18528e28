import { createReadStream } from 'node:fs'
import type { Program } from 'gangway-mcp/plugin'

export interface Copy {
  from: string
  to: string
  options: { ifExists: 'fail' | 'overwrite'; sha256: string; mode: number }
}

/** Copies within a computer, so that the bytes do not cross the link twice. It emits how many are done. */
export const run: Program<Copy, object> = async ({ from, to, options }, context) => {
  await context.checkRead(from)
  const source = createReadStream(from, { highWaterMark: 512 * 1024, signal: context.signal })
  source.on('error', () => undefined) // The write reports it.
  const reporting = setInterval(() => context.emit(source.bytesRead), 500)
  try {
    return await context.write(to, source, options)
  } finally {
    clearInterval(reporting)
    source.destroy()
  }
}
