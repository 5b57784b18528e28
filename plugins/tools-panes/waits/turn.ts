import type { KnownAgent } from 'gangway-mcp/agents'
import type { State } from '../screen/state.js'
import type { Receipt } from '../typing/receipts.js'

/** How long an idle screen must stay still after it has settled, if the rules saw the work end. */
const BRIEF_MS = 250
/** And when stillness is the only evidence, or a queued message may be about to start. */
const LONG_MS = 2000

export type Ending = 'finished' | 'blocked' | 'exited' | 'still'

/** What one look tells about a turn. */
export interface Sample {
  at: number
  /** By the rules alone. */
  state: State
  picture: string
  hasDraft: boolean
  hasStatusFile: boolean
  /** The agent has printed something since the message, other than the message. */
  hasAnswer: boolean
}

/** Of an agent that says itself how it is doing. It is undefined once it has gone. */
export function sampleOf(known: KnownAgent | undefined): Sample {
  const state = !known || known.state === 'ended' ? 'none' : known.state
  const picture = `${state} ${known?.channel?.changedAt ?? ''}`
  return {
    at: performance.now(),
    state,
    picture,
    hasDraft: false,
    hasStatusFile: true,
    hasAnswer: false,
  }
}

export interface TurnOptions {
  /** Of the message whose answer is awaited. */
  stage?: Receipt['stage']
  /** The states that end the wait even if the pane was in them all along. */
  settlesFor: readonly State[]
}

/** Decides, from one look after another, when an agent's turn is over. */
export class Turn {
  #last: Sample | undefined
  #stillSince = 0
  /** `named`: a rule recognised it. `guessed`: the screen changed. */
  #work: 'none' | 'guessed' | 'named'
  #hasBeenUnblocked = false
  #hadAgent: boolean
  #isQueued: boolean

  constructor(private readonly options: TurnOptions) {
    const { stage } = options
    this.#work = stage === 'working' || stage === 'queued' ? 'named' : 'none'
    this.#isQueued = stage === 'queued'
    this.#hadAgent = stage !== undefined
  }

  see(sample: Sample): Ending | undefined {
    this.#note(sample)
    const { state, at } = sample
    const { stage, settlesFor } = this.options
    const isEnough = stage === undefined && settlesFor.includes(state)
    if (state === 'working') return undefined
    if (state === 'none') return this.#hadAgent || isEnough ? 'exited' : undefined
    if (state === 'blocked')
      return stage || this.#hasBeenUnblocked || isEnough ? 'blocked' : undefined

    const stillMs = at - this.#stillSince
    const hasWorked = this.#work !== 'none'
    if (state === 'unknown') return hasWorked && stillMs >= LONG_MS ? 'still' : undefined
    const neededMs = this.#work === 'guessed' || this.#isQueued ? LONG_MS : BRIEF_MS
    return (hasWorked || isEnough) && stillMs >= neededMs ? 'finished' : undefined
  }

  #note(sample: Sample): void {
    const last = this.#last
    const { state, picture, at, hasAnswer, hasDraft, hasStatusFile } = sample
    const hasChanged = last?.picture !== picture
    if (hasChanged || state === 'working') this.#stillSince = at
    if (state !== 'none') this.#hadAgent = true
    if (state !== 'blocked') this.#hasBeenUnblocked = true
    // The turn that a queued message waited for has ended, and its own has begun.
    if (state === 'working' && last?.state === 'idle') this.#isQueued = false

    // Showing the message changes the screen too, and so does a person who starts a draft.
    const seemsToWork = this.options.stage
      ? hasAnswer && !hasDraft
      : !hasStatusFile && hasChanged && last?.state === state && last.hasDraft === hasDraft
    if (state === 'working') this.#work = 'named'
    else if (seemsToWork && this.#work === 'none') this.#work = 'guessed'
    this.#last = sample
  }
}
