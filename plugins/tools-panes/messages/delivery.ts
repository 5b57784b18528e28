import { setTimeout as sleep } from 'node:timers/promises'
import { GangwayError, type Caller } from 'gangway-mcp/plugin'
import { FOLDED_PASTE } from '../agents/composer.js'
import type { Observer, Snapshot } from '../observer.js'
import { noSuchPane } from '../terminals.js'
import { paste, pressEnter, readsKeys } from '../tmux/keyboard.js'
import { digestLines, RECENT_ROWS } from './news.js'
import type { Receipt } from './receipts.js'
import { refusal } from './refusal.js'
import { compose, squeeze } from './text.js'

const POLL_MS = 25
/** Agents take an Enter that comes sooner after a paste as part of it. */
const SETTLE_MS = 300
const STEADY_MS = 100
const APPEAR_MS = 5000
const ENTER_MS = 1500
const ENTERS = 3
const LAST_ENTER_MS = 3000
const START_MS = 300
/** The end of a text is known by this many letters. */
const ENDING_LETTERS = 40
/** Once text is in the composer, a client that goes away must not leave it there. */
const UNSTOPPABLE = new AbortController().signal

export interface Outcome {
  delivery: 'submitted' | 'queued' | 'unconfirmed'
  /** Why it is unconfirmed. */
  detail?: string
  stage: Receipt['stage']
}

/** Types a message into an agent's composer and sends it, or throws before any byte has gone. */
export async function deliver(observer: Observer, paneId: string, message: string, caller: Caller) {
  // The slow questions come first, to leave a dialog little time between the last look and the paste.
  const [first] = await observer.look([paneId], { historyRows: RECENT_ROWS })
  const isReadingKeys = first?.running !== undefined && (await readsKeys(observer.tmux, first.pane))
  const [before] = await observer.lookTwice([paneId], { historyRows: RECENT_ROWS })
  if (!before) throw noSuchPane(paneId)
  const refused = refusal(before, isReadingKeys)
  if (refused) throw refused

  const text = compose(message, caller, before.running?.agent.multiline ?? false)
  const { stage, ...outcome } = await new Delivery(observer, before, text).run()
  const receipt = { paneId, stage, letters: squeeze(text), linesBefore: digestLines(before.lines) }
  return { ...outcome, receipt }
}

class Delivery {
  constructor(
    private readonly observer: Observer,
    private readonly before: Snapshot,
    private readonly text: string,
  ) {}

  async run(): Promise<Outcome> {
    if (!(await this.#paste())) {
      const problem = 'Nothing was sent: the program in this pane changed just then.'
      throw new GangwayError('NO_AGENT', problem, 'Look with read_pane.')
    }
    try {
      return await this.#submit()
    } catch (error) {
      // An error would read as if nothing had been typed.
      if (!(error instanceof GangwayError)) throw error
      return unconfirmed(`The text was pasted, and then: ${error.problem}`)
    }
  }

  async #paste(): Promise<boolean> {
    try {
      return await paste(this.observer.tmux, this.before.pane, this.text, UNSTOPPABLE)
    } catch (error) {
      if (!(error instanceof GangwayError) || error.code !== 'TMUX_FAILED') throw error
      const fix = 'The text may yet be pasted. Look with read_pane before you send it again.'
      throw new GangwayError('OUTCOME_UNKNOWN', error.problem, fix)
    }
  }

  async #submit(): Promise<Outcome> {
    const typed = await this.#untilTyped()
    const obstacle = this.#obstacle(typed)
    if (obstacle) return unconfirmed(`The text was pasted, but Enter was not pressed: ${obstacle}.`)

    // A paste changes the screen too, so a change means work only if it was changing before.
    const wasBusy = isBusy(typed) || [this.before, typed].every(isWorking)
    const hasTaken = (snapshot: Snapshot) =>
      (draftOf(snapshot) === '' && !isBlocked(snapshot)) ||
      (!wasBusy && (isBusy(snapshot) || (isBlocked(snapshot) && !draftOf(snapshot))))

