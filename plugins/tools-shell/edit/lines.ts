// Lines in a file's bytes. Nothing here decodes them, so it works on any ASCII-compatible encoding.

export const LF = 0x0a
export const CR = 0x0d

export function countNewlines(bytes: Buffer, from: number, to: number): number {
  const part = bytes.subarray(from, to)
  let count = 0
  for (let at = part.indexOf(LF); at >= 0; at = part.indexOf(LF, at + 1)) count++
  return count
}

/** The start of the line that holds `at`, or of the one `earlier` lines above it. */
export function lineStart(bytes: Buffer, at: number, earlier = 0): number {
  let newline = at
  for (let line = 0; line <= earlier && newline >= 0; line++)
    newline = bytes.subarray(0, newline).lastIndexOf(LF)
  return newline + 1
}

/** Just past the end of the line that holds `at`, or of the one `later` lines below it. */
export function lineEnd(bytes: Buffer, at: number, later = 0): number {
  let end = at
  for (let line = 0; line <= later; line++) end = bytes.indexOf(LF, end) + 1 || bytes.length
  return end
}
