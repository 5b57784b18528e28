import type { FastifyBaseLogger } from 'fastify'
import type { Agent, AgentSource, Recent } from 'gangway-mcp/agents'
import { keepRunning, Loop } from 'gangway-mcp/loop'
import { GangwayError, type Computer, type Gangway } from 'gangway-mcp/plugin'
import type { Roster } from '../roster/roster.js'
import { lastMessageOf, MESSAGES_KEPT, toStatus, type Status } from '../roster/statuses.js'
import { DAY_MS, RECENT_MS } from '../times.js'
import type { Change } from './watcher.program.js'

const PROGRAM = new URL('watcher.program.cjs', import.meta.url)
/** Of each source on each computer, this many of the most recently active have a status. */
export const AGENTS_WATCHED = 200
/** How often programs are checked for having ended. */
const TICK_MS = 15_000
/** A change to a known agent's file is read at once. The whole list, which costs more, follows after this. */
const RELIST_MS = 30_000
const LONGEST_REST_MS = 2000
const BACK_OFF = { firstMs: 1000, longestMs: TICK_MS }
const READS_AT_ONCE = 8
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi

/** New statuses by agent id. Undefined forgets the agent. */
type Changes = Map<string, Status | undefined>

export interface WatcherParts {
  roster: Roster
  clock: Pick<Gangway, 'cutoff'>
  log: FastifyBaseLogger
  onChange: (computer: string) => void
  /** A standing agent has ended a turn. A pane's turns are reported by whoever watches it. */
  onFinished: (computer: string, agent: Agent, message: string) => void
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

  hurry(hurryMs: number): void {
    // If this is lost, changes only show a little later.
    this.computer.run(PROGRAM, { hurryMs }, { timeoutMs: hurryMs }).catch(() => undefined)
  }

  #poll(linked: AbortSignal): Promise<void> {
    const { computer } = this
    const onEvent = (event: unknown) => {
      const change = event as Change
      this.#problem = undefined
      this.#sources.get(change.source)?.notice(change)
    }
    const watch = async (signal: AbortSignal) => {
      const globs: Record<string, string[]> = {}
      for (const [name, { source }] of this.#sources)
        globs[name] = (await source.watch?.(computer)) ?? []
      await computer.run(PROGRAM, { globs }, { timeoutMs: Infinity, signal, onEvent })
    }
    const onError = (error: unknown) => {
      this.#problem = `Its agents are not being watched. ${problemOf(error)}`
      for (const each of this.#sources.values()) each.notice({})
      this.parts.log.warn({ err: error, computer: computer.name }, 'the watch on agents ended')
    }
    return keepRunning(watch, { signal: linked, backOff: BACK_OFF, onError })
  }
}

/** Reads one source's agents again when their files change. */
class SourceWatcher {
  readonly loaded: Promise<void>
  problem: string | undefined = 'Its agents are still being read.'
  #onLoaded = (): void => undefined
  readonly #loop = new Loop({ run: (signal) => this.#round(signal), backOff: BACK_OFF })
  /** By id, as listed and described. */
  #watched = new Map<string, Agent>()
  readonly #stale = new Set<string>()
  /** Whether the last try at the list succeeded. */
  #isListed = false
  #listAt = Infinity
  /** A list that is slow to read is read less often, however much changes. */
  #restUntil = 0
  #hasHadNotice = false

