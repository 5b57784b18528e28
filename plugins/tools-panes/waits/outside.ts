import { askRecent, showEntry, type KnownAgent } from 'gangway-mcp/agents'
import type { Outsider } from '../terminals.js'
import { agentState } from '../tools/fields.js'
import { sampleOf, Turn } from './turn.js'
import type { Waiting, WaitOptions, WaitResult } from './wait.js'

/** The wait on an agent that has no pane. */
export class OutsideWait implements Waiting {
  readonly isMistaken = false
  readonly #turn: Turn

  constructor(
    readonly seat: Outsider,
    private readonly options: WaitOptions,
  ) {
    const { receipts, after, settlesFor } = options
    this.#turn = new Turn({
      settlesFor,
      stage: after === undefined ? undefined : receipts.find(after).stage,
    })
  }

  get isWorking(): boolean {
    return this.seat.agent()?.state === 'working'
  }

  async check() {
    return this.#turn.see(sampleOf(this.seat.agent(this.options.viewer)))
  }

  async report(reason: WaitResult['reason']): Promise<WaitResult> {
    const known = this.seat.agent(this.options.viewer)
    const text = (known && (await this.#replyOf(known))) ?? ''
    const who = { agent: known?.name, agentId: known?.id }
    return { ...who, ...agentState(known), timedOut: reason === 'timeout', reason, text }
  }

  /** Its log is read afresh, since the registry's copy may not have the end of the turn yet. */
  async #replyOf({ source, listed, computer }: KnownAgent): Promise<string | undefined> {
    const logs = this.seat.registry.logsOf(source)
    const last = logs && listed && (await askRecent(logs, computer, listed)).messages.at(-1)
    return last?.role === 'assistant' ? showEntry(last).text : undefined
  }
}
