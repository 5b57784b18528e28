import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { GangwayError } from '../../protocol/errors.js'
import type { LogRecord, Tail, TailOptions } from '../../protocol/files.js'
import type { InputOf } from '../../protocol/operations.js'
import { markCut, startOf } from '../../protocol/text.js'
import type { RequestContext } from '../machine.js'
import { linesBackwards, type Line } from './backwards.js'
import { OpenFile } from './open-file.js'
import { ReadGuard } from './read-guard.js'

const CHUNK_BYTES = 32 * 1024
const MAX_LINE_BYTES = 24 * 1024 * 1024
const DEFAULT_SCAN_BYTES = 64 * 1024 * 1024
const DEFAULT_TEXT_CHARS = 8000
const MAX_REPLY_CHARS = 4 * 1024 * 1024
const MAX_DEPTH = 32
const MAX_ITEMS = 500
const CHUNKS_BETWEEN_YIELDS = 32
const BASE64_RUN = /(?<![\w+/-])[\w+/-]{512}[\w+/=-]*/g

export function tail(request: InputOf<'tail'>, { machine, signal }: RequestContext) {
  const options = { guard: ReadGuard.of(request, machine) }
  const path = machine.resolve(request.path)
  return OpenFile.with(path, options, (file) => readRecords(file, request, signal))
}

/** Reads a JSONL file from its end. The cost depends on what is returned, not on the file's size. */
export async function readRecords(
  file: OpenFile,
  options: TailOptions,
  signal?: AbortSignal,
): Promise<Tail> {
  const { size, mtime } = file.stats
  const { before = size, limit, maxScanBytes = DEFAULT_SCAN_BYTES } = options
  if (options.before && file.read(before - 1, 1).toString() !== '\n') {
    const problem = 'The log has been rewritten since this cursor was made.'
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Call again without a cursor.')
  }
  const sizes = { chunkBytes: CHUNK_BYTES, maxLineBytes: MAX_LINE_BYTES }
  const records: LogRecord[] = []
  let start = before
  let replyChars = 0
  let chunks = 0
  for (const line of linesBackwards((at, length) => file.read(at, length), before, sizes)) {
    if (!line) {
      if (++chunks % CHUNKS_BETWEEN_YIELDS === 0) await yieldToOthers()
      signal?.throwIfAborted()
      continue
    }
    start = line.offset
    const record = toRecord(line, options)
    if (record) {
      records.push(record)
      replyChars += line.length < CHUNK_BYTES ? line.length : JSON.stringify(record).length
    }
    if (records.length >= limit || replyChars > MAX_REPLY_CHARS || before - start > maxScanBytes)
      break
  }
  return { records: records.reverse(), start, size, modifiedAt: mtime.toISOString() }
}

function toRecord({ offset, length, bytes }: Line, options: TailOptions): LogRecord | undefined {
  const needle = options.contains?.toLowerCase()
  const unreadable = needle === undefined ? { offset, bytes: length } : undefined
  if (!bytes) return unreadable
  const text = bytes.toString().trim()
  if (text === '') return undefined
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    return unreadable
  }
  if (needle !== undefined && !mentions(value, needle, 0)) return undefined
  const { maxTextChars = DEFAULT_TEXT_CHARS } = options
  return { offset, bytes: length, ...slim(value, maxTextChars) }
}

function mentions(value: unknown, needle: string, depth: number): boolean {
  if (typeof value === 'string') return value.toLowerCase().includes(needle)
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return false
  return Object.values(value).some((inner) => mentions(inner, needle, depth + 1))
}

/** A record without its bulk, so that a screenshot in a log never crosses the link. */
function slim(record: unknown, maxChars: number): Pick<LogRecord, 'value' | 'cuts'> {
  const cuts: LogRecord['cuts'] = []
  const path: string[] = []
  const slimText = (text: string) => {
    const plain = withoutEncodedData(text)
    if (plain.length <= maxChars) return plain
    const kept = startOf(plain, maxChars)
    const omitted = plain.length - kept.length
    cuts.push({ path: [...path], kept: kept.length, omitted })
    return markCut(kept, omitted)
  }
  const slimAt = (key: string, value: unknown) => {
    path.push(key)
    const slimmed = slimValue(value)
    path.pop()
    return slimmed
  }
  const slimValue = (value: unknown): unknown => {
    if (typeof value === 'string') return slimText(value)
    if (typeof value !== 'object' || value === null) return value
    if (path.length > MAX_DEPTH) return '[nested too deeply]'
    if (Array.isArray(value)) {
      const rest = value.length > MAX_ITEMS ? [`[${value.length - MAX_ITEMS} more items]`] : []
      return [...value.slice(0, MAX_ITEMS).map((item, at) => slimAt(String(at), item)), ...rest]
    }
    const entries = Object.entries(value).slice(0, MAX_ITEMS)
    return Object.fromEntries(
      entries.map(([name, item]) => {
        const key = name.slice(0, maxChars)
        return [key, slimAt(key, item)]
      }),
    )
  }
  const value = slimValue(record)
  return cuts.length > 0 ? { value, cuts } : { value }
}

function withoutEncodedData(text: string): string {
  if (!hasLongWord(text)) return text
  return text.replace(BASE64_RUN, (run) => `[${run.length} characters of encoded data]`)
}

/** Whether 512 characters in a row have no space. On prose this is far quicker than `BASE64_RUN`. */
function hasLongWord(text: string): boolean {
  for (let at = 0; at + 512 <= text.length;) {
    const space = text.lastIndexOf(' ', at + 511)
    if (space < at) return true
    at = space + 1
  }
  return false
}
