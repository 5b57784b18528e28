import { setTimeout as sleep } from 'node:timers/promises'
import { cutText, Type, type Static } from 'gangway-mcp/plugin'
import { State } from '../agents/state.js'
import { noSuchPane } from '../terminals.js'
import { lastThatFit } from '../tools/fields.js'
import { newsSince, RECENT_ROWS } from '../messages/news.js'
import type { Receipt } from '../messages/receipts.js'
import { transcript, type Observer, type Snapshot } from '../observer.js'
import type { Pattern } from './pattern.js'
import { Turn, type Ending, type TurnOptions } from './turn.js'

const POLL_MS = 200
const MATCH_CHARS = 200

export const WaitResult = Type.Object({
  paneId: Type.String(),
  state: State,
  timedOut: Type.Boolean(),
  reason: Type.Enum(['finished', 'blocked', 'exited', 'still', 'pattern', 'timeout']),
  evidence: Type.String(),
  question: Type.Optional(Type.String()),
  match: Type.Optional(Type.String()),
  text: Type.String({ description: 'The screen.' }),
})
export type WaitResult = Static<typeof WaitResult>

export interface WatchOptions extends Pick<TurnOptions, 'settlesFor'> {
  receipt?: Receipt
  pattern?: Pattern
}

/** The wait on one pane. */
export class Watch {
  /** Undefined once the pane has closed. */
  snapshot: Snapshot | undefined
  match: string | undefined
  readonly #turn: Turn
  /** The lines that had scrolled away when the wait began. */
  #past: Set<string> | undefined
  #searched = ''

  constructor(
    readonly paneId: string,
    readonly options: WatchOptions,
  ) {
    this.#turn = new Turn({ settlesFor: options.settlesFor, stage: options.receipt?.stage })
  }

  /** Output can scroll out of view between two looks. */
  get historyRows(): number {
    return this.options.pattern || this.options.receipt ? RECENT_ROWS : 0
  }

  see(snapshot: Snapshot | undefined, at: number): Ending | 'pattern' | undefined {
    this.snapshot = snapshot
    if (!snapshot) return 'exited'
    const { receipt, pattern } = this.options
    const news = receipt && newsSince(receipt, transcript(snapshot))
    const text = pattern && (news?.all ?? this.#recentLines(snapshot)).join('\n')
    if (text && text !== this.#searched) {
      this.#searched = text
      this.match = pattern.find(text)
      if (this.match !== undefined) return 'pattern'
    }
    const { verdict, picture, composer } = snapshot.reading
    const [hasDraft, hasAnswer] = [Boolean(composer?.draft), Boolean(news?.answer.length)]
    return this.#turn.see({ at, state: verdict.state, picture, hasDraft, hasAnswer })
  }

  /** What is on the screen, and what has scrolled off it during the wait. */
  #recentLines({ lines, rows }: Snapshot): string[] {
    const screenStart = Math.max(0, lines.length - rows.length)
    const past = (this.#past ??= new Set(lines.slice(0, screenStart)))
    return lines.filter((line, index) => index >= screenStart || !past.has(line))
  }
}

/** The panes to watch on one computer. */
export interface WatchGroup {
  observer: Observer
  watches: readonly Watch[]
}

/** Polls until the first of the watches ends, or the time is up. There must be at least one. */
export async function firstToEnd(
  groups: readonly WatchGroup[],
  timeoutMs: number,
  signal: AbortSignal,
): Promise<WaitResult> {
  const deadline = performance.now() + timeoutMs
  const watches = groups.flatMap((group) => group.watches)
  for (let looks = 1; ; looks++) {
    const started = performance.now()
    const snapshots = (await Promise.all(groups.map(look))).flat()
    const snapshotOf = new Map(snapshots.map((snapshot) => [snapshot.pane.paneId, snapshot]))
    // A pane that took a message and has closed since is an agent that exited, and no mistake.
    const unknown = watches.find(
      ({ paneId, options }) => !snapshotOf.has(paneId) && !options.receipt,
    )
    if (looks === 1 && unknown) throw noSuchPane(unknown.paneId)

    for (const watch of watches) {
      const reason = watch.see(snapshotOf.get(watch.paneId), started)
      if (reason) return report(watch, reason)
    }
    // It takes two looks to see that a screen is changing.
    const shown =
      watches.find(({ snapshot }) => snapshot?.verdict.state === 'working') ?? watches[0]
    if (shown && looks > 1 && performance.now() >= deadline) return report(shown, 'timeout')
    await sleep(Math.max(POLL_MS / 2, started + POLL_MS - performance.now()), undefined, { signal })
  }
}

function look({ observer, watches }: WatchGroup) {
  const historyRows = Math.max(...watches.map((watch) => watch.historyRows))
  const paneIds = watches.map(({ paneId }) => paneId)
  return observer.look(paneIds, { historyRows })
}

function report({ paneId, snapshot, match }: Watch, reason: WaitResult['reason']): WaitResult {
  return {
    paneId,
    ...(snapshot?.verdict ?? { state: 'none', evidence: 'the pane has closed' }),
    timedOut: reason === 'timeout',
    reason,
    match: match && cutText(match, MATCH_CHARS),
    text: lastThatFit(snapshot?.rows ?? []).join('\n'),
  }
}
