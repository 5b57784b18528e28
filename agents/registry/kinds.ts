// The kinds of agent that this gateway knows: the built-in ones, plugins' and the config's.
import type { Gangway } from 'gangway-mcp/plugin'
import { BUILT_IN_KINDS } from '../built-in.js'
import { programOf, type AgentKind } from '../define.js'
import { secretsOf } from '../homes.js'
import type { Logs } from '../logs/source.js'
import type { OtherHome, OtherHomes } from './other-homes.js'
import { checkKind } from './check-kind.js'

/** The `source` of an agent in a terminal whose log is not known. */
export const PANE_SOURCE = 'pane'

/** The parts of a kind that the owner may give, or change a key at a time. */
export type OwnersParts = Pick<AgentKind, 'process' | 'screen' | 'start'>
/** By the name of a built-in kind: the home that the owner has configured for it. */
export type Homes = Partial<Record<string, { dir?: string }>>

export class Kinds {
  onNewHome: ((home: OtherHome) => void) | undefined
  readonly #added = new Map<string, AgentKind>()
  readonly #configured = new Map<string, OwnersParts>()
  readonly #logs = new Map<string, Logs>()
  /** Undefined while no plugin has asked for logs to be read. */
  #homes: Homes | undefined

  constructor(
    private readonly gangway: Gangway,
    private readonly otherHomes: OtherHomes,
  ) {
    for (const kind of BUILT_IN_KINDS) this.add(kind)
  }

  /** The owner's own come first, so that their programs are tried first. */
  get all(): AgentKind[] {
    const added = [...this.#added.values()]
    const configured = [...this.#configured].map(([program, parts]): AgentKind => {
      const kind = added.find((each) => programOf(each) === program) ?? { name: program }
      return {
        ...kind,
        process: { ...kind.process, ...parts.process },
        screen: { ...kind.screen, ...parts.screen },
        start: { ...kind.start, ...parts.start },
      }
    })
    return [...configured, ...added.filter((kind) => !this.#configured.has(programOf(kind)))]
  }

  /** The names of the kinds whose logs are read. */
  get sources(): string[] {
    return [...this.#added.keys()].filter((name) => this.isRead(name))
  }

  /** A built-in kind whose logs are not read may be given other parts, under its own name. */
  add(kind: AgentKind): void {
    checkKind(kind)
    const { name } = kind
    const known = this.#added.get(name)
    if (name === PANE_SOURCE || (known && (!BUILT_IN_KINDS.includes(known) || this.isRead(name))))
      throw new Error(`there is already a kind of agent named "${name}".`)
    const twin = [...this.#added.values()].find(
      (each) => each !== known && each.screen && programOf(each) === programOf(kind),
    )
    if (twin && kind.screen)
      throw new Error(
        `the program "${programOf(kind)}" belongs to the kind "${twin.name}". Give yours another program.`,
      )
    this.#added.set(name, known ? { ...known, logs: undefined, ...kind } : kind)
    for (const dir of [undefined, ...this.otherHomes.of(name)]) this.guard(kind, dir)
    if (!known) this.gangway.addCheck((computer) => this.logsOf(name)?.check?.(computer) ?? [])
  }

  configure(program: string, parts: OwnersParts): void {
    this.#configured.set(program, parts)
  }

  /** Turns on the logs of these built-in kinds, and of every kind that a plugin adds. */
  readLogs(homes: Homes): void {
    this.#homes = { ...this.#homes, ...homes }
    for (const kind of this.#added.values()) {
      const dir = this.dirOf(kind.name)
      if (dir !== undefined) this.guard(kind, dir)
    }
  }

  /** Keeps a kind's secret files from `read_file`: in its usual homes, or in this one. */
  guard(kind: AgentKind, dir?: string): void {
    const { logins, logs } = secretsOf(kind, dir)
    this.gangway.addSecretPaths(logins)
    this.gangway.addLogPaths(logs)
  }

  /** A running agent keeps its files here. Returns whether that is news. */
  seeHome(home: OtherHome): boolean {
    const kind = this.#added.get(home.source)
    if (!kind || !this.otherHomes.see(home)) return false
    this.guard(kind, home.dir)
    this.onNewHome?.(home)
    return true
  }

  otherHomesOf(name: string, computer: string): string[] {
    return this.otherHomes.of(name, computer)
  }

  dirOf(name: string): string | undefined {
    return this.#homes?.[name]?.dir
  }

  isRead(name: string): boolean {
    const kind = this.#added.get(name)
    if (!kind?.logs || !this.#homes) return false
    return name in this.#homes || !BUILT_IN_KINDS.includes(kind)
  }

  /** Undefined unless they are read. Ask only once every plugin has loaded. */
  logsOf(name: string): Logs | undefined {
    if (!this.#logs.has(name) && this.isRead(name)) {
      const kind = this.all.find((each) => each.name === name && each.logs)
      const othersOn = (computer: string) => this.otherHomes.of(name, computer)
      if (kind?.logs) this.#logs.set(name, kind.logs(kind, this.dirOf(name), othersOn))
    }
    return this.#logs.get(name)
  }
}
