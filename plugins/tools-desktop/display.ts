import type { AgentKind } from 'gangway-mcp/agents'
import {
  cutText,
  fixOnComputer,
  GangwayError,
  type Computer,
  type ExecOptions,
  type ExecResult,
} from 'gangway-mcp/plugin'
import type { Size } from './geometry.js'

export const PROGRAMS = ['ffmpeg', 'xdotool', 'xdpyinfo'] as const
export type Program = (typeof PROGRAMS)[number]

const PACKAGES: Record<Program, string> = {
  ffmpeg: 'ffmpeg',
  xdotool: 'xdotool',
  xdpyinfo: 'x11-utils',
}

const SOCKET_PREFIX = '/tmp/.X11-unix/X'

const QUERY_TIMEOUT_MS = 8000
const MAX_TITLE_CHARS = 500

interface About {
  /** The kinds of agent that could be using it. */
  kinds: readonly AgentKind[]
  xauthority?: string
  /** The name of the agent whose display it is. */
  owner?: string
  boardUrl?: string
}

/** One X display on one computer, and the programs that talk to it. */
export class Display {
  constructor(
    readonly computer: Computer,
    readonly name: string,
    readonly about: About,
  ) {}

  /** Whether an agent is using it now. */
  async isBusy(): Promise<boolean> {
    const answers = this.about.kinds.flatMap(
      ({ desktops }) => desktops?.isBusy?.(this.computer, this.name) ?? [],
    )
    return (await Promise.all(answers)).includes(true)
  }

  /** Runs a program against this display. */
  async exec(argv: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    const env: Record<string, string> = { DISPLAY: this.name }
    if (this.about.xauthority !== undefined) {
      // Programs start in the home folder.
      env.XAUTHORITY = this.about.xauthority.replace(/^~\//, '')
    }
    try {
      return await this.computer.exec(argv, { timeoutMs: QUERY_TIMEOUT_MS, ...options, env })
    } catch (error) {
      const program = PROGRAMS.find((known) => known === argv[0])
      const isMissing = error instanceof GangwayError && error.code === 'PROGRAM_MISSING'
      throw program && isMissing ? programMissing(program) : error
    }
  }

  /** The screen's size now. It fails, with the reason, if the display cannot be used. */
  async size(): Promise<Size> {
    const result = await this.exec(['xdpyinfo'])
    const [, width, height] = /dimensions:\s+(\d+)x(\d+)/.exec(result.stdout) ?? []
    if (width === undefined) throw await this.#explain(result)
    return { width: Number(width), height: Number(height) }
  }

  /** The title of the window that takes the keys. */
  async activeWindow(): Promise<string | undefined> {
    // With no window manager nothing is called active, and with no focus keys follow the pointer.
    return (
      (await this.#titleOf('getactivewindow')) ??
      (await this.#titleOf('getwindowfocus')) ??
      (await this.#titleUnderPointer())
    )
  }

  async #titleOf(finder: 'getactivewindow' | 'getwindowfocus'): Promise<string | undefined> {
    return title(await this.exec(['xdotool', finder, 'getwindowname']))
  }

  async #titleUnderPointer(): Promise<string | undefined> {
    const { stdout } = await this.exec(['xdotool', 'getmouselocation'])
    const [, window] = /window:([1-9]\d*)/.exec(stdout) ?? []
    return window && title(await this.exec(['xdotool', 'getwindowname', window]))
  }

  async #explain({ state, stderr }: ExecResult): Promise<GangwayError> {
    const { owner } = this.about
    const subject =
      owner === undefined ? `Display ${this.name}` : `${owner}’s display, ${this.name},`
    if (state !== 'done') {
      const problem = `${subject} did not answer.`
      return new GangwayError('TIMED_OUT', problem, 'Try again; its X server may be frozen.')
    }
    if (/authoriz|MIT-MAGIC-COOKIE|No protocol specified/i.test(stderr)) {
      const fix = 'Set xauthority, under tools-desktop in the config, to its Xauthority file.'
      return new GangwayError('PERMISSION_DENIED', `${subject} refused the connection.`, fix)
    }
    // The other displays are other agents', so they are no alternative to this one's.
    const fix =
      owner === undefined
        ? describeRunning(await runningDisplays(this.computer))
        : 'It starts when the agent next uses its screen.'
    return new GangwayError('NO_DISPLAY', `${subject} is not running.`, fix)
  }
}

/** macOS draws its screen without X11, so no program that could be installed there would help. */
export async function withoutX11(computer: Computer): Promise<GangwayError | undefined> {
  if ((await computer.facts()).platform !== 'darwin') return undefined
  const problem = `The desktop tools need X11, and ${computer.name} runs macOS.`
  return new GangwayError('NO_DISPLAY', problem, 'Use them on a Linux computer.')
}

export function programMissing(program: Program): GangwayError {
  const problem = `${program} is not installed on the computer.`
  return new GangwayError('PROGRAM_MISSING', problem, fixOnComputer(installCommand([program])))
}

/** Why a program failed, in a few words. */
export function reasonOf({ state, exitCode, stderr }: ExecResult): string {
  if (state !== 'done') return state === 'timed_out' ? 'it timed out' : 'it was cancelled'
  return cutText(stderr.trim().replace(/\.$/, ''), 500) || `it exited with status ${exitCode}`
}

function title({ exitCode, stdout }: ExecResult): string | undefined {
  const text = stdout.trim()
  return exitCode === 0 && text !== '' ? cutText(text, MAX_TITLE_CHARS) : undefined
}

export function installCommand(programs: readonly Program[]): string {
  const packages = programs.map((program) => PACKAGES[program]).join(' ')
  return `sudo apt-get update && sudo apt-get install -y ${packages}`
}

/**
 * The displays that are running, in order, found without connecting to any. A server that was killed
 * leaves its socket file behind, so the kernel's table of sockets must agree.
 */
export async function runningDisplays(computer: Computer): Promise<string[]> {
  const [files, table] = await Promise.all([
    computer.files.scan([`${SOCKET_PREFIX}*`]),
    computer.exec(['grep', '-oE', `${SOCKET_PREFIX}[0-9]+$`, '/proc/net/unix']),
  ])
  const bound = new Set(table.stdout.split('\n'))
  return files
    .filter(({ path }) => bound.has(path))
    .map(({ path }) => Number(path.slice(SOCKET_PREFIX.length)))
    .sort((a, b) => a - b)
    .map((number) => `:${number}`)
}

export function describeRunning(displays: readonly string[]): string {
  return displays.length > 0 ? `Running: ${displays.join(', ')}.` : 'No display is running.'
}
