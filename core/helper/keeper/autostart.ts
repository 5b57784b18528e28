// Starts the keeper at login. The service manager does only that: the keeper redials by itself, and
// the jobs and agents that it started must outlive it.
import { createHash } from 'node:crypto'
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Keeper } from './keeper.js'

type Installed = Pick<Keeper, 'path' | 'userHome'>

/** Returns the file that it wrote. */
export function addAutostart(keeper: Installed, system = process.platform): string {
  const { file, text, enabledBy } = serviceFor(keeper, system)
  removeAutostart(keeper, system)
  mkdirSync(dirname(enabledBy ?? file), { recursive: true })
  writeFileSync(file, text)
  if (enabledBy) symlinkSync(file, enabledBy)
  return file
}

export function removeAutostart(keeper: Installed, system = process.platform): void {
  const { file, enabledBy = file } = serviceFor(keeper, system)
  for (const path of [enabledBy, file]) rmSync(path, { force: true })
}

function serviceFor({ path, userHome }: Installed, system: NodeJS.Platform) {
  // One account may be linked to several gateways, from several folders.
  const name = `gangway-keeper-${createHash('sha256').update(path).digest('hex').slice(0, 8)}`
  // A service's own PATH lacks Homebrew and version managers.
  const { PATH = '' } = process.env
  if (system === 'darwin') {
    const file = join(userHome, 'Library/LaunchAgents', `${name}.plist`)
    return { file, text: launchAgent(name, path, PATH), enabledBy: undefined }
  }
  const units = join(userHome, '.config/systemd/user')
  const enabledBy = join(units, 'default.target.wants', `${name}.service`)
  return { file: join(units, `${name}.service`), text: systemdUnit(path, PATH), enabledBy }
}

function launchAgent(label: string, keeper: string, PATH: string): string {
  const text = (value: string) =>
    `<string>${value.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</string>`
  return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>${text(label)}
  <key>ProgramArguments</key><array>${['/bin/sh', keeper, 'run'].map(text).join('')}</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>${text(PATH)}</dict>
  <key>RunAtLoad</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
`
}

function systemdUnit(keeper: string, PATH: string): string {
  const quote = (value: string) => JSON.stringify(value.replaceAll('%', '%%'))
  return `[Unit]
Description=Gangway's link to its gateway

[Service]
ExecStart=/bin/sh ${quote(keeper).split('$').join('$$')} run
Environment=${quote(`PATH=${PATH}`)}
KillMode=process

[Install]
WantedBy=default.target
`
}
