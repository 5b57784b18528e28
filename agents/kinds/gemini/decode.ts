// The Gemini CLI appends a whole message again each time that it changes, as when a tool call in it ends.
// Its `$set`, `$patch` and `$rewindTo` records edit what the model will see, not what has happened.

import { fieldAt, listAt, show, textAt, toTime } from '../../logs/fields.js'
import type { DecodeLine } from '../../logs/sessions/format.js'
import {
  apiError,
  call,
  outcome,
  startsWithTag,
  textOf,
  TURN_END,
  unfamiliar,
  type Step,
} from '../../logs/sessions/steps.js'

const BOOKKEEPING = ['sessionId', '$set', '$patch', '$rewindTo']
const CONTEXT =
  /^\s*(?:<(?:session|hook)_context>|Here is (?:a summary of changes in )?the user's editor context)/
/** The CLI writes these itself, in the user's place. */
const OWN_WORDS = /^(?:\[?System: |Please continue\.$|I ran the following shell command:)/
const REFERENCED_FILES = /--- Content from referenced files ---[^]*/
const EXIT_STATUS = /^Exit Code: -?[1-9]\d*$/m

export function geminiDecoder(lines: readonly unknown[]): DecodeLine {
  const latest = new Map(lines.map((line) => [textAt(line, 'id'), line]))
  return (line) => {
    const id = textAt(line, 'id')
    return id === undefined || latest.get(id) === line ? decodeLine(line) : []
  }
}

function decodeLine(line: unknown): Step[] {
  const text = wordsIn(fieldAt(line, 'displayContent') ?? fieldAt(line, 'content'))
  switch (textAt(line, 'type')) {
    case 'user': {
      const kind = OWN_WORDS.test(text) || startsWithTag(text) ? 'notice' : 'prompt'
      return [{ kind, text: text.replace(REFERENCED_FILES, '').trim() }]
    }
    case 'gemini': {
      const thoughts = listAt(line, 'thoughts').map(decodeThought)
      const tools = listAt(line, 'toolCalls').flatMap(decodeToolCall)
      const rest = tools.length === 0 && text !== '' ? [TURN_END] : tools
      return [...thoughts, { kind: 'reply', text }, ...rest]
    }
    case 'error':
      return [text.startsWith('[API Error') ? apiError(text) : { kind: 'notice', text }]
    case 'info':
    case 'warning':
      if (text.startsWith('This request failed. Press F12')) return []
      return [{ kind: text === 'Request cancelled.' ? 'interruption' : 'notice', text }]
    default:
      return BOOKKEEPING.some((key) => fieldAt(line, key) !== undefined) ? [] : [unfamiliar(line)]
  }
}

/** Leaves out the parts that are context, thoughts or tool traffic. */
function wordsIn(content: unknown): string {
  const parts: unknown[] = Array.isArray(content) ? content : [content]
  const texts = parts.map((part) => {
    if (fieldAt(part, 'inlineData') !== undefined) return '[attachment]'
    if (fieldAt(part, 'thought') === true) return undefined
    return typeof part === 'string' ? part : textAt(part, 'text')
  })
  const isToolTraffic = parts.some((part) => fieldAt(part, 'functionResponse') !== undefined)
  return isToolTraffic ? '' : textOf(texts.filter((text) => text && !CONTEXT.test(text))).trim()
}

function decodeThought(thought: unknown): Step {
  const parts = [textAt(thought, 'subject'), textAt(thought, 'description')]
  return { kind: 'thought', text: parts.filter(Boolean).join(': ') }
}

function decodeToolCall(toolCall: unknown): Step[] {
  const [tool = 'A tool', status = ''] = [textAt(toolCall, 'name'), textAt(toolCall, 'status')]
  const made = call(tool, fieldAt(toolCall, 'args'))
  if (!['success', 'error', 'cancelled'].includes(status)) return [made]
  const response = fieldAt(listAt(toolCall, 'result')[0], 'functionResponse', 'response')
  const output = show(fieldAt(response, 'error') ?? fieldAt(response, 'output') ?? response)
    .replace(/<\/?untrusted_context>/g, '')
    .trim()
  const hasRun = tool === 'run_shell_command' && status !== 'cancelled'
  const command = hasRun ? textAt(toolCall, 'args', 'command') : undefined
  // A command that fails is still a `success`. Its exit status is in the last lines of the output.
  const hasFailed = status !== 'success' || (hasRun && EXIT_STATUS.test(output.slice(-200)))
  const time = toTime(fieldAt(toolCall, 'timestamp'))
  return [made, { ...outcome(tool, output, hasFailed), command, time }]
}
