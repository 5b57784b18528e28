import { randomUUID } from 'node:crypto'
import { GangwayError, type Check } from 'gangway-mcp/plugin'
import type { Tab } from '../public.js'
import { formatId, serverName } from './ids.js'
import type { Tmux } from './server.js'

/** A tmux format whose value changes when the server, or the program in a pane's foreground, does. */
export const OCCUPANT = '#{pid}-#{pane_pid}-#{pane_dead}-#{s/[^A-Za-z0-9]//:pane_current_command}'

const FORMATS = {
  serverPid: '#{pid}',
  startedAt: '#{start_time}',
  session: '#{session_id}',
  tabTitle: '#{session_name}',
  tabFolder: '#{session_path}',
  target: '#{pane_id}',
  title: '#{pane_title}',
  folder: '#{pane_current_path}',
  pid: '#{pane_pid}',
  tty: '#{pane_tty}',
  dead: '#{pane_dead}',
  inputOff: '#{pane_input_off}',
  fullScreen: '#{alternate_on}',
  cursorRow: '#{?cursor_flag,#{cursor_y},}',
  occupant: OCCUPANT,
}

export interface Pane {
  paneId: string
  /** As tmux knows it, such as `%3`. */
  target: string
  title: string
  folder: string
  tabId: string
  tabTitle: string
  tabFolder: string
  /** Of the first process in it. */
  pid: number
  /** The path of its terminal device. */
  tty: string
  isDead: boolean
  takesInput: boolean
  /** Its program draws on the alternate screen, which has no history. */
  isFullScreen: boolean
  /** Undefined while the cursor is hidden. */
  cursorRow: number | undefined
  /** The value of `OCCUPANT`. */
  occupant: string
}

export interface Capture {
  pane: Pane
  /** The visible rows, with the escape sequences that style them. */
  styled: string
  /** If history was asked for: that and then the screen, as plain text with wrapped rows joined. */
  plain: string
}

/** Every pane, in one round trip. One that several tabs share is listed for each. */
export async function listPanes(tmux: Tmux): Promise<Pane[]> {
  const { format, split } = framing()
  const records = split(await tmux.run(['list-panes', '-a', '-F', format]))
  return records.map((values) => parsePane(values, tmux.computer.name))
}

/** What some panes show, in one round trip. Those that have closed are left out. */
export async function capturePanes(
  tmux: Tmux,
  targets: readonly string[],
  { historyRows, signal }: { historyRows: number; signal?: AbortSignal },
): Promise<Capture[]> {
  if (targets.length === 0) return []
  const { separator, format, split } = framing()
  // A script has no limit of length, as a command line has, and a failure skips only its own line.
  const script = targets.map((target) =>
    [
      `capture-pane -p -e -t '${target}'`,
      `display-message -p '${separator}'`,
      ...(historyRows > 0 ? [`capture-pane -p -J -S -${historyRows} -t '${target}'`] : []),
      `display-message -p -t '${target}' '${separator}${format}'\n`,
    ].join(' ; '),
  )
  const output = await tmux.run(['source-file', '-'], { stdin: script.join(''), signal })
  return split(output).map(([styled = '', plain = '', ...values]) => ({
    pane: parsePane(values, tmux.computer.name),
    styled,
    plain: plain.slice('\n'.length),
  }))
}

/** Screens and the names of folders may hold any text, so only random separators are safe. */
function framing() {
  const mark = randomUUID().slice(-12)
  const [separator, end] = [`<${mark}>`, `</${mark}>`]
  const split = (output: string) => {
    const records = output.split(`${end}\n`).slice(0, -1)
    return records.map((record) => record.split(separator))
  }
  return { separator, format: Object.values(FORMATS).join(separator) + end, split }
}

function parsePane(values: string[], computer: string): Pane {
  const field = (name: keyof typeof FORMATS) => values[Object.keys(FORMATS).indexOf(name)] ?? ''
  const server = serverName(Number(field('serverPid')), Number(field('startedAt')))
  return {
    paneId: formatId({ computer, server, target: field('target') }),
    target: field('target'),
    title: field('title'),
    folder: field('folder'),
    tabId: formatId({ computer, server, target: field('session') }),
    tabTitle: field('tabTitle'),
    tabFolder: field('tabFolder'),
    pid: Number(field('pid')),
    tty: field('tty'),
    isDead: field('dead') === '1',
    takesInput: field('inputOff') !== '1',
    isFullScreen: field('fullScreen') === '1',
    cursorRow: field('cursorRow') === '' ? undefined : Number(field('cursorRow')),
    occupant: field('occupant'),
  }
}

export function tabsOf(panes: readonly Pane[]): Tab[] {
  const tabs = new Map<string, Tab>()
  for (const { tabId, tabTitle, tabFolder } of panes) {
    const paneCount = (tabs.get(tabId)?.paneCount ?? 0) + 1
    tabs.set(tabId, { tabId, title: tabTitle, folder: tabFolder, paneCount })
  }
  return [...tabs.values()]
}

/** The line in `status`. An empty list of panes does not say whether tmux is missing or only unused. */
export async function checkTmux(tmux: Tmux): Promise<Check[]> {
  const check = { name: 'tmux', optional: true }
  try {
    const [version, panes] = await Promise.all([tmux.run(['-V']), listPanes(tmux)])
    if (!version) {
      return [{ ...check, ok: false, detail: 'It is not installed.', fix: 'Install tmux.' }]
    }
    return [{ ...check, ok: true, detail: `${version.trim()}. Open panes: ${panes.length}.` }]
  } catch (error) {
    if (!(error instanceof GangwayError) || error.code !== 'TMUX_FAILED') throw error
    return [{ ...check, ok: false, detail: error.problem, fix: error.fix }]
  }
}
