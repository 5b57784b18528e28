import { randomUUID } from 'node:crypto'
import { GangwayError, type ProgramContext } from 'gangway-mcp/program'
import { formatId, serverName } from '../ids.js'
import type { Keystrokes, PaneTab } from '../protocol.js'
import { runProgram, type RunOptions } from './programs.js'

const NO_SERVER =
  /^(no server running|server exited|lost server|no current target|error connecting to .*\((No such file|Connection refused))/m
const PANE_CLOSED = /^(can't find pane.*\n?)+$/

/** A tmux format whose value changes when the server, or the program in a pane's foreground, does. */
const FOREGROUND = '#{pid}-#{pane_pid}-#{pane_dead}-#{s/[^A-Za-z0-9]//:pane_current_command}'

/** The option of a pane that holds the title which `start_agent` was given, in hex. */
export const NAME_OPTION = '@gangway-name'

/** The option of a pane that holds the mark of its start. */
export const MARK_OPTION = '@gangway-start'

const FORMATS = {
  serverPid: '#{pid}',
  startedAt: '#{start_time}',
  session: '#{session_id}',
  target: '#{pane_id}',
  title: '#{pane_title}',
  name: `#{${NAME_OPTION}}`,
  folder: '#{pane_current_path}',
  pid: '#{pane_pid}',
  tty: '#{pane_tty}',
  dead: '#{pane_dead}',
  inputOff: '#{pane_input_off}',
  synchronized: '#{pane_synchronized}',
  fullScreen: '#{alternate_on}',
  cursorRow: '#{?cursor_flag,#{cursor_y},}',
  width: '#{pane_width}',
  height: '#{pane_height}',
  foreground: FOREGROUND,
}
/** Formats take tmux time, so the list that is polled has only what shows that a pane has changed. */
const POLLED = [
  '#{pid} #{start_time} #{pane_id} #{window_activity} #{window_active_clients} #{session_id}',
  '#{window_index}.#{pane_index} #{pane_width}x#{pane_height} #{pane_pid} #{pane_dead}',
].join(' ')

export interface Listed {
  paneId: string
  target: string
  /** Of the first process in it. */
  pid: number
  /** When its window last had output, to the second, in milliseconds. */
  activeAt: number
  isAttended: boolean
  tab: PaneTab
  /** Changes when it is moved, resized or started again. */
  layout: string
}

export interface Capture {
  paneId: string
  /** As tmux knows it, such as `%3`. */
  target: string
  tabId: string
  title: string
  givenName: string | undefined
  folder: string
  /** Of the first process in it. */
  pid: number
  tty: string
  isDead: boolean
  takesInput: boolean
  isSynchronized: boolean
  isFullScreen: boolean
  cursorRow: number | undefined
  width: number
  height: number
  foreground: string
  /** The visible rows, with the escape sequences that style them. */
  styled: string
  /** If history was asked for: that and then the screen, as plain text with wrapped rows joined. */
  plain: string
}

/** One tmux server of this computer. */
export class Tmux {
  constructor(
    private readonly computer: string,
    private readonly command: readonly string[],
    private readonly login: Pick<ProgramContext, 'home' | 'env'>,
  ) {}

  /** What a command prints. That is nothing if tmux is missing or not running, or the pane has closed. */
  async run(words: readonly string[], options?: RunOptions): Promise<string> {
    const { ending, stdout, stderr } = await runProgram(
      [...this.command, ...words],
      this.login,
      options,
    )
    if (ending === 'missing' || NO_SERVER.test(stderr)) return ''
    if (ending === 'succeeded' || (ending === 'failed' && PANE_CLOSED.test(stderr))) return stdout
    if (ending === 'too large') {
      const problem = 'These panes hold more than 48 MiB of text.'
      throw new GangwayError('TOO_LARGE', problem, 'Name one tab at a time.')
    }
    throw new GangwayError(
      'TMUX_FAILED',
      `tmux failed on ${this.computer}: ${ending === 'late' ? 'no answer in 10 s' : stderr.trim()}.`,
      'Check that `tmux ls` works there, and the socket option of tools-panes.',
    )
  }

  /** Every pane. One that several tabs share is listed for each. */
  async list(options?: RunOptions): Promise<Listed[]> {
    const { join, split } = framing()
    const format = join([POLLED, '#{session_name}', '#{session_path}'])
    const records = split(await this.run(['list-panes', '-a', '-F', format], options))
    return records.map(([polled = '', title = '', folder = '']) => {
      const [pid, startedAt, target = '', activity, clients, session = '', place, ...layout] =
        polled.split(' ')
      const idOf = this.#ids(Number(pid), Number(startedAt))
      return {
        paneId: idOf(target),
        target,
        pid: Number(layout[1]),
        activeAt: Number(activity) * 1000,
        isAttended: Number(clients) > 0,
        tab: { tabId: idOf(session), title, folder, target: `${title}:${place ?? ''}` },
        layout: layout.join(),
      }
    })
  }

  /** What some panes show. Those that have closed are left out. */
  async capture(targets: readonly string[], historyRows = 0): Promise<Capture[]> {
    if (targets.length === 0) return []
    const { separator, join, split } = framing()
    // A script has no limit of length, as a command line has, and a failure skips only its own line.
    const script = targets.map((target) =>
      [
        `capture-pane -p -e -t '${target}'`,
        `display-message -p '${separator}'`,
        ...(historyRows > 0 ? [`capture-pane -p -J -S -${historyRows} -t '${target}'`] : []),
        `display-message -p -t '${target}' '${join(['', ...Object.values(FORMATS)])}'\n`,
      ].join(' ; '),
    )
    const output = await this.run(['source-file', '-'], { stdin: script.join('') })
    return split(output).map(([styled = '', plain = '', ...values]) => {
      const field = (name: keyof typeof FORMATS) => values[Object.keys(FORMATS).indexOf(name)] ?? ''
      const idOf = this.#ids(Number(field('serverPid')), Number(field('startedAt')))
      return {
        paneId: idOf(field('target')),
        target: field('target'),
        tabId: idOf(field('session')),
        title: field('title'),
        givenName: Buffer.from(field('name'), 'hex').toString().trim() || undefined,
        folder: field('folder'),
        pid: Number(field('pid')),
        tty: field('tty'),
        isDead: field('dead') === '1',
        takesInput: field('inputOff') !== '1',
        isSynchronized: field('synchronized') === '1',
        isFullScreen: field('fullScreen') === '1',
        cursorRow: field('cursorRow') === '' ? undefined : Number(field('cursorRow')),
        width: Number(field('width')),
        height: Number(field('height')),
        foreground: field('foreground'),
        styled,
        plain: plain.slice('\n'.length),
      }
    })
  }

  /** False means that another program had taken over the pane, and nothing was typed. */
  async type(
    { target, foreground, isSynchronized }: Capture,
    strokes: Keystrokes,
  ): Promise<boolean> {
    const pane = `-t '${target}'`
    const buffer = `gangway-${randomUUID()}`
    const typeIf = (commands: string[]) => [
      ...['if-shell', '-F', '-t', target, `#{==:${FOREGROUND},${foreground}}`],
      // In copy mode, tmux would keep keys for itself, and would not mark text as a paste.
      [`copy-mode -q ${pane}`, ...commands, 'display-message -p typed'].join(' ; '),
    ]
    let output: string
    if ('paste' in strokes) {
      // The text travels on standard input, so it is in no process list and tmux never parses it.
      const paste = typeIf([`paste-buffer -d -p -r -b ${buffer} ${pane}`])
      const words = ['load-buffer', '-b', buffer, '-', ';', ...paste, `delete-buffer -b ${buffer}`]
      output = await this.run(words, { stdin: strokes.paste })
    } else {
      const press = `send-keys ${pane} ${strokes.keys.map((key) => `'${key}'`).join(' ')}`
      // Otherwise every pane that is synchronised with this one would get the keys too.
      const alone = [
        `set-option -p ${pane} synchronize-panes off`,
        press,
        `set-option -p -u ${pane} synchronize-panes`,
        `if-shell -F ${pane} '#{pane_synchronized}' '' "set-option -p ${pane} synchronize-panes on"`,
      ]
      output = await this.run(typeIf(isSynchronized ? alone : [press]))
    }
    return output.trim() === 'typed'
  }

  #ids(pid: number, startedAt: number): (target: string) => string {
    const server = serverName(pid, startedAt)
    return (target) => formatId({ computer: this.computer, server, target })
  }
}

/** Screens and the names of folders may hold any text, so only random separators are safe. */
function framing() {
  const mark = randomUUID().slice(-12)
  const [separator, end] = [`<${mark}>`, `</${mark}>`]
  const join = (formats: string[]) => formats.join(separator) + end
  const split = (output: string) => {
    const records = output.split(`${end}\n`).slice(0, -1)
    return records.map((record) => record.split(separator))
  }
  return { separator, join, split }
}
