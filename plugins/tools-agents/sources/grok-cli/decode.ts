// The log holds Agent Client Protocol updates: text in chunks, and a tool call with its later updates.

import { fieldAt, listAt, show, textAt, toTime } from '../fields.js'
import type { Decoded } from '../read-log.js'
import {
  call,
  eachRecord,
  outcome,
  textOf,
  unfamiliar,
  type DecodeSteps,
  type Step,
} from '../sessions/steps.js'

const CHUNKS = new Map<string, Step['kind']>([
  ['user_message_chunk', 'prompt'],
  ['agent_message_chunk', 'reply'],
  ['agent_thought_chunk', 'thought'],
])
const BOOKKEEPING = ['available_commands_update', 'background_tasks', 'current_mode_update']

/** Marks a turn's end, so that the chunks of two turns are not joined. It is removed after joining. */
const TURN_END: Step = { kind: 'notice', text: '\0' }

export const decodeGrokCli: DecodeSteps = (records) => {
  const toolsById = new Map<unknown, string>()
  const steps = eachRecord(records, timeOf, (line) => decodeLine(line, toolsById))
  return joinChunks(steps).filter(({ item }) => item.text !== TURN_END.text)
}

function timeOf(line: unknown): string | undefined {
  const seconds = fieldAt(line, 'timestamp')
  return toTime(typeof seconds === 'number' ? Math.round(seconds * 1000) : seconds)
}

function decodeLine(line: unknown, toolsById: Map<unknown, string>): Step[] {
  const update = fieldAt(line, 'params', 'update')
  const type = textAt(update, 'sessionUpdate') ?? ''
  const id = fieldAt(update, 'toolCallId')
  const kind = CHUNKS.get(type)
  if (kind) return [{ kind, text: textOf([fieldAt(update, 'content')]) }]
  switch (type) {
    case 'tool_call': {
      const tool = textAt(update, 'title') ?? 'A tool'
      toolsById.set(id, tool)
      return [call(tool, fieldAt(update, 'rawInput')), ...endOfCall(update, tool)]
    }
    case 'tool_call_update':
      return endOfCall(update, toolsById.get(id))
    case 'retry_state':
      return [{ kind: 'notice', text: textAt(update, 'reason') ?? textAt(update, 'message') ?? '' }]
    case 'turn_completed': {
      const reason = textAt(update, 'stop_reason') ?? 'end_turn'
      if (reason === 'end_turn') return [TURN_END]
      return [{ kind: 'notice', text: `The turn ended early: ${reason}.` }]
    }
    default:
      return BOOKKEEPING.includes(type) ? [] : [unfamiliar(update ?? line)]
  }
}

/** Of a call's updates only the last says anything new. */
function endOfCall(update: unknown, tool: string | undefined): Step[] {
  const status = textAt(update, 'status')
  if (status !== 'completed' && status !== 'failed') return []
  const blocks = listAt(update, 'content').map((block) => fieldAt(block, 'content') ?? block)
  const output = textOf(blocks) || show(fieldAt(update, 'rawOutput'))
  const exit = fieldAt(update, 'rawOutput', 'exit_code') ?? 0
  const detail = exit === 0 ? output : `exit ${show(exit)}. ${output}`
  return [outcome(tool, detail, status === 'failed' || exit !== 0)]
}

function joinChunks(steps: Decoded<Step>[]): Decoded<Step>[] {
  const chunked = new Set(CHUNKS.values())
  const joined: Decoded<Step>[] = []
  for (const step of steps) {
    const last = joined.at(-1)?.item
    if (last?.kind === step.item.kind && chunked.has(last.kind)) last.text += step.item.text
    else joined.push(step)
  }
  return joined
}
