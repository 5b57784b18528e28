// Joins the observations of one computer into one record for each agent. It does no I/O.
import { createHash } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { ChannelReport, SessionReport } from '../../channels/contract.js'
import type { Agent, Recent, Running } from '../../logs/source.js'
import { seeSession } from './channel.js'
import { followFailure } from './failure.js'
import { hasGrown, loseLog, seeLog } from './log.js'
import { followQuestion } from './question.js'
import type { AgentRecord, Asking, Names, PaneMemory, TerminalReport } from './record.js'
import { seeTerminal, type Moment } from './terminal.js'

const MOST_ALIASES = 20

export type Identity = Pick<AgentRecord, 'source' | 'id'>

/** Hears of each record that is added, changed or removed. */
export type OnChange = (before: AgentRecord | undefined, after: AgentRecord | undefined) => void

export class Roster {
  readonly #bySource = new Map<string, Map<string, AgentRecord>>()
  readonly #byPane = new Map<string, AgentRecord>()
  readonly #followed = new Set<AgentRecord>()
  /** By kind, as its channel last reported them. */
  readonly #sessions = new Map<string, readonly SessionReport[]>()

  constructor(
    stored: Iterable<AgentRecord>,
    private readonly onChange: OnChange,
    private readonly now = () => Date.now(),
  ) {
    for (const record of stored)
      this.#index(undefined, (record.log ?? record.terminal) ? this.#follow(record) : record)
  }

  get(source: string, id: string): AgentRecord | undefined {
    return this.#bySource.get(source)?.get(id)
  }

  inPane(paneId: string): AgentRecord | undefined {
    return this.#byPane.get(paneId)
  }

