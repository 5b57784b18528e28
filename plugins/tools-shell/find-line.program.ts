import { createReadStream } from 'node:fs'
import type { Program } from 'gangway-mcp/plugin'

export interface LinePosition {
  /** Where the line starts, or the file's size if it has no such line. */
  offset: number
  /** How many lines lie before `offset`. */
  linesBefore: number
}

/** Finds where a line starts, so that the lines above it need not cross the link. */
export const run: Program<{ path: string; line: number }, LinePosition> = async (
  input,
  context,
) => {
  const path = context.resolve(input.path)
  await context.checkRead(path)
  let [offset, newlines, endsLine] = [0, 0, true]
  const chunks: AsyncIterable<Buffer> = createReadStream(path, {
    highWaterMark: 256 * 1024,
    signal: context.signal,
  })
  for await (const chunk of chunks) {
    for (let at = chunk.indexOf(0x0a); at >= 0; at = chunk.indexOf(0x0a, at + 1)) {
      if (++newlines === input.line - 1) return { offset: offset + at + 1, linesBefore: newlines }
    }
    offset += chunk.length
    endsLine = chunk.at(-1) === 0x0a
  }
  return { offset, linesBefore: newlines + (endsLine ? 0 : 1) }
}
