import type { Outsider } from '../terminals.js'
import { agentState } from '../tools/fields.js'
import { replyOf } from './reply.js'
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
    const text = (await replyOf(this.seat, this.options.viewer)) ?? ''
    const who = { agent: known?.name, agentId: known?.id }
    return { ...who, ...agentState(known), timedOut: reason === 'timeout', reason, text }
  }
}
