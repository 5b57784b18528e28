// What plugins find at `app.agents`.
import type { FastifyInstance } from 'fastify'
import { GangwayError, type Computer, type Gangway } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { ACTIONS, type Action } from '../channels/contract.js'
import type { AgentKind } from '../define.js'
import type { Agent, AgentSource, Logs } from '../logs/source.js'
import { Channels } from './channels.js'
import { find, type Candidate } from './find.js'
import { Kinds, type Homes, type OwnersParts } from './kinds.js'
import { COPY_DEADLINE_MS, inTime, Listing, type Unlisted } from './listing.js'
import { LogWatcher } from './log-watcher.js'
import { LOG_TOOL } from './needs.js'
import { OtherHomes } from './other-homes.js'
import { Registry, type IsAnswered, type Steering, type Viewer } from './registry.js'
import { pull, TerminalFeed, type LiveAgents, type TerminalObserver } from './terminals.js'
import { isPresent, placeOf, viewOf, type KnownAgent } from './view.js'

/** A tool's context will do. */
export type Reach = Viewer & { computers: readonly Computer[] }

export class Agents {
  /** For steering agents without their screens. */
  readonly channels
  readonly #kinds
  readonly #registry
  readonly #listing
  readonly #watchers = new Map<string, LogWatcher>()
  readonly #feeds: TerminalFeed[] = []
  readonly #pulls: ((computer: string) => void)[] = []
  readonly #gangway: Gangway