  /** Of one kind, or of all. */
  all(source?: string): AgentRecord[] {
    const groups = source === undefined ? [...this.#bySource.values()] : [this.#of(source)]
    return groups.flatMap((group) => [...group.values()])
  }

  /** The few that have a pane, a channel, or a log that is being read. Only they can have needs. */
  get followed(): AgentRecord[] {
    return [...this.#followed]
  }

  /** Every agent of a kind. A list of names only leaves the rest as it was. */
  seeList(source: string, agents: readonly Agent[], now: number, namesOnly = false): void {
    const ids = new Set(agents.map(({ id }) => id))
    for (const record of this.all(source)) {
      if (record.listed && !ids.has(record.id))
        this.#put(loseLog({ ...record, listed: undefined }, now))
    }
    for (const fresh of agents) {
      const record = this.get(source, fresh.id) ?? { source, id: fresh.id }
      const known = record.listed
      const listed =
        known && namesOnly ? { ...known, ...fresh, lastActiveAt: known.lastActiveAt } : fresh
      if (!known || !isSame(listed, known)) this.#put({ ...record, listed })
    }
  }

  seeDescription(source: string, listed: Agent, described: Agent): void {
    const record = this.get(source, listed.id)
    const added = Object.entries(described).filter(
      ([key, value]) => value !== undefined && !isDeepStrictEqual(value, Reflect.get(listed, key)),
    )
    const details = Object.fromEntries(added)
    if (record?.listed && !isDeepStrictEqual(details, record.details))
      this.#put({ ...record, details })
  }

  seeLog(source: string, id: string, recent: Recent, now: number): void {
    const record = this.get(source, id)
    if (record?.listed) this.#put(seeLog(record, recent, now))
  }

  /** `recent` is its log, if that was read at the same time. */
  seeRunning(source: string, id: string, running: Running | undefined, recent?: Recent): void {
    const record = this.get(source, id)
    if (!record || record.running === running || record.channel?.state) return
    // A run whose session is unknown puts every session in doubt, but revives only one whose log has grown.
    if (running === undefined && record.running === false && !hasGrown(record, recent)) return
    this.#put({ ...record, running })
    if (running && record.running === false) this.#dropAliases([id])
  }

  /** For a log that is too old to follow, or has long been lost. */
  forgetLog({ source, id }: Identity): void {
    const record = this.get(source, id)
    if (record?.log) this.#put({ ...record, log: undefined, lostAt: undefined, running: undefined })
  }

  /** `source` is the kind whose program it is. */
  seeTerminal(observer: string, source: string, terminal: TerminalReport, moment: Moment): void {
    const { paneId, run } = terminal
    if (this.inPane(paneId)?.pane?.run !== run) this.closePane(paneId)
    const holder = this.inPane(paneId)
    const id = this.#idFor(source, terminal, holder)
    const isNew = holder?.source !== source || holder.id !== id
    if (isNew && holder) this.#move(holder, { source, id })
    if (isNew) this.#dropAliases([id, paneId])
    this.#put(seeTerminal(this.get(source, id) ?? { source, id }, observer, terminal, moment))
    if (isNew && holder) this.#handOver(holder)
  }

  /** Every open session of a kind. */
  seeChannel(source: string, report: ChannelReport): void {
    this.#sessions.set(source, report.sessions)
    const ofKind = () => this.followed.filter((each) => each.source === source)
    for (const holder of ofKind()) {
      const { id, terminal, pane } = holder
      if (terminal && pane && this.#idFor(source, terminal, holder) !== id)
        this.seeTerminal(pane.observer, source, terminal, {
          now: this.now(),
          nonce: String(report.at),
        })
    }
    const inPanes = ofKind().filter(({ pane }) => pane?.run !== undefined)
    const byId = new Map<string, SessionReport | undefined>(
      ofKind().map(({ id }) => [id, undefined]),
    )
    for (const session of report.sessions) {
      const holders = inPanes.filter(({ id, terminal }) =>
        [id, terminal?.sessionId].includes(session.id),
      )
      // If it is open in two programs, each pane is told only of its own.
      const holder = holders.find(({ pane }) => pane?.run === (session.run ?? pane?.run))
      if (holder ?? holders.length === 0) byId.set(holder?.id ?? session.id, session)
    }
    for (const [id, session] of byId) {
      const record = this.get(source, id) ?? { source, id }
      const seen = seeSession(record, session, report)
      if (seen !== record) this.#put(seen)
      if (seen.running && record.running === false && !record.pane) this.#dropAliases([id])
    }
  }

  amendAsking({ source, id }: Identity, changes: Partial<Asking>): void {
    const record = this.get(source, id)
    if (record?.asking) this.#put({ ...record, asking: { ...record.asking, ...changes } })
  }

  /** Its agent has left it, or it has closed. */
  closePane(paneId: string): void {
    const record = this.inPane(paneId)
    if (!record) return
    const { source, kept, brought } = record
    // The sessions that it had left led to its program. They must not lead to one that resumes this session.
    const aliases = aliasesOf(record, kept, brought, { aliases: [paneId] }).filter(
      (id) => !this.get(source, id),
    )
    const givenName = brought?.givenName ?? kept?.givenName
    this.#put({ ...leave(record), kept: { givenName, aliases } })
    this.#handOver(record)
  }

  amendPane(paneId: string, changes: Partial<PaneMemory>): void {
    const record = this.inPane(paneId)
    if (record?.pane) this.#put({ ...record, pane: { ...record.pane, ...changes } })
  }

  #idFor(source: string, terminal: TerminalReport, holder: AgentRecord | undefined): string {
    const { paneId, program, run } = terminal
    const sessionId = this.#sessionIn(source, terminal)
    // One session may be open in two panes. Each has its own dialogs, so the second is an agent of its own.
    const rival = sessionId === undefined ? undefined : this.get(source, sessionId)?.pane
    if (sessionId !== undefined && (rival?.paneId ?? paneId) === paneId) return sessionId
    if (run === undefined) return paneId
    // A link that cannot be seen for a moment still holds.
    if (sessionId === undefined && holder?.source === source) return holder.id
    return `${program}-${createHash('sha256').update(`${paneId} ${run}`).digest('hex').slice(0, 8)}`
  }

  /** A channel that tells a session's state knows better than a pane which program is in it. */
  #sessionIn(source: string, { run, sessionId }: TerminalReport): string | undefined {
    const [only, another] =
      this.#sessions.get(source)?.filter((each) => run && each.run === run) ?? []
    if (!only || another) return sessionId
    return only.state ? only.id : (sessionId ?? only.id)
  }

  #move(holder: AgentRecord, { source, id }: Identity): void {
    this.#put(moveOut(holder))
    this.#put(takeOver(this.get(source, id) ?? { source, id }, holder))
  }

