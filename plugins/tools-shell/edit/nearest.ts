import { isAscii } from 'node:buffer'
import { codePoints, describeLookAlike, findLookAlike } from '../look-alikes.js'
import { countNewlines, lineEnd, lineStart } from './lines.js'

// These bound the search, whatever the size of the file and of the text.
const MAX_CLUES = 24
const PLACES_PER_CLUE = 40
const COMPARED_CHARS = 2000
const LOOK_ALIKE_BYTES = 4 * 1024 * 1024
const SHOWN_LINES = 12
const SHOWN_BYTES = 1500
const MARKS: Record<string, string> = { '\t': '→', '\r': '␍', ' ': '·' }

/** Names a part of the file that only looks like `wanted`, or gives ''. */
export function describeLookAlikeIn(content: Buffer, wanted: string): string {
  // In a larger file, only the surroundings of the likeliest place are searched.
  const likeliest =
    content.length > LOOK_ALIKE_BYTES && findNearest(content, wanted.slice(0, COMPARED_CHARS))
  const from = likeliest ? Math.max(0, likeliest - LOOK_ALIKE_BYTES / 2) : 0
  const part = content.subarray(from, from + LOOK_ALIKE_BYTES)
  if (isAscii(part) && isAscii(Buffer.from(wanted))) return ''
  const text = part.toString()
  const { index, found } = findLookAlike(text, wanted) ?? {}
  // Then only the line endings differ, or bytes that are not UTF-8, which the nearest lines show.
  if (found === undefined || withoutCr(found) === withoutCr(wanted)) return ''
  const line = countNewlines(content, 0, from) + text.slice(0, index).split('\n').length
  return ` There is a look-alike at line ${line}. ${describeLookAlike(found, wanted)}`
}

const withoutCr = (text: string) => text.replaceAll('\r', '')

/** The lines most like `wanted`, with their white space made visible, or '' if none are like it. */
export function describeNearest(content: Buffer, wanted: string): string {
  const at = findNearest(content, wanted.slice(0, COMPARED_CHARS))
  if (at === undefined) return ''
  const lineCount = Math.min(wanted.trimEnd().split('\n').length, SHOWN_LINES)
  const from = Math.max(lineStart(content, at, 1), at - SHOWN_BYTES / 3)
  const to = Math.min(lineEnd(content, at, lineCount), from + SHOWN_BYTES)
  const first = countNewlines(content, 0, from) + 1
  const lines = content.toString('utf8', from, to).replace(/\n$/, '').split('\n')
  const numbered = lines.map((line, index) => `${first + index}: ${visible(line)}\n`).join('')
  return ` The nearest lines (→ is a tab, · a trailing space, ␍ a CR, � not UTF-8):\n${numbered}`
}

/** Each place that has one of the text's lines or words is scored by how many of the others lie near it. */
function findNearest(content: Buffer, wanted: string): number | undefined {
  const longest = (parts: string[]) =>
    [...new Set(parts)]
      .filter(Boolean)
      .sort((one, other) => other.length - one.length)
      .slice(0, MAX_CLUES / 2)
  const lines = wanted.split('\n').map((line) => line.trim())
  const clues = [...longest(lines), ...longest(wanted.match(/[\p{L}\p{N}_]+/gu) ?? [])]
  const length = Buffer.byteLength(wanted)
  const slack = Math.ceil(length / 4)

  let best: { at: number; score: number } | undefined
  for (const clue of clues) {
    const before = wanted.slice(0, wanted.indexOf(clue))
    const lead = Buffer.byteLength(before)
    for (let at = -1, tried = 0; tried < PLACES_PER_CLUE; tried++) {
      at = content.indexOf(clue, at + 1)
      if (at < 0) break
      const near = content.subarray(Math.max(0, at - lead - slack), at - lead + length + slack)
      const score = clues.reduce((sum, each) => sum + (near.includes(each) ? each.length : 0), 0)
      if (score <= (best?.score ?? 0)) continue
      const linesAbove = before.split('\n').length - 1
      best = { at: linesAbove > 0 ? lineStart(content, at, linesAbove) : at, score }
    }
  }
  return best?.at
}

function visible(line: string): string {
  return line.replace(
    / (?= *\r?$)|(?! )[\p{C}\p{Z}]/gu,
    (each) => MARKS[each] ?? `<${codePoints(each)}>`,
  )
}