  constructor(app: FastifyInstance) {
    const { gangway, log } = app
    this.#gangway = gangway
    const kinds = (this.#kinds = new Kinds(gangway, new OtherHomes(gangway, log)))
    const registry = (this.#registry = new Registry(gangway, kinds, log))
    const listing = (this.#listing = new Listing(registry, kinds))
    const listSoon = (computer: string, source: string) => this.#listSoon(computer, source)
    const channels = (this.channels = new Channels({ registry, kinds, log, listSoon }))
    kinds.onNewHome = ({ computer, source }) => channels.restart(computer, source)
    gangway.whileLinked((computer, linked) => channels.follow(computer, linked))
    gangway.addCheck((computer) => channels.check(computer))
    gangway.onLoaded(({ computers }) => {
      registry.load(computers)
      // A mistake in a kind then stops the start, instead of every list.
      for (const source of kinds.sources) kinds.logsOf(source)
    })
    gangway.whileLinked(async (computer, linked) => {
      const watcher = new LogWatcher(computer, { registry, kinds, listing, clock: gangway, log })
      this.#watchers.set(computer.name, watcher)
      await watcher.run(linked).finally(() => {
        if (this.#watchers.get(computer.name) === watcher) this.#watchers.delete(computer.name)
      })
    })
    // A computer may go back to sleep as soon as `keeper ensure` returns.
    gangway.onConnect(async ({ name }) => {
      await this.#watchers.get(name)?.loaded
    })
    // By then every plugin has added what it has, so no need is cleared for want of its kind.
    app.addHook('onListen', async () => registry.start())
    app.addHook('onClose', () => registry.stop())
  }

  // Kinds

  /** The built-in ones, and those that plugins and the config add. */
  get kinds(): AgentKind[] {
    return this.#kinds.all
  }

  /** The names of the kinds whose logs are read. */
  get sources(): string[] {
    return this.#kinds.sources
  }

  /** Call it while your plugin loads. */
  add(kind: AgentKind): void {
    this.#kinds.add(kind)
  }

  /** Adds a kind that has only logs. This one may also be called in `onReady`. */
  addSource(source: AgentSource): void {
    const { name, secretPaths: logins, logPaths: logs } = source
    this.add({ name, secrets: { logins, logs }, logs: () => source })
  }

  /** Each key replaces that of the kind which has this program. If none has, they make a new kind. */
  configure(program: string, parts: OwnersParts): void {
    this.#kinds.configure(program, parts)
  }

  /** No logs are read until a plugin asks: then those of these built-in kinds, and of all that plugins add. */
  readLogs(homes: Homes): void {
    this.#kinds.readLogs(homes)
  }

  hasSource(name: string): boolean {
    return this.#kinds.isRead(name)
  }

  logsOf(source: string): Logs | undefined {
    return this.#kinds.logsOf(source)
  }

  /** The home that the owner has configured for a kind. */
  dirOf(source: string): string | undefined {
    return this.#kinds.dirOf(source)
  }

  // Observers

  observeTerminals(observer: TerminalObserver): TerminalFeed {
    const feed = new TerminalFeed(observer, {
      registry: this.#registry,
      kinds: this.#kinds,
      listSoon: (computer, source) => this.#listSoon(computer, source),
      lookAgain: (computer, source) => void this.channels.lookAgain(computer, source),
    })
    this.#feeds.push(feed)
    return feed
  }

  /** Says that this plugin's tools steer agents. Their channels are then followed, even if their logs are not. */
  steer(steering: Steering): void {
    this.#registry.steering = steering
  }

  addLive(live: LiveAgents): void {
    const feed = this.observeTerminals({
      name: `live/${this.#pulls.length}`,
      hurry: live.hurry?.bind(live),
    })
    this.#pulls.push((computer) => pull(live, feed, computer))
  }

  /** A question in a log is no need while this says so. Call what it returns when that may have changed. */
  addAnswerer(isAnswered: IsAnswered): (computer: string) => void {
    this.#registry.answerers.push(isAnswered)
    return (computer) => this.#registry.recheck(computer)
  }

  /** Has every computer polled more often for this long, because a person is looking. */
  hurry(ms: number): void {
    for (const watcher of this.#watchers.values()) watcher.hurry(ms)
    for (const computer of this.#registry.computers)
      for (const { observer } of this.#feeds) observer.hurry?.(computer, ms)
  }

  // Reading

  /** The agents on these computers, from memory. */
  known(reach: Reach): KnownAgent[] {
    const now = Date.now()
    return this.#candidates(reach).map(({ record, computer }) => viewOf(record, computer, now))
  }

  /** The few of them that have a pane, a channel or a log that is being read. */
  followed(reach: Reach): KnownAgent[] {
    const see = this.#registry.sightOf(reach)
    return reach.computers.flatMap((computer) => {
      const records = this.#registry.roster(computer.name).followed.map(see).filter(isPresent)
      return records.map((record) => viewOf(record, computer))
    })
  }

  /** As their kinds last listed them, on one computer or on all. It is cheaper than `known`. */
  listed(computer?: string): Agent[] {
    const rosters = (computer === undefined ? this.#registry.computers : [computer]).map((name) =>
      this.#registry.roster(name),
    )
    const records = rosters.flatMap((roster) =>
      this.sources.flatMap((source) => roster.all(source)),
    )
    return records.flatMap(({ listed }) => listed ?? [])
  }

  inPane(computer: string, paneId: string, viewer: Viewer = {}): KnownAgent | undefined {
    const record = this.#registry.roster(computer).inPane(paneId)
    const seen = record && this.#registry.sightOf(viewer)(record)
    return seen?.terminal && viewOf(seen, this.#gangway.computer(computer))
  }

  /** One agent, from memory, by its `kind` and its present id. */
  get(
    computer: Computer,
    { kind, id }: Pick<KnownAgent, 'kind' | 'id'>,
    viewer: Viewer = {},
  ): KnownAgent | undefined {
    const record = this.#registry.roster(computer.name).get(kind, id)
    const seen = record && this.#registry.sightOf(viewer)(record)
    return isPresent(seen) ? viewOf(seen, computer) : undefined
  }

  /** Whether this is its id, or one that it has had. */
  isKnownAs({ computer, kind, id }: KnownAgent, anyId: string): boolean {
    const { brought, kept } = this.#registry.roster(computer.name).get(kind, id) ?? {}
    return [id, brought?.aliases, kept?.aliases].flat().includes(anyId)
  }

  /** The ways in which this caller can steer an agent. */
  may({ actions }: KnownAgent, { mayCall = () => true }: Viewer): Action[] {
    const tools = this.#registry.steering?.tools
    return ACTIONS.filter((action) => actions.includes(action) && tools && mayCall(tools[action]))
  }

  /** Waits, for so long, until the logs and channels of computers that have just connected are read. */
  async whenLoaded(computers: readonly Computer[], milliseconds: number): Promise<void> {
    const loaded = computers.flatMap(({ name }) => this.#watchers.get(name)?.loaded ?? [])
    loaded.push(this.channels.whenLoaded(computers))
    await pTimeout(Promise.all(loaded), { milliseconds, message: false })
  }

  /** Why what is known of a linked computer may be incomplete or out of date. */
  problemsOn(computer: string): string[] {
    return this.#watchers.get(computer)?.problems ?? []
  }

  /** Lists the agents afresh, the newest first. A computer that does not answer is listed as last seen. */
  async list(
    reach: Reach,
    { sources = this.sources, namesOnly = false } = {},
  ): Promise<{ agents: KnownAgent[]; unlisted: Unlisted[] }> {
    const unlisted = await this.#refresh(reach, sources, namesOnly)
    await this.channels.whenLoaded(reach.computers)
    const placed = this.known(reach).map((agent) => {
      const isOld = ({ computer, source }: Unlisted) =>
        computer === agent.computer && (source === agent.source || !agent.listed)
      if (unlisted.some(isOld)) agent.seenAt = seenAt(agent.computer)
      return { agent, place: placeOf(agent) }
    })
    const agents = placed.sort((a, b) => (a.place < b.place ? 1 : -1)).map(({ agent }) => agent)
    return { agents, unlisted }
  }

  /** The same agents, with what their kinds left out of the list. */
  async describe(
    agents: readonly KnownAgent[],
    viewer: Viewer,
  ): Promise<{ agents: KnownAgent[]; errors: GangwayError[] }> {
    const errors = await this.#listing.describe(agents.filter(({ seenAt }) => !seenAt))
    const see = this.#registry.sightOf(viewer)
    const described = agents.map((agent) => {
      const { computer, source, id, seenAt } = agent
      const record = this.#registry.roster(computer.name).get(source, id)
      const seen = record && see(record)
      return isPresent(seen) ? { ...viewOf(seen, computer), seenAt } : agent
    })
    return { agents: described, errors }
  }

  /**
   * By an id, a `paneId` or a name. Unless `exact`, also by a unique start of an id or a name. With
   * `among`, agents of other kinds are neither found nor named in an error.
   */
  async find(
    agent: string,
    options: Reach & { exact: boolean; wantsPane?: boolean; among?: readonly string[] },
  ): Promise<KnownAgent> {
    const { computers, exact, wantsPane = false, mayCall, among } = options
    const sources = mayCall?.(LOG_TOOL) === false ? [] : (among ?? this.sources)
    await this.whenLoaded(computers, COPY_DEADLINE_MS)
    const { record, computer } = await find(agent, {
      exact,
      wantsPane,
      mask: this.#gangway.mask,
      candidates: () =>
        this.#candidates(options).filter(({ record }) => among?.includes(record.source) ?? true),
      refresh: async () => {
        const terminals = computers.flatMap((computer) =>
          this.#feeds.map(async ({ observer }) =>
            inTime(computer, COPY_DEADLINE_MS, observer.refresh?.(computer) ?? Promise.resolve()),
          ),
        )
        const [unlisted] = await Promise.all([
          this.#refresh(options, sources, true),
          Promise.allSettled(terminals),
        ])
        return unlisted
      },
      describe: (some) =>
        this.#listing.describe(some.map(({ record, computer }) => ({ ...record, computer }))),
    })
    // A computer that has just frozen still counts as online, and one that is being dialled does not yet.
    const isThere = (computer.online && (!exact || wantsPane)) || (await answers(computer))
    const found = { ...viewOf(record, computer), seenAt: isThere ? undefined : seenAt(computer) }
    if (found.name !== found.id) return found
    return (await this.describe([found], options)).agents[0] ?? found
  }

  /** It fails only if every computer is away and nothing is known of them. */
  async #refresh(
    reach: Reach,
    sources: readonly string[],
    namesOnly: boolean,
  ): Promise<Unlisted[]> {
    const unlisted = await this.#listing.refreshAll(reach.computers, sources, namesOnly)
    const isAway = (computer: Computer) =>
      !computer.online && unlisted.some((each) => each.computer === computer)
    if (unlisted[0] && reach.computers.every(isAway) && this.#candidates(reach).length === 0)
      throw unlisted[0].error
    return unlisted
  }

  #listSoon(computer: string, source: string): void {
    this.#watchers.get(computer)?.listSoon(source)
  }

  #candidates(reach: Reach): Candidate[] {
    const see = this.#registry.sightOf(reach)
    return reach.computers.flatMap((computer) => {
      for (const each of this.#pulls) each(computer.name)
      const records = this.#registry.roster(computer.name).all().map(see).filter(isPresent)
      return records.map((record) => ({ record, computer }))
    })
  }
}

function answers(computer: Computer): Promise<boolean> {
  return inTime(computer, COPY_DEADLINE_MS, computer.files.scan([])).then(
    () => true,
    (error: unknown) => {
      if (error instanceof GangwayError && error.code === 'CANCELLED') throw error
      return false
    },
  )
}

/** The watchers keep the copy up to date for as long as a link lasts. */
function seenAt({ lastSeenAt }: Computer): string {
  return lastSeenAt ?? new Date().toISOString()
}

declare module 'fastify' {
  interface FastifyInstance {
    agents: Agents
  }
}
