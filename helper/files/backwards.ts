const NEWLINE = 0x0a

export interface Line {
  offset: number
  length: number
  /** Undefined if the line is longer than `maxLineBytes`. */
  bytes: Buffer | undefined
}

export interface BackwardsOptions {
  chunkBytes: number
  maxLineBytes: number
}

type Read = (position: number, length: number) => Buffer

/**
 * The lines before `end`, last first, empty ones too. It yields undefined after each chunk, so that
 * the caller can pause even within one enormous line.
 */
export function* linesBackwards(
  read: Read,
  end: number,
  { chunkBytes, maxLineBytes }: BackwardsOptions,
): Generator<Line | undefined> {
  let lineEnd = end
  let position = end
  let chunk: Buffer = Buffer.alloc(0)
  const lineFrom = (offset: number): Line => {
    const length = lineEnd - offset
    if (length > maxLineBytes) return { offset, length, bytes: undefined }
    const isInChunk = lineEnd <= position + chunk.length
    const bytes = isInChunk
      ? chunk.subarray(offset - position, lineEnd - position)
      : read(offset, length)
    return { offset, length, bytes }
  }
  while (position > 0) {
    const length = Math.min(chunkBytes, position)
    position -= length
    chunk = read(position, length)
    for (let at = chunk.length; (at = chunk.subarray(0, at).lastIndexOf(NEWLINE)) >= 0;) {
      yield lineFrom(position + at + 1)
      lineEnd = position + at
    }
    yield undefined
  }
  yield lineFrom(0)
}
