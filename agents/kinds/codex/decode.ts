// Codex logs a step in up to three layers: as what the model saw, as an event and as a finished item.
// Messages come from the best layer that the thread has. A tool call comes from its item, unless it has
// none, as a question, a cancelled edit and a command that is still running do not.

import { shellJoin } from 'gangway-mcp/plugin'
import { fieldAt, isObject, listAt, parseJson, show, textAt } from '../../logs/fields.js'
import type { DecodeLine } from '../../logs/sessions/format.js'
import {
  apiError,
  call,
  outcome,
  startsWithTag,
  textOf,
  TURN_END,
  unfamiliar,
  type Calls,
  type Step,
} from '../../logs/sessions/steps.js'

const BOOKKEEPING = ['session_meta', 'turn_context', 'compacted', 'world_state', 'retained_context']
const MESSAGE_EVENTS = ['user_message', 'agent_message']
const EXIT_STATUS = /^(?:Process exited with code|Exit code:) (-?\d+)$/m
const ABORTED = /^aborted\b/m
/** Codex writes these itself, in the user's place. */
const OWN_WORDS = /^(?:# AGENTS\.md|Warning: |Another language model started)/
const IDE_CONTEXT =
  /^# (?:Context from my IDE|Files mentioned by the user)[^]*?^## My request for Codex:/m

export function codexDecoder(lines: readonly unknown[]): DecodeLine {
  const payloads = lines.map((line) => fieldAt(line, 'payload'))
  // Older threads have items too, but only for plans.
  const items = payloads.map(itemIn).filter((item) => item && textAt(item, 'type') !== 'Plan')
  const hasItems = items.length > 0
  const hasEvents = payloads.some((each) => MESSAGE_EVENTS.includes(textAt(each, 'type') ?? ''))
  const toolItems = items.filter((item) => decodeItem(item)[0]?.kind === 'call')
  const finished = new Set(toolItems.map((item) => fieldAt(item, 'id')))
  // An item with no id could be that of any call.
  const hasItem = (id: unknown) => finished.has(id) || finished.has(undefined)

  const decodeResponse = (response: unknown, calls: Calls): Step[] => {
    if (textAt(response, 'type') === 'message')
      return hasItems || hasEvents ? [] : decodeMessage(response)
    const id = fieldAt(response, 'call_id')
    return hasItems && (id === undefined || hasItem(id)) ? [] : decodeToolUse(response, calls)
  }
  return (line, calls) => {
    const [type = '', payload] = [textAt(line, 'type'), fieldAt(line, 'payload')]
    if (BOOKKEEPING.includes(type)) return []
    if (type === 'response_item') return decodeResponse(payload, calls)
    if (type !== 'event_msg') return [unfamiliar(line)]
    const item = itemIn(payload)
    if (item !== undefined) return decodeItem(item)
    return decodeEnding(payload) ?? (hasItems ? [] : decodeEvent(payload))
  }
}

function itemIn(payload: unknown): unknown {
  return textAt(payload, 'type') === 'item_completed' ? fieldAt(payload, 'item') : undefined
}

function prompt(text: string): Step {
  const typed = text.startsWith('# ') ? text.replace(IDE_CONTEXT, '') : text
  return { kind: 'prompt', text: typed.trim() }
}

function decodeItem(item: unknown): Step[] {
  const field = (name: string) => fieldAt(item, name)
  const hasFailed = ['failed', 'declined'].includes(show(field('status')))
  switch (textAt(item, 'type')) {
    case 'UserMessage':
      return [prompt(textOf(field('content')))]
    case 'AgentMessage':
      return [{ kind: 'reply', text: textOf(field('content')) }]
    case 'Plan':
      return [{ kind: 'reply', text: textOf(field('text')) }]
    case 'Reasoning':
      return [{ kind: 'thought', text: textOf(field('summary_text')) }]
    case 'CommandExecution': {
      const status = field('exit_code') ?? 0
      const output = textOf(field('aggregated_output'))
      const detail = status === 0 ? output : `exit ${show(status)}. ${output}`
      const command = commandOf(item)
      const made = call('shell', command)
      if (field('status') === 'declined') return [made, outcome('shell', 'It was declined.', true)]
      return [made, { ...outcome('shell', detail, hasFailed || status !== 0), command }]
    }
    case 'FileChange': {
      const changes = field('changes')
      const edit = call('apply_patch', isObject(changes) ? Object.keys(changes).join(' ') : changes)
      return hasFailed ? [edit, outcome('apply_patch', textOf(field('stderr')), true)] : [edit]
    }
    case 'McpToolCall': {
      const tool = `${show(field('server'))}.${show(field('tool'))}`
      const output = textAt(item, 'error', 'message') ?? textOf(fieldAt(item, 'result', 'content'))
      return [call(tool, field('arguments')), outcome(tool, output, hasFailed)]
    }
    case 'WebSearch':
      return [call('web_search', field('query'))]
    case 'Extension': {
      const tool = textAt(item, 'kind')?.replace('.', '_') ?? 'extension'
      return [call(tool, field('query') ?? field('action'))]
    }
    default:
      return [unfamiliar(item)]
  }
}

/** The line that a shell was given, without the shell around it. */
function commandOf(item: unknown): string {
  const argv = listAt(item, 'command').map(show)
  const [, flag = '', line] = argv
  if (line !== undefined && argv.length === 3 && /^-l?c$/.test(flag)) return line
  return textAt(item, 'cmd') ?? textAt(item, 'command') ?? shellJoin(argv)
}

/** Threads of every age log the end of a turn in this way. */
function decodeEnding(event: unknown): Step[] | undefined {
  const type = textAt(event, 'type')
  const error = type === 'error' ? textAt(event, 'message') : textAt(event, 'error', 'message')
  if (error !== undefined) return [apiError(error)]
  if (type === 'task_complete' || type === 'turn_complete') return [TURN_END]
  if (type !== 'turn_aborted') return undefined
  return [
    {
      kind: 'interruption',
      text: `The turn ended early: ${textAt(event, 'reason') ?? 'aborted'}.`,
    },
  ]
}

function decodeEvent(event: unknown): Step[] {
  const text = textAt(event, 'message') ?? textAt(event, 'text') ?? ''
  switch (textAt(event, 'type')) {
    case 'user_message':
      return [prompt(text)]
    case 'agent_message':
      return [{ kind: 'reply', text }]
    case 'agent_reasoning':
      return [{ kind: 'thought', text }]
    default:
      return []
  }
}

function decodeMessage(message: unknown): Step[] {
  const [role, text] = [textAt(message, 'role'), textOf(fieldAt(message, 'content'))]
  if (role === 'assistant') return [{ kind: 'reply', text }]
  return role === 'user' && !startsWithTag(text) && !OWN_WORDS.test(text) ? [prompt(text)] : []
}

function decodeToolUse(item: unknown, calls: Calls): Step[] {
  const [type = '', id] = [textAt(item, 'type'), fieldAt(item, 'call_id')]
  if (type.endsWith('_call')) {
    const tool = textAt(item, 'name') ?? type.replace(/_call$/, '')
    const input = fieldAt(item, 'arguments') ?? fieldAt(item, 'input') ?? fieldAt(item, 'action')
    calls.set(id, { tool, command: commandOf(parseJson(show(input))) || undefined })
    return [call(tool, input)]
  }
  if (!type.endsWith('_call_output')) return []
  // A command's exit status is in a header above its output, or in JSON around it.
  const output = textOf(fieldAt(item, 'output'))
  const [header = ''] = output.split(/^Output:/m, 1)
  const status =
    EXIT_STATUS.exec(header)?.[1] ?? fieldAt(parseJson(output), 'metadata', 'exit_code')
  const { tool, command } = calls.get(id) ?? {}
  if (status === undefined) return [outcome(tool, output, ABORTED.test(header))]
  return [{ ...outcome(tool, output, show(status) !== '0'), command }]
}
