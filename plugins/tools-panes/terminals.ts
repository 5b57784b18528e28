import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Agents, KnownAgent, TerminalFeed } from 'gangway-mcp/agents'
import { KeyedLock } from 'gangway-mcp/locks'
import { GangwayError, nearest, type Computer, type ToolContext } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { formatAgentAddress, parseAgentAddress, parseId } from './ids.js'
import { paneKinds, type Options } from './options.js'
import type {
  Guard,
  Keystrokes,
  LookQuery,
  PaneStatus,
  PaneTab,
  Settings,
  Snapshot,
} from './protocol.js'
import { compileAgent, type Agent } from './screen/rules.js'
import { Watcher } from './watcher.js'

const POLL_MS = 40
const MOST_WAITING = 20
/** Leaves a call time to do its own typing. */
const LONGEST_WAIT_MS = 30_000
/** How long one computer of several may hold up a list. */
const PATIENCE_MS = 3000
/** Once keys have gone to a pane, a client that goes away must not leave the job half done. */
export const UNSTOPPABLE: AbortSignal = new AbortController().signal
setMaxListeners(0, UNSTOPPABLE) // Every request that is under way listens to it.

const TOOLS = {
  list: 'list_panes',
  message: 'send_message',
  answer: 'answer_pane',
  interrupt: 'interrupt_pane',
}

type Reach = Pick<ToolContext, 'computers'>

/** One pane, on a computer that the caller may use. */
export class Terminal {
  constructor(
    readonly paneId: string,
    readonly computer: Computer,
    readonly watcher: Watcher,
  ) {}

  /** What receipts and locks know it by. */
  get address(): string {
    return this.paneId
  }

  /** Its settled state, as of now. Undefined if it has closed. */
  async status(): Promise<PaneStatus | undefined> {
    return (await this.watcher.refresh(this.computer, { signal: UNSTOPPABLE })).get(this.paneId)
  }

  /** Its agent, as the registry has it and as this caller may see it. */
  agent(viewer?: Pick<ToolContext, 'mayCall'>): KnownAgent | undefined {
    return this.watcher.agentIn(this.paneId, viewer)
  }

  /** Its screen at this instant. */
  async look(options: Omit<LookQuery, 'paneIds'> = {}): Promise<Snapshot | undefined> {
    const input = { ...options, paneIds: [this.paneId] }
    return (
      await this.watcher.program.call(this.computer, 'look', input, { signal: UNSTOPPABLE })
    )[0]
  }

  /** The first look that satisfies `isDone`, or the last one in time. Undefined once `run` has left. */
  async until(
    run: string | undefined,
    isDone: (snapshot: Snapshot) => boolean,
    ms: number,
    pollMs = POLL_MS,
  ) {
    const deadline = performance.now() + ms
    for (;;) {
      await sleep(pollMs)
      const snapshot = await this.look()
      if (!snapshot || snapshot.run !== run) return undefined
      if (isDone(snapshot) || performance.now() > deadline) return snapshot
    }
  }

  /** False means that the guard did not hold, and nothing was typed. */
  async type(strokes: Keystrokes, guard: Guard): Promise<boolean> {
    const input = { paneId: this.paneId, guard, ...strokes }
    try {
      return await this.watcher.program.call(this.computer, 'type', input, {
        acts: true,
        signal: UNSTOPPABLE,
      })
    } catch (error) {
      if (!(error instanceof GangwayError) || error.code !== 'TMUX_FAILED') throw error
      const fix = 'It may yet be typed. Look with read_pane before you try again.'
      throw new GangwayError('OUTCOME_UNKNOWN', error.problem, fix)
    }
  }
}

/** An agent that has no pane, on a computer that the caller may use. */
export class Outsider {
  constructor(
    private readonly who: Pick<KnownAgent, 'kind' | 'id'>,
    readonly computer: Computer,
    readonly watcher: Watcher,
  ) {}

  get address(): string {
    return formatAgentAddress({ ...this.who, computer: this.computer.name })
  }

  agent(viewer?: Pick<ToolContext, 'mayCall'>): KnownAgent | undefined {
    return this.watcher.registry.get(this.computer, this.who, viewer)
  }
}

/** Where an agent is reached. */
export type Seat = Terminal | Outsider

/** Finds the panes that a call names, on the computers that its caller may use. */
export class Terminals {
  readonly #watchers = new Map<string, Watcher>()
  readonly #locks = new KeyedLock()
  readonly #settings: Settings
  readonly #feed: TerminalFeed
  #rules: Agent[] = []

