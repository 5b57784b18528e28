import { keepRunning } from 'gangway-mcp/loop'
import type { Computer } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import { PROCESSES, toProcessKind } from '../processes/client.js'
import type { Change, run } from './log-watcher.program.js'
import { BACK_OFF, problemOf, SourceWatcher, type WatcherParts } from './source-watcher.js'

const program = new ProgramClient<typeof run>(new URL('log-watcher.program.cjs', import.meta.url))

/** Tells the registry what one computer's logs show, for as long as one link lasts. */
export class LogWatcher {
  /** Resolves once every source has been read, or has failed. */
  readonly loaded: Promise<unknown>
  readonly #sources: Map<string, SourceWatcher>
  #problem: string | undefined
  /** What is being watched, and the way to start again with other globs. */
  #watching: { globs: string; ended: AbortController } | undefined

  constructor(
    private readonly computer: Computer,
    private readonly parts: WatcherParts,
  ) {
    const watchers = parts.kinds.sources.flatMap((name) => {
      const logs = parts.kinds.logsOf(name)
      return logs ? new SourceWatcher(computer, name, logs, parts, () => this.#checkGlobs()) : []
    })
    this.#sources = new Map(watchers.map((each) => [each.name, each]))
    this.loaded = Promise.all(watchers.map(({ loaded }) => loaded))
  }

  /** Why the copy may be incomplete or out of date. */
  get problems(): string[] {
    const ofSources = [...this.#sources.values()].map(({ problem }) => problem)
    return [...new Set([this.#problem, ...ofSources])].filter((each) => each !== undefined)
  }

  async run(linked: AbortSignal): Promise<void> {
    const sources = [...this.#sources.values()]
    if (sources.length === 0) return
    await Promise.all([
      this.#poll(linked),
      this.#findHomes(linked),
      ...sources.map((each) => each.run(linked)),
    ])
  }

  /** Something else suggests that a kind's agents have changed. */
  listSoon(source: string): void {
    this.#sources.get(source)?.listSoon()
  }

  hurry(hurryMs: number): void {
    if (this.#sources.size === 0) return
    // If this is lost, changes only show a little later.
    program.call(this.computer, 'hurry', hurryMs, { timeoutMs: hurryMs }).catch(() => undefined)
  }

  #poll(linked: AbortSignal): Promise<void> {
    const { computer } = this
    const onEvent = (change: Change) => {
      this.#problem = undefined
      this.#sources.get(change.source)?.notice(change)
    }
    const watch = async (signal: AbortSignal) => {
      for (;;) {
        const [globs, ended] = [await this.#globs(), new AbortController()]
        this.#watching = { globs: JSON.stringify(globs), ended }
        const options = {
          timeoutMs: Infinity,
          signal: AbortSignal.any([signal, ended.signal]),
          onEvent,
        }
        await program.call(computer, 'watch', globs, options).catch((error: unknown) => {
          if (!ended.signal.aborted) throw error
        })
        if (!ended.signal.aborted) return
      }
    }
    const onError = (error: unknown) => {
      this.#problem = `Its agents are not being watched. ${problemOf(error)}`
      for (const each of this.#sources.values()) each.notice({})
      this.parts.log.warn({ err: error, computer: computer.name }, 'the watch on agents ended')
    }
    return keepRunning(watch, { signal: linked, backOff: BACK_OFF, onError })
  }

  /** An agent outside the panes shows where it keeps its files only by its process. */
  async #findHomes(linked: AbortSignal): Promise<void> {
    const { computer, parts } = this
    const kinds = parts.kinds.all
      .filter(({ name, home }) => home && this.#sources.has(name))
      .map((kind) => ({ ...toProcessKind(kind, parts.kinds.dirOf(kind.name)), source: kind.name }))
    if (kinds.length === 0) return
    const watch = (signal: AbortSignal) =>
      PROCESSES.call(computer, 'watchHomes', kinds, {
        timeoutMs: Infinity,
        signal,
        onEvent: (home) => {
          if (parts.kinds.seeHome({ ...home, computer: computer.name })) this.listSoon(home.source)
        },
      })
    const onError = (err: unknown) =>
      parts.log.warn({ err, computer: computer.name }, 'the search for agents’ homes ended')
    await keepRunning(watch, { signal: linked, backOff: BACK_OFF, onError })
  }

  async #globs(): Promise<Record<string, string[]>> {
    const globs: Record<string, string[]> = {}
    for (const [name, { logs }] of this.#sources)
      globs[name] = (await logs.watch?.(this.computer)) ?? []
    return globs
  }

  /** A list may have turned up another folder. */
  async #checkGlobs(): Promise<void> {
    const watching = this.#watching
    if (watching && JSON.stringify(await this.#globs()) !== watching.globs) watching.ended.abort()
  }
}
