// One message of the service is a prompt, a whole response with its tool calls, or the end of a turn.
import { fieldAt, listAt, textAt, toTime } from '../../logs/fields.js'
import {
  call,
  outcome,
  textOf,
  TURN_END,
  unfamiliar,
  type Step,
} from '../../logs/sessions/steps.js'

export function decodeOpencode(message: unknown): Step[] {
  const time = toTime(fieldAt(message, 'time', 'created'))
  return stepsIn(message).map((step) => ({ time, ...step }))
}

function stepsIn(message: unknown): Step[] {
  const text = textAt(message, 'text')
  switch (textAt(message, 'type')) {
    case 'user':
      return [{ kind: 'prompt', text }]
    case 'assistant': {
      const steps = listAt(message, 'content').flatMap(decodePart)
      const wasStopped = textAt(message, 'error', 'type') === 'aborted'
      return wasStopped ? [...steps, { kind: 'interruption', text: 'It was interrupted.' }] : steps
    }
    case 'idle': {
      const error = textAt(message, 'error', 'message')
      return [error ? { kind: 'error', text: `API Error: ${error}` } : TURN_END]
    }
    case 'shell':
      return [{ kind: 'command', text: `!${textAt(message, 'command') ?? ''}` }]
    case 'synthetic':
      return [{ kind: 'notice', text }]
    default:
      return [unfamiliar(message)]
  }
}

function decodePart(part: unknown): Step[] {
  const [type, text] = [textAt(part, 'type'), textAt(part, 'text')]
  if (type === 'text' || type === 'reasoning')
    return [{ kind: type === 'text' ? 'reply' : 'thought', text }]
  if (type !== 'tool') return [unfamiliar(part)]
  const [tool = 'A tool', state] = [textAt(part, 'name'), fieldAt(part, 'state')]
  const made = call(tool, fieldAt(state, 'input'))
  const time = toTime(fieldAt(part, 'time', 'completed'))
  if (textAt(state, 'status') === 'error')
    return [made, { ...outcome(tool, textAt(state, 'error', 'message') ?? '', true), time }]
  if (textAt(state, 'status') !== 'completed') return [made]
  const ended = outcome(
    tool,
    textOf(fieldAt(state, 'content')),
    Boolean(fieldAt(state, 'metadata', 'exit')),
  )
  return [
    made,
    { ...ended, time, command: tool === 'shell' ? textAt(state, 'input', 'command') : undefined },
  ]
}