  constructor(
    readonly registry: Agents,
    { socket, elsewhere = socket === undefined }: Pick<Options, 'socket' | 'elsewhere'>,
  ) {
    this.#settings = { socket, elsewhere, kinds: [] }
    registry.steer({ tools: TOOLS, elsewhere })
    this.#feed = registry.observeTerminals({
      name: 'tools-panes',
      refresh: (computer) => this.watcher(computer.name).refresh(computer),
      hurry: (computer, ms) => void setTimeout(this.watcher(computer).hurry(), ms).unref(),
    })
    this.learnKinds()
  }

  /** It throws if a kind has a rule that makes no sense. */
  learnKinds(): void {
    const { registry } = this
    this.#settings.kinds = paneKinds(registry.kinds, (name) => registry.dirOf(name))
    this.#rules = this.#settings.kinds.map(compileAgent)
  }

  watcher(computer: string): Watcher {
    const parts = { options: this.#settings, feed: this.#feed, registry: this.registry }
    const watcher = this.#watchers.get(computer) ?? new Watcher(computer, parts)
    this.#watchers.set(computer, watcher)
    return watcher
  }

  find(paneId: string, { computers }: Reach): Terminal {
    const name = parseId(paneId, 'pane')?.computer
    const computer = computers.find((each) => each.name === name)
    if (!computer) throw noSuchPane(paneId)
    return new Terminal(paneId, computer, this.watcher(computer.name))
  }

  /** By the address that a receipt has. */
  seatAt(address: string, reach: Reach): Seat {
    const who = parseAgentAddress(address)
    const computer = reach.computers.find(({ name }) => name === who?.computer)
    if (!who || !computer) return this.find(address, reach)
    return new Outsider(who, computer, this.watcher(computer.name))
  }

  /** Undefined for an agent that this plugin neither has in a pane nor follows elsewhere. */
  seatOf(agent: KnownAgent): Seat | undefined {
    const { paneId, computer, channel, state } = agent
    if (paneId !== undefined) return this.find(paneId, { computers: [computer] })
    if (!this.#settings.elsewhere || !channel || state === 'ended') return undefined
    return new Outsider(agent, computer, this.watcher(computer.name))
  }

  /** The agents that it follows outside any pane. */
  outside(context: Reach & Pick<ToolContext, 'mayCall'>): KnownAgent[] {
    return this.registry.followed(context).filter((each) => !each.paneId && this.seatOf(each))
  }

  rules(agent: string | undefined): Agent | undefined {
    return this.#rules.find(({ name }) => name === agent)
  }

  /** Lets one call at a time act on an agent, in the order in which they came. */
  async exclusively<Result>(
    { address }: Seat,
    signal: AbortSignal,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const problem = 'Nothing was sent: too many calls are waiting for this pane.'
    const crowded = new GangwayError('RATE_LIMITED', problem, 'Send it again when they have gone.')
    if (this.#locks.queueLength(address) >= MOST_WAITING) throw crowded
    const locked = () => {
      if (signal.aborted)
        throw new GangwayError('CANCELLED', 'The call was cancelled, and nothing was typed.', '')
      return work()
    }
    return this.#locks.run(address, locked, (turn) =>
      pTimeout(turn, { milliseconds: LONGEST_WAIT_MS, message: crowded }),
    )
  }

  /** The panes of the tab with this id or title, or of every tab. Each is listed once. */
  async list(tab: string | undefined, reach: Reach) {
    const named = reach.computers.filter(({ name }) => name === parseId(tab ?? '', 'tab')?.computer)
    const computers = named.length > 0 ? named : reach.computers
    const failures: { computer: string; error: GangwayError }[] = []
    const lists = computers.map(async (computer) => {
      try {
        const panes = await pTimeout(this.watcher(computer.name).refresh(computer), {
          milliseconds: computers.length > 1 ? PATIENCE_MS : Infinity,
          message: new GangwayError(
            'TIMED_OUT',
            'It did not answer in 3 s.',
            'Name it to wait longer.',
          ),
        })
        return [...panes.values()].map((pane) => ({ computer, pane, tab: pane.tabs[0] }))
      } catch (error) {
        if (!(error instanceof GangwayError)) throw error
        failures.push({ computer: computer.name, error })
        return []
      }
    })
    const all = (await Promise.all(lists)).flat()
    if (failures[0] && failures.length === computers.length) throw failures[0].error
    const unreachable = failures.map(({ computer, error }) => ({ computer, error: String(error) }))
    const everyTab = all.flatMap(({ pane }) => pane.tabs)
    const tabIds = tab === undefined ? undefined : matchTabs(everyTab, tab, unreachable)
    const panes = all.flatMap((each) => {
      // Of the tabs that share a pane, the one that was asked for.
      const its = each.pane.tabs.find(({ tabId }) => tabIds?.has(tabId) ?? true)
      return its ? [{ ...each, tab: its }] : []
    })
    return { panes, unreachable: unreachable.length > 0 ? unreachable : undefined }
  }
}

function matchTabs(
  tabs: PaneTab[],
  wanted: string,
  unreachable: { computer: string }[],
): Set<string> {
  const idsOf = (test: (tab: PaneTab) => boolean) =>
    new Set(tabs.filter(test).map(({ tabId }) => tabId))
  const exact = idsOf(({ tabId, title }) => tabId === wanted.trim() || title === wanted)
  if (exact.size > 0) return exact
  const loose = idsOf(({ title }) => title.toLowerCase() === wanted.trim().toLowerCase())
  if (loose.size === 1) return loose

  const [similar] = nearest(wanted, [...new Set(tabs.map(({ title }) => title))])
  const guess = similar ? `Did you mean "${similar}"? ` : ''
  const missed = unreachable.map(({ computer }) => ` ${computer} could not be asked.`).join('')
  const fix = `${guess}Call list_tabs for those that are open.`
  throw new GangwayError('NOT_FOUND', `No tab has the id or title "${wanted}".${missed}`, fix)
}

export function noSuchPane(paneId: string): GangwayError {
  return new GangwayError(
    'NOT_FOUND',
    `There is no pane "${paneId}". It may have closed, or tmux may have restarted.`,
    'Call list_panes for the current ids.',
  )
}
