// Holds each computer's roster, and keeps the stored copy, the needs and the events in step with it.
import type { FastifyBaseLogger } from 'fastify'
import { Loop } from 'gangway-mcp/loop'
import type { Gangway, NewEvent, ToolContext } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import type { Action } from '../channels/contract.js'
import type { Kinds } from './kinds.js'
import { finishedEvent, LOG_TOOL, toNeed } from './needs.js'
import { derive, GRACE_MS, type Cause } from './state/derive.js'
import type { AgentRecord, Asking } from './state/record.js'
import { isEcho } from './state/question.js'
import { Roster, type Identity } from './state/roster.js'
import { gistOf, Store, type Row } from './store.js'

/** Some needs close only because time has passed. */
const RECHECK_MS = 30_000
const GRACE_CHECK_MS = 500
/** For this long, a lost log that comes back finds its needs still dismissed. */
const LOST_KEPT_MS = DAY_MS
const BACK_OFF = { firstMs: 500, longestMs: 2000 }

/** Whose view is wanted. With no `mayCall`, it is the owner's. */
export type Viewer = Partial<Pick<ToolContext, 'mayCall'>>
export type IsAnswered = (
  agent: { computer: string; agentId: string },
  question: { text: string; time: string },
) => boolean

/** What a plugin that steers agents offers. */
export interface Steering {
  /** The tool for each action, and the one that lists the agents which it steers. */
  tools: Record<Action | 'list', string>
  /** It also steers agents that have no pane. */
  elsewhere: boolean
}

