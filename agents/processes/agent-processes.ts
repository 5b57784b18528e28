import { join, resolve } from 'node:path'
import type { ProcessInfo } from 'gangway-mcp/program'
import type { FolderLogs } from '../define.js'
import type { Machine } from './files.js'
import { Claim, logsUsedSince } from './folder-logs.js'
import { heldSessions, onlyOne, shownSession } from './open-files.js'
import { findRuns, isAlive, isOurs, runId, type ProcessKind, type Run } from './runs.js'
import { readReports, type Report } from './status-file.js'

/** Where a run is. */
export interface Place {
  /** The folder in which it keeps its files, by its own environment. */
  home: string | undefined
  folder: string | undefined
  since: number
  /** It runs with this computer's `HOME`, and so is no test's, sandbox's or other user's agent. */
  isLocal: boolean
  /** It has no terminal, and is part of a command or job of Gangway's, as the Coordinator is. */
  isGangways?: boolean
}

export interface Sessions {
  open: string[]
  /** The one that it is in, if there is no doubt about it. */
  current: string | undefined
}

/** The agents that are running on this computer, and the sessions that they are in. */
export class AgentProcesses<Kind extends ProcessKind = ProcessKind> {
  /** As of the last search. */
  runs: Run<Kind>[] = []
  #all: ProcessInfo[] = []
  /** By `placeKey`. */
  readonly #places = new Map<string, Promise<Place>>()
  /** By run. */
  readonly #claims = new Map<string, Claim>()

  constructor(
    private readonly kinds: readonly Kind[],
    private readonly machine: Machine,
  ) {}

