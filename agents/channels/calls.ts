// Puts a tool call into the form in which it is shown for approval, and the questions that go with it.
import { basename } from 'node:path'
import { fitText, jsonSize } from 'gangway-mcp/program'
import { fieldAt, isObject, listAt, show, textAt } from '../logs/fields.js'
import type { AgentRequest, Call, Option, Question } from './contract.js'

/** In characters of JSON. A result must have room for it, and for what goes with it. */
const REQUEST_CHARS = 24_000
/** The narrowest dialog shows this much of a line. */
const MARK_CHARS = 20

const ASKS: Record<AgentRequest['kind'], string> = {
  command: 'Run this command?',
  edit: 'Make this edit?',
  plan: 'Go ahead with this plan?',
  other: 'Allow this?',
}

export interface Replacement {
  before: string
  after: string
  everywhere?: boolean
}

export function commandCall(command: string, folder?: string): Call {
  return { request: toRequest('command', command, folder), marks: endsOf(command) }
}

export function planCall(plan: string): Call {
  return { request: toRequest('plan', plan), marks: endsOf(plan) }
}

export function patchCall(paths: readonly string[], patch: string, folder?: string): Call {
  const marks = paths.map((path) => basename(path).slice(-MARK_CHARS))
  return { request: toRequest('edit', patch, folder), marks }
}

/** What the file holds now is not read, since whoever is shown this may not be allowed to. */
export function writeCall(path: string, content: string, folder?: string): Call {
  const hunk = `@@ the whole file, in place of anything that it holds @@\n${marked('+', content)}`
  return patchCall([path], `--- ${path}\n+++ ${path}\n${hunk}`, folder)
}

export function replaceCall(path: string, changes: readonly Replacement[], folder?: string): Call {
  const hunks = changes.map(
    ({ before, after, everywhere }) =>
      `@@ ${everywhere ? 'every match' : 'one match'} @@\n${marked('-', before)}${marked('+', after)}`,
  )
  return patchCall([path], `--- ${path}\n+++ ${path}\n${hunks.join('')}`, folder)
}

export function otherCall(tool: string, input: unknown, folder?: string): Call {
  const values = isObject(input) ? Object.values(input) : [input]
  const marks = values.flatMap((each) => (typeof each === 'string' && each ? endsOf(each) : []))
  return { request: toRequest('other', `${tool} ${show(input)}`.trim(), folder), marks }
}

/** For the input that most agents' tools share: a `command`, or a `file_path` with its change. */
export function usualCall(
  tool: string,
  does: 'command' | 'edit' | undefined,
  input: unknown,
  folder?: string,
): Call {
  const [command, path] = [textAt(input, 'command'), textAt(input, 'file_path')]
  if (does === 'command' && command) return commandCall(command, folder)
  if (does === 'edit' && path) {
    const content = fieldAt(input, 'content')
    if (typeof content === 'string') return writeCall(path, content, folder)
    const changes = [input, ...listAt(input, 'edits')].flatMap(toReplacement)
    if (changes.length > 0) return replaceCall(path, changes, folder)
  }
  return otherCall(tool, input, folder)
}

/** `why` is the agent's own reason for it. The request is quoted before that. */
export function permission(call: Call | undefined, options: Option[], why?: string): Question[] {
  return [{ text: [ASKS[call?.request.kind ?? 'other'], why].join('\n').trim(), options }]
}

/** The input of the tool with which most agents put questions to their user. */
export function questionsIn(input: unknown, field?: string): Question[] {
  return listAt(input, 'questions').map((each) => ({
    text: textAt(each, 'question') ?? '',
    options: [
      ...listAt(each, 'options').map((option) => ({
        label: textAt(option, 'label') ?? '',
        detail: textAt(option, 'description'),
      })),
      ...(field === undefined ? [] : [{ label: field, takesText: true }]),
    ],
    multiple: ['multiSelect', 'multi_select'].some((key) => fieldAt(each, key)) || undefined,
  }))
}

function toRequest(kind: AgentRequest['kind'], text: string, folder?: string): AgentRequest {
  if (jsonSize(text) <= REQUEST_CHARS) return { kind, text, folder }
  const start = fitText(Buffer.from(text), REQUEST_CHARS, 'start').toString()
  return { kind, text: start, folder, cut: true }
}

function toReplacement(input: unknown): Replacement[] {
  const [before, after] = [fieldAt(input, 'old_string'), fieldAt(input, 'new_string')]
  if (typeof before !== 'string' || typeof after !== 'string') return []
  const everywhere = ['replace_all', 'allow_multiple'].some((key) => fieldAt(input, key))
  return [{ before, after, everywhere }]
}

function marked(sign: '+' | '-', text: string): string {
  const lines = text === '' ? [] : text.replace(/\n$/, '').split('\n')
  return lines.map((line) => `${sign}${line}\n`).join('')
}

/** A dialog that is too small for a text shows its start or its end. */
function endsOf(text: string): string[] {
  const lines = text.replace(/\n$/, '').split('\n')
  return [(lines[0] ?? '').slice(0, MARK_CHARS), (lines.at(-1) ?? '').slice(-MARK_CHARS)]
}
