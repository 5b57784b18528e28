// A plugin in plain JavaScript has no types to show up a misspelt part, which would silently do nothing.
import { suggest } from 'gangway-mcp/plugin'
import { ScreenRules, type AgentKind, type ProcessSigns, type Secrets } from '../define.js'

const keysOf = <Shape>(keys: Record<keyof Shape, true>) => Object.keys(keys)

const PARTS = keysOf<AgentKind>({
  name: true,
  title: true,
  program: true,
  home: true,
  secrets: true,
  process: true,
  logs: true,
  screen: true,
  channel: true,
  start: true,
  desktops: true,
  acp: true,
})
const SECRETS = keysOf<Secrets>({ logins: true, logs: true })
const SIGNS = keysOf<ProcessSigns>({
  path: true,
  headless: true,
  statusFile: true,
  openFile: true,
  daemon: true,
  keepsLeftOpen: true,
  subAgent: true,
  argument: true,
  folderLogs: true,
})

export function checkKind(kind: AgentKind): void {
  const { name, secrets = {}, process = {}, screen = {}, logs } = kind
  const mistake = (text: string) => new Error(`the kind of agent "${name}" ${text}`)
  if (typeof name !== 'string' || !/^[a-z][a-z\d-]*$/.test(name))
    throw mistake('needs a name of lower-case letters, digits and hyphens.')
  if (logs !== undefined && typeof logs !== 'function')
    throw mistake('needs a function as its logs, such as sessionLogs({ files, decode }).')
  const places = [
    ['', kind, PARTS],
    ['secrets.', secrets, SECRETS],
    ['process.', process, SIGNS],
    ['screen.', screen, Object.keys(ScreenRules.properties)],
  ] as const
  for (const [place, given, known] of places) {
    const unknown = Object.keys(given).find((key) => !known.includes(key))
    if (unknown === undefined) continue
    throw mistake(`has the unknown key "${place}${unknown}". ${suggest(unknown, known)}`)
  }
}
