// A terminal, or an agent's own interface, breaks a long key over several rows and may frame each.
import type { Span } from './spans.js'

const NARROWEST_ROW = 20
const SHORTEST_KEY = 12
/** By how much the rows of one wrapped word may differ, once their indentation has been dropped. */
const SLACK = 4
const FRAME = ' \t\r│┃'
/** A row that starts so is taken for a new line, even after a full one. */
const NEW_LINE =
  /^(?:(?:[A-Z]?[a-z]+|[A-Z]+)[.,:…]?(?:\s|$)|[A-Za-z_][\w-]*(?:=(?!=)|:)|\W+(?:\s|$))/

/** A row that ends so is whole. */
const CODE_VALUE = /[=:] ?(?:true|false|null|none|[a-z_]{3,}(?:\.[a-z_]+)+)$/i

/** Rows that may be one line, as the spans of their text without frames. */
type Rows = Span[]

/** The secrets that show once full rows are joined. `found` are those that show without that. */
export function findWrapped(text: string, found: Span[], find: (text: string) => Span[]): Span[] {
  const starts = new Set(found.map(({ start }) => start))
  const wrapped = wrappedLines(text, starts)
  const lines = [...wrapped, ...wrapped.flatMap((rows) => surerLines(text, rows))]
  const join = (rows: Rows) => rows.map(({ start, end }) => text.slice(start, end)).join('')
  return onRows(find(lines.map(join).join('\n')), lines).flatMap((pieces) => {
    // A value of no known length seems to run on into whatever the next line starts with.
    const newLine = pieces.findIndex(
      ({ start, end, row }) => start === row.start && NEW_LINE.test(text.slice(start, end + 1)),
    )
    if (newLine < 0) return pieces
    const kept = pieces.slice(0, newLine)
    return kept.reduce((sum, piece) => sum + lengthOf(piece), 0) < SHORTEST_KEY ? [] : kept
  })
}

function wrappedLines(text: string, secretStarts: Set<number>): Rows[] {
  const lines: Rows[] = []
  let rows: Rows = []
  let lastWidth = 0
  let offset = 0
  for (const line of text.split('\n')) {
    const row = unframed(text, { start: offset, end: offset + line.length })
    const width = row.end - offset
    const wasFull = lastWidth >= Math.max(NARROWEST_ROW, width - SLACK)
    const continues = wasFull && !secretStarts.has(row.start) && maySplitKey(text, rows.at(-1), row)
    if (!continues) rows = []
    rows.push(row)
    if (rows.length === 2) lines.push(rows)
    lastWidth = width
    offset += line.length + 1
  }
  return lines
}

/** A key of a known length is missed if the next line is joined to it, so doubtful joins are also undone. */
function surerLines(text: string, rows: Rows): Rows[] {
  const lines: Rows[] = []
  for (const [at, row] of rows.entries()) {
    const followsShorter = at >= 2 && lengthOf(rows[at - 1]) < lengthOf(rows[at - 2])
    if (at === 0 || followsShorter || NEW_LINE.test(text.slice(row.start, row.end))) lines.push([])
    lines.at(-1)?.push(row)
  }
  return lines.length > 1 ? lines.filter((line) => line.length > 1) : []
}

function lengthOf(row: Span | undefined): number {
  return row ? row.end - row.start : 0
}

function maySplitKey(text: string, above: Span | undefined, row: Span): boolean {
  if (!above || lengthOf(row) === 0) return false
  const ending = text.slice(Math.max(above.start, above.end - 80), above.end)
  const opening = text.slice(row.start, Math.min(row.end, row.start + SHORTEST_KEY))
  const word = `${ending.slice(ending.lastIndexOf(' ') + 1)}${opening.split(' ', 1).join('')}`
  return word.length >= SHORTEST_KEY && !CODE_VALUE.test(ending)
}

function unframed(text: string, { start, end }: Span): Span {
  while (end > start && FRAME.includes(text.charAt(end - 1))) end--
  while (start < end && FRAME.includes(text.charAt(start))) start++
  return { start, end }
}

/** For each span of the joined lines, its piece on each row that it covers. */
function onRows(spans: Span[], lines: Rows[]): (Span & { row: Span })[][] {
  const placed: { row: Span; from: number; to: number }[] = []
  let offset = 0
  for (const rows of lines) {
    for (const row of rows) {
      placed.push({ row, from: offset, to: offset + lengthOf(row) })
      offset += lengthOf(row)
    }
    offset += '\n'.length
  }
  let first = 0
  return spans
    .toSorted((a, b) => a.start - b.start)
    .map(({ start, end }) => {
      while ((placed[first]?.to ?? Infinity) <= start) first++
      let last = first
      while ((placed[last]?.to ?? Infinity) < end) last++
      return placed.slice(first, last + 1).map(({ row, from, to }) => ({
        start: row.start + Math.max(start, from) - from,
        end: row.start + Math.min(end, to) - from,
        row,
      }))
    })
}
