import { endsInQuestion, fieldAt, parseJson, textAt } from 'gangway-mcp/agents'
/** `pending` is an agent saying that it is still at work. */
export type ReplyStatus = 'done' | 'question' | 'failed' | 'pending' | 'unclear'

export interface Reply {
  status: ReplyStatus
  text: string
  /** Why the status is not simply the agent's own word. */
  note?: string
  /** It gives no status, and only reads like a question. */
  guessed?: true
}

/** A line that gives a status. `rest` is the message's part of it, and `next` the line after it. */
interface StatusLine {
  status: ReplyStatus
  at: number
  next: number
  rest?: string
}

/** The header is any front matter, title or fence that comes before the message itself. */
const MAX_HEADER_LINES = 30
const HEADER_LINE =
  /^\s*(?:$|#{1,6} |\*\*[^*]+\*\*\s*$|```|~~~|---|===|[-*]? ?[*_]*[\w -]{1,30}[*_]*:[*_]*\s+\S)/
const STATUS_KEY =
  /^[^\p{L}\p{N}]*(?:(?:task|final|overall)[ _-])?status[\s*_`"']*(?:[:=：|–—-]|$)/iu
/** As in "Hello! Status: failed". */
const STATUS_AFTER_SENTENCE = /[.!,] +[*_`]*status[*_`]*:(.{1,100})/i
/** What a health check prints. Below the header it is more likely quoted than the agent's own word. */
const STATUS_OK = /status\W{1,9}ok\b/i
const DECORATION = /^[^\p{L}\p{N}]+/u
const SEPARATOR = /^[*_`"'\]]*\s*(?:[.,:;!|–—]+|-\s)?\s*/
/** A first line that gives the status without the key, as "FAILED: no disk" does. */
const BARE_STATUS =
  /^[#*_\s]*(?:❌|(?:failed to|unable to|could not)\b|(?:failed|failure|error|question|blocked)[*_]*\s*(?:$|[:.!–—-](?![\s*_]*(?:0|none)\b)))/i
/** Only as a whole sentence: "Done: 3 of 5" and "Done so far" do not say that the task is. */
const BARE_DONE = /^[#*_\s✅]*(?:done|completed|finished)[*_]*(?:\s*$|[.!][*_]*(?:\s|$))/i

/** Each status, then what models write in its place. The first match counts. */
const WORDS: [ReplyStatus, RegExp][] = [
  ['unclear', /^(?:done|completed?|finished) (?:with (?:errors?|failures?)|unsuccessfully)/i],
  ['unclear', /^(?:done|completed?|finished|ok)(?:[*_`]*\?|-ish)/i],
  ['unclear', /^done\W+(?:question|failed)\W+(?:or\W+)?(?:question|failed)/i],
  ['done', /^(?:done|completed?|success(?:ful)?|succeeded|finished|ok)/i],
  ['question', /^(?:questions?|blocked|stuck|a?waiting)/i],
  [
    'question',
    /^(?:needs?|requires?)[ _-](?:(?:your|more|an?|user)[ _-])?(?:input|info(?:rmation)?|clarification|answer|approval|help|decision)/i,
  ],
  ['failed', /^(?:fail(?:ed|ure)?|error(?:ed)?|crashed|unsuccessful|incomplete|timed?[ _-]?out)/i],
  [
    'failed',
    /^(?:not[ _-](?:done|completed?|finished)|unable|(?:could|did)(?: not|n['’]t)|cannot)/i,
  ],
  ['failed', /^(?:cancell?ed|aborted|refused|rejected|declined|skipped|partial(?:ly)?)/i],
  ['pending', /^(?:still[ _-])?(?:pending|working|in[ _-]progress|started|running|ongoing)/i],
]
const SYMBOLS: [ReplyStatus, RegExp][] = [
  ['failed', /[❌✗✘✖⛔🚫]/u],
  ['question', /[❓❔]/u],
  ['pending', /[⏳⌛]/u],
  ['done', /[✅✓✔]/u],
]

const NOTES = {
  none: 'The reply gives no status, so read it.',
  guessed: 'The reply gives no status, but reads like a question.',
  unknown: 'The reply’s status could not be made out, so read it.',
  cut: 'The part of the reply that was read gives no status, so read the end of its file.',
  notText:
    'The reply is not all UTF-8 text. If a part is missing, ask the agent to save it as UTF-8.',
}

/** Reads a reply as models write them, from the start of a file of `size` bytes. */
export function parseReply(content: string, size = 0, isCut = false): Reply {
  const reply = parseText(content, isCut)
  // Decoding has left a replacement character for each byte that was not UTF-8.
  const [hasBadBytes, hasNul] = [content.includes('\uFFFD'), content.includes('\0')]
  if (!hasBadBytes && !hasNul) return reply
  if (hasBadBytes && hasNul && (reply.status === 'unclear' || reply.guessed))
    return {
      status: 'unclear',
      text: `[${size} bytes that are not UTF-8 text]`,
      note: NOTES.notText,
    }
  return { ...reply, note: [reply.note, NOTES.notText].filter(Boolean).join(' ') }
}

function parseText(content: string, isCut: boolean): Reply {
  const text = content.replace(/\r\n?/g, '\n').trim()
  const lines = text.split('\n')

  const fromJson = statusOfJson(text)
  const header = fromJson ? undefined : findInHeader(lines)
  if (header && header.status !== 'unclear') {
    const after = [...(header.rest === undefined ? [] : [header.rest]), ...lines.slice(header.next)]
    return { status: header.status, text: join(lines.slice(0, header.at), after) }
  }
  const status = fromJson ?? header?.status ?? statusInBody(lines) ?? bareStatus(lines[0])
  if (status === 'unclear') return { status, text, note: NOTES.unknown }
  if (status) return { status, text }
  if (isCut) return { status: 'unclear', text, note: NOTES.cut }
  return endsInQuestion(text)
    ? { status: 'question', text, note: NOTES.guessed, guessed: true }
    : { status: 'unclear', text, note: NOTES.none }
}

function statusOfJson(text: string): ReplyStatus | undefined {
  const json = parseJson(text.replace(/^```\w*\n|\n```$/g, ''))
  const word = textAt(json, 'status') ?? textAt(json, 'Status')
  if (word !== undefined) return readValue(word).status
  const flags = [fieldAt(json, 'success'), fieldAt(json, 'ok')]
  if (flags.includes(false)) return 'failed'
  return flags.includes(true) ? 'done' : undefined
}

function findInHeader(lines: readonly string[]): StatusLine | undefined {
  const isRule = (line = '') => line.trim() === '---'
  const frontMatterEnd = isRule(lines[0]) ? lines.findIndex((l, at) => at > 0 && isRule(l)) : -1
  for (const [at, line] of lines.slice(0, MAX_HEADER_LINES).entries()) {
    const found = readStatusLine(lines, at)
    if (found) return found
    if (at > frontMatterEnd && !HEADER_LINE.test(line.slice(0, 100))) break
  }
  return undefined
}

/** The status that all such lines agree on. In what looks like pasted output, only trouble counts. */
function statusInBody(lines: readonly string[]): ReplyStatus | undefined {
  const found = new Set<ReplyStatus>()
  let isInCode = false
  for (const [at, line] of lines.entries()) {
    if (/^\s*(?:```|~~~)/.test(line)) isInCode = !isInCode
    const inline = STATUS_AFTER_SENTENCE.exec(line)?.[1]
    const { status } = readStatusLine(lines, at) ?? (inline === undefined ? {} : readValue(inline))
    const isPasted = isInCode || STATUS_OK.test(line)
    if (status && (!isPasted || status === 'failed' || status === 'question')) found.add(status)
  }
  return found.size > 1 ? 'unclear' : [...found][0]
}

function bareStatus(firstLine = ''): ReplyStatus | undefined {
  const start = firstLine.slice(0, 100)
  if (BARE_DONE.test(start)) return 'done'
  return BARE_STATUS.test(start) ? readValue(firstLine).status : undefined
}

function readStatusLine(lines: readonly string[], at: number): StatusLine | undefined {
  const line = lines[at] ?? ''
  const key = STATUS_KEY.exec(line.slice(0, 100))?.[0]
  if (key === undefined) return undefined
  const inline = line.slice(key.length)
  if (/[^\s*_`"']/.test(inline)) return { ...readValue(inline), at, next: at + 1 }
  // Under a heading, the value has a line of its own.
  let valueAt = at + 1
  while (lines[valueAt]?.trim() === '') valueAt++
  return { ...readValue(lines[valueAt] ?? ''), at, next: valueAt + 1 }
}

function readValue(written: string): Pick<StatusLine, 'status' | 'rest'> {
  const value = written.replace(DECORATION, '')
  const decoration = written.slice(0, written.length - value.length)
  const bySymbol = SYMBOLS.find(([, symbols]) => symbols.test(decoration))?.[0]
  for (const [status, words] of WORDS) {
    const word = words.exec(value)?.[0]
    const after = value.slice(word?.length)
    if (word === undefined || /^[\p{L}\p{N}]/u.test(after)) continue
    if (status === 'done' && bySymbol === 'failed') return { status: 'unclear' }
    // In "failed to connect" the word is also part of the message.
    const rest = /^ [\p{L}\p{N}]/u.test(after) ? value : after.replace(SEPARATOR, '')
    return { status, rest: /[\p{L}\p{N}]/u.test(rest) ? rest : undefined }
  }
  return { status: bySymbol ?? 'unclear', rest: value || undefined }
}

/** The lines around the status, less any fences that held nothing else. */
function join(before: readonly string[], after: readonly string[]): string {
  const isFence = (line = '') => /^(?:---|```\w*)$/.test(line.trim())
  const wasAlone = before.length === 1 && isFence(before[0]) && isFence(after[0])
  return (wasAlone ? after.slice(1) : [...before, ...after]).join('\n').trim()
}