export class Registry {
  steering: Steering | undefined
  /** The plugins that report terminals. */
  readonly observers = new Set<string>()
  /** Each may know that a question in a log has been dealt with elsewhere. */
  readonly answerers: IsAnswered[] = []
  readonly #store
  readonly #rosters = new Map<string, Roster>()
  readonly #unsaved = new Map<string, Row>()
  /** The computers with a change that is worth a write. */
  readonly #due = new Set<string>()
  #events: NewEvent[] = []
  #isFailing = false
  readonly #loop = new Loop({
    run: () => this.#recheckAll(),
    backOff: BACK_OFF,
    onError: (err) => this.log.warn({ err }, 'the state of the agents could not be stored'),
  })

  constructor(
    private readonly gangway: Gangway,
    private readonly kinds: Kinds,
    private readonly log: FastifyBaseLogger,
  ) {
    this.#store = new Store(gangway)
  }

  /** For reading. Changes go through `observe`. */
  roster(computer: string): Roster {
    const roster =
      this.#rosters.get(computer) ??
      new Roster(this.#store.load(computer), (before, after) => this.#note(computer, before, after))
    this.#rosters.set(computer, roster)
    return roster
  }

  /** The computers on which any agent has been looked for. */
  get computers(): string[] {
    return [...this.#rosters.keys()]
  }

  load(configured: readonly string[]): void {
    for (const name of this.#store.computers()) if (configured.includes(name)) this.roster(name)
  }

  start(): void {
    void this.#loop.start()
  }

  async stop(): Promise<void> {
    await this.#loop.stop()
    this.#tryTo(() => this.save())
  }

  /** Memory changes first, so that reading goes on while the database is full or locked. */
  observe(computer: string, see: (roster: Roster, now: number) => void): void {
    see(this.roster(computer), Date.now())
    if (this.#due.size > 0 && !this.#isFailing) this.#tryTo(() => this.save())
  }

  /** If the change cannot be stored, it is undone and this throws. */
  amendAsking(computer: string, agent: Identity, changes: Partial<Asking>): void {
    const roster = this.roster(computer)
    const { replies, answers } = roster.get(agent.source, agent.id)?.asking ?? {}
    roster.amendAsking(agent, changes)
    try {
      this.save()
    } catch (error) {
      roster.amendAsking(agent, { replies, answers })
      throw error
    }
  }

  /** Works out a computer's needs afresh. */
  recheck(computer: string): void {
    this.observe(computer, () => this.#due.add(computer))
  }

  /** Records, needs and events are committed together, so a crash neither loses nor repeats a notice. */
  save(): void {
    this.#store.save(this.#unsaved.values(), () => {
      for (const computer of this.#due) this.#syncNeeds(computer)
      for (const event of this.#events) this.gangway.events.emit(event)
    })
    this.#unsaved.clear()
    this.#due.clear()
    this.#events = []
    this.#isFailing = false
  }

  /** Returns a function that leaves of a record only what this viewer's own tools could have shown it. */
  sightOf({ mayCall = () => true }: Viewer): (record: AgentRecord) => AgentRecord | undefined {
    const [sources, seesLogs] = [new Set(this.kinds.sources), mayCall(LOG_TOOL)]
    const { elsewhere = false, tools } = this.steering ?? {}
    const seesOutside = elsewhere && tools !== undefined && mayCall(tools.list)
    return (whole) => {
      const { source, log, terminal, pane, failure } = whole
      const seesPane =
        terminal && pane && this.observers.has(pane.observer) && mayCall(terminal.tool)
      const record = seesPane || (elsewhere && !pane) ? whole : unsteered(whole)
      if (seesLogs && sources.has(source))
        return pane && !seesPane ? { ...record, terminal: undefined, pane: undefined } : record
      if (!seesPane && !(seesOutside && !pane && record.channel)) return undefined
      // Its state is the same for everybody, so the log's word on the turn stays.
      const turn = sources.has(source)
        ? log && { messages: [], turn: log.turn, lastActiveAt: log.lastActiveAt }
        : undefined
      const text = failure?.witness === 'screen' ? failure.text : terminal?.failure
      const shown = failure && text !== undefined ? { ...failure, text } : undefined
      return { ...record, listed: undefined, details: undefined, log: turn, failure: shown }
    }
  }

  #note(computer: string, before: AgentRecord | undefined, after: AgentRecord | undefined): void {
    const { source = '', id = '' } = after ?? before ?? {}
    this.#unsaved.set(`${computer}/${source}/${id}`, { computer, source, id, record: after })
    if (!before || !after || gistOf(before) !== gistOf(after)) this.#due.add(computer)
    if (after?.asking?.echoOf !== before?.asking?.echoOf) this.#loop.wake()
    if (!before || !after) return
    const event = finishedEvent(computer, before, after, this.gangway.mask)
    if (event) this.#events.push(event)
    if (after.lostAt !== undefined && before.lostAt === undefined) this.#loop.wake()
  }

  #syncNeeds(computer: string): void {
    const { followed } = this.roster(computer)
    const [see, now] = [this.sightOf({}), Date.now()]
    const outside = ({ source }: AgentRecord) =>
      this.kinds.isRead(source) ? LOG_TOOL : this.steering?.tools.list
    const needs = followed
      .flatMap((record) => see(record) ?? [])
      .flatMap((record) =>
        derive(record, now)
          .causes.filter((cause) => !this.#isAnswered(computer, record, cause))
          .flatMap((cause) => toNeed(computer, record, cause, this.gangway, outside(record)) ?? []),
      )
    // An upgrade leaves panes that are remembered and not yet seen. Their needs stand until they are.
    const isUnseen = followed.some(
      ({ pane, terminal }) => pane && !terminal && this.observers.has(pane.observer),
    )
    this.gangway.needs.sync(computer, isUnseen ? 'agent/' : '', needs)
  }

  #isAnswered(computer: string, { id: agentId }: AgentRecord, cause: Cause): boolean {
    return (
      cause.kind === 'question' && this.answerers.some((each) => each({ computer, agentId }, cause))
    )
  }

  #recheckAll(): number {
    let restMs = RECHECK_MS
    for (const [computer, roster] of this.#rosters) {
      this.#due.add(computer)
      for (const { lostAt, source, id, asking } of roster.followed) {
        if (asking && isEcho(asking, Date.now())) restMs = GRACE_CHECK_MS
        if (lostAt === undefined) continue
        if (lostAt < this.gangway.cutoff(LOST_KEPT_MS)) roster.forgetLog({ source, id })
        else if (Math.abs(Date.now() - lostAt) < GRACE_MS) restMs = GRACE_CHECK_MS
      }
    }
    this.save()
    return restMs
  }

  #tryTo(save: () => void): void {
    try {
      save()
    } catch {
      // The loop meets the same error, logs it and tries again.
      this.#isFailing = true
      this.#loop.wake()
    }
  }
}

/** As one sees it who can do nothing through its channel. */
function unsteered(record: AgentRecord): AgentRecord {
  const { channel } = record
  if (!channel) return record
  const ask = channel.ask && { ...channel.ask, unanswerable: 'keyboard' as const }
  return { ...record, channel: { ...channel, may: [], ask } }
}
