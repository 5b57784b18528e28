import { oneLine, type Agent, type AgentSource } from 'gangway-mcp/agents'
import { GangwayError, type Computer, type Mask, type ToolContext } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import type { LiveAgent, LiveAgents } from '../public.js'
import type { LastSeen } from './last-seen.js'
import { ambiguous, matchStart, matchWhole, notFound } from './match.js'
import type { Status, Statuses } from './statuses.js'

/** One computer that hangs must not use up the whole call. */
const LIST_DEADLINE_MS = 12_000
/** Shorter, where the gateway has a copy to fall back on. */
const COPY_DEADLINE_MS = 2500
/** How many of the newest sessions can be found by their titles, which are costly to read. */
const TITLES_SEARCHED = 200

export interface Located {
  agent: Agent
  source: AgentSource
  computer: Computer
  /** Set if its computer did not answer, and this is how it was then. */
  seenAt?: string
}

export interface Unreachable {
  computer: string
  error: GangwayError
}

export interface Listing {
  /** Newest first. */
  agents: Located[]
  unreachable: Unreachable[]
}

interface ListOptions {
  namesOnly?: boolean
  sources?: readonly AgentSource[]
}

/** The agents of every source on every computer. */
export class Roster {
  readonly sources: AgentSource[] = []
  readonly live: LiveAgents[] = []

  constructor(
    private readonly lastSeen: LastSeen,
    readonly statuses: Statuses,
    private readonly mask: Mask,
  ) {}

  /** A computer that does not answer is listed as last seen. It fails only if nothing is known. */
  async list(
    computers: readonly Computer[],
    { namesOnly = false, sources = this.sources }: ListOptions = {},
  ): Promise<Listing> {
    const parts = await Promise.all(
      computers.flatMap((computer) =>
        sources.map((each) => this.#listSource(computer, each, namesOnly)),
      ),
    )
    const agents = parts.flatMap((part) => part.agents).sort(newestFirst)
    const unreachable = parts.flatMap((part) => part.unreachable)
    const isAway = (computer: Computer) =>
      !computer.online && unreachable.some((each) => each.computer === computer.name)
    if (unreachable[0] && agents.length === 0 && computers.every(isAway)) throw unreachable[0].error
    const distinct = new Map(
      unreachable.map((each) => [`${each.computer} ${each.error.code}`, each]),
    )
    return { agents, unreachable: [...distinct.values()] }
  }

  /** Fills in what the sources left out of their lists: one request for each computer and source. */
  async describe(page: readonly Located[]): Promise<Located[]> {
    const groups = new Map<string, [Located, ...Located[]]>()
    for (const each of page.filter(({ source, seenAt }) => 'describe' in source && !seenAt)) {
      const key = `${each.computer.name}/${each.source.name}`
      if (!groups.get(key)?.push(each)) groups.set(key, [each])
    }
    const described = new Map<Located, Agent | undefined>()
    const describeGroup = async (group: [Located, ...Located[]]) => {
      const [{ source, computer }] = group
      const agents = group.map(({ agent }) => agent)
      const details = await inTime(
        computer,
        LIST_DEADLINE_MS,
        source.describe?.(computer, agents) ?? Promise.resolve(agents),
      ).catch((error: unknown) => {
        if (!(error instanceof GangwayError)) throw error
        return agents.map((agent) => ({ ...agent, warning: error.problem }))
      })
      for (const [at, each] of group.entries()) described.set(each, details[at])
    }
    await Promise.all([...groups.values()].map(describeGroup))
    return page.map((each) => ({ ...each, agent: described.get(each) ?? each.agent }))
  }

  /** By id or name; unless `exact`, also by a unique start of either. */
  async find(
    typed: string,
    { computers, exact }: { computers: readonly Computer[]; exact: boolean },
  ): Promise<Located> {
    const { agents, unreachable } = await this.list(computers, { namesOnly: true })
    // A name may be a prompt with a key in it, which matching must not let a caller spell out.
    const wanted = this.mask(typed)
    let candidates = agents
    let matches = matchWhole(wanted, candidates)
    if (matches.length === 0) {
      const untitled = agents.filter(({ agent }) => agent.name === undefined)
      candidates = [
        ...agents.filter(({ agent }) => agent.name !== undefined),
        ...(await this.describe(untitled.slice(0, TITLES_SEARCHED))),
        ...untitled.slice(TITLES_SEARCHED),
      ].map((each) => ({ ...each, agent: { ...each.agent, name: this.mask(each.agent.name) } }))
      matches = matchWhole(wanted, candidates)
    }
    if (matches.length === 0 && !exact) matches = matchStart(wanted, candidates)

    const [match, ...others] = matches
    if (others.length > 0) throw ambiguous(wanted, matches)
    const unsearched = unreachable.map(({ error }) => error.problem)
    if (!match) throw notFound(wanted, candidates, unsearched)
    if (match.agent.name !== undefined) return match
    const [titled = match] = await this.describe([match])
    return titled
  }

  /** The agents last seen on one computer, or on all. It costs no request. */
  remembered(computer?: string): Agent[] {
    return this.sources.flatMap(({ name }) => this.lastSeen.agents(name, computer))
  }

  /** The gateway's copy of a computer's agents. It costs no request. */
  known(computer: Computer): (Located & { status?: Status })[] {
    return this.sources.flatMap((source) => {
      const statuses = this.statuses.of(computer.name, source.name)
      return this.lastSeen.agents(source.name, computer.name).map((listed) => {
        const status = statuses.get(listed.id)
        return { agent: withStatus(listed, status), source, computer, status }
      })
    })
  }

  computersSeen(): string[] {
    return this.lastSeen.computers()
  }

  statusOf({ agent, source, computer }: Located): Status | undefined {
    return this.statuses.of(computer.name, source.name).get(agent.id)
  }

  /** The agents in a computer's terminals, as far as this caller may see them. */
  panes(computer: string, context: Pick<ToolContext, 'mayCall'>) {
    const all = this.live.flatMap((live) => (context.mayCall(live.tool) && live.on(computer)) || [])
    const bySession = new Map<string, LiveAgent>()
    for (const pane of all) if (pane.sessionId) bySession.set(pane.sessionId, pane)
    return { all, bySession }
  }

  /** Lists one source's agents afresh, and remembers them. */
  async refresh(computer: Computer, source: AgentSource, namesOnly = false): Promise<Agent[]> {
    const agents = await source.list(computer, { namesOnly })
    this.lastSeen.record(computer.name, source.name, agents, namesOnly)
    return agents
  }

  async #listSource(computer: Computer, source: AgentSource, namesOnly: boolean): Promise<Listing> {
    const earlier = this.lastSeen.get(computer.name, source.name)
    const deadlineMs = earlier ? COPY_DEADLINE_MS : LIST_DEADLINE_MS
    try {
      const agents = await inTime(computer, deadlineMs, this.refresh(computer, source, namesOnly))
      return { agents: agents.map((agent) => ({ agent, source, computer })), unreachable: [] }
    } catch (error) {
      if (error instanceof GangwayError && error.code === 'CANCELLED') throw error
      const statuses = this.statuses.of(computer.name, source.name)
      const agents = earlier?.agents.map((agent) => withStatus(agent, statuses.get(agent.id))) ?? []
      // The watcher keeps the copy up to date for as long as the link lasts.
      const seenAt = earlier && ((!computer.online && computer.lastSeenAt) || earlier.seenAt)
      return {
        agents: agents.map((agent) => ({ agent, source, computer, seenAt })),
        unreachable: [{ computer: computer.name, error: asFailureOf(source, error) }],
      }
    }
  }
}

