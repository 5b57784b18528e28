import { fieldAt, listAt, textAt } from '../../logs/fields.js'
import {
  call,
  outcome,
  textOf,
  TURN_END,
  unfamiliar,
  type Calls,
  type Step,
} from '../../logs/sessions/steps.js'
import { decodeUserText } from './user-text.js'

const NOT_CONVERSATION = ['isMeta', 'isSidechain', 'isCompactSummary']
const BOOKKEEPING_FAMILIES = /^(?:agent|api-request|file-history)(?:-|$)/
const BOOKKEEPING = [
  'ai-title',
  'atis-latch',
  'attachment',
  'call-started',
  'cost-state',
  'custom-title',
  'declined-call',
  'last-prompt',
  'mode',
  'permission-mode',
  'progress',
  'queue-operation',
  'summary',
  'tools-used',
]

export function decodeClaudeCode(line: unknown, calls: Calls): Step[] {
  const attachment = fieldAt(line, 'attachment')
  const isFlagged = (flag: string) => (fieldAt(line, flag) ?? fieldAt(attachment, flag)) === true
  const isFromPeer = [line, attachment].some((each) => textAt(each, 'origin', 'kind') === 'peer')
  if (NOT_CONVERSATION.some(isFlagged) && !isFromPeer) return []
  if (textAt(attachment, 'type') === 'queued_command')
    return [decodeUserText(textOf(fieldAt(attachment, 'prompt')), attachment)]

  const type = textAt(line, 'type') ?? ''
  if (BOOKKEEPING.includes(type) || BOOKKEEPING_FAMILIES.test(type)) return []
  if (type === 'system') return [decodeSystem(line)]
  if (type !== 'user' && type !== 'assistant') return [unfamiliar(line)]

  const plain = textAt(line, 'message', 'content')
  const blocks = plain ? [{ type: 'text', text: plain }] : listAt(line, 'message', 'content')
  const steps = blocks.map((block) => decodeBlock(block, line, calls))
  return textAt(line, 'message', 'stop_reason') === 'end_turn' ? [...steps, TURN_END] : steps
}

function decodeSystem(line: unknown): Step {
  const [subtype, text = ''] = [textAt(line, 'subtype'), textAt(line, 'content')]
  if (subtype === 'turn_duration') return TURN_END
  if (subtype !== 'local_command') return { kind: 'notice', text }
  const step = decodeUserText(text, line)
  return step.kind === 'command' ? step : { ...step, kind: 'notice' }
}

function decodeBlock(block: unknown, line: unknown, calls: Calls): Step {
  switch (textAt(block, 'type')) {
    case 'text':
    case 'image':
    case 'document': {
      const text = textOf([block])
      if (textAt(line, 'type') === 'user') return decodeUserText(text, line)
      return { kind: fieldAt(line, 'isApiErrorMessage') === true ? 'error' : 'reply', text }
    }
    case 'thinking':
    case 'redacted_thinking':
      return { kind: 'thought', text: textAt(block, 'thinking') ?? '' }
    case 'tool_use':
    case 'server_tool_use': {
      const tool = textAt(block, 'name') ?? 'A tool'
      const command = tool === 'Bash' ? textAt(block, 'input', 'command') : undefined
      calls.set(fieldAt(block, 'id'), { tool, command })
      return call(tool, fieldAt(block, 'input'))
    }
    case 'tool_result': {
      const { tool, command } = calls.get(fieldAt(block, 'tool_use_id')) ?? {}
      const step = outcome(
        tool,
        textOf(fieldAt(block, 'content')),
        fieldAt(block, 'is_error') === true,
      )
      return textAt(line, 'toolDenialKind') ? step : { ...step, command }
    }
    default:
      return unfamiliar(block)
  }
}
