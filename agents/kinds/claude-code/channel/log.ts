// What a session's log tells of its last calls, its inbox and its permission mode.
import { fieldAt, listAt, textAt, type Reader } from '../../../channels/index.js'

const CALLS_KEPT = 100
const MESSAGES_KEPT = 50

export interface LoggedCall {
  id: string
  tool: string
  input: unknown
  folder: string | undefined
  /** When it was allowed, or had its result. Until then it may be waiting on a dialog. */
  settledAt?: number
  /** It was allowed or refused by a hook. */
  isByHook?: boolean
  wasStarted?: boolean
  hasFailed?: boolean
}

export function isSettled({ settledAt }: LoggedCall): boolean {
  return settledAt !== undefined
}

export class SessionLog implements Reader {
  readonly wanted =
    /"(tool_use|tool_result|call-started|hook_permission_decision|enqueue|permissionMode)"/
  calls: LoggedCall[] = []
  /** The messages that it has taken in, oldest first. */
  enqueued: { text: string }[] = []
  mode: string | undefined
  #response: string | undefined

  get pending(): LoggedCall[] {
    return this.calls.filter((call) => !isSettled(call))
  }

  see(line: unknown): void {
    const [type, at] = [textAt(line, 'type'), Date.parse(textAt(line, 'timestamp') ?? '') || 0]
    const settle = (id: string | undefined, facts: Partial<LoggedCall>) => {
      const call = this.calls.find((each) => each.id === id)
      if (call) Object.assign(call, facts, { settledAt: call.settledAt ?? at })
    }
    this.mode = textAt(line, 'permissionMode') ?? this.mode
    if (type === 'assistant') this.#seeResponse(line)
    if (type === 'call-started') settle(textAt(line, 'toolUseId'), { wasStarted: true })
    if (textAt(line, 'attachment', 'type') === 'hook_permission_decision')
      settle(textAt(line, 'attachment', 'toolUseID'), { isByHook: true })
    for (const block of listAt(line, 'message', 'content'))
      settle(textAt(block, 'tool_use_id'), { hasFailed: fieldAt(block, 'is_error') === true })
    const text = textAt(line, 'operation') === 'enqueue' && textAt(line, 'content')
    if (text) this.enqueued = [...this.enqueued, { text }].slice(-MESSAGES_KEPT)
  }

  #seeResponse(line: unknown): void {
    // The calls of an earlier response are over, even if a crash left them without results.
    const response = textAt(line, 'message', 'id')
    if (response !== this.#response) for (const call of this.pending) call.settledAt = 0
    this.#response = response
    for (const block of listAt(line, 'message', 'content')) {
      const [id, tool] = [textAt(block, 'id'), textAt(block, 'name')]
      if (textAt(block, 'type') !== 'tool_use' || !id || !tool) continue
      const call = { id, tool, input: fieldAt(block, 'input'), folder: textAt(line, 'cwd') }
      this.calls = [...this.calls, call].slice(-CALLS_KEPT)
    }
  }
}