  /** A session has been left. A second pane that has it open is now that agent, though nothing in it has changed. */
  #handOver({ source, id }: Identity): void {
    const second = this.followed.find(
      (each) => each.source === source && each.terminal?.sessionId === id,
    )
    if (!second) return
    this.#move(second, { source, id })
    this.#dropAliases([id])
  }

  /** These ids have come into use again, so they no longer stand for whoever had them before. */
  #dropAliases(ids: readonly string[]): void {
    const hasAny = (names?: Names) => names?.aliases?.some((id) => ids.includes(id)) === true
    const without = (names?: Names) =>
      names && { ...names, aliases: names.aliases?.filter((id) => !ids.includes(id)) }
    for (const record of this.all()) {
      const { kept, brought } = record
      if (hasAny(kept) || hasAny(brought))
        this.#put({ ...record, kept: without(kept), brought: without(brought) })
    }
  }

  #put(changed: AgentRecord): void {
    const before = this.get(changed.source, changed.id)
    const isKept = changed.listed ?? changed.log ?? changed.pane ?? changed.channel
    const after = isKept && this.#follow(changed)
    this.#index(before, after)
    if (before ?? after) this.onChange(before, after)
  }

  #follow(record: AgentRecord): AgentRecord {
    return followQuestion(followFailure(record), this.now())
  }

  #index(before: AgentRecord | undefined, after: AgentRecord | undefined): void {
    if (before) {
      this.#followed.delete(before)
      if (before.pane) this.#byPane.delete(before.pane.paneId)
      if (!after) this.#of(before.source).delete(before.id)
    }
    if (!after) return
    this.#of(after.source).set(after.id, after)
    if (after.pane) this.#byPane.set(after.pane.paneId, after)
    if (after.pane ?? after.log ?? after.channel) this.#followed.add(after)
  }

  #of(source: string): Map<string, AgentRecord> {
    const group = this.#bySource.get(source) ?? new Map<string, AgentRecord>()
    this.#bySource.set(source, group)
    return group
  }
}

function leave(record: AgentRecord): AgentRecord {
  const { pane, channel } = record
  // Only a turn that runs in a daemon outlasts its program.
  const goesOn = channel?.state === 'working' && channel.may?.includes('interrupt')
  const isGone = channel?.run === pane?.run && channel !== undefined && !goesOn
  const running = isGone && channel.state ? false : record.running
  const left = {
    ...record,
    terminal: undefined,
    pane: undefined,
    brought: undefined,
    channel: isGone ? undefined : channel,
  }
  // Only a report that names its run can tell that the run has ended.
  return pane?.run === undefined ? left : { ...left, running: running ?? false }
}

/** Its program goes on in another session, and takes its ids, its title and its open failure along. */
function moveOut(record: AgentRecord): AgentRecord {
  const { terminal, failure } = record
  const over = failure?.over ?? { at: terminal?.at ?? 0, byExit: true }
  return { ...leave(record), failure: failure && { ...failure, over } }
}

/** The session that a running program has turned out to be in, or has gone on to. */
function takeOver(
  session: AgentRecord,
  { id, brought, listed, terminal, pane, failure }: AgentRecord,
): AgentRecord {
  // The later failure stays. One that is over counts too if it was this session's, whose log may yet show it.
  const isLater = failure && failure.seenAt > (session.failure?.seenAt ?? -Infinity)
  const isCarried = isLater && !(failure.over && listed)
  return {
    ...session,
    terminal,
    pane,
    brought: { ...brought, aliases: aliasesOf(session, brought, { aliases: [id] }) },
    failure: isCarried ? { ...failure, witness: 'screen' } : session.failure,
  }
}

/** Past the limit the oldest go, but for the first, which is the one that `start_agent` gave. */
function aliasesOf({ id }: Identity, ...names: (Names | undefined)[]): string[] {
  const all = [...new Set(names.flatMap((each) => each?.aliases ?? []))].filter(
    (each) => each !== id,
  )
  return all.toSpliced(1, Math.max(0, all.length - MOST_ALIASES))
}

/** Quick for the thousands that have not changed. */
function isSame(one: Agent, other: Agent): boolean {
  const differs = (key: string) => {
    const a: unknown = Reflect.get(one, key)
    const b: unknown = Reflect.get(other, key)
    return a !== b && !isDeepStrictEqual(a, b)
  }
  return !Object.keys(one).some(differs) && !Object.keys(other).some(differs)
}
