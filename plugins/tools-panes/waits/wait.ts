import { setTimeout as sleep } from 'node:timers/promises'
import { cutText, Type, type Static, type ToolContext } from 'gangway-mcp/plugin'
import type { PaneStatus, Snapshot } from '../protocol.js'
import { maskLines } from '../screen/masked.js'
import { squeeze } from '../screen/text.js'
import { noSuchPane, type Seat, type Terminal } from '../terminals.js'
import { lastThatFit, STATE_FIELDS, stateOf } from '../tools/fields.js'
import { newsSince, transcript } from '../typing/news.js'
import type { Receipt, Receipts } from '../typing/receipts.js'
import type { Pattern } from './pattern.js'
import { replyOf } from './reply.js'
import { sampleOf, Turn, type Ending, type TurnOptions } from './turn.js'

/** How often a wait consults the watcher's copy, which costs no request. */
const TICK_MS = 60
const MATCH_CHARS = 200
const ENDING_LETTERS = 20

export const WaitResult = Type.Object({
  paneId: Type.Optional(Type.String()),
  ...STATE_FIELDS,
  timedOut: Type.Boolean(),
  reason: Type.Enum(['finished', 'blocked', 'exited', 'still', 'pattern', 'timeout']),
  match: Type.Optional(Type.String()),
  text: Type.String({ description: 'The screen, or the reply if no screen shows it.' }),
})
export type WaitResult = Static<typeof WaitResult>

export interface WaitOptions extends Pick<TurnOptions, 'settlesFor'> {
  receipts: Receipts
  after?: string
  pattern?: Pattern
  viewer: Pick<ToolContext, 'mask' | 'mayCall'>
}

export interface Waiting {
  readonly seat: Seat
  /** It names a pane that never was, as far as is known. */
  readonly isMistaken: boolean
  readonly isWorking: boolean
  check(): Promise<Ending | 'pattern' | undefined>
  report(reason: WaitResult['reason']): Promise<WaitResult>
}

/** The wait on one pane. */
export class Wait implements Waiting {
  #receipt: Receipt | undefined
  #turn: Turn | undefined
  #match: string | undefined
  #hasAnswer = false
  /** Its agent when last seen, so that one which has exited is still named. */
  #who: Pick<WaitResult, 'agent' | 'agentId'> | undefined
  /** The picture of the pane when its lines were last read. */
  #read: string | undefined
  /** The lines that had scrolled away when the wait began. */
  #past: Set<string> | undefined

  constructor(
    readonly terminal: Terminal,
    readonly options: WaitOptions,
  ) {}

  get seat(): Seat {
    return this.terminal
  }

  /** A pane that took a message and has closed since is an agent that exited, and no mistake. */
  get isMistaken(): boolean {
    return !this.pane && this.options.after === undefined
  }

  get isWorking(): boolean {
    return this.pane?.state === 'working'
  }

  /** Undefined once it has closed. */
  get pane(): PaneStatus | undefined {
    return this.terminal.watcher.panes?.get(this.terminal.paneId)
  }

