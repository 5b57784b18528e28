import { GangwayError, type Computer, type LogRecord } from 'gangway-mcp/plugin'
import { parseJson } from './fields.js'
import type { Entry, Page, TranscriptQuery } from './source.js'

/** Each read asks for twice as many records as the last. After these, the caller gets a cursor. */
const MAX_READS = 6
const MAX_BATCH = 4000
/** Records after a page that are decoded with it, so that a call there still meets its result. */
const OVERLAP = 8
/** How much to read for the line after a match. The larger size is tried only if the line is longer. */
const SEQUEL_BYTES = [512, 64 * 1024]

/** An item, and the offset of the record in which it starts. */
export interface Decoded<Item> {
  item: Item
  offset: number
}

export interface LogQuery<Item> {
  limit: number
  cursor?: string
  since?: string
  /** Only records that hold this text reach `decode`. */
  contains?: string
  /** With `contains`: whether a match needs the line after it, such as a call's result. */
  needsSequel?: (record: LogRecord) => boolean
  maxTextChars?: number
  /** Read as if the file ended here, at the start of a line. */
  end?: number
  /** The file is Gangway's own, so the deny list, which covers Gangway's folder, does not apply. */
  trusted?: boolean
  /** Pure. It gets neighbouring records, oldest first, and may make any number of items of each. */
  decode: (records: LogRecord[]) => Decoded<Item>[]
  keep?: (item: Item) => boolean
}

/** Items before the `index`th of the record at `offset`. Reading starts at `end`, or the file's end. */
interface Position {
  offset: number
  index: number
  end?: number
}

/** One page of a JSONL log, read backwards in place. Its cost does not depend on the log's size. */
export async function readLog<Item extends { time?: string }>(
  computer: Computer,
  path: string,
  query: LogQuery<Item>,
): Promise<Pick<Page<Item>, 'items' | 'nextCursor' | 'path' | 'note'>> {
  const { limit, contains, maxTextChars } = query
  const from = query.cursor === undefined ? undefined : parseCursor(query.cursor)
  // An agent could make its log a link to a login file.
  const guarded = query.trusted ? undefined : 'secrets'
  let records: LogRecord[] = []
  let before = query.end === undefined ? from?.end : Math.min(query.end, from?.end ?? Infinity)
  for (let reads = 1; ; reads++) {
    const batch = Math.min((limit + OVERLAP) * 2 ** reads, MAX_BATCH)
    const tail = await computer.files.tail(path, {
      limit: batch,
      before,
      contains,
      maxTextChars,
      guarded,
    })
    const isBeingWritten = ({ offset, bytes, value }: LogRecord) =>
      value === undefined && offset + bytes === tail.size
    const read = tail.records.filter((record) => !isBeingWritten(record))
    const wanting = contains === undefined ? [] : read.filter((each) => query.needsSequel?.(each))
    const sequels = await Promise.all(
      wanting.map((record) => readSequel(computer, path, record, guarded)),
    )
    records = inOrder([...sequels.flat(), ...read, ...records])
    before = tail.start

    const { found, reachedSince } = select(records, query, from)
    // One item more than the page shows that there is an older page, and that this one starts whole.
    const isFull = found.length > limit
    const isAll = reachedSince || tail.start === 0
    if (!isFull && !isAll && reads < MAX_READS) continue

    const cursorAt = (offset: number, index: number) =>
      formatCursor({ offset, index, end: endFor(records, offset, tail.size) })
    const items = found.slice(-limit).map(({ item, offset, index }) => {
      return { item, cursor: cursorAt(offset, index) }
    })
    if (isFull) return { items, path, nextCursor: items[0]?.cursor }
    if (isAll) return { items, path }
    const note = 'Only part of the log was searched. Pass nextCursor to go further back.'
    const nextCursor = formatCursor({ offset: tail.start, index: 0, end: tail.start })
    return { items, path, note, nextCursor }
  }
}

/** The `keep` for a transcript. A text that was cut may hold the query in its missing part. */
export function wantedBy({ includeTools, query }: TranscriptQuery): (entry: Entry) => boolean {
  const needle = query?.toLowerCase() ?? ''
  return ({ role, text, cut = false }) =>
    (includeTools || (role !== 'tool' && role !== 'scratch')) &&
    (text.toLowerCase().includes(needle) || cut)
}

export function badCursor(): GangwayError {
  const fix = 'Pass a nextCursor from this tool unchanged, or leave it out.'
  return new GangwayError('INVALID_ARGUMENTS', 'cursor is not one that this tool gave.', fix)
}

async function readSequel(
  computer: Computer,
  path: string,
  match: LogRecord,
  guarded: 'secrets' | undefined,
): Promise<LogRecord[]> {
  const offset = match.offset + match.bytes + 1
  for (const maxBytes of SEQUEL_BYTES) {
    const { data } = await computer.files.read(path, { offset, maxBytes, guarded })
    const bytes = data.indexOf('\n')
    if (bytes >= 0) return [{ offset, bytes, value: parseJson(data.toString('utf8', 0, bytes)) }]
  }
  return []
}

/** By offset. Of two readings of one line, the later is kept. */
function inOrder(records: LogRecord[]): LogRecord[] {
  const distinct = new Map(records.map((record) => [record.offset, record]))
  return [...distinct.values()].sort((a, b) => a.offset - b.offset)
}

function select<Item extends { time?: string }>(
  records: LogRecord[],
  { decode, keep, since = '' }: LogQuery<Item>,
  from: Position | undefined,
) {
  const counts = new Map<number, number>()
  const earlier = decode(records)
    .map(({ item, offset }) => {
      const index = counts.get(offset) ?? 0
      counts.set(offset, index + 1)
      return { item, offset, index }
    })
    .filter(({ offset, index }) => !from || (offset - from.offset || index - from.index) < 0)

  // Lines may be a little out of order, so reading stops only once the earliest line read is too old.
  const isOld = ({ item }: Decoded<Item>) => item.time !== undefined && item.time < since
  const lastOld = earlier.findLastIndex(isOld)
  const recent = earlier.filter((each, at) => (each.item.time ? !isOld(each) : at > lastOld))
  const oldest = earlier.find(({ item }) => item.time !== undefined)
  return {
    found: recent.filter(({ item }) => keep?.(item) ?? true),
    reachedSince: oldest !== undefined && isOld(oldest),
  }
}

/** The start of a line that lies a little after the record at `offset`, if there is one yet. */
function endFor(records: LogRecord[], offset: number, size: number): number | undefined {
  const at = records.findLastIndex((record) => record.offset === offset)
  return records
    .slice(at, at + OVERLAP)
    .map((record) => record.offset + record.bytes + 1)
    .findLast((end) => end <= size)
}

function formatCursor({ offset, index, end }: Position): string {
  return [offset, index, end].filter((part) => part !== undefined).join('-')
}

function parseCursor(cursor: string): Position {
  const [, offset, index, end] = /^(\d{1,15})-(\d{1,6})(?:-(\d{1,15}))?$/.exec(cursor) ?? []
  if (offset === undefined) throw badCursor()
  return { offset: Number(offset), index: Number(index), end: end ? Number(end) : undefined }
}
