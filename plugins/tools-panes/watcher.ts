// The gateway's half of the watcher: a copy of one computer's panes, which every list and wait shares.
import { EventEmitter, once } from 'node:events'
import type { Agents, KnownAgent, TerminalFeed, TerminalReport } from 'gangway-mcp/agents'
import { keepRunning } from 'gangway-mcp/loop'
import { GangwayError, type Computer, type ToolContext } from 'gangway-mcp/plugin'
import { ProgramClient, type RunOptions } from 'gangway-mcp/program'
import type { run } from './computer/main.program.js'
import type { PaneStatus, Settings, Snapshot, Update } from './protocol.js'
import { toReport } from './report.js'

const PROGRAM = new URL('computer/main.program.cjs', import.meta.url)
/** It stays short, since a call that lists the panes waits for the watch. */
const BACK_OFF = { firstMs: 500, longestMs: 2000 }
const UPDATE_MS = 15_000
/** How far back a message and the waits that follow it look. */
export const RECENT_ROWS = 500
const SHARED_LOOK_MS = 150

export interface WatcherParts {
  options: Settings
  feed: TerminalFeed
  registry: Agents
}

export class Watcher {
  /** In tmux's order. It is kept while the computer is away, and is undefined until it is first seen. */
  panes: ReadonlyMap<string, PaneStatus> | undefined
  /** False while `panes` is not being kept up to date. */
  isLive = false
  readonly program: ProgramClient<typeof run>

  readonly #events = new EventEmitter().setMaxListeners(0)
  readonly #statuses = new Map<string, { status: PaneStatus; at: number }>()
  readonly #frozen = new Set<string>()
  readonly #looks = new WeakMap<PaneStatus, { at: number; look: Promise<Snapshot | undefined> }>()
  #paneIds: string[] = []
  #version = -1
  #link: Computer | undefined
  #waits = 0
  #hurry: AbortController | undefined

  constructor(
    readonly name: string,
    private readonly parts: WatcherParts,
  ) {
    this.program = new ProgramClient(PROGRAM, { ...parts.options, computer: name })
  }

  get registry(): Agents {
    return this.parts.registry
  }

  /** Keeps the copy up to date for as long as a link lasts. */
  async follow(computer: Computer, signal: AbortSignal): Promise<void> {
    this.#link = computer
    this.#version = -1
    this.#setPace()
    const onEvent = (update: Update) => this.#apply(update)
    // Whoever asks for the panes after a failure meets the same error, and `status` shows it.
    const watch = () =>
      this.program
        .call(computer, 'watch', undefined, { timeoutMs: Infinity, onEvent })
        .finally(() => {
          if (this.#link === computer) this.isLive = false
        })
    await keepRunning(watch, { signal, backOff: BACK_OFF })
  }

  /** The panes as they are now, in one round trip. */
  async refresh(
    computer: Computer,
    options?: RunOptions,
  ): Promise<ReadonlyMap<string, PaneStatus>> {
    const version = await this.program.call(computer, 'refresh', undefined, options)
    const signal = AbortSignal.timeout(UPDATE_MS)
    while (!this.panes || this.#version < version) {
      await once(this.#events, 'update', { signal }).catch(() => {
        const problem = `The panes of ${this.name} could not be read in time.`
        throw new GangwayError('TIMED_OUT', problem, 'Try again. Or call status.')
      })
    }
    return this.panes
  }

  /** Has the computer polled more often, until the function that this returns is called. */
  hurry(): () => void {
    if (++this.#waits === 1) this.#setPace()
    return () => {
      if (--this.#waits === 0) this.#setPace()
    }
  }

  /** A pane's screen and recent lines. All the waits that saw the same change share one request. */
  recentLines(computer: Computer, pane: PaneStatus): Promise<Snapshot | undefined> {
    const known = this.#looks.get(pane)
    if (known && performance.now() - known.at < SHARED_LOOK_MS) return known.look
    const input = { paneIds: [pane.paneId], historyRows: RECENT_ROWS }
    const look = this.program
      .call(this.#link ?? computer, 'look', input)
      .then(([snapshot]) => snapshot)
    this.#looks.set(pane, { at: performance.now(), look })
    return look
  }

  /** Others see the pane as it is now until `work` is done, and not the steps of an answer. */
  async frozen<Result>(paneId: string, work: () => Promise<Result>): Promise<Result> {
    this.#frozen.add(paneId)
    try {
      return await work()
    } finally {
      this.#frozen.delete(paneId)
      this.#publish([paneId])
    }
  }

  agentIn(paneId: string, viewer?: Pick<ToolContext, 'mayCall'>): KnownAgent | undefined {
    return this.parts.registry.inPane(this.name, paneId, viewer)
  }

  /** See `TerminalFeed`. Call these two while the pane is frozen. */
  spendQuestion(paneId: string): void {
    this.parts.feed.spendQuestion(this.name, paneId)
  }

  forget(paneId: string, part: 'appearance' | 'turn'): void {
    this.parts.feed.forget(this.name, paneId, part)
  }

  #setPace(): void {
    this.#hurry?.abort()
    if (this.#waits === 0 || !this.#link) return
    const { signal } = (this.#hurry = new AbortController())
    this.program
      .call(this.#link, 'hurry', undefined, { timeoutMs: Infinity, signal })
      .catch(() => undefined)
  }

  #apply({ version, at, paneIds, changed }: Update): void {
    this.isLive = true
    this.#version = version
    for (const status of changed) this.#statuses.set(status.paneId, { status, at })
    if (paneIds) this.#paneIds = paneIds
    if (paneIds || changed.length > 0) this.#publish(changed.map(({ paneId }) => paneId))
    this.#events.emit('update')
  }

  #publish(changedIds: readonly string[]): void {
    const changed = new Set(changedIds)
    const panes = new Map<string, PaneStatus>()
    const reports: TerminalReport[] = []
    for (const paneId of this.#paneIds) {
      const [known, seen] = [this.panes?.get(paneId), this.#statuses.get(paneId)]
      const isDue = !known || (changed.has(paneId) && !this.#frozen.has(paneId))
      const pane = isDue ? seen?.status : known
      if (pane) panes.set(paneId, pane)
      const report = isDue && seen && toReport(seen.status, seen.at)
      if (report) reports.push(report)
    }
    for (const paneId of this.#statuses.keys())
      if (!panes.has(paneId)) this.#statuses.delete(paneId)
    this.panes = panes
    const withAgents = [...panes.values()].filter(({ agent }) => agent).map(({ paneId }) => paneId)
    this.parts.feed.report(this.name, withAgents, reports)
  }
}
