import type { PromptResponse, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk'
import type { Answer, Letter, Settings } from '../mailbox.js'
import { callsLentTool, reportedFailure } from './dialects.js'

/** A longer queue is spread over several turns, so that it cannot swamp the agent's context. */
const MAX_SHARED_BYTES = 80_000
export const MAX_REASON_CHARS = 1500
const MAX_REPLY_CHARS = 1_000_000
const MAX_ACTIONS_NAMED = 5
const ACTING_KINDS = ['edit', 'delete', 'move', 'execute']

const STOPPED_EARLY: Record<string, string> = {
  refusal: 'The agent refused to go on',
  cancelled: 'The agent cancelled its turn',
  max_tokens: 'The agent ran out of tokens',
  max_turn_requests: 'The agent reached its limit of steps for one turn',
}

interface ToolCall {
  title?: string
  acts?: boolean
  /** It is one of Gangway's tools, which the gateway judges itself. */
  isLent?: boolean
  succeeded?: boolean
  decision?: 'allowed' | 'refused'
}

/** Gathers what an agent says in one turn, and makes the answer when it ends. */
export class Turn {
  #text = ''
  #omitted = 0
  #afterTool = false
  readonly #toolCalls = new Map<string, ToolCall>()
  readonly #notes: string[] = []

  constructor(private readonly settings: Settings) {}

  record(update: SessionUpdate): void {
    if (update.sessionUpdate === 'tool_call') this.#afterTool = this.#text !== ''
    if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update')
      this.#track(update)
    if (update.sessionUpdate !== 'agent_message_chunk') return
    const { content } = update
    const said = content.type === 'text' ? content.text : `[${content.type} left out]`
    // What is said before a tool runs and after it would otherwise run together.
    const chunk = this.#afterTool ? `\n\n${said}` : said
    const kept = chunk.slice(0, MAX_REPLY_CHARS - this.#text.length)
    this.#text += kept
    this.#omitted += chunk.length - kept.length
    this.#afterTool = false
  }

  decided(toolCall: ToolCallUpdate, decision: ToolCall['decision']): void {
    this.#track(toolCall).decision = decision
  }

  note(sentence: string): void {
    this.#notes.push(sentence)
  }

  ended(response: PromptResponse): Answer {
    const { stopReason } = response
    const reason = reportedFailure(response, this.settings)?.slice(0, MAX_REASON_CHARS)
    if (reason !== undefined) return this.failed(`The agent reported an error: ${reason}`)
    if (stopReason === 'end_turn') return { status: 'done', reply: this.#text, ...this.#remarks() }
    return this.failed(`${STOPPED_EARLY[stopReason] ?? 'The agent stopped'} (${stopReason}).`)
  }

  /** Keeps what the agent had said by then. */
  failed(error: string): Answer {
    return { status: 'failed', error, reply: this.#text || undefined, ...this.#remarks() }
  }

  /** An update holds only the fields that have changed. */
  #track(update: ToolCallUpdate): ToolCall {
    const { toolCallId, title, kind, status } = update
    const call = this.#toolCalls.get(toolCallId) ?? {}
    this.#toolCalls.set(toolCallId, call)
    if (title) call.title = title.slice(0, 200)
    if (kind) call.acts = ACTING_KINDS.includes(kind)
    if (status) call.succeeded = status === 'completed'
    call.isLent ||= callsLentTool(update, this.settings)
    return call
  }

  #titlesOf(isWanted: (call: ToolCall) => boolean | undefined): string {
    const calls = [...this.#toolCalls.values()].filter(isWanted)
    const titles = [...new Set(calls.map(({ title }) => title ?? 'a tool'))]
    const more = titles.length - MAX_ACTIONS_NAMED
    return titles.slice(0, MAX_ACTIONS_NAMED).join('; ') + (more > 0 ? `; and ${more} more` : '')
  }

  #remarks(): { note?: string } {
    const notes = [...this.#notes]
    const refused = this.#titlesOf(({ decision }) => decision === 'refused')
    if (refused) notes.push(`The agent was refused permission for: ${refused}.`)
    const unasked = this.#titlesOf(
      ({ acts, isLent, succeeded, decision }) => acts && !isLent && succeeded && !decision,
    )
    if (unasked && this.settings.permissions === 'deny')
      notes.push(`The agent did not ask, so permissions: deny could not stop: ${unasked}.`)
    if (this.#omitted > 0)
      notes.push(`The last ${this.#omitted} characters of the reply were not kept. Ask for less.`)
    return notes.length > 0 ? { note: notes.join(' ') } : {}
  }
}

/** As many of the oldest messages as fit in one turn, and at least one. */
export function nextTurn(waiting: readonly Letter[]): Letter[] {
  let room = MAX_SHARED_BYTES
  const overflow = waiting.findIndex(({ text }) => (room -= Buffer.byteLength(text) + 200) < 0)
  return waiting.slice(0, overflow < 0 ? undefined : Math.max(1, overflow))
}

/**
 * Agents run a slash command or a `!` escape only at the start of a prompt, so ours starts with
 * fixed words. No sender knows `mark`, so none can end its own message and write as another.
 */
export function composePrompt(letters: readonly Letter[], mark: string, briefing?: string): string {
  const opening =
    letters.length === 1
      ? 'Gangway has a message for you.'
      : `Gangway has ${letters.length} messages for you. Every sender gets your one reply, so answer each by name.`
  return [
    `${opening} Only a line that starts with [${mark}] names a sender.`,
    ...(briefing === undefined ? [] : [briefing]),
    ...letters.map(({ sender, text }) => `[${mark}] Message from ${sender}:\n${text}`),
  ].join('\n\n')
}