export function nameOf({ name, id }: Agent): string {
  return name ?? id
}

/** An agent's place in the list. It sorts as text, the newest last. */
export function placeOf({ agent, source, computer }: Located): string {
  return `${agent.lastActiveAt ?? '0'} ${computer.name} ${source.name} ${agent.id}`
}

function withStatus(agent: Agent, status: Status | undefined): Agent {
  if (!status) return agent
  const { name = agent.name, folder = agent.folder, lastActiveAt, lastAction } = status
  const isNewer = (lastActiveAt ?? '') >= (agent.lastActiveAt ?? '')
  return { ...agent, name, folder, ...(isNewer && { lastActiveAt, lastAction }) }
}

/** A bug in one plugin's source must not hide the agents of the others. */
function asFailureOf({ name }: AgentSource, error: unknown): GangwayError {
  if (error instanceof GangwayError) return error
  const problem = `The source ${name} failed (${oneLine(String(error))}).`
  return new GangwayError('FAILED', problem, 'Report it to the author of its plugin.')
}

function newestFirst(a: Located, b: Located): number {
  return placeOf(a) < placeOf(b) ? 1 : -1
}

function inTime<T>({ name }: Computer, milliseconds: number, work: Promise<T>): Promise<T> {
  const problem = `"${name}" did not list its agents within ${milliseconds / 1000} s.`
  const message = new GangwayError('TIMED_OUT', problem, 'Call status.')
  return pTimeout(work, { milliseconds, message })
}
