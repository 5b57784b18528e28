import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import { Semaphore } from 'async-mutex'
import {
  GangwayError,
  MAX_RESULT_CHARS,
  previewImage,
  Type,
  type Static,
  type ToolContext,
} from 'gangway-mcp/plugin'
import { filesProgram } from './files-client.js'

/** What is left of a result once its longest possible path is in it. */
const ROOM = MAX_RESULT_CHARS - 5000
const MAX_IMAGE_BYTES = 16 * 1024 * 1024
/** A large image is held whole and then decoded, so those from one computer take turns. */
const LARGE_IMAGE_BYTES = 1024 * 1024
const LARGE_IMAGES_AT_ONCE = 2
const IMAGE_SIGNATURE = /^(89504e470d0a1a0a|ffd8ff|474946383[79]61|52494646.{8}57454250)/
const NOT_UTF8 = 'Some bytes are not UTF-8 and show as �. For the exact bytes, ask for base64.'
const HAS_NUL =
  'The file holds NUL bytes. If it is UTF-16, this text is garbled: read it with iconv, by run_command.'
const TAIL_CUT = 'Those lines do not all fit. To see the earlier ones, read from a lower offset.'
const LINE_CUT = 'This line does not fit in a page. For the rest of it, read from nextOffset.'

export const Encoding = Type.Enum(['utf8', 'base64'])

export const FilePage = Type.Object({
  path: Type.String(),
  size: Type.Integer(),
  modifiedAt: Type.String(),
  offset: Type.Integer(),
  content: Type.String(),
  encoding: Type.Enum(['utf8', 'base64', 'image']),
  nextOffset: Type.Optional(Type.Integer()),
  nextLine: Type.Optional(Type.Integer()),
  sha256: Type.Optional(Type.String({ description: 'If content is the whole file.' })),
  note: Type.Optional(Type.String()),
})
type FilePage = Static<typeof FilePage>

interface PageRequest {
  path: string
  offset?: number
  maxBytes?: number
  tailLines?: number
  startLine?: number
  lineCount?: number
  encoding?: Static<typeof Encoding>
}

export async function readPage(request: PageRequest, context: ToolContext): Promise<FilePage> {
  const line = request.startLine ?? request.lineCount
  if ([request.offset, request.tailLines, line].filter((each) => each !== undefined).length > 1) {
    const problem =
      'offset, tailLines and reading by lines (startLine, lineCount) exclude each other.'
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Give only one.')
  }
  return line === undefined ? readBytes(request, context) : readLines(request, context)
}

async function readBytes(request: PageRequest, context: ToolContext): Promise<FilePage> {
  const { path, tailLines, encoding } = request
  const maxBytes = Math.min(request.maxBytes ?? ROOM, ROOM)
  // Three spare bytes let a page end on a whole character however small it is.
  const range =
    tailLines === undefined
      ? { offset: request.offset, maxBytes: maxBytes + 3 }
      : { offset: -maxBytes, maxBytes }
  const { data, ...file } = await context.computer.files.read(path, { ...range, guarded: true })

  const wantsWhole = encoding === undefined && file.offset === 0 && tailLines === undefined
  if (
    wantsWhole &&
    file.size <= MAX_IMAGE_BYTES &&
    IMAGE_SIGNATURE.test(data.toString('hex', 0, 12))
  ) {
    const whole = data.length === file.size ? data : undefined
    const note = await inTurn(file.size, context, () => showImage(path, whole, context))
    if (note !== undefined) return { ...file, content: '', encoding: 'image', note }
  }
  if (tailLines !== undefined) {
    const page = lastLines(data, file.offset, tailLines, encoding)
    return { ...file, ...page, sha256: hashIfWhole(data.subarray(page.offset - file.offset), file) }
  }

  const { length, ...page } = firstPage(data, maxBytes, encoding)
  const end = file.offset + length
  const sha256 = hashIfWhole(data.subarray(0, length), file)
  return { ...file, ...page, nextOffset: end < file.size ? end : undefined, sha256 }
}

async function readLines(request: PageRequest, { computer }: ToolContext): Promise<FilePage> {
  const { path, startLine = 1, lineCount = Infinity, encoding = 'utf8' } = request
  const maxBytes = Math.min(request.maxBytes ?? ROOM, ROOM)
  const { offset, linesBefore } =
    startLine === 1
      ? { offset: 0, linesBefore: 0 }
      : await filesProgram.call(computer, 'findLine', { path, line: startLine })
  const range = { offset, maxBytes: maxBytes + 3 }
  const { data, ...file } = await computer.files.read(path, { ...range, guarded: true })
  if (data.length === 0 && startLine > 1) {
    const note = file.size === 0 ? 'The file is empty.' : `The file ends at line ${linesBefore}.`
    return { ...file, content: '', encoding, note }
  }

  const fitting = data.subarray(0, firstPage(data, maxBytes, encoding).length)
  const reachesEnd = offset + fitting.length >= file.size
  const { length, lines } = wholeLines(fitting, lineCount, reachesEnd)
  const isCut = lines === 0 && !reachesEnd
  const shown = isCut ? fitting : fitting.subarray(0, length)
  const more = offset + shown.length < file.size
  return {
    ...file,
    content: shown.toString(encoding),
    encoding,
    nextOffset: more ? offset + shown.length : undefined,
    nextLine: more ? startLine + Math.max(lines, 1) : undefined,
    sha256: hashIfWhole(shown, file),
    note: noteOf(isCut && LINE_CUT, encoding === 'utf8' && decodingNote(shown, data)),
  }
}

