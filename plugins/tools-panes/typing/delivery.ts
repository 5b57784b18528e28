import { setTimeout as sleep } from 'node:timers/promises'
import { GangwayError } from 'gangway-mcp/plugin'
import type { Guard, Snapshot } from '../protocol.js'
import { FOLDED_PASTE } from '../screen/composer.js'
import type { Agent } from '../screen/rules.js'
import { OPENING, squeeze } from '../screen/text.js'
import { noSuchPane, type Terminal, type Terminals } from '../terminals.js'
import { RECENT_ROWS } from '../watcher.js'
import { erase } from './interrupt.js'
import { digestLines } from './news.js'
import type { Receipt } from './receipts.js'
import { refusal } from './refusal.js'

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
/** And the start of one that has no sender's prefix, by this many characters. */
const OPENING_CHARS = 12

export interface Outcome {
  delivery: 'submitted' | 'queued' | 'unconfirmed'
  /** Why it is unconfirmed. */
  detail?: string
}

interface Attempt extends Outcome {
  stage: Receipt['stage']
  /** A dialog opened over the pasted text, and Enter was not pressed. */
  metDialog?: boolean
}

/**
 * Types a message into an agent's composer and sends it, or throws before any byte has gone.
 * `write` gives the text, and is called only once the agent is ready for it.
 */
export async function deliver(
  terminals: Terminals,
  terminal: Terminal,
  write: (agent: Agent) => string,
  { replaceDraft = false } = {},
) {
  const { paneId } = terminal
  const status = await terminal.status()
  const before = await terminal.look({ historyRows: RECENT_ROWS, thorough: true })
  if (!before) throw noSuchPane(paneId)
  const agent = terminals.rules(before.agent)
  const erased = (replaceDraft && draftOf(before)) || undefined
  const refused = refusal(before, agent)
  if (refused && !(erased && refused.code === 'PANE_HAS_DRAFT')) throw refused
  if (!agent) throw noSuchPane(paneId)

  const text = write(agent)
  if (erased && !(await erase(terminal, before.run, erased, ['C-e']))) {
    const problem = `Nothing was sent: the draft could not all be erased. It was:\n\n${erased}\n\n`
    throw new GangwayError('PANE_HAS_DRAFT', problem, 'A person must clear it. read_pane shows it.')
  }
  // A paste changes the screen too, so a changing screen means work only if it was changing before.
  const wasChanging = status?.state === 'working' && status.shownState !== 'working'
  const delivery = new Delivery(terminal, before.run, text, wasChanging)
  const { stage, metDialog, ...outcome } = await delivery.run()
  const receipt = { paneId, stage, letters: squeeze(text), linesBefore: digestLines(before.lines) }
  return { outcome: { ...outcome, erased }, receipt, metDialog }
}

class Delivery {
  constructor(
    private readonly terminal: Terminal,
    private readonly agentRun: string | undefined,
    private readonly text: string,
    private readonly wasChanging: boolean,
  ) {}

  async run(): Promise<Attempt> {
    const guard: Guard = { run: this.agentRun, states: ['idle', 'working'], draft: '' }
    if (!(await this.terminal.type({ paste: this.text }, guard))) {
      const now = await this.terminal.look()
      const isAsking = now?.run === this.agentRun && now?.reading.state === 'blocked'
      const code = now?.run === this.agentRun ? 'PANE_UNKNOWN' : 'NO_AGENT'
      const problem = 'Nothing was sent: the pane changed just then.'
      throw new GangwayError(isAsking ? 'PANE_BLOCKED' : code, problem, 'Look with read_pane.')
    }
    try {
      return await this.#submit()
    } catch (error) {
      // An error would read as if nothing had been typed.
      if (!(error instanceof GangwayError)) throw error
      return unconfirmed(`The text was pasted, and then: ${error.problem}`)
    }
  }

  async #submit(): Promise<Attempt> {
    const typed = await this.#untilTyped()
    const obstacle = this.#obstacle(typed)
    if (obstacle) return withoutEnter(obstacle, typed)

