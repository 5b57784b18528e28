// The gateway's half of the watcher: a copy of one computer's panes, which every list and wait shares.
import { EventEmitter, once } from 'node:events'
import { isDeepStrictEqual } from 'node:util'
import type { FastifyBaseLogger } from 'fastify'
import { keepRunning, Loop } from 'gangway-mcp/loop'
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import { remember, type Memories, type Memory, type Pane } from './memory.js'
import type { Operations, PaneStatus, Settings, Snapshot, Update } from './protocol.js'

const PROGRAM = new URL('computer/main.program.cjs', import.meta.url)
/** It stays short, since a call that lists the panes waits for the watch. */
const BACK_OFF = { firstMs: 500, longestMs: 2000 }
const UPDATE_MS = 15_000
/** How far back a message and the waits that follow it look. */
export const RECENT_ROWS = 500
const SHARED_LOOK_MS = 150

type RunOptions = Parameters<Computer['run']>[2]

export interface WatcherParts {
  options: Settings
  memories: Memories
  log: FastifyBaseLogger
  /** Hears of all the panes after each change, and is called again later if it throws. */
  onChange: (computer: string, panes: Pane[], turns: EndedTurn[]) => void
}

export interface EndedTurn {
  pane: Pane
  /** The agent as it was just before it became idle. */
  before: Memory
}

export class Watcher {
  /** In tmux's order. It is kept while the computer is away, and is undefined until it is first seen. */
  panes: ReadonlyMap<string, Pane> | undefined
  /** False while `panes` is not being kept up to date. */
  isLive = false

