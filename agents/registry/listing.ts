// Asks the kinds for their agents afresh, and tells the registry.
import { GangwayError, RETRY_OR_STATUS, type Computer } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { oneLine } from '../logs/cuts.js'
import type { Agent } from '../logs/source.js'
import type { Kinds } from './kinds.js'
import type { Registry } from './registry.js'
import type { Roster } from './state/roster.js'
import type { KnownAgent } from './view.js'

/** One computer that hangs must not use up the whole call. */
const LIST_DEADLINE_MS = 12_000
/** Shorter, where the gateway has a copy to fall back on. */
export const COPY_DEADLINE_MS = 2500

export interface Unlisted {
  computer: Computer
  source: string
  error: GangwayError
}

export class Listing {
  /** By computer and source, when the last list that was taken in was asked for. */
  readonly #askedAt = new Map<string, number>()

  constructor(
    private readonly registry: Registry,
    private readonly kinds: Kinds,
  ) {}

  /** `describes` picks the agents to be described, so that they enter the registry with their names. */
  async refresh(
    computer: Computer,
    source: string,
    options: { namesOnly?: boolean; describes?: (all: Agent[]) => Agent[] } = {},
  ): Promise<Agent[]> {
    const { namesOnly = false, describes } = options
    const logs = this.kinds.logsOf(source)
    if (!logs) return []
    const [key, askedAt] = [`${computer.name}/${source}`, performance.now()]
    const agents = await logs.list(computer, { namesOnly })
    const chosen = describes?.(agents) ?? []
    const described = (chosen.length > 0 && (await logs.describe?.(computer, chosen))) || chosen
    this.registry.observe(computer.name, (roster, now) => {
      // A slow answer must not undo a later one.
      if (askedAt > (this.#askedAt.get(key) ?? 0)) {
        this.#askedAt.set(key, askedAt)
        roster.seeList(source, agents, now, namesOnly)
      }
      seeDescriptions(roster, source, chosen, described)
    })
    return described
  }

  /** Resolves to the lists that failed, or did not come in time. */
  async refreshAll(
    computers: readonly Computer[],
    sources: readonly string[],
    namesOnly: boolean,
  ): Promise<Unlisted[]> {
    const lists = computers.flatMap((computer) => {
      const hasCopy = this.registry.roster(computer.name).followed.length > 0
      return sources.map(async (source) => {
        const isKnown = hasCopy || this.#askedAt.has(`${computer.name}/${source}`)
        try {
          await inTime(
            computer,
            isKnown ? COPY_DEADLINE_MS : LIST_DEADLINE_MS,
            this.refresh(computer, source, { namesOnly }),
          )
          return []
        } catch (error) {
          if (error instanceof GangwayError && error.code === 'CANCELLED') throw error
          return { computer, source, error: asFailureOf(source, error) }
        }
      })
    })
    return (await Promise.all(lists)).flat()
  }

  /** Fills in what the kinds left out of their lists, with one request for each computer and kind. Resolves to what failed. */
  async describe(
    agents: readonly Pick<KnownAgent, 'computer' | 'source' | 'id'>[],
  ): Promise<GangwayError[]> {
    const groups = new Map<string, { computer: Computer; source: string; agents: Agent[] }>()
    for (const { computer, source, id } of agents) {
      const listed = this.registry.roster(computer.name).get(source, id)?.listed
      const key = `${computer.name}/${source}`
      if (listed && !groups.get(key)?.agents.push(listed))
        groups.set(key, { computer, source, agents: [listed] })
    }
    const requests = [...groups.values()].map(async ({ computer, source, agents }) => {
      try {
        const asked = this.kinds.logsOf(source)?.describe?.(computer, agents)
        if (!asked) return []
        const described = await inTime(computer, LIST_DEADLINE_MS, asked)
        this.registry.observe(computer.name, (roster) =>
          seeDescriptions(roster, source, agents, described),
        )
        return []
      } catch (error) {
        return asFailureOf(source, error)
      }
    })
    return (await Promise.all(requests)).flat()
  }
}

function seeDescriptions(
  roster: Roster,
  source: string,
  listed: Agent[],
  described: Agent[],
): void {
  for (const [at, agent] of listed.entries())
    roster.seeDescription(source, agent, described[at] ?? agent)
}

/** A bug in one plugin's kind must not hide the agents of the others. */
function asFailureOf(source: string, error: unknown): GangwayError {
  if (error instanceof GangwayError) return error
  const problem = `The source ${source} failed (${oneLine(String(error))}).`
  return new GangwayError('FAILED', problem, 'Report it to the author of its plugin.')
}

export function inTime<T>({ name }: Computer, milliseconds: number, work: Promise<T>): Promise<T> {
  const problem = `"${name}" did not list its agents within ${milliseconds / 1000} s.`
  const message = new GangwayError('TIMED_OUT', problem, RETRY_OR_STATUS)
  return pTimeout(work, { milliseconds, message })
}
