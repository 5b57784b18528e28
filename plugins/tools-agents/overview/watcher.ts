import { setTimeout as sleep } from 'node:timers/promises'
import type { FastifyBaseLogger } from 'fastify'
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import type { Roster } from '../roster/roster.js'
import { MESSAGES_KEPT, toStatus, type Status } from '../roster/statuses.js'
import type { Agent, AgentSource, Recent } from '../sources/source.js'
import type { Change } from './watcher.program.js'

const PROGRAM = new URL('watcher.program.cjs', import.meta.url)
/** Of each source on each computer, this many of the most recently active have a status. */
export const AGENTS_WATCHED = 200
const DAY_MS = 86_400_000
/** The logs of an agent that has been quiet for longer are not read. */
export const RECENT_MS = 7 * DAY_MS
/** How often programs are checked for having ended, and what failed is tried again. */
const TICK_MS = 15_000
/** A change to a known agent's file is read at once. The whole list, which costs more, follows after this. */
const RELIST_MS = 30_000
const RESTART_MS = 3000
const READS_AT_ONCE = 8
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi

export interface WatcherParts {
  roster: Roster
  log: FastifyBaseLogger
  onChange: (computer: string) => void
}

/** Keeps the gateway's copy of one computer's agents up to date, for as long as one link lasts. */
export class Watcher {
  /** Resolves once every source has been read, or has failed. */
  readonly loaded: Promise<unknown>
  readonly #sources: Map<string, SourceWatcher>
  #problem: string | undefined

  constructor(
    private readonly computer: Computer,
    private readonly parts: WatcherParts,
  ) {
    const watchers = parts.roster.sources.map((each) => new SourceWatcher(computer, each, parts))
    this.#sources = new Map(watchers.map((each) => [each.source.name, each]))
    this.loaded = Promise.all(watchers.map(({ loaded }) => loaded))
  }

