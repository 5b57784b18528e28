// An edit splices bytes. The file is never decoded, so whatever is not replaced cannot change.
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { GangwayError } from 'gangway-mcp/program'
import { countNewlines, CR, LF } from './lines.js'
import { describeLookAlikeIn, describeNearest } from './nearest.js'

export const MAX_FILE_BYTES = 32 * 1024 * 1024
const MAX_MATCHES = 100_000
const LISTED_MATCHES = 20
const UTF16_MARKS = ['fffe', 'feff']

export interface Edit {
  oldText: string
  newText: string
  replaceAll?: boolean
}

/** A range of the edited file that replaces a range of the original, which was `growth` bytes shorter. */
export interface Change {
  start: number
  end: number
  growth: number
}

interface Splice {
  start: number
  end: number
  bytes: Buffer
}

/** Applies each edit to the result of the one before. Throws if any of them does not apply. */
export async function applyEdits(original: Buffer, edits: readonly Edit[]) {
  // UTF-16 with no Latin letter and no line break can lack a NUL, and then only its mark shows it.
  if (original.includes(0) || UTF16_MARKS.includes(original.toString('hex', 0, 2))) {
    const problem = 'The file seems to be binary, UTF-16 or UTF-32, which edit_file would corrupt.'
    const fix =
      'Convert it with iconv first. If it is text with a stray NUL, use sed, with run_command.'
    throw new GangwayError('INVALID_ARGUMENTS', problem, fix)
  }
  let content = original
  let changes: Change[] = []
  let replacements = 0
  for (const [index, edit] of edits.entries()) {
    if (index > 0) await yieldToOthers()
    const after = index > 0 ? ', after the edits before it,' : ''
    const splices = plan(content, edit, `Nothing was changed: edits.${index}.oldText${after}`)
    content = splice(content, splices)
    changes = combine(changes, splices)
    replacements += splices.length
  }
  return { content, changes, replacements }
}

/** The splices that one edit makes, in order. `subject` starts the message if it does not apply. */
function plan(content: Buffer, edit: Edit, subject: string): Splice[] {
  const { oldText, newText, replaceAll } = edit
  const [old, oldWithCrlf] = [Buffer.from(oldText), Buffer.from(withCrlf(oldText))]
  const [given, converted] = [Buffer.from(newText), Buffer.from(withCrlf(newText))]
  const usesCrlf = crlfTest(content)
  // Where oldText shows a line ending, an exact match settles it. Otherwise the line's own does.
  const mayConvert = !/[\r\n]/.test(oldText) && !given.equals(converted)

  let splices = findAll(content, old, replaceAll).map((start) => {
    const bytes = mayConvert && usesCrlf(start) ? converted : given
    return { start, end: start + old.length, bytes }
  })
  if (!old.equals(oldWithCrlf) && (replaceAll || splices.length === 0)) {
    const more = findAll(content, oldWithCrlf, replaceAll).map((start) => {
      return { start, end: start + oldWithCrlf.length, bytes: converted }
    })
    splices = [...splices, ...more].sort((one, other) => one.start - other.start)
  }

  if (splices.length === 0) {
    const hints = describeLookAlikeIn(content, oldText) + describeNearest(content, oldText)
    const problem = `${subject} is not in the file.${hints}`
    const fix = oldText.includes('\uFFFD')
      ? 'A � may stand for a byte that is not UTF-8, which no text matches. Edit the text on either side of it.'
      : 'Copy the text exactly as read_file gives it.'
    throw new GangwayError('NO_MATCH', problem, fix)
  }
  if (splices.length > 1 && !replaceAll) {
    const problem = `${subject} matches more than once, at lines ${listLines(content, splices)}.`
    const fix = 'Add the text around the one that you mean, or set replaceAll.'
    throw new GangwayError('MATCH_AMBIGUOUS', problem, fix)
  }
  if (splices.length > MAX_MATCHES) {
    const problem = `${subject} matches over ${MAX_MATCHES} times.`
    throw new GangwayError('TOO_LARGE', problem, 'Use sed, with run_command.')
  }
  return withoutOverlaps(splices)
}

/** The matches with LF and those with CRLF were found apart, so one may begin inside another. */
function withoutOverlaps(splices: Splice[]): Splice[] {
  const kept: Splice[] = []
  for (const each of splices) if (each.start >= (kept.at(-1)?.end ?? 0)) kept.push(each)
  return kept
}

const withCrlf = (text: string) => text.replace(/\r?\n/g, '\r\n')

/** A unique match must be unique even among those that overlap it, as "aa" is not in "aaa". */
function findAll(content: Buffer, text: Buffer, replaceAll = false): number[] {
  const [step, most] = replaceAll ? [text.length, MAX_MATCHES] : [1, LISTED_MATCHES]
  const starts: number[] = []
  for (let at = content.indexOf(text); at >= 0 && starts.length <= most;) {
    const splitsCrlf = content[at] === LF && content[at - 1] === CR
    if (!splitsCrlf) starts.push(at)
    at = content.indexOf(text, at + (splitsCrlf ? 1 : step))
  }
  return starts
}

/** Tells, for positions in rising order, whether that line ends in CRLF. A last line follows the one before. */
function crlfTest(content: Buffer): (position: number) => boolean {
  let newline = -1
  let isLast = false
  return (position) => {
    if (newline < position && !isLast) {
      newline = content.indexOf(LF, position)
      isLast = newline < 0
      if (isLast) newline = content.lastIndexOf(LF)
    }
    return content[newline - 1] === CR
  }
}

function listLines(content: Buffer, splices: Splice[]): string {
  let [line, counted] = [1, 0]
  const lines = splices.slice(0, LISTED_MATCHES).map(({ start }) => {
    line += countNewlines(content, counted, start)
    counted = start
    return line
  })
  return lines.join(', ') + (splices.length > LISTED_MATCHES ? ' and more' : '')
}

const growthOf = ({ start, end, bytes }: Splice) => bytes.length - (end - start)

function splice(content: Buffer, splices: Splice[]): Buffer {
  const size = splices.reduce((sum, each) => sum + growthOf(each), content.length)
  if (size > MAX_FILE_BYTES) {
    const problem = `Nothing was changed: the file would grow past ${MAX_FILE_BYTES} bytes.`
    throw new GangwayError('TOO_LARGE', problem, 'Use sed, with run_command.')
  }
  const result = Buffer.allocUnsafe(size)
  let [read, written] = [0, 0]
  for (const { start, end, bytes } of splices) {
    written += content.copy(result, written, read, start)
    written += bytes.copy(result, written)
    read = end
  }
  content.copy(result, written, read)
  return result
}

/** Folds one edit's splices into the changes so far, joining those that touch. */
function combine(changes: Change[], splices: Splice[]): Change[] {
  const ranges = [
    ...changes.map((change) => ({ ...change, added: 0 })),
    ...splices.map((each) => ({ ...each, growth: 0, added: growthOf(each) })),
  ].sort((one, other) => one.start - other.start)

  const combined: Change[] = []
  // `shift` is how far this edit has moved what follows, and `reached` is the end of the ranges so far.
  let [shift, reached] = [0, -1]
  for (const { start, end, growth, added } of ranges) {
    let change = combined.at(-1)
    if (!change || start > reached) {
      change = { start: start + shift, end, growth: 0 }
      combined.push(change)
    }
    shift += added
    reached = Math.max(reached, end)
    change.end = reached + shift
    change.growth += growth + added
  }
  return combined
}
