import { existsSync, watch, type FSWatcher } from 'node:fs'
import { basename, dirname } from 'node:path'
import type { AgentProcesses } from '../processes/agent-processes.js'
import { filesIn, type Machine } from '../processes/files.js'
import type { Run } from '../processes/runs.js'
import { LogFollower, type Reader } from './log-follower.js'

/** How soon a watch is tried again that the system has refused, as when it has none left. */
const RETRY_MS = 2000

export interface Surroundings {
  machine: Machine
  processes: AgentProcesses
  /** Gangway's own folder for this kind, on this computer. */
  ownFolder: string
  /** Has the channel look again, at once or within so many milliseconds. */
  wake: (ms?: number) => void
}

/** One home of a kind, and the means to follow it. What a look does not ask for again is let go. */
export class Site {
  readonly #kept = new Map<string, { value: unknown; close?: () => void; isUsed: boolean }>()

  constructor(
    readonly home: string,
    readonly around: Surroundings,
  ) {}

  /** The runs that keep their files here, as of the last search. */
  async runs(): Promise<Run[]> {
    const { processes } = this.around
    const places = await Promise.all(processes.runs.map((run) => processes.placeOf(run)))
    return processes.runs.filter((_, at) => places[at]?.home === this.home)
  }

  /** Looks again when this file, or one in this folder, comes or changes. Call it before you read. */
  watch(path: string): void {
    const key = `watch ${path}`
    const forget = () => {
      this.#kept.get(key)?.close?.()
      this.#kept.delete(key)
    }
    const onChange = (isReplaced: boolean) => {
      if (isReplaced) forget()
      this.around.wake()
    }
    try {
      this.keep(
        key,
        () => watchOrAwait(path, onChange),
        (watcher) => watcher.close(),
      )
    } catch {
      this.around.wake(RETRY_MS)
    }
  }

  /** The log at this path, read on from where the last look left it. */
  follow<Told extends Reader>(path: string, begin: () => Told): LogFollower<Told> {
    return this.keep(`log ${path}`, () => new LogFollower(path, begin))
  }

  /** The first path in the home that fits a glob. Once it is found, it is not looked for again. */
  async find(glob: string): Promise<string | undefined> {
    const found = this.keep<{ path?: string }>(`path ${glob}`, () => ({}))
    found.path ??= (await filesIn(this.home, glob, this.around.machine)).sort().at(-1)
    return found.path
  }

  /** The same value for as long as every look asks for it. */
  keep<Value>(key: string, make: () => Value, close?: (value: Value) => void): Value {
    const known = this.#kept.get(key)
    // A key is only ever used with one type.
    const value = known ? (known.value as Value) : make()
    this.#kept.set(key, { value, close: () => close?.(value), isUsed: true })
    return value
  }

  /** Lets go of what has not been asked for since the last time. */
  sweep(): void {
    for (const [key, kept] of this.#kept) {
      if (!kept.isUsed) kept.close?.()
      if (!kept.isUsed) this.#kept.delete(key)
      kept.isUsed = false
    }
  }

  close(): void {
    for (const { close } of this.#kept.values()) close?.()
    this.#kept.clear()
  }
}

/** For a path that is not there yet, it watches the nearest folder that is. `isReplaced` means: watch it anew. */
function watchOrAwait(path: string, onChange: (isReplaced: boolean) => void): FSWatcher {
  let [watched, awaited]: [string, string | undefined] = [path, undefined]
  while (!existsSync(watched)) [watched, awaited] = [dirname(watched), watched]
  const watcher = watch(watched, (event, name) => {
    // The watch of something that has been removed would hear nothing of its successor.
    const isReplaced =
      event === 'rename' && [watched, awaited ?? ''].some((each) => basename(each) === name)
    if (isReplaced || awaited === undefined) onChange(isReplaced)
  })
  if (awaited !== undefined && existsSync(awaited)) setImmediate(onChange, true)
  return watcher.on('error', () => onChange(true))
}
