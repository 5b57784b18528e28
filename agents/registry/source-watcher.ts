// Reads one kind's agents on one computer again when their files change, and tells the registry.
import type { FastifyBaseLogger } from 'fastify'
import { Loop } from 'gangway-mcp/loop'
import { GangwayError, type Computer, type Gangway } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import { askRecent } from '../logs/ask-source.js'
import type { Agent, Logs, Recent, Running } from '../logs/source.js'
import type { Kinds } from './kinds.js'
import type { Listing } from './listing.js'
import type { Change } from './log-watcher.program.js'
import { RECENT_MS } from './needs.js'
import type { Registry } from './registry.js'
import type { AgentRecord } from './state/record.js'

/** Of each source on each computer, this many of the most recently active are followed. */
export const AGENTS_WATCHED = 200
/** How often programs are checked for having ended. */
const TICK_MS = 15_000
/** A change to a known agent's file is read at once. The whole list, which costs more, follows after this. */
const RELIST_MS = 30_000
const LONGEST_REST_MS = 2000
export const BACK_OFF = { firstMs: 1000, longestMs: TICK_MS }
const READS_AT_ONCE = 8
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi

export interface WatcherParts {
  registry: Pick<Registry, 'observe' | 'roster'>
  kinds: Pick<Kinds, 'all' | 'sources' | 'logsOf' | 'dirOf' | 'seeHome'>
  listing: Pick<Listing, 'refresh'>
  clock: Pick<Gangway, 'cutoff'>
  log: FastifyBaseLogger
}

export class SourceWatcher {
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
    readonly name: string,
    readonly logs: Logs,
    private readonly parts: WatcherParts,
    private readonly onListed: () => Promise<void>,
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
      // A standing agent is called by its name, which is not in its log.
      needsList ||=
        agent?.name === undefined || (agent.standing === true && !path.endsWith('.jsonl'))
    }
    if (paths === undefined) for (const id of this.#watched.keys()) this.#stale.add(id)
    this.#listIn(needsList ? 0 : RELIST_MS)
    this.#hasHadNotice = true
    void this.#loop.runNow()
  }

  listSoon(): void {
    this.#listIn(0)
    this.#loop.wake()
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
        this.parts.log.warn({ err: error, source: this.name }, 'agents could not be read')
      this.problem = `${this.name}: ${problemOf(error)}`
      this.#listIn(TICK_MS)
      throw error
    } finally {
      this.#onLoaded()
    }
  }

  #listIn(ms: number): void {
    this.#listAt = Math.max(Math.min(this.#listAt, performance.now() + ms), this.#restUntil)
  }

  /** Resolves to what a reader should be warned of. */
  async #refresh(): Promise<string | undefined> {
    const { computer, name } = this
    // After a list has failed, only another can show that the problem is over.
    const isListing = !this.#isListed || this.#listAt <= performance.now()
    if (isListing) await this.#list()
    const { read, problem } = await this.#readStale(isListing)
    let running = new Map<string, Running | undefined>()
    try {
      running = await this.#checkRunning((id) => isListing || read.has(id))
    } finally {
      this.parts.registry.observe(computer.name, (roster, now) => {
        // This goes first, or a program that failed and exited would seem to have stayed open.
        for (const [id, isRunning] of running) roster.seeRunning(name, id, isRunning, read.get(id))
        for (const [id, recent] of read) roster.seeLog(name, id, recent, now)
        for (const record of roster.followed)
          if (
            record.source === name &&
            record.listed &&
            !this.#watched.has(record.id) &&
            record.lostAt === undefined
          )
            roster.forgetLog(record)
      })
    }
    return [...this.#watched.values()].find(({ warning }) => warning)?.warning ?? problem
  }

  /** An agent that cannot be read stays as it was, and is tried again. */
  async #readStale(isJustListed: boolean) {
    const stale = [...this.#stale].flatMap((id) => this.#watched.get(id) ?? [])
    this.#stale.clear()
    const read = new Map<string, Recent>()
    let problem: string | undefined
    const readNext = async () => {
      for (let agent = stale.pop(); agent; agent = stale.pop()) {
        try {
          read.set(agent.id, await this.#read(agent, isJustListed))
        } catch (error) {
          this.#stale.add(agent.id)
          problem = `${agent.name ?? agent.id} could not be read: ${problemOf(error)}`
        }
      }
    }
    await Promise.all(Array.from({ length: READS_AT_ONCE }, readNext))
    return { read, problem }
  }

  async #checkRunning(isDue: (id: string) => boolean): Promise<Map<string, Running | undefined>> {
    const roster = this.parts.registry.roster(this.computer.name)
    const asked = [...this.#watched.values()].filter(
      ({ id }) => isDue(id) || mayEnd(roster.get(this.name, id)),
    )
    const running = asked.length > 0 ? await this.logs.running?.(this.computer, asked) : undefined
    return new Map(asked.map(({ id }) => [id, running?.get(id)]))
  }

  async #list(): Promise<void> {
    const { computer, name, logs } = this
    this.#listAt = Infinity
    this.#isListed = false
    const roster = this.parts.registry.roster(computer.name)
    const started = performance.now()
    const describes = (all: Agent[]) => {
      this.#restUntil =
        performance.now() + Math.min(3 * (performance.now() - started), LONGEST_REST_MS)
      const newest = all.toSorted((a, b) =>
        (a.lastActiveAt ?? '') < (b.lastActiveAt ?? '') ? 1 : -1,
      )
      return newest.filter(({ id }, at) => at < AGENTS_WATCHED || roster.get(name, id)?.pane)
    }
    const agents = await this.parts.listing.refresh(computer, name, { describes })
    for (const agent of agents) {
      const isChanged = JSON.stringify(agent) !== JSON.stringify(this.#watched.get(agent.id))
      if (isChanged || roster.get(name, agent.id)?.lostAt !== undefined) this.#stale.add(agent.id)
    }
    this.#watched = new Map(agents.map((agent) => [agent.id, agent]))
    this.#isListed = true
    if (!logs.watch || agents.some(({ warning }) => warning)) this.#listIn(RELIST_MS)
    await this.onListed()
  }

  async #read(agent: Agent, isJustListed: boolean): Promise<Recent> {
    const { computer, logs } = this
    if (isJustListed && Date.parse(agent.lastActiveAt ?? '') < this.parts.clock.cutoff(RECENT_MS))
      return { messages: [] }
    return askRecent(logs, computer, agent)
  }
}

function mayEnd({ running, log }: Partial<AgentRecord> = {}): boolean {
  if (running !== undefined) return running !== false
  return Date.now() - Date.parse(log?.lastActiveAt ?? '') < DAY_MS
}

export function problemOf(error: unknown): string {
  return error instanceof GangwayError ? error.problem : 'See the gateway’s log.'
}