  /** Why the copy may be incomplete or out of date. */
  get problems(): string[] {
    const ofSources = [...this.#sources.values()].map(({ problem }) => problem)
    return [...new Set([this.#problem, ...ofSources])].filter((each) => each !== undefined)
  }

  async run(linked: AbortSignal): Promise<void> {
    const sources = [...this.#sources.values()]
    await Promise.all([this.#poll(linked), ...sources.map((each) => each.run(linked))])
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const onEvent = (event: unknown) => {
      const { source, paths } = event as Change
      this.#problem = undefined
      this.#sources.get(source)?.notice(paths)
    }
    for (;;) {
      try {
        const globs: Record<string, string[]> = {}
        for (const [name, { source }] of this.#sources)
          globs[name] = (await source.watch?.(this.computer)) ?? []
        await this.computer.run(PROGRAM, globs, { timeoutMs: Infinity, signal, onEvent })
      } catch (error) {
        if (signal.aborted) return
        this.#problem = `Its agents are not being watched. ${problemOf(error)}`
        for (const each of this.#sources.values()) each.notice(undefined)
        this.parts.log.warn(
          { err: error, computer: this.computer.name },
          'the watch on agents ended',
        )
      }
      await sleep(RESTART_MS, undefined, { signal })
    }
  }
}

/** Reads one source's agents again when their files change. */
class SourceWatcher {
  readonly loaded: Promise<void>
  problem: string | undefined = 'Its agents are still being read.'
  #onLoaded = (): void => undefined
  #wake = (): void => undefined
  /** By id, as listed and described. */
  #watched = new Map<string, Agent>()
  readonly #stale = new Set<string>()
  #listAt = Infinity
  #hasNews = false

  constructor(
    private readonly computer: Computer,
    readonly source: AgentSource,
    private readonly parts: WatcherParts,
  ) {
    this.loaded = new Promise((resolve) => (this.#onLoaded = resolve))
  }

  /** A file with an agent's UUID in its path is that agent's. Any other may change the list. */
  notice(paths: string[] | undefined): void {
    let needsList = paths === undefined
    for (const path of paths ?? []) {
      const agent = path
        .match(UUID)
        ?.map((id) => this.#watched.get(id))
        .find(Boolean)
      if (agent) this.#stale.add(agent.id)
      needsList ||= agent?.name === undefined
    }
    if (paths === undefined) for (const id of this.#watched.keys()) this.#stale.add(id)
    this.#listIn(needsList ? 0 : RELIST_MS)
    this.#hasNews = true
    this.#wake()
  }

  /** The first read waits for the first `notice`, so that no change falls between the two. */
  async run(signal: AbortSignal): Promise<void> {
    for (let milliseconds = Infinity; ; milliseconds = TICK_MS) {
      const woken = new Promise<void>((resolve) => (this.#wake = resolve))
      if (!this.#hasNews) await pTimeout(woken, { milliseconds, signal, message: false })
      this.#hasNews = false
      try {
        this.problem = await this.#refresh()
      } catch (error) {
        signal.throwIfAborted()
        if (!(error instanceof GangwayError))
          this.parts.log.warn({ err: error, source: this.source.name }, 'agents could not be read')
        this.problem = `${this.source.name}: ${problemOf(error)}`
        this.#listIn(0)
      } finally {
        this.#onLoaded()
      }
      this.parts.onChange(this.computer.name)
    }
  }

  #listIn(ms: number): void {
    this.#listAt = Math.min(this.#listAt, performance.now() + ms)
  }

  /** Resolves to what a reader should be warned of. */
  async #refresh(): Promise<string | undefined> {
    const { statuses } = this.parts.roster
    const kept = statuses.of(this.computer.name, this.source.name)
    const changes = new Map<string, Status | undefined>()
    const isListing = this.#listAt <= performance.now()
    if (isListing) await this.#list()
    for (const id of kept.keys()) if (!this.#watched.has(id)) changes.set(id, undefined)

    const stale = [...this.#stale].flatMap((id) => this.#watched.get(id) ?? [])
    this.#stale.clear()
    let unread: string | undefined
    const readNext = async () => {
      for (let agent = stale.pop(); agent; agent = stale.pop()) {
        try {
          const recent = await this.#read(agent, isListing)
          changes.set(agent.id, toStatus(agent, recent, kept.get(agent.id)))
        } catch (error) {
          this.#stale.add(agent.id)
          unread = `${agent.name ?? agent.id} could not be read: ${problemOf(error)}`
        }
      }
    }
    await Promise.all(Array.from({ length: READS_AT_ONCE }, readNext))

    const statusOf = (id: string) => changes.get(id) ?? kept.get(id)
    const asked = [...this.#watched.values()].filter(
      ({ id }) => isListing || changes.has(id) || mayEnd(kept.get(id)),
    )
    const running = asked.length > 0 ? await this.source.running?.(this.computer, asked) : undefined
    for (const { id } of asked) {
      const status = statusOf(id)
      if (status && status.running !== running?.get(id))
        changes.set(id, { ...status, running: running?.get(id) })
    }
    statuses.update(this.computer.name, this.source.name, changes)
    return [...this.#watched.values()].find(({ warning }) => warning)?.warning ?? unread
  }

  async #list(): Promise<void> {
    const { computer, source } = this
    this.#listAt = Infinity
    const listed = await this.parts.roster.refresh(computer, source)
    const newest = listed
      .toSorted((a, b) => ((a.lastActiveAt ?? '') < (b.lastActiveAt ?? '') ? 1 : -1))
      .slice(0, AGENTS_WATCHED)
    const agents = (await source.describe?.(computer, newest)) ?? newest
    for (const agent of agents) {
      if (JSON.stringify(agent) !== JSON.stringify(this.#watched.get(agent.id)))
        this.#stale.add(agent.id)
    }
    this.#watched = new Map(agents.map((agent) => [agent.id, agent]))
    if (!source.watch || agents.some(({ warning }) => warning)) this.#listIn(RELIST_MS)
  }

  async #read(agent: Agent, isJustListed: boolean): Promise<Recent> {
    const { computer, source } = this
    if (isJustListed && Date.now() - Date.parse(agent.lastActiveAt ?? '') > RECENT_MS)
      return { messages: [] }
    if (source.recent) return source.recent(computer, agent)
    const query = { limit: MESSAGES_KEPT, includeTools: false, maxTextChars: 8000 }
    const { items } = await source.transcript(computer, agent, query)
    const entries = items.map(({ item }) => item)
    return { messages: entries.filter(({ role }) => role === 'user' || role === 'assistant') }
  }
}

function mayEnd(status: Status | undefined): boolean {
  return status?.running ?? Date.now() - Date.parse(status?.lastActiveAt ?? '') < DAY_MS
}

function problemOf(error: unknown): string {
  return error instanceof GangwayError ? error.problem : 'See the gateway’s log.'
}
