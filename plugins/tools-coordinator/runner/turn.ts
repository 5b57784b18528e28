import type { PermissionOption, SessionUpdate, StopReason } from '@agentclientprotocol/sdk'
import type { Answer, Letter, Settings } from '../mailbox.js'

/** A longer queue is spread over several turns, so that it cannot swamp the agent's context. */
const MAX_SHARED_BYTES = 80_000
const MAX_REPLY_CHARS = 1_000_000
const MAX_REFUSALS_NAMED = 5

const STOPPED_EARLY: Record<string, string> = {
  refusal: 'The agent refused to go on',
  cancelled: 'The agent cancelled its turn',
  max_tokens: 'The agent ran out of tokens',
  max_turn_requests: 'The agent reached its limit of steps for one turn',
}

/**
 * The option that says what the owner chose. `allow_always` comes last because an agent may save it
 * in its own settings, where it would outlast a change to `deny`.
 */
export function chooseOption(
  options: readonly PermissionOption[],
  permissions: Settings['permissions'],
): PermissionOption | undefined {
  const verb = permissions === 'allow' ? 'allow' : 'reject'
  const ofKind = (wanted: string) => options.find(({ kind }) => kind === wanted)
  return ofKind(`${verb}_once`) ?? ofKind(`${verb}_always`)
}

/** Gathers what an agent says in one turn, and makes the answer when it ends. */
export class Turn {
  #text = ''
  #omitted = 0
  #afterTool = false
  readonly #refused = new Set<string>()
  readonly #notes: string[] = []

  record(update: SessionUpdate): void {
    if (update.sessionUpdate === 'tool_call') this.#afterTool = this.#text !== ''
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

  refused(action: string): void {
    if (this.#refused.size < MAX_REFUSALS_NAMED) this.#refused.add(action.slice(0, 200))
  }

  note(sentence: string): void {
    this.#notes.push(sentence)
  }

  ended(stopReason: StopReason): Answer {
    if (stopReason === 'end_turn') return { status: 'done', reply: this.#text, ...this.#remarks() }
    return this.failed(`${STOPPED_EARLY[stopReason] ?? 'The agent stopped'} (${stopReason}).`)
  }

  /** Keeps what the agent had said by then. */
  failed(error: string): Answer {
    return { status: 'failed', error, reply: this.#text || undefined, ...this.#remarks() }
  }

  #remarks(): { note?: string } {
    const notes = [...this.#notes]
    if (this.#refused.size > 0)
      notes.push(`The agent was refused permission for: ${[...this.#refused].join('; ')}.`)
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
