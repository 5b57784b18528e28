import { setTimeout as sleep } from 'node:timers/promises'
import { findAgents, areInForeground, type RunningAgent } from './agents/foreground.js'
import {
  readScreen,
  seemsAtRest,
  verdictSince,
  type Reading,
  type Verdict,
} from './agents/state.js'
import type { Agent } from './agents/rules.js'
import { parseId } from './tmux/ids.js'
import { capturePanes, type Capture, type Pane } from './tmux/panes.js'
import { parseLines, parseRows } from './tmux/screen.js'
import type { Tmux } from './tmux/server.js'

/** Longer than a frame of a spinner. */
const SECOND_LOOK_MS = 200
/** How often a pane with no agent is searched for one that a script has started since. */
const SEARCH_AGAIN_MS = 5000

/** One look at one pane. */
export interface Snapshot {
  pane: Pane
  running: RunningAgent | undefined
  /** What the rules make of this look alone. */
  reading: Reading
  /** The same, unless the screen has changed since the look before. */
  verdict: Verdict
  /** The visible rows, down to the last that is not blank. */
  rows: string[]
  /** If history was asked for: that and then the screen, with wrapped rows joined. */
  lines: string[]
}

export interface LookOptions {
  historyRows?: number
  /** Default: the call's own. */
  signal?: AbortSignal
}

interface Occupancy {
  occupant: string
  running: RunningAgent | undefined
  foundAt: number
}

/** Looks at the panes of one computer, for the length of one call. */
export class Observer {
  readonly #occupancy = new Map<string, Occupancy>()
  readonly #readings = new Map<string, Reading>()
  #capturedAt = 0

  constructor(
    readonly tmux: Tmux,
    private readonly agents: readonly Agent[],
  ) {}

  /** Panes that have closed are left out. */
  async look(paneIds: readonly string[], { historyRows = 0, signal }: LookOptions = {}) {
    const wanted = new Set(paneIds)
    const targets = [...wanted].flatMap((paneId) => parseId(paneId, 'pane')?.target ?? [])
    const captured = await capturePanes(this.tmux, targets, { historyRows, signal })
    this.#capturedAt = performance.now()
    // After tmux has restarted, the same target is another pane.
    const captures = captured.filter(({ pane }) => wanted.has(pane.paneId))
    await this.#identify(captures.map(({ pane }) => pane))
    return captures.map((capture) => this.#see(capture))
  }

  /** Like `look`, but looks again if any agent seems at rest, to see whether its screen changes. */
  async lookTwice(paneIds: readonly string[], options?: LookOptions): Promise<Snapshot[]> {
    const snapshots = await this.look(paneIds, options)
    if (!snapshots.some(({ verdict }) => seemsAtRest(verdict))) return snapshots
    await sleep(Math.max(0, this.#capturedAt + SECOND_LOOK_MS - performance.now()))
    return this.look(paneIds, options)
  }

  async #identify(panes: readonly Pane[]): Promise<void> {
    if (await this.#areUnchanged(panes)) return
    const pids = panes.filter(({ isDead }) => !isDead).map(({ pid }) => pid)
    const found = await findAgents(this.tmux.computer, pids, this.agents)
    for (const { paneId, occupant, pid } of panes) {
      this.#occupancy.set(paneId, { occupant, running: found.get(pid), foundAt: performance.now() })
    }
  }

  /** Spares most looks a search through every process. */
  async #areUnchanged(panes: readonly Pane[]): Promise<boolean> {
    const pids: number[] = []
    for (const { paneId, occupant } of panes) {
      const known = this.#occupancy.get(paneId)
      if (known?.occupant !== occupant) return false
      if (known.running) pids.push(known.running.pid)
      else if (performance.now() - known.foundAt > SEARCH_AGAIN_MS) return false
    }
    return pids.length === 0 || areInForeground(this.tmux.computer, pids)
  }

  #see({ pane, styled, plain }: Capture): Snapshot {
    const { running } = this.#occupancy.get(pane.paneId) ?? {}
    const rows = parseRows(styled)
    const reading = readScreen({ ...pane, rows }, running)
    const verdict = verdictSince(this.#readings.get(pane.paneId), reading)
    this.#readings.set(pane.paneId, reading)
    const shown = rows.slice(0, rows.findLastIndex(({ text }) => text) + 1).map(({ text }) => text)
    return { pane, running, reading, verdict, rows: shown, lines: parseLines(plain) }
  }
}

/** How many of a snapshot's last lines the program is likely to draw over. */
export function liveLines({ pane, reading, rows }: Snapshot): number {
  if (pane.isFullScreen) return rows.length
  // The line above the composer is its border, or blank.
  return reading.composer ? rows.length - Math.max(0, reading.composer.start - 1) : 0
}

/** A snapshot's lines above the composer: what has been said, and not what is being typed. */
export function transcript({ reading, rows, lines }: Snapshot): string[] {
  if (!reading.composer) return lines
  const opening = rows[reading.composer.start] ?? ''
  const at = lines.findLastIndex((line) => line.startsWith(opening))
  return at < 0 ? lines : lines.slice(0, at)
}
