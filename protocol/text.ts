const isContinuation = (byte: number | undefined) => byte !== undefined && (byte & 0xc0) === 0x80

/** Drops the end of a character that a cut left at the start. */
function dropPartialStart(bytes: Buffer): Buffer {
  let start = 0
  while (start < 3 && isContinuation(bytes[start])) start++
  return bytes.subarray(start)
}

/** Drops the start of a character that a cut left at the end. */
export function dropPartialEnd(bytes: Buffer): Buffer {
  let lead = bytes.length - 1
  while (lead > bytes.length - 4 && isContinuation(bytes[lead])) lead--
  const byte = bytes[lead] ?? 0
  const length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1
  return lead + length > bytes.length ? bytes.subarray(0, lead) : bytes
}

/** The most whole characters from one end of `bytes` that take at most `budget` characters of JSON. */
export function fitText(bytes: Buffer, budget: number, keep: 'start' | 'end'): Buffer {
  let length = Math.min(bytes.length, budget)
  for (;;) {
    const part =
      keep === 'start'
        ? dropPartialEnd(bytes.subarray(0, length))
        : dropPartialStart(bytes.subarray(bytes.length - length))
    const size = jsonSize(part.toString())
    if (size <= budget) return part
    length = Math.floor((length * budget) / size)
  }
}

/** The length of `text` once it is escaped, where a control character takes six. */
export function jsonSize(text: string): number {
  return JSON.stringify(text).length - 2
}

/** At most `limit` characters of `text`, never half of one, and then how many more there were. */
export function cutText(text: string, limit: number): string {
  if (text.length <= limit) return text
  const kept = startOf(text, limit)
  return markCut(kept, text.length - kept.length)
}

/** At most `limit` characters of `text`, and never half of one. */
export function startOf(text: string, limit: number): string {
  return text.slice(0, limit).replace(/[\uD800-\uDBFF]$/, '')
}

export function markCut(kept: string, omitted: number): string {
  return `${kept}… [${omitted} more characters]`
}

/** Without the control characters that a terminal would take as keys. Lines and tabs stay. */
export function typable(text: string): string {
  return text
    .replace(/\r\n?|[\u2028\u2029]/g, '\n')
    .replace(/[^\P{Cc}\n\t]/gu, '')
    .trim()
}
