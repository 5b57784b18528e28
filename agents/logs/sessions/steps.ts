// The steps into which every coding agent's log is decoded, and ways to make the common ones.
import { cutDown, excerpt, oneLine, type Cuttable } from '../cuts.js'
import { fieldAt, parseJson, show, textAt } from '../fields.js'
import type { Decoded } from '../read-log.js'
import type { ActivityEvent, Entry } from '../source.js'

/** Steps of any other kind are cut only as the caller asks. */
const MAX_CHARS: Partial<Record<Step['kind'], number>> = {
  call: 2000,
  result: 2000,
  failure: 2000,
  unfamiliar: 300,
}

/** Where each kind of step shows: its role in a transcript, and its type, if any, in the activity. */
const KINDS = {
  /** What was entered at its prompt. It starts a turn. */
  prompt: { role: 'user', type: 'message_received' },
  /** A slash command or a shell escape. It was typed, but need not start a turn. */
  command: { role: 'user', type: 'message_received' },
  /** What it said to its user. If that ends the turn, let an `end` follow. */
  reply: { role: 'assistant', type: 'message_sent' },
  /** It called a tool. A `result` or a `failure` is how that went. */
  call: { role: 'tool', type: 'tool_call' },
  result: { role: 'tool', type: undefined },
  failure: { role: 'tool', type: 'tool_error' },
  /** Words that are neither its own nor its user's, such as a hook's. */
  notice: { role: 'system', type: 'notice' },
  /** Its user stopped the turn. */
  interruption: { role: 'system', type: 'notice' },
  /** The turn stopped on an API error or a usage limit. As the last step, it is a `failed` need. */
  error: { role: 'system', type: 'notice' },
  /** The turn is over, so the agent is idle. It needs no text. */
  end: { role: undefined, type: undefined },
  thought: { role: 'scratch', type: undefined },
  // These agents add bookkeeping records with every release, which would drown the conversation.
  unfamiliar: { role: 'scratch', type: undefined },
  unreadable: { role: 'unknown', type: 'unknown' },
} as const
export const STEP_KINDS = Object.keys(KINDS)

/** One thing that happened in a coding agent's session. */
export interface Step {
  kind: keyof typeof KINDS
  /** A step with none is left out, unless it is an `end`. */
  text?: string
  /** Default: the time of its line. */
  time?: string
  /** On the outcome of a shell command that ran: that command. Five failures in a row are a `stuck` need. */
  command?: string
}

export interface DecodedStep extends Pick<Step, 'kind' | 'time'>, Cuttable {
  command?: Cuttable
}

export const TURN_END: Step = { kind: 'end' }

/** The tool calls seen so far by their ids, for a log whose outcomes do not repeat what was called. */
export type Calls = Map<unknown, { tool: string; command?: string }>

export function toEntries(steps: Decoded<DecodedStep>[]): Decoded<Entry>[] {
  return steps.flatMap(({ item, offset }) => {
    const { kind, time, text, cut, omitted } = cutDown(item, MAX_CHARS[item.kind] ?? Infinity)
    const { role } = KINDS[kind]
    return role ? [{ item: { time, role, text, cut, omitted }, offset }] : []
  })
}

export function toEvents(steps: Decoded<DecodedStep>[]): Decoded<ActivityEvent>[] {
  return steps.flatMap(({ item, offset }) => {
    const { type } = KINDS[item.kind]
    return type ? [{ item: { time: item.time, type, summary: oneLine(item) }, offset }] : []
  })
}

/** The last step that shows in the activity. */
export function lastActionOf(steps: Decoded<DecodedStep>[]): string | undefined {
  const last = steps.findLast(({ item }) => KINDS[item.kind].type)
  return last && excerpt(last.item)
}

export function call(tool: string, input: unknown): Step {
  return { kind: 'call', text: `${tool} ${show(input)}`.trim() }
}

export function outcome(tool: string | undefined, output: string, hasFailed: boolean): Step {
  const text = `${tool ?? 'A tool'} ${hasFailed ? 'failed' : 'returned'}: ${output}`
  return { kind: hasFailed ? 'failure' : 'result', text }
}

/** Agents often log the service's whole JSON response, of which only the message is worth reading. */
export function apiError(text: string): Step {
  const message = parseJson(/"message":\s*("(?:[^"\\]|\\.)+")/.exec(text)?.[1])
  return { kind: 'error', text: typeof message === 'string' ? `API Error: ${message}` : text }
}

/** Agents wrap what they add to a conversation in tags such as `<task-notification>`. HTML has none such. */
export function startsWithTag(text: string): boolean {
  return /^\s*<[a-z]+[-_][\w-]+[\s>]/.test(text)
}

export function unfamiliar(value: unknown): Step {
  return { kind: 'unfamiliar', text: oneLine(show(value), Infinity) }
}

/** The words in a message's content: text, or a list of blocks. Any other block is named. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return show(content ?? undefined)
  const ofBlock = (block: unknown) => {
    const text = typeof block === 'string' ? block : fieldAt(block, 'text')
    return typeof text === 'string' ? text : `[${textAt(block, 'type') ?? 'attachment'}]`
  }
  return content.map(ofBlock).join('\n')
}
