import { parseId } from '../ids.js'
import { dialogMark, type Guard, type Operations, type Snapshot } from '../protocol.js'
import { lookForDialog } from '../screen/redraw.js'
import { parseLines, parseRows } from '../screen/rows.js'
import type { Agent } from '../screen/rules.js'
import { readScreen, type Reading } from '../screen/state.js'
import { agentFinder, isAlive, type RunningAgent } from './foreground.js'
import { runProgram } from './programs.js'
import { readStatusFile, type Machine } from './sessions.js'
import type { Capture, Tmux } from './tmux.js'

/** How long the result of a search for a pane's agent is trusted. */
const AGENT_KNOWN_MS = 3000
const NO_AGENT_KNOWN_MS = 1000

export interface Look {
  capture: Capture
  running: RunningAgent | undefined
  /** Names the agent's process, even once its pid has been used again. */
  run: string | undefined
  statusFile: Awaited<ReturnType<typeof readStatusFile>>
  reading: Reading
  rows: string[]
}

/** Looks at this computer's panes and types into them. */
export class Panes {
  /** The agent that each pane was last found to hold. Searching all processes is the slow part. */
  readonly #found = new Map<string, { foreground: string; running?: RunningAgent; at: number }>()

  constructor(
    readonly tmux: Tmux,
    readonly agents: readonly Agent[],
    readonly machine: Machine,
  ) {}

  /** Panes that have closed are left out. */
  async look(
    paneIds: readonly string[],
    { historyRows = 0, thorough = false } = {},
  ): Promise<Look[]> {
    const wanted = new Set(paneIds)
    const targets = [...wanted].flatMap((paneId) => parseId(paneId, 'pane')?.target ?? [])
    // After tmux has restarted, the same target is another pane.
    const captured = await this.tmux.capture(targets, historyRows)
    const captures = captured.filter(({ paneId }) => wanted.has(paneId))
    if (thorough || !captures.every((each) => this.#isKnown(each))) await this.#search(captures)
    return Promise.all(captures.map((capture) => this.#read(capture)))
  }

  async snapshots({ paneIds, ...options }: Operations['look'][0]): Promise<Snapshot[]> {
    const looks = await this.look(paneIds, options)
    const snapshots = looks.map(async ({ capture, running, run, reading, rows }) => {
      const { paneId, isFullScreen, takesInput, plain } = capture
      const readsKeys = options.thorough && running ? await this.#readsKeys(capture) : undefined
      const agent = running?.agent.name
      const lines = parseLines(plain)
      return { paneId, agent, run, reading, rows, lines, isFullScreen, takesInput, readsKeys }
    })
    return Promise.all(snapshots)
  }

  /** The last look is taken here, so that the delay of the link does not come between it and the keys. */
  async type({ paneId, guard, ...strokes }: Operations['type'][0]): Promise<boolean> {
    const lookOnce = async () => (await this.look([paneId]))[0]
    const isAllowed = (each: Look) => holds(guard, each)
    const look = await (guard.dialog ? lookForDialog(lookOnce, isAllowed) : lookOnce())
    return look !== undefined && isAllowed(look) && this.tmux.type(look.capture, strokes)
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
    const find = agentFinder(await this.machine.processes(), this.agents)
    for (const { paneId, foreground, pid, isDead } of captures) {
      const running = isDead ? undefined : find(pid)
      this.#found.set(paneId, { foreground, running, at: performance.now() })
    }
  }

  async #read(capture: Capture): Promise<Look> {
    const { running } = this.#found.get(capture.paneId) ?? {}
    const statusFile = running && (await readStatusFile(running, this.machine))
    const all = parseRows(capture.styled)
    const reading = readScreen({ ...capture, rows: all }, running && { ...running, statusFile })
    // Its file says exactly when Claude Code began to ask, which the text above a dialog only hints at.
    if (reading.dialog && statusFile?.state === 'blocked' && statusFile.changedAt) {
      reading.dialog.context = `@${statusFile.changedAt}`
    }
    const rows = all.slice(0, all.findLastIndex(({ text }) => text) + 1).map(({ text }) => text)
    const run = running && `${running.processes[0].pid} ${running.processes[0].startedAt}`
    return { capture, running, run, statusFile, reading, rows }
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