  /** Renews `runs`, and resolves to all the processes that it went through. */
  async search(): Promise<ProcessInfo[]> {
    const all = (this.#all = await this.machine.processes())
    this.runs = findRuns(all, this.kinds)
    keepOnly(this.#places, this.runs.map(placeKey))
    keepOnly(
      this.#claims,
      this.runs.map(({ id }) => id),
    )
    return all
  }

  /** The run of a process that a kind's own file names. An editor may run the agent under any name. */
  async runOf(pid: number): Promise<Run<Kind> | undefined> {
    if (!(pid > 0) || !isAlive(pid)) return undefined
    const isIt = (each: ProcessInfo) => each.pid === pid
    const info = this.#all.find(isIt) ?? (await this.search()).find(isIt)
    const [kind] = this.kinds
    if (!info || !kind) return undefined
    const known = this.runs.find(({ processes }) => processes.some(isIt))
    return known ?? { kind, id: runId(info), isHeadless: false, processes: [info] }
  }

  placeOf(run: Run<Kind>): Promise<Place> {
    const place = this.#places.get(placeKey(run)) ?? this.#locate(run)
    this.#places.set(placeKey(run), place)
    return place
  }

  /** Its home, unless that is the one in which its kind is read anyway. */
  async otherHomeOf(run: Run<Kind>): Promise<string | undefined> {
    const { home } = await this.placeOf(run)
    return home === this.expectedHome(run.kind) ? undefined : home
  }

  /** What its status file says of it, in the first of its homes that has one. */
  async reportsOf(run: Run<Kind>): Promise<Report[]> {
    const format = run.kind.process?.statusFile
    if (!format) return []
    for (const home of await this.#homesOf(run)) {
      for (const each of run.processes) {
        const reports = await readReports(format, home, each)
        if (reports.length > 0) return reports
      }
    }
    return []
  }

  async sessionsOf(run: Run<Kind>): Promise<Sessions> {
    const { process: signs = {} } = run.kind
    const reported = (await this.reportsOf(run)).flatMap(({ sessionId }) => sessionId ?? [])
    if (signs.openFile !== undefined) {
      for (const { pid } of run.processes) {
        const held = heldSessions(await this.machine.openFiles(pid), signs.openFile)
        if (held.length === 0) continue
        const open = [...new Set([...reported, ...held.map(({ id }) => id)])]
        return { open, current: onlyOne(open) ?? (await shownSession(held, signs)) }
      }
    }
    if (reported.length > 0) return { open: reported, current: onlyOne(reported) }
    const current = signs.folderLogs ? await this.#byFolder(run, signs.folderLogs) : namedIn(run)
    return { open: current === undefined ? [] : [current], current }
  }

  async #locate(run: Run<Kind>): Promise<Place> {
    const { machine } = this
    const { usual, variable, inside = '' } = run.kind.home ?? {}
    const names = ['HOME', 'GANGWAY_TREE', variable ?? []].flat()
    const [outermost, innermost] = [run.processes[0], run.processes.at(-1) ?? run.processes[0]]
    const { env: own, folder } = await machine.inspect(innermost, names)
    const { since } = await machine.inspect(outermost, [])
    if (!own && !isOurs(outermost.pid)) return { home: undefined, folder, since, isLocal: false }
    // A program can hide its environment even from its own user.
    const env = own ?? { ...machine.env, HOME: machine.home }
    const userHome = resolve('/', env.HOME ?? machine.home)
    const moved = variable && env[variable]
    const home = moved
      ? resolve(folder ?? userHome, moved, inside)
      : usual && resolve(userHome, usual.replace(/^~\//, ''))
    const isLocal = env.HOME !== undefined && userHome === resolve(machine.home)
    const isGangways = own?.GANGWAY_TREE !== undefined && outermost.foregroundGroup < 0
    return { home, folder, since, isLocal, isGangways }
  }

  /** The one in which its kind is read. */
  expectedHome({ dir, home }: Kind): string | undefined {
    const { usual, variable = '', inside = '' } = home ?? {}
    const moved = this.machine.env[variable]
    const expected = dir ?? (moved ? join(moved, inside) : usual)
    return expected && this.machine.resolve(expected)
  }

  /** Its own comes first. A wrapper or a setting may move its files without its environment showing it. */
  async #homesOf(run: Run<Kind>): Promise<string[]> {
    const homes = [await this.otherHomeOf(run), this.expectedHome(run.kind)]
    return homes.flatMap((each) => each ?? [])
  }

  async #byFolder(run: Run<Kind>, format: FolderLogs): Promise<string | undefined> {
    const { folder } = await this.placeOf(run)
    const claim = await this.#claimOf(run)
    if (folder === undefined) return claim.id
    const found = (await this.#homesOf(run)).map((home) =>
      logsUsedSince(claim.since, { home, folder }, format, this.machine),
    )
    const logs = (await Promise.all(found)).find(({ length }) => length > 0) ?? []
    // The log may be that of a run which has begun since the last search.
    if (logs[0] && logs[0].id !== claim.id) await this.search()

    const rivals: Claim[] = []
    for (const other of this.runs.filter(({ id, kind }) => kind === run.kind && id !== run.id)) {
      if ((await this.placeOf(other)).folder === folder) rivals.push(await this.#claimOf(other))
    }
    // One that is in no pane is looked at only here. These logs tell all of it if it began later.
    for (const rival of rivals.filter(({ id, since }) => !id && since > claim.since)) {
      rival.update(logs, [claim, ...rivals.filter((each) => each !== rival)], Date.now())
    }
    return claim.update(logs, rivals, Date.now())
  }

  async #claimOf(run: Run<Kind>): Promise<Claim> {
    const { since } = await this.placeOf(run)
    const claim = this.#claims.get(run.id) ?? new Claim(since, namedIn(run))
    this.#claims.set(run.id, claim)
    return claim
  }
}

/** A wrapper may set variables and then become the program, which keeps its pid. */
function placeKey({ processes }: Run): string {
  return JSON.stringify(processes.map(({ pid, startedAt, argv }) => [pid, startedAt, argv]))
}

function namedIn({ kind, processes: [{ argv }] }: Run): string | undefined {
  const { argument } = kind.process ?? {}
  return argument && new RegExp(argument, 'u').exec(argv.slice(1).join(' '))?.[1]
}

function keepOnly(map: Map<string, unknown>, keys: readonly string[]): void {
  for (const key of map.keys()) if (!keys.includes(key)) map.delete(key)
}