    for (let enters = 1; ; enters++) {
      if (!(await pressEnter(this.observer.tmux, typed.pane, UNSTOPPABLE))) {
        return unconfirmed('The agent left the pane after the text was pasted.')
      }
      const snapshot = await this.#until(hasTaken, enters < ENTERS ? ENTER_MS : LAST_ENTER_MS)
      if (hasTaken(snapshot)) {
        return wasBusy ? { delivery: 'queued', stage: 'queued' } : this.#submitted(snapshot)
      }
      // Enter again only on our own text: on an empty composer, it interrupts Grok's turn.
      const isStillThere = draftOf(snapshot) !== undefined && draftOf(snapshot) === draftOf(typed)
      if (isBlocked(snapshot) || !isStillThere) {
        return unconfirmed('Enter was pressed, but the screen does not show that it was taken.')
      }
      if (enters === ENTERS) return unconfirmed('The text is still in the agent’s composer.')
    }
  }

  /** A turn may be over before a wait begins, so its start is worth a moment's watching. */
  async #submitted(snapshot: Snapshot): Promise<Outcome> {
    // Whatever becomes of the agent now, it has the message.
    const latest = isBusy(snapshot)
      ? snapshot
      : await this.#until(isBusy, START_MS).catch(() => snapshot)
    return { delivery: 'submitted', stage: isBusy(latest) ? 'working' : 'sent' }
  }

  /** Waits until the text has stopped arriving in the composer. */
  async #untilTyped(): Promise<Snapshot> {
    await sleep(SETTLE_MS - STEADY_MS)
    let earlier: Snapshot | undefined
    return this.#until(
      (snapshot) => {
        const isSteady = earlier !== undefined && draftOf(earlier) === draftOf(snapshot)
        earlier = snapshot
        return isBlocked(snapshot) || (isSteady && this.#isShown(snapshot))
      },
      APPEAR_MS,
      STEADY_MS,
    )
  }

  #isShown(snapshot: Snapshot): boolean {
    const draft = draftOf(snapshot)
    const shown = squeeze(draft ?? snapshot.rows.join(''))
    const hasStart = shown.includes(squeeze(this.text.slice(0, this.text.indexOf(')'))))
    const hasEnd = shown.includes(squeeze(this.text).slice(-ENDING_LETTERS))
    if (draft !== undefined) return hasStart || hasEnd || FOLDED_PASTE.test(draft)
    // A long text can push the prompt off the top of the screen. If its start is in view without the
    // prompt, it has gone somewhere else, such as the agent's shell mode.
    return hasEnd && !hasStart
  }

  #obstacle(snapshot: Snapshot): string | undefined {
    if (isBlocked(snapshot)) return 'the agent asked a question just then'
    if (!this.#isShown(snapshot)) return 'it did not appear in the agent’s composer'
    // Keys that came just before the paste would stand before the sender, where `!` is a command.
    const draft = draftOf(snapshot) ?? ''
    const sender = this.text.slice(0, this.text.indexOf('('))
    const starts = [draft.indexOf(sender), draft.search(FOLDED_PASTE)].filter((at) => at >= 0)
    const lead = starts.length > 0 ? draft.slice(0, Math.min(...starts)) : ''
    return lead ? 'someone else typed at the same time' : undefined
  }

  /** The first snapshot that satisfies `isDone`, or the last one in time. */
  async #until(
    isDone: (snapshot: Snapshot) => boolean,
    ms: number,
    pollMs = POLL_MS,
  ): Promise<Snapshot> {
    const deadline = performance.now() + ms
    for (;;) {
      await sleep(pollMs)
      const [snapshot] = await this.observer.look([this.before.pane.paneId], {
        signal: UNSTOPPABLE,
      })
      if (!snapshot || snapshot.running?.pid !== this.before.running?.pid) {
        throw new GangwayError('NO_AGENT', 'the agent left the pane.', '')
      }
      if (isDone(snapshot) || performance.now() > deadline) return snapshot
    }
  }
}

const draftOf = (snapshot: Snapshot) => snapshot.reading.composer?.draft
const isBlocked = (snapshot: Snapshot) => snapshot.verdict.state === 'blocked'
/** By the rules alone, where `isWorking` also counts a screen that has changed. */
const isBusy = (snapshot: Snapshot) => snapshot.reading.verdict.state === 'working'
const isWorking = (snapshot: Snapshot) => snapshot.verdict.state === 'working'

function unconfirmed(why: string): Outcome {
  const detail = `${why} Look with read_pane before you send it again.`
  return { delivery: 'unconfirmed', detail, stage: 'sent' }
}
