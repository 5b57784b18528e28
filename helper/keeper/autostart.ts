// Starts the keeper at login. The service manager does only that: the keeper redials by itself, and
// the jobs and agents that it started must outlive it.
import { createHash } from 'node:crypto'
import {
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'

interface Installed {
  path: string
  userHome: string
}

/** A service's own PATH lacks Homebrew and version managers, and a link may need the shell's proxy. */
const KEPT_VARIABLE = /^(PATH|https_proxy|HTTPS_PROXY|no_proxy|NO_PROXY|NODE_EXTRA_CA_CERTS)$/

/** Without it launchd throttles the keeper, and with it every job and tmux server that it starts. */
const UNTHROTTLED = '<key>ProcessType</key><string>Interactive</string>'

type Variables = [name: string, value: string | undefined][]

/** Returns the file that it wrote. */
export function addAutostart(keeper: Installed, system = process.platform): string {
  const { file, text, enabledBy } = serviceFor(keeper, system)
  removeAutostart(keeper, system)
  mkdirSync(dirname(enabledBy ?? file), { recursive: true })
  // A proxy's URL may hold a password.
  writeFileSync(file, text, { mode: 0o600 })
  if (enabledBy) symlinkSync(file, enabledBy)
  return file
}

export function removeAutostart(keeper: Installed, system = process.platform): void {
  const { file, enabledBy = file } = serviceFor(keeper, system)
  for (const path of [enabledBy, file]) rmSync(path, { force: true })
}

/** Adds what a launch agent from an earlier version lacks. Its variables stay as they were. */
export function updateAutostart(keeper: Installed, system = process.platform): void {
  const { file } = serviceFor(keeper, system)
  if (system !== 'darwin' || !existsSync(file)) return
  const text = readFileSync(file, 'utf8')
  if (text.includes('<key>ProcessType</key>')) return
  const updated = text.replace('<key>RunAtLoad</key>', `${UNTHROTTLED}\n  $&`)
  writeFileSync(`${file}.new`, updated, { mode: 0o600, flush: true })
  renameSync(`${file}.new`, file)
}

function serviceFor({ path, userHome }: Installed, system: NodeJS.Platform) {
  // One account may be linked to several gateways, from several folders.
  const name = `gangway-keeper-${createHash('sha256').update(path).digest('hex').slice(0, 8)}`
  const variables = Object.entries(process.env).filter(([key]) => KEPT_VARIABLE.test(key))
  if (system === 'darwin') {
    const file = join(userHome, 'Library/LaunchAgents', `${name}.plist`)
    return { file, text: launchAgent(name, path, variables), enabledBy: undefined }
  }
  const units = join(userHome, '.config/systemd/user')
  const enabledBy = join(units, 'default.target.wants', `${name}.service`)
  return { file: join(units, `${name}.service`), text: systemdUnit(path, variables), enabledBy }
}

function launchAgent(label: string, keeper: string, variables: Variables): string {
  const text = (value: string) =>
    `<string>${value.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</string>`
  const pairs = variables.map(([name, value = '']) => `<key>${name}</key>${text(value)}`)
  return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>${text(label)}
  <key>ProgramArguments</key><array>${['/bin/sh', keeper, 'run'].map(text).join('')}</array>
  <key>EnvironmentVariables</key><dict>${pairs.join('')}</dict>
  ${UNTHROTTLED}
  <key>RunAtLoad</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
`
}

function systemdUnit(keeper: string, variables: Variables): string {
  const quote = (value: string) => JSON.stringify(value.replaceAll('%', '%%'))
  return `[Unit]
Description=Gangway's link to its gateway

[Service]
ExecStart=/bin/sh ${quote(keeper).split('$').join('$$')} run
Environment=${variables.map(([name, value = '']) => quote(`${name}=${value}`)).join(' ')}
KillMode=process

[Install]
WantedBy=default.target
`
}