/** Measures up to `most` whole lines. Only the file's last line is whole without a newline. */
function wholeLines(bytes: Buffer, most: number, reachesEnd: boolean) {
  let [length, lines] = [0, 0]
  for (; lines < most && length < bytes.length; lines++) {
    const newline = bytes.indexOf('\n', length)
    if (newline < 0 && !reachesEnd) break
    length = newline < 0 ? bytes.length : newline + 1
  }
  return { length, lines }
}

function hashIfWhole(shown: Buffer, { size }: { size: number }): string | undefined {
  return shown.length === size ? createHash('sha256').update(shown).digest('hex') : undefined
}

/** UTF-16 can pass for UTF-8, and a short line is too little to tell, so all that was `read` is judged. */
function decodingNote(shown: Buffer, read: Buffer): string | undefined {
  return noteOf(read.includes(0) && HAS_NUL, !isUtf8(shown) && NOT_UTF8)
}

const noteOf = (...notes: (string | false | undefined)[]) =>
  notes.filter(Boolean).join(' ') || undefined

const imageTurns = new Map<string, Semaphore>()

function inTurn<Result>(
  size: number,
  { computer, signal }: ToolContext,
  work: () => Promise<Result>,
) {
  if (size <= LARGE_IMAGE_BYTES) return work()
  const turns = imageTurns.get(computer.name) ?? new Semaphore(LARGE_IMAGES_AT_ONCE)
  imageTurns.set(computer.name, turns)
  return turns.runExclusive(async () => (signal.aborted ? undefined : work()))
}

async function showImage(
  path: string,
  whole: Buffer | undefined,
  { computer, attachImage }: ToolContext,
) {
  const data =
    whole ?? (await computer.files.read(path, { maxBytes: MAX_IMAGE_BYTES, guarded: true })).data
  const preview = await previewImage(data)
  if (!preview) return undefined
  attachImage(preview.data, preview.mimeType)
  const shown = preview.data === data ? 'The image' : 'A smaller copy of the image'
  return `${shown} (${preview.originalWidth}×${preview.originalHeight}) is attached. For its bytes, ask for base64.`
}

function firstPage(data: Buffer, maxBytes: number, wanted: PageRequest['encoding']) {
  let length = characterBoundary(data, maxBytes)
  const isText = isUtf8(data.subarray(0, length))
  if (wanted === 'base64' || (wanted === undefined && !isText)) {
    const bytes = data.subarray(0, Math.min(maxBytes, (ROOM / 4) * 3))
    const note = wanted
      ? undefined
      : 'This page is not UTF-8. To see it as text even so, ask for utf8.'
    return {
      content: bytes.toString('base64'),
      encoding: 'base64' as const,
      length: bytes.length,
      note,
    }
  }
  while (overflows(data.subarray(0, length)))
    length = characterBoundary(data, Math.floor(length * 0.85))
  const note = isText ? undefined : NOT_UTF8
  return { content: data.toString('utf8', 0, length), encoding: 'utf8' as const, length, note }
}

function lastLines(
  data: Buffer,
  offset: number,
  count: number,
  encoding: PageRequest['encoding'] = 'utf8',
) {
  let newline = data.length - 1
  for (let found = 0; found < count && newline >= 0; found++)
    newline = data.subarray(0, newline).lastIndexOf('\n')
  let start = newline + 1
  let complete = newline >= 0 || offset === 0
  while (overflows(data.subarray(start), encoding)) {
    start += Math.ceil((data.length - start) * 0.15)
    complete = false
  }
  while (!complete && isContinuation(data[start])) start++
  const garbled = encoding === 'utf8' && decodingNote(data.subarray(start), data)
  const note = noteOf(!complete && TAIL_CUT, garbled)
  return { content: data.toString(encoding, start), encoding, offset: offset + start, note }
}

/** The last place at or before `limit` where a character ends, or else the end of the first one. */
function characterBoundary(data: Buffer, limit: number): number {
  const candidates = [0, -1, -2, -3, 1, 2, 3].map((step) => Math.min(limit, data.length) + step)
  return (
    candidates.find((at) => at > 0 && at <= data.length && !isContinuation(data[at])) ??
    Math.min(limit, data.length)
  )
}

function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80
}

function overflows(bytes: Buffer, encoding: BufferEncoding = 'utf8'): boolean {
  return JSON.stringify(bytes.toString(encoding)).length > ROOM + 2
}
