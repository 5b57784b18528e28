// Runs a kind's channel in each of its homes, and tells the gateway whenever a session has changed.
import { createHash } from 'node:crypto'
import { Loop } from 'gangway-mcp/loop'
import { GangwayError, messageOf } from 'gangway-mcp/program'
import { AgentProcesses } from '../processes/agent-processes.js'
import type { Machine } from '../processes/files.js'
import { isAlive, type ProcessKind } from '../processes/runs.js'
import type { Action, Channel, ChannelReport, Session, SessionReport } from './contract.js'
import { Site } from './site.js'

/** Changes are heard of at once, but a program may end without one. */
const LIVENESS_MS = 2000
/** The net for a watch that fails, and for a program that has ended and not been waited for. */
const SEARCH_MS = { withSessions: 15_000, without: 60_000 }
/** A log that grows without pause wakes the channel no more often than this. */
const SHORTEST_REST_MS = 15

/** It goes on from one host to the next, so that a late report of an old one is known as old. */
let lastVersion = 0

export interface Settings {
  kind: ProcessKind
  /** The homes that its agents have been seen to use, besides its own. */
  homes: string[]
  ownFolder: string
}

interface Opened {
  site: Site
  channel: Channel
  sessions: SessionReport[]
}

export class Host {
  report: ChannelReport = { at: 0, version: 0, sessions: [] }
  readonly #opened = new Map<string, Opened>()
  readonly #processes
  readonly #loop = new Loop({ run: () => this.#round() })
  #searchedAt = -Infinity
  #isDue = true
  /** Of the runs and sessions of the last look. */
  #pids = new Set<number>()
  #alarm: { at: number; timer: NodeJS.Timeout } | undefined
  #sent: string | undefined

  constructor(
    private readonly open: (site: Site) => Channel,
    private readonly settings: Settings,
    private readonly machine: Machine,
    private readonly emit: (report: ChannelReport) => void,
  ) {
    this.#processes = new AgentProcesses([settings.kind], machine)
  }

  async run(signal: AbortSignal): Promise<void> {
    try {
      await this.#loop.startUntilFailure(signal)
    } finally {
      clearTimeout(this.#alarm?.timer)
      for (const home of this.#opened.keys()) this.#close(home)
    }
  }

  async look({ search = false } = {}): Promise<ChannelReport> {
    if (search) this.#searchedAt = -Infinity
    this.#isDue = true
    await this.#loop.runNow()
    return this.report
  }

  /** Looks afresh, and gives the session if it may be steered in this way. */
  async reach(sessionId: string, action: Action) {
    await this.look()
    for (const { channel, sessions } of this.#opened.values()) {
      const session = sessions.find(({ id, may }) => id === sessionId && may?.includes(action))
      if (session) return { channel, session }
    }
    const problem = `Nothing was done: the agent has ended, or its channel is down. ${this.report.problem ?? ''}`
    throw new GangwayError('NO_CHANNEL', problem.trim(), 'Look at it again.')
  }

  async #round(): Promise<number> {
    const hasLostOne = [...this.#pids].some((pid) => !isAlive(pid))
    const searchMs = SEARCH_MS[this.report.sessions.length > 0 ? 'withSessions' : 'without']
    if (hasLostOne || performance.now() - this.#searchedAt >= searchMs) {
      this.#searchedAt = performance.now()
      this.#isDue = true
      await this.#processes.search()
    }
    if (this.#isDue) await this.#lookEverywhere()
    return this.#pids.size > 0 ? LIVENESS_MS : searchMs
  }

  async #lookEverywhere(): Promise<void> {
    this.#isDue = false
    this.#pids.clear()
    const homes = await this.#homes()
    for (const home of this.#opened.keys()) if (!homes.has(home)) this.#close(home)
    const problems = await Promise.all([...homes].map(([home, isOwn]) => this.#lookIn(home, isOwn)))
    const sessions = [...this.#opened.values()].flatMap((each) => each.sessions)
    const problem = problems.find(Boolean)
    const whole = JSON.stringify([sessions, problem])
    if (whole !== this.#sent) {
      this.#sent = whole
      this.report = { at: Date.now(), version: ++lastVersion, sessions, problem }
      this.emit(this.report)
    }
    for (const run of this.#processes.runs) this.#pids.add(run.processes[0].pid)
  }

  /** Each with whether it is this user's own. A stranger's is entered only if the gateway names it. */
  async #homes(): Promise<Map<string, boolean>> {
    const { kind, homes: named } = this.settings
    const homes = new Map(named.map((home) => [this.machine.resolve(home), false]))
    const usual = this.#processes.expectedHome(kind)
    if (usual) homes.set(usual, true)
    for (const run of this.#processes.runs) {
      const { home, isLocal } = await this.#processes.placeOf(run)
      if (home && isLocal) homes.set(home, true)
    }
    return homes
  }

  /** Resolves to what is wrong there. */
  async #lookIn(home: string, isOwn: boolean): Promise<string | undefined> {
    const opened = this.#opened.get(home) ?? this.#open(home)
    try {
      const sessions = (await opened.channel.look()).map(unlessShared)
      opened.sessions = await Promise.all(sessions.map((each) => this.#toReport(each, isOwn)))
      opened.site.sweep()
      return opened.channel.problem
    } catch (error) {
      opened.sessions = []
      this.#wake(LIVENESS_MS)
      return error instanceof GangwayError ? error.problem : messageOf(error)
    }
  }

  async #toReport({ run, ask, ...session }: Session, isOwnHome: boolean): Promise<SessionReport> {
    if (run) this.#pids.add(run.processes[0].pid)
    const place = run && (await this.#processes.placeOf(run))
    const isOwn = place ? place.isLocal && !place.isGangways : isOwnHome
    const mark = () => createHash('sha256').update(JSON.stringify(ask)).digest('base64url')
    return {
      ...session,
      folder: session.folder ?? place?.folder,
      run: run?.id,
      ask: ask && { ...ask, mark: mark() },
      isForeign: !isOwn || undefined,
    }
  }

  #open(home: string): Opened {
    const { machine, settings } = this
    const wake = (ms = SHORTEST_REST_MS) => this.#wake(ms)
    const around = { machine, processes: this.#processes, ownFolder: settings.ownFolder, wake }
    const site = new Site(home, around)
    const opened = { site, channel: this.open(site), sessions: [] }
    this.#opened.set(home, opened)
    return opened
  }

  #close(home: string): void {
    this.#opened.get(home)?.channel.close?.()
    this.#opened.get(home)?.site.close()
    this.#opened.delete(home)
  }

  /** Only the earliest wish is kept, since the look that it brings makes the others again. */
  #wake(ms: number): void {
    const at = performance.now() + ms
    if (this.#alarm && this.#alarm.at <= at) return
    clearTimeout(this.#alarm?.timer)
    const ring = () => {
      this.#alarm = undefined
      this.#isDue = true
      this.#loop.wake()
    }
    this.#alarm = { at, timer: setTimeout(ring, ms) }
  }
}

/** A session may be open in two programs. Its id does not say which of them to steer. */
function unlessShared(session: Session, _: number, all: readonly Session[]): Session {
  if (!all.some((other) => other !== session && other.id === session.id)) return session
  return { ...session, may: [], ask: session.ask && { ...session.ask, unanswerable: 'keyboard' } }
}