    const wasBusy = isBusy(typed) || this.wasChanging
    // A slash command may put a view of its own in the composer's place.
    const hasRun = (snapshot: Snapshot) =>
      this.text.startsWith('/') && draftOf(snapshot) === undefined
    const hasTaken = (snapshot: Snapshot) =>
      hasRun(snapshot) ||
      (draftOf(snapshot) === '' && !isBlocked(snapshot)) ||
      (!wasBusy && (isBusy(snapshot) || (isBlocked(snapshot) && !draftOf(snapshot))))

    for (let enters = 1; ; enters++) {
      const guard: Guard = {
        run: this.agentRun,
        states: ['idle', 'working', 'unknown'],
        draft: draftOf(typed),
      }
      const isPressed = await this.terminal.type({ keys: ['Enter'] }, guard)
      // Before a second Enter, the agent may have taken the text after all.
      if (!isPressed && enters === 1)
        return withoutEnter('the pane changed just then', await this.terminal.look())
      const snapshot = await this.#until(hasTaken, enters < ENTERS ? ENTER_MS : LAST_ENTER_MS)
      if (hasTaken(snapshot)) {
        return wasBusy ? { delivery: 'queued', stage: 'queued' } : this.#submitted(snapshot)
      }
      // Enter again only on our own text: on an empty composer, it may interrupt the turn.
      const isStillThere = draftOf(snapshot) !== undefined && draftOf(snapshot) === draftOf(typed)
      if (isBlocked(snapshot) || !isStillThere) {
        return unconfirmed('Enter was pressed, but the screen does not show that it was taken.')
      }
      if (enters === ENTERS) return unconfirmed('The text is still in the agent’s composer.')
    }
  }

  /** A turn may be over before a wait begins, so its start is worth a moment's watching. */
  async #submitted(snapshot: Snapshot): Promise<Attempt> {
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
    const hasStart = shown.includes(squeeze(this.#opening(')')))
    const hasEnd = shown.includes(squeeze(this.text).slice(-ENDING_LETTERS))
    if (draft !== undefined) return hasStart || hasEnd || FOLDED_PASTE.test(draft)
    // A long text can push the prompt off the top of the screen. If its start is in view without the
    // prompt, it has gone somewhere else, such as the agent's shell mode.
    return hasEnd && (!hasStart || this.text.startsWith('!'))
  }

  /** Its sender's prefix, up to a bracket. */
  #opening(bracket: '(' | ')'): string {
    const { text } = this
    const isSigned = text.startsWith(OPENING) && text.includes(bracket)
    return isSigned
      ? text.slice(0, text.indexOf(bracket))
      : (text.slice(0, OPENING_CHARS).split(/\s/)[0] ?? '')
  }

  #obstacle(snapshot: Snapshot): string | undefined {
    if (isBlocked(snapshot)) return 'the agent asked a question just then'
    if (!this.#isShown(snapshot)) return 'it did not appear in the agent’s composer'
    // Keys that came just before the paste would stand before the sender, where `!` is a command.
    const draft = draftOf(snapshot) ?? ''
    const starts = [draft.indexOf(this.#opening('(')), draft.search(FOLDED_PASTE)].filter(
      (at) => at >= 0,
    )
    const lead = starts.length > 0 ? draft.slice(0, Math.min(...starts)) : ''
    return lead ? 'someone else typed at the same time' : undefined
  }

  async #until(isDone: (snapshot: Snapshot) => boolean, ms: number, pollMs?: number) {
    const snapshot = await this.terminal.until(this.agentRun, isDone, ms, pollMs)
    if (!snapshot) throw new GangwayError('NO_AGENT', 'the agent left the pane.', '')
    return snapshot
  }
}

const draftOf = (snapshot: Snapshot) => snapshot.reading.composer?.draft
const isBlocked = (snapshot: Snapshot) => snapshot.reading.state === 'blocked'
const isBusy = (snapshot: Snapshot) => snapshot.reading.state === 'working'

function withoutEnter(why: string, now: Snapshot | undefined): Attempt {
  const attempt = unconfirmed(`The text was pasted, but Enter was not pressed: ${why}.`)
  return { ...attempt, metDialog: now && isBlocked(now) }
}

function unconfirmed(why: string): Attempt {
  const detail = `${why} Look with read_pane before you send it again.`
  return { delivery: 'unconfirmed', detail, stage: 'sent' }
}
