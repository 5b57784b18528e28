// The log holds Agent Client Protocol updates: text in chunks, and a tool call with its later updates.

import { fieldAt, listAt, show, textAt } from '../../logs/fields.js'
import {
  call,
  outcome,
  startsWithTag,
  textOf,
  TURN_END,
  unfamiliar,
  type Calls,
  type Step,
} from '../../logs/sessions/steps.js'

const CHUNKS = new Map<string, Step['kind']>([
  ['user_message_chunk', 'prompt'],
  ['agent_message_chunk', 'reply'],
  ['agent_thought_chunk', 'thought'],
])
const BOOKKEEPING = ['available_commands_update', 'background_tasks', 'current_mode_update']

export function decodeGrokCli(line: unknown, calls: Calls): Step[] {
  const update = fieldAt(line, 'params', 'update')
  const type = textAt(update, 'sessionUpdate') ?? ''
  const id = fieldAt(update, 'toolCallId')
  const kind = CHUNKS.get(type)
  if (kind) {
    const text = textOf([fieldAt(update, 'content')])
    // The CLI prompts itself when a background task ends, and hides that from its user.
    const isInjected =
      fieldAt(update, '_meta', 'hideFromScrollback') === true || startsWithTag(text)
    return [{ kind: kind === 'prompt' && isInjected ? 'notice' : kind, text }]
  }
  switch (type) {
    case 'tool_call': {
      const tool = textAt(update, 'title') ?? 'A tool'
      calls.set(id, { tool, command: textAt(update, 'rawInput', 'command') })
      return [call(tool, fieldAt(update, 'rawInput')), ...endOfCall(update, calls)]
    }
    case 'tool_call_update':
      return endOfCall(update, calls)
    case 'retry_state':
      return [{ kind: 'notice', text: textAt(update, 'reason') ?? textAt(update, 'message') ?? '' }]
    case 'turn_completed': {
      const reason = textAt(update, 'stop_reason') ?? 'end_turn'
      if (reason === 'end_turn') return [TURN_END]
      const text = `The turn ended early: ${reason}.`
      return [{ kind: reason === 'cancelled' ? 'interruption' : 'error', text }]
    }
    default:
      return BOOKKEEPING.includes(type) ? [] : [unfamiliar(update ?? line)]
  }
}

/** Of a call's updates only the last says anything new. */
function endOfCall(update: unknown, calls: Calls): Step[] {
  const status = textAt(update, 'status')
  if (status !== 'completed' && status !== 'failed') return []
  const blocks = listAt(update, 'content').map((block) => fieldAt(block, 'content') ?? block)
  const output = textOf(blocks) || show(fieldAt(update, 'rawOutput'))
  const exit = fieldAt(update, 'rawOutput', 'exit_code') ?? undefined
  const detail = exit ? `exit ${show(exit)}. ${output}` : output
  const { tool, command } = calls.get(fieldAt(update, 'toolCallId')) ?? {}
  const step = outcome(tool, detail, status === 'failed' || Boolean(exit))
  return [exit === undefined ? step : { ...step, command }]
}
