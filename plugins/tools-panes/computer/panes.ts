import { AgentProcesses, isAlive, type Machine, type Run } from 'gangway-mcp/agents/processes'
import { parseId } from '../ids.js'
import { dialogMark, type Guard, type LookQuery, type Snapshot, type Typing } from '../protocol.js'
import { lookForDialog } from '../screen/redraw.js'
import { parseLines, parseRows } from '../screen/rows.js'
import { compileAgent, type Agent, type PaneKind } from '../screen/rules.js'
import { readScreen, type Reading, type StatusFile } from '../screen/state.js'
import { runProgram } from './programs.js'
import { Servers, type Elsewhere } from './servers.js'
import type { Capture, Tmux } from './tmux.js'

/** How long the result of a search for a pane's agent is trusted. */
const AGENT_KNOWN_MS = 3000
const NO_AGENT_KNOWN_MS = 1000

type Running = Run<PaneKind & { agent: Agent }>

export interface Look {
  capture: Capture
  running: Running | undefined
  /** Names the agent's process, even once its pid has been used again. */
  run: string | undefined
  statusFile: StatusFile | undefined
  reading: Reading
  rows: string[]
}

/** Looks at this computer's panes and types into them. */
export class Panes {
  /** The agent that each pane was last found to hold. Searching all processes is the slow part. */
  readonly #found = new Map<string, { foreground: string; running?: Running; at: number }>()

  readonly agents: readonly Agent[]
  readonly processes: AgentProcesses<Running['kind']>
  readonly servers: Servers

  constructor(
    /** The main server. */
    readonly tmux: Tmux,
    kinds: readonly PaneKind[],
    private readonly machine: Machine,
    elsewhere?: Elsewhere,
  ) {
    const compiled = kinds.map((kind) => ({ ...kind, agent: compileAgent(kind) }))
    this.agents = compiled.map(({ agent }) => agent)
    this.processes = new AgentProcesses(compiled, machine)
    this.servers = new Servers(tmux, this.processes, elsewhere)
  }

  /** Panes that have closed are left out, and so are those of other servers that have no agent. */
  async look(
    paneIds: readonly string[],
    { historyRows = 0, thorough = false } = {},
  ): Promise<Look[]> {
    const { servers } = this
    const wanted = new Set(paneIds)
    const captured = [...new Set(paneIds.map((paneId) => servers.of(paneId)))].map((tmux) => {
      const its = [...wanted].filter((paneId) => servers.of(paneId) === tmux)
      const targets = its.flatMap((paneId) => parseId(paneId, 'pane')?.target ?? [])
      return tmux.capture(targets, historyRows)
    })
    // After tmux has restarted, the same target is another pane.
    const captures = (await Promise.all(captured)).flat().filter(({ paneId }) => wanted.has(paneId))
    if (thorough || !captures.every((each) => this.#isKnown(each))) await this.#search(captures)
    const looks = await Promise.all(captures.map((capture) => this.#read(capture)))
    const left = looks.filter(
      ({ capture, running }) => !running && servers.of(capture.paneId) !== this.tmux,
    )
    for (const { capture } of left) servers.release(capture.paneId)
    return looks.filter((look) => !left.includes(look))
  }

  async snapshots({ paneIds, ...options }: LookQuery): Promise<Snapshot[]> {
    const looks = await this.look(paneIds, options)
    const snapshots = looks.map(async ({ capture, running, run, reading, rows }) => {
      const { paneId, isFullScreen, takesInput, plain } = capture
      const readsKeys = options.thorough && running ? await this.#readsKeys(capture) : undefined
      const agent = running?.kind.program
      const lines = parseLines(plain)
      return { paneId, agent, run, reading, rows, lines, isFullScreen, takesInput, readsKeys }
    })
    return Promise.all(snapshots)
  }

  /** The last look is taken here, so that the delay of the link does not come between it and the keys. */
  async type({ paneId, guard, ...strokes }: Typing): Promise<boolean> {
    const lookOnce = async () => (await this.look([paneId]))[0]
    const isAllowed = (each: Look) => holds(guard, each)
    const look = await (guard.dialog ? lookForDialog(lookOnce, isAllowed) : lookOnce())
    return (
      look !== undefined && isAllowed(look) && this.servers.of(paneId).type(look.capture, strokes)
    )
  }

  forget(paneId: string): void {
    this.#found.delete(paneId)
  }

  #isKnown({ paneId, foreground }: Capture): boolean {
    const known = this.#found.get(paneId)
    if (known?.foreground !== foreground) return false
    // A script may start an agent, and a launcher its real program, without tmux seeing a change.
    if (performance.now() - known.at > (known.running ? AGENT_KNOWN_MS : NO_AGENT_KNOWN_MS))
      return false
    return known.running?.processes.every(({ pid }) => isAlive(pid)) ?? true
  }

  async #search(captures: readonly Capture[]): Promise<void> {
    const all = await this.processes.search()
    for (const { paneId, foreground, pid, isDead } of captures) {
      const group = isDead ? undefined : all.find((each) => each.pid === pid)?.foregroundGroup
      const running = this.processes.runs.find(({ processes }) => processes[0].group === group)
      this.#found.set(paneId, { foreground, running, at: performance.now() })
    }
  }

  async #read(capture: Capture): Promise<Look> {
    const { running } = this.#found.get(capture.paneId) ?? {}
    const [report] = running ? await this.processes.reportsOf(running) : []
    const statusFile = report?.state && { ...report, state: report.state }
    const occupant = running && {
      agent: running.kind.agent,
      isHeadless: running.isHeadless,
      statusFile,
    }
    const all = parseRows(capture.styled)
    const reading = readScreen({ ...capture, rows: all }, occupant)
    // Its file says exactly when it began to ask, which the text above a dialog only hints at.
    if (reading.dialog && statusFile?.state === 'blocked' && statusFile.changedAt) {
      reading.dialog.context = `@${statusFile.changedAt}`
    }
    const rows = all.slice(0, all.findLastIndex(({ text }) => text) + 1).map(({ text }) => text)
    return { capture, running, run: running?.id, statusFile, reading, rows }
  }

  async #readsKeys({ tty }: Capture): Promise<boolean> {
    const argv = ['stty', process.platform === 'darwin' ? '-f' : '-F', tty, '-a']
    return (await runProgram(argv, this.machine)).stdout.split(/\s/).includes('-icanon')
  }
}

function holds({ run, states, dialog, draft }: Guard, look: Look): boolean {
  const { reading } = look
  return (
    look.run === run &&
    look.capture.takesInput &&
    states.includes(reading.state) &&
    (dialog === undefined || dialog === (reading.dialog && dialogMark(reading.dialog))) &&
    (draft === undefined || draft === reading.composer?.draft)
  )
}
