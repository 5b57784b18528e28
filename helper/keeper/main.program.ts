// Gangway's keeper. It keeps this computer's link to the gateway up, with no service manager
// and no root. It knows little but how to run ../link/link again.
import { join } from 'node:path'
import { messageOf } from '../../protocol/errors.js'
import { readMachineId } from '../../protocol/machine-id.js'
import { addAutostart } from './autostart.js'
import { Keeper } from './keeper.js'
import { uninstall } from './uninstall.js'

const home = process.env.GANGWAY_HOME ?? ''
const keeper = new Keeper(home)
const [name = '', argument = ''] = process.argv.slice(2)

/** Each returns what to print, or throws it. */
const commands: Record<string, (() => string | Promise<string>) | undefined> = {
  ensure: () => keeper.ensure(),
  status: () => keeper.status(),
  stop: () => keeper.stop().then(() => 'Stopped.'),
  autostart: () => `It will start at each login, from ${addAutostart(keeper)}.`,
  uninstall: () => uninstall(keeper),
  // These are for the keeper itself, for its replacement and for the installer.
  run: () => keeper.run(),
  trial: () => keeper.runOnTrial(),
  identify: () => readMachineId(argument),
}

async function main(): Promise<void> {
  const command = commands[name]
  if (command) {
    console.log(await command())
    return
  }
  const usage = 'ensure | status | stop | autostart | uninstall'
  console.error(`Usage: ${join(home, 'bin/keeper')} ${usage}`)
  process.exitCode = 2
}

// A full disk under the log must not end the link.
process.stdout.on('error', () => undefined)
main().catch((error: unknown) => {
  // `status` has always given its bad news on standard output.
  console[name === 'status' ? 'log' : 'error'](messageOf(error))
  // On trial it has a link running, which would keep it alive.
  if (name === 'trial') process.exit(1)
  process.exitCode = 1
})