  readonly #events = new EventEmitter().setMaxListeners(0)
  readonly #statuses = new Map<string, PaneStatus>()
  readonly #memories: Map<string, Memory>
  readonly #unsaved = new Set<string>()
  readonly #frozen = new Set<string>()
  readonly #looks = new WeakMap<Pane, { at: number; look: Promise<Snapshot | undefined> }>()
  #paneIds: string[] = []
  #turns: EndedTurn[] = []
  #version = -1
  #link: Computer | undefined
  #waits = 0
  #hurry: AbortController | undefined
  #isStored = true
  /** Stores what could not be stored at once. */
  readonly #storing = new Loop({
    run: () => this.#save(),
    backOff: BACK_OFF,
    onError: (err) =>
      this.parts.log.warn(
        { err, computer: this.name },
        'the state of the panes could not be stored',
      ),
  })

  constructor(
    readonly name: string,
    private readonly parts: WatcherParts,
  ) {
    this.#memories = parts.memories.load(name)
    void this.#storing.start()
  }

  /** Calls computer/main.program.ts. */
  run<Name extends keyof Operations>(
    computer: Computer,
    operation: Name,
    input: Operations[Name][0],
    options?: RunOptions,
  ): Promise<Operations[Name][1]> {
    const request = { operation, input, computer: this.name, options: this.parts.options }
    return computer.run(PROGRAM, request, options)
  }

  /** Keeps the copy up to date for as long as a link lasts. */
  async follow(computer: Computer, signal: AbortSignal): Promise<void> {
    this.#link = computer
    this.#version = -1
    this.#setPace()
    const onEvent = (update: unknown) => this.#apply(update as Update)
    // Whoever asks for the panes after a failure meets the same error, and `status` shows it.
    const watch = () =>
      this.run(computer, 'watch', {}, { timeoutMs: Infinity, onEvent }).finally(() => {
        if (this.#link === computer) this.isLive = false
      })
    await keepRunning(watch, { signal, backOff: BACK_OFF })
  }

  /** The panes as they are now, in one round trip. */
  async refresh(computer: Computer, options?: RunOptions): Promise<ReadonlyMap<string, Pane>> {
    const version = await this.run(computer, 'refresh', {}, options)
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
  recentLines(computer: Computer, pane: Pane): Promise<Snapshot | undefined> {
    const known = this.#looks.get(pane)
    if (known && performance.now() - known.at < SHARED_LOOK_MS) return known.look
    const input = { paneIds: [pane.paneId], historyRows: RECENT_ROWS }
    const look = this.run(this.#link ?? computer, 'look', input).then(([snapshot]) => snapshot)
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

  /** Changes what is remembered of a pane. If that cannot be stored, it throws. */
  amend(paneId: string, changes: Partial<Memory>): void {
    const known = this.#memories.get(paneId)
    if (!known) return
    this.parts.memories.save(this.name, paneId, { ...known, ...changes })
    this.#memories.set(paneId, { ...known, ...changes })
  }

  /** Ends a dialog's appearance, or a turn, whose end the watcher may not have seen. */
  forget(paneId: string, part: 'appearance' | 'turn'): void {
    const known = this.#memories.get(paneId)
    if (known) this.#keep(paneId, { ...known, [part]: undefined })
  }

  stop(): void {
    void this.#storing.stop()
  }

  #setPace(): void {
    this.#hurry?.abort()
    if (this.#waits === 0 || !this.#link) return
    const { signal } = (this.#hurry = new AbortController())
    this.run(this.#link, 'hurry', {}, { timeoutMs: Infinity, signal }).catch(() => undefined)
  }

  #apply({ version, paneIds, changed }: Update): void {
    this.isLive = true
    this.#version = version
    for (const status of changed) this.#statuses.set(status.paneId, status)
    if (paneIds) this.#paneIds = paneIds
    if (paneIds || changed.length > 0) this.#publish(changed.map(({ paneId }) => paneId))
    this.#events.emit('update')
  }

  #publish(changedIds: readonly string[]): void {
    const changed = new Set(changedIds)
    const panes = new Map<string, Pane>()
    let isNews = this.panes?.size !== this.#paneIds.length
    for (const paneId of this.#paneIds) {
      const [known, status] = [this.panes?.get(paneId), this.#statuses.get(paneId)]
      const isDue = !known || (changed.has(paneId) && !this.#frozen.has(paneId))
      const pane = isDue && status ? this.#note(status) : known
      if (pane) panes.set(paneId, pane)
      isNews ||= !known || gist(known) !== gist(pane)
    }
    for (const paneId of this.#statuses.keys())
      if (!panes.has(paneId)) this.#statuses.delete(paneId)
    for (const paneId of this.#memories.keys())
      if (!panes.has(paneId)) this.#keep(paneId, undefined)
    this.panes = panes
    if (isNews || this.#unsaved.size > 0) this.#store()
  }

  #note(status: PaneStatus): Pane {
    const before = this.#memories.get(status.paneId)
    const pane = remember(status, before, Date.now())
    if (before?.turn && before.run === pane.run && pane.state === 'idle') {
      this.#turns.push({ pane, before })
    }
    const memory = pane.agent ? pane.memory : undefined
    if (!isDeepStrictEqual(memory, before)) this.#keep(pane.paneId, memory)
    return pane
  }

  #keep(paneId: string, memory: Memory | undefined): void {
    if (memory) this.#memories.set(paneId, memory)
    else this.#memories.delete(paneId)
    this.#unsaved.add(paneId)
  }

  /** Reading goes on while the database is full or locked. */
  #store(): void {
    if (!this.#isStored) return
    this.#isStored = false
    try {
      this.#save()
    } catch {
      this.#storing.wake()
    }
  }

  /** Memories go first, so no need is raised twice. */
  #save(): void {
    const { memories, onChange } = this.parts
    if (this.#isStored) return
    for (const paneId of this.#unsaved) memories.save(this.name, paneId, this.#memories.get(paneId))
    this.#unsaved.clear()
    onChange(this.name, [...(this.panes?.values() ?? [])], this.#turns)
    this.#turns = []
    this.#isStored = true
  }
}

/** What a pane's needs are made from. */
function gist(pane: Pane | undefined): string {
  return [pane?.state, pane?.questionId, pane?.sessionId, pane?.failure].join()
}
