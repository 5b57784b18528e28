// The main tmux server, which is followed whole, and the user's others, of which only agents' panes are.
import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { AgentProcesses } from 'gangway-mcp/agents/processes'
import type { Listed, Tmux } from './tmux.js'

const SEARCH_MS = 3000
/** One server that hangs must not hold up the rest, so it is then left alone for a while. */
const PATIENCE = { timeoutMs: 1500 }
const LEFT_ALONE_MS = 30_000

export interface Elsewhere {
  /** Where tmux keeps the sockets of this user's servers. */
  folder: string
  /** The main server's socket. */
  except: string
  open(socket: string): Tmux
}

export class Servers {
  /** By the id of each pane with an agent, outside the main server. */
  #followed = new Map<string, { tmux: Tmux; socket: string }>()
  readonly #failedAt = new Map<string, number>()
  #searchedAt = -Infinity
  /** The agents and sockets for which the servers were last asked. */
  #askedFor = ''

  constructor(
    readonly main: Tmux,
    private readonly processes: Pick<AgentProcesses, 'search' | 'runs' | 'placeOf'>,
    private readonly elsewhere: Elsewhere | undefined,
  ) {}

  of(paneId: string): Tmux {
    return this.#followed.get(paneId)?.tmux ?? this.main
  }

  /** Its agent has left it. */
  release(paneId: string): void {
    if (this.#followed.delete(paneId)) this.#askedFor = ''
  }

  searchSoon(): void {
    this.#searchedAt = -Infinity
  }

  async list(): Promise<Listed[]> {
    const own = await this.main.list()
    if (this.elsewhere && performance.now() - this.#searchedAt > SEARCH_MS) {
      this.#searchedAt = performance.now()
      await this.#search(own, this.elsewhere)
    }
    const servers = new Map([...this.#followed.values()].map(({ socket, tmux }) => [socket, tmux]))
    const others = await Promise.all(
      [...servers].map(([socket, tmux]) => this.#listOther(socket, tmux)),
    )
    return [...own, ...others.flat().filter(({ paneId }) => this.#followed.has(paneId))]
  }

  /** The other servers are asked only when an agent has a terminal that is not accounted for. */
  async #search(own: readonly Listed[], elsewhere: Elsewhere): Promise<void> {
    const sockets = await socketsIn(elsewhere)
    const all = sockets.length > 0 ? await this.processes.search() : []
    const groupIn = ({ pid }: Listed) => all.find((each) => each.pid === pid)?.foregroundGroup
    const placed = new Set(own.map(groupIn))
    const groups: (number | undefined)[] = []
    for (const run of sockets.length > 0 ? this.processes.runs : []) {
      const [{ group, foregroundGroup }] = run.processes
      const isLoose = group === foregroundGroup && !placed.has(group)
      if (isLoose && (await this.processes.placeOf(run)).isLocal) groups.push(group)
    }
    const askingFor = JSON.stringify([groups, sockets])
    if (askingFor === this.#askedFor) return
    this.#askedFor = askingFor
    const found = (groups.length > 0 ? sockets : []).map(async (socket) => {
      const tmux = elsewhere.open(socket)
      const withAgents = (await this.#listOther(socket, tmux)).filter((each) =>
        groups.includes(groupIn(each)),
      )
      return withAgents.map(({ paneId }) => [paneId, { tmux, socket }] as const)
    })
    this.#followed = new Map((await Promise.all(found)).flat())
  }

  async #listOther(socket: string, tmux: Tmux): Promise<Listed[]> {
    const isLeftAlone =
      performance.now() - (this.#failedAt.get(socket) ?? -Infinity) < LEFT_ALONE_MS
    const listed = isLeftAlone ? undefined : await tmux.list(PATIENCE).catch(() => undefined)
    if (listed) return listed.map((each) => ({ ...each, tab: { ...each.tab, socket } }))
    if (!isLeftAlone) this.#failedAt.set(socket, performance.now())
    this.#askedFor = ''
    return []
  }
}

/** None, if the folder is another user's: a server there could pose as any agent. */
async function socketsIn({ folder, except }: Elsewhere): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => [])
  const sockets = entries.filter((each) => each.isSocket()).map(({ name }) => join(folder, name))
  const others = sockets.filter((socket) => socket !== except)
  return others.length > 0 && (await stat(folder)).uid === process.getuid?.() ? others : []
}