  constructor(
    private readonly computer: Computer,
    readonly source: AgentSource,
    private readonly parts: WatcherParts,
  ) {
    this.loaded = new Promise((resolve) => (this.#onLoaded = resolve))
  }

  /** A file with an agent's UUID in its path is that agent's. Any other may change the list. */
  notice({ paths, cameOrWent = false }: Omit<Change, 'source'>): void {
    let needsList = paths === undefined || cameOrWent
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
    this.#hasHadNotice = true
    void this.#loop.runNow()
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#loop.start(signal)
    this.#onLoaded()
  }

  async #round(signal: AbortSignal): Promise<number> {
    // The first read waits for the first `notice`, so that no change falls between the two.
    if (!this.#hasHadNotice) return Infinity
    try {
      this.problem = await this.#refresh()
      return Math.min(this.#listAt - performance.now(), TICK_MS)
    } catch (error) {
      if (!(error instanceof GangwayError) && !signal.aborted)
        this.parts.log.warn({ err: error, source: this.source.name }, 'agents could not be read')
      this.problem = `${this.source.name}: ${problemOf(error)}`
      this.#listIn(TICK_MS)
      throw error
    } finally {
      this.#onLoaded()
      if (!signal.aborted) this.parts.onChange(this.computer.name)
    }
  }

  #listIn(ms: number): void {
    this.#listAt = Math.max(Math.min(this.#listAt, performance.now() + ms), this.#restUntil)
  }

  get #kept(): ReadonlyMap<string, Status> {
    return this.parts.roster.statuses.of(this.computer.name, this.source.name)
  }

  /** Resolves to what a reader should be warned of. */
  async #refresh(): Promise<string | undefined> {
    // After a list has failed, only another can show that the problem is over.
    const isListing = !this.#isListed || this.#listAt <= performance.now()
    const changes: Changes = new Map()
    if (isListing) {
      await this.#list()
      // Only a list that was really read shows that an agent has gone, and its needs with it.
      for (const id of this.#kept.keys()) if (!this.#watched.has(id)) changes.set(id, undefined)
    }
    const unread = await this.#readStale(changes, isListing)
    try {
      await this.#checkRunning(changes, isListing)
    } finally {
      this.#store(changes)
    }
    return [...this.#watched.values()].find(({ warning }) => warning)?.warning ?? unread
  }

  /** An agent that cannot be read keeps its status, and is tried again. Resolves to why, if any. */
  async #readStale(changes: Changes, isJustListed: boolean): Promise<string | undefined> {
    const stale = [...this.#stale].flatMap((id) => this.#watched.get(id) ?? [])
    this.#stale.clear()
    let problem: string | undefined
    const readNext = async () => {
      for (let agent = stale.pop(); agent; agent = stale.pop()) {
        try {
          const recent = await this.#read(agent, isJustListed)
          changes.set(agent.id, toStatus(agent, recent, this.#kept.get(agent.id)))
        } catch (error) {
          this.#stale.add(agent.id)
          problem = `${agent.name ?? agent.id} could not be read: ${problemOf(error)}`
        }
      }
    }
    await Promise.all(Array.from({ length: READS_AT_ONCE }, readNext))
    return problem
  }

  async #checkRunning(changes: Changes, checksAll: boolean): Promise<void> {
    const asked = [...this.#watched.values()].filter(
      ({ id }) => checksAll || changes.has(id) || mayEnd(this.#kept.get(id)),
    )
    if (asked.length === 0 || !this.source.running) return
    const running = await this.source.running(this.computer, asked)
    for (const { id } of asked) {
      const status = changes.get(id) ?? this.#kept.get(id)
      if (status && status.running !== running.get(id))
        changes.set(id, { ...status, running: running.get(id) })
    }
  }

  #store(changes: Changes): void {
    const before = new Map([...changes.keys()].map((id) => [id, this.#kept.get(id)]))
    this.parts.roster.statuses.update(this.computer.name, this.source.name, changes)
    for (const [id, status] of changes) {
      const agent = this.#watched.get(id)
      const earlier = before.get(id)
      const message = lastMessageOf(status)
      const isNew = earlier?.turn !== 'closed' || message !== lastMessageOf(earlier)
      if (agent?.standing && earlier && status?.turn === 'closed' && message && isNew)
        this.parts.onFinished(this.computer.name, agent, message)
    }
  }

  async #list(): Promise<void> {
    const { computer, source } = this
    this.#listAt = Infinity
    this.#isListed = false
    const started = performance.now()
    const listed = await this.parts.roster.refresh(computer, source)
    this.#restUntil =
      performance.now() + Math.min(3 * (performance.now() - started), LONGEST_REST_MS)
    const newest = listed
      .toSorted((a, b) => ((a.lastActiveAt ?? '') < (b.lastActiveAt ?? '') ? 1 : -1))
      .slice(0, AGENTS_WATCHED)
    const agents = (await source.describe?.(computer, newest)) ?? newest
    for (const agent of agents) {
      if (JSON.stringify(agent) !== JSON.stringify(this.#watched.get(agent.id)))
        this.#stale.add(agent.id)
    }
    this.#watched = new Map(agents.map((agent) => [agent.id, agent]))
    this.#isListed = true
    if (!source.watch || agents.some(({ warning }) => warning)) this.#listIn(RELIST_MS)
  }

  async #read(agent: Agent, isJustListed: boolean): Promise<Recent> {
    const { computer, source } = this
    if (isJustListed && Date.parse(agent.lastActiveAt ?? '') < this.parts.clock.cutoff(RECENT_MS))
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