  async check(): Promise<Ending | 'pattern' | undefined> {
    if (!this.#turn) await this.#readReceipt()
    const { pane } = this
    if (!pane) return 'exited'
    const { pattern, settlesFor, viewer } = this.options
    const known = this.terminal.agent(viewer)
    if (known) this.#who = { agent: known.name, agentId: known.id }
    if (!this.#turn) {
      const stage = this.#receipt?.stage
      if (stage === 'held') {
        if (pane.state === 'none') return 'exited'
        return pane.state === 'blocked' && !pane.isOutdated ? 'blocked' : undefined
      }
      this.#turn = new Turn({ settlesFor, stage })
    }
    const needsLines = pattern ?? (this.#receipt?.stage === 'sent' && pane.shownState !== 'working')
    if (needsLines && pane.picture !== this.#read) await this.#readLines(pane)
    if (this.#match !== undefined) return 'pattern'
    // Its screen may be a moment behind a channel that tells of its turns and dialogs.
    if (known?.channel?.may?.includes('answer'))
      return this.#turn.see({ ...sampleOf(known), hasAnswer: this.#hasAnswer })
    // A turn may go from rest to a dialog between two polls, and the rest before it is not its end.
    if (pane.isOutdated && pane.shownState !== 'working') return undefined
    const sample = { ...pane, state: pane.shownState, hasAnswer: this.#hasAnswer }
    return this.#turn.see({ ...sample, at: performance.now() })
  }

  async report(reason: WaitResult['reason']): Promise<WaitResult> {
    const { pane, terminal } = this
    const snapshot = pane && (await terminal.watcher.recentLines(terminal.computer, pane))
    const state = stateOf(snapshot && pane, terminal.agent(this.options.viewer))
    const screen = lastThatFit(snapshot ? this.#screen(snapshot) : [], state).join('\n')
    return {
      paneId: terminal.paneId,
      ...this.#who,
      ...state,
      timedOut: reason === 'timeout',
      reason,
      match: this.#match && cutText(this.#match, MATCH_CHARS),
      text: reason === 'finished' ? await this.#withReply(screen) : screen,
    }
  }

  /** A channel may tell of the end of a turn well before the reply has been drawn. */
  async #withReply(screen: string): Promise<string> {
    const { terminal, options } = this
    if (!terminal.agent(options.viewer)?.channel?.may?.includes('answer')) return screen
    const reply = await replyOf(terminal, options.viewer).catch(() => undefined)
    const isDrawn =
      reply === undefined || squeeze(screen).includes(squeeze(reply).slice(-ENDING_LETTERS))
    return isDrawn ? screen : reply
  }

  async #readReceipt(): Promise<void> {
    const { receipts, after } = this.options
    const wasHeld = this.#receipt?.stage === 'held'
    this.#receipt = after === undefined ? undefined : receipts.find(after)
    // The watcher's copy may still show the rest from before a held prompt was typed.
    if (wasHeld && this.#receipt?.stage !== 'held') await this.terminal.status()
  }

  async #readLines(pane: PaneStatus): Promise<void> {
    this.#read = pane.picture
    const snapshot = await this.terminal.watcher.recentLines(this.terminal.computer, pane)
    if (!snapshot) return
    const news = this.#receipt && newsSince(this.#receipt, transcript(snapshot))
    this.#hasAnswer = Boolean(news?.answer.length)
    const { pattern } = this.options
    if (!pattern) return
    // Matching the real text would let a pattern spell a secret out.
    const hidden = this.#linesWithSecrets(snapshot)
    const lines = news?.all ?? this.#recent(snapshot)
    const text = lines.map((line) => hidden.get(line) ?? line).join('\n')
    if (text) this.#match = await pattern.find(text)
  }

  /** A row may hold any part of a secret. So a screen with one is given as its lines, which are whole. */
  #screen(snapshot: Snapshot): string[] {
    const hidden = this.#linesWithSecrets(snapshot)
    const lines = snapshot.lines.slice(-snapshot.rows.length)
    const hasSecret = snapshot.rows.length > 0 && lines.some((line) => hidden.has(line))
    return hasSecret ? lines.map((line) => hidden.get(line) ?? line) : snapshot.rows
  }

  /** Each line that this caller may not see as it is, and its masked form. */
  #linesWithSecrets({ lines }: Snapshot): Map<string, string> {
    const masked = maskLines(lines, this.options.viewer.mask)
    const pairs = lines.map((line, at) => [line, masked[at] ?? ''] as const)
    return new Map(pairs.filter(([line, shown]) => line !== shown))
  }

  /** What is on the screen, and what has scrolled off it during the wait. */
  #recent({ lines, rows }: Snapshot): string[] {
    const screenStart = Math.max(0, lines.length - rows.length)
    const past = (this.#past ??= new Set(lines.slice(0, screenStart)))
    return lines.filter((line, index) => index >= screenStart || !past.has(line))
  }
}

/** Follows the watchers until the first of the waits ends, or the time is up. There must be one. */
export function firstToEnd(waits: readonly Waiting[], timeoutMs: number, signal: AbortSignal) {
  const deadline = performance.now() + timeoutMs
  const computers = new Map(waits.map(({ seat }) => [seat.watcher, seat.computer]))

  async function follow(): Promise<WaitResult> {
    await Promise.all([...computers].map(([watcher, computer]) => watcher.refresh(computer)))
    const unknown = waits.find(({ isMistaken }) => isMistaken)
    if (unknown) throw noSuchPane(unknown.seat.address)
    for (;;) {
      const reasons = await Promise.all(waits.map((wait) => wait.check()))
      for (const [index, wait] of waits.entries()) {
        if (reasons[index]) return wait.report(reasons[index])
      }
      const shown = waits.find(({ isWorking }) => isWorking) ?? waits[0]
      if (shown && performance.now() >= deadline) return shown.report('timeout')
      await sleep(TICK_MS, undefined, { signal })
      // A copy that has stopped changing must not pass for a quiet pane. This throws the reason.
      for (const [watcher, computer] of computers)
        if (!watcher.isLive) await watcher.refresh(computer)
    }
  }

  const releases = [...computers.keys()].map((watcher) => watcher.hurry())
  return follow().finally(() => {
    for (const release of releases) release()
  })
}
