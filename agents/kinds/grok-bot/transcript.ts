import type { LogRecord } from 'gangway-mcp/plugin'
import { cutDown, oneLine, tagCuts, untag } from '../../logs/cuts.js'
import { fieldAt, isObject, parseJson, show, textAt, toTime } from '../../logs/fields.js'
import type { Decoded } from '../../logs/read-log.js'
import { labelled, type ActivityEvent, type Entry } from '../../logs/source.js'

const HIDDEN_PROMPT = /^\[(?:SAND|GROK_BOT)_HIDDEN_PROMPT\]\s*/
const ENTRY_TAG = /^\[t\d+[a-z]\d*\]\s*/
const REPLY_TOOLS = ['send_message', 'SendToUser']
const FAILURES = ['failure', 'error', 'rejected', 'spawnError']
const ERROR_FLAGS = ['isError', 'is_error']
const SKIPPED_LINES = ['metadata', 'turn_ended']
const MAX_CHARS: Partial<Record<Entry['role'], number>> = { tool: 2000, unknown: 300 }
const EVENT_TYPES: Partial<Record<Entry['role'], string>> = {
  user: 'message_received',
  assistant: 'message_sent',
  system: 'prompt',
}

/**
 * The entries in lines of a Bot's transcript, in either dialect. What the Bot said to its owner is
 * its call of the reply tool; its plain text is scratch work.
 */
export function decodeTranscript(records: readonly LogRecord[]): Decoded<Entry>[] {
  // Results carry no call id, so they are matched in order, within one step of the Bot's.
  let unconfirmed: Entry[] = []
  let lastRole: string | undefined
  let nextOffset = 0
  const decoded = records.flatMap((record) => {
    const { offset, bytes } = record
    const value = tagCuts(record)
    const role = textAt(value, 'role')
    // A search leaves lines out, and with them perhaps a reply's own result.
    const followsGap = offset > nextOffset
    if (role !== 'tool' && (role !== lastRole || followsGap)) unconfirmed = []
    lastRole = role
    nextOffset = offset + bytes + 1
    const entries =
      value === undefined
        ? [unknown(`A line of ${bytes} bytes that could not be read.`)]
        : decodeLine(value, unconfirmed)
    return entries.map((item) => ({ item, offset }))
  })
  return decoded.map(({ item, offset }) => ({
    item: cutDown({ ...item, ...untag(item.text) }, MAX_CHARS[item.role] ?? Infinity),
    offset,
  }))
}

/** What was said to a Bot, without the host's wrapping. A hidden prompt is the host speaking. */
export function decodePrompt(raw: string): Entry {
  const stamp = /^\s*<timestamp>([^<]{0,100})<\/timestamp>/.exec(raw)
  const text = raw
    .slice(stamp?.[0].length)
    .trim()
    .replace(/^<user_query>|<\/user_query>$/g, '')
    .trim()
    .replace(ENTRY_TAG, '')
  // A time with no zone would be read in the gateway's zone, which need not be the computer's.
  const time = /Z$|UTC|GMT|[+-]\d\d:\d\d$/.test(stamp?.[1] ?? '')
    ? toTime(stamp?.[1]?.replace(/[()]/g, ''))
    : undefined
  const role = HIDDEN_PROMPT.test(text) ? 'system' : 'user'
  return { time, role, text: text.replace(HIDDEN_PROMPT, '') }
}

export function toEvent(entry: Entry): ActivityEvent {
  const { time, role } = entry
  return { time, type: EVENT_TYPES[role] ?? role, summary: oneLine(labelled(entry)) }
}

function decodeLine(line: unknown, unconfirmed: Entry[]): Entry[] {
  const role = textAt(line, 'role')
  if (SKIPPED_LINES.includes(textAt(line, 'type') ?? role ?? '')) return []
  const content = fieldAt(line, 'message', 'content') ?? fieldAt(line, 'content')
  const blocks: unknown = typeof content === 'string' ? [{ type: 'text', text: content }] : content
  if (role === undefined || !Array.isArray(blocks)) return [unknown(line)]
  return blocks
    .map((block) => decodeBlock(role, block, unconfirmed))
    .filter(({ text }) => text.trim() !== '')
}

function decodeBlock(role: string, block: unknown, unconfirmed: Entry[]): Entry {
  switch (textAt(block, 'type')) {
    case 'text':
      return decodeText(role, show(fieldAt(block, 'text')))
    case 'thinking':
      return { role: 'scratch', text: show(fieldAt(block, 'thinking') ?? fieldAt(block, 'text')) }
    case 'tool_use':
      return decodeCall(block, unconfirmed)
    case 'tool_result':
      return decodeResult(block, unconfirmed)
    case 'image':
      return decodeText(role, '[an image]')
    default:
      return unknown(block)
  }
}

function decodeText(role: string, text: string): Entry {
  if (role === 'user') return decodePrompt(text)
  if (role === 'assistant') return { role: 'scratch', text }
  return role === 'tool' || role === 'system' ? { role, text } : unknown(`${role}: ${text}`)
}

function decodeCall(block: unknown, unconfirmed: Entry[]): Entry {
  let name = textAt(block, 'name') ?? 'a tool'
  let input = unpack(fieldAt(block, 'input'))
  if (name === 'CallDynamicTool' && isObject(input)) {
    name = textAt(input, 'toolName') ?? name
    input = unpack(input.arguments)
  }
  // Input that was JSON text no longer parses once it has been cut, but it is still the reply.
  const isCutReply =
    name === 'CallDynamicTool' && show(input).slice(0, 200).includes('"SendToUser"')
  if (!REPLY_TOOLS.includes(name) && !isCutReply) return toolStep(`${name} ${show(input)}`)

  const said = textAt(input, 'text', 'content') ?? textAt(input, 'content') ?? textAt(input, 'text')
  const reply: Entry = { role: 'assistant', text: said ?? show(input) }
  unconfirmed.push(reply)
  return reply
}

/** A reply's result gives it its time, or shows that the owner never got it. */
function decodeResult(block: unknown, unconfirmed: Entry[]): Entry {
  const name = textAt(block, 'name') ?? 'a tool'
  const result = unpack(fieldAt(block, 'result') ?? fieldAt(block, 'content'))
  const key = FAILURES.find((each) => fieldAt(result, each) !== undefined)
  const outcome = fieldAt(result, key ?? 'success') ?? result
  // An MCP tool reports its own failure inside a call that succeeded.
  const isError = (value: unknown) => ERROR_FLAGS.some((flag) => fieldAt(value, flag) === true)
  const failure = key ?? ([block, result, unpack(outcome)].some(isError) ? 'error' : undefined)
  const step = toolStep(`${name} ${failure ? `failed (${failure})` : 'returned'}: ${show(outcome)}`)
  if (!REPLY_TOOLS.includes(name)) return step

  const time = toTime(fieldAt(outcome, 'timestamp'))
  const reply = unconfirmed.shift()
  if (reply) reply.time = time
  if (reply && failure) reply.undelivered = true
  return { time, ...step }
}

function unpack(value: unknown): unknown {
  return typeof value === 'string' ? (parseJson(value) ?? value) : value
}

function toolStep(text: string): Entry {
  return { role: 'tool', text }
}

function unknown(value: unknown): Entry {
  return { role: 'unknown', text: oneLine(show(value), Infinity) }
}
