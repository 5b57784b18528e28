import { loadConfig } from '../config/config.js'
import { askAny } from './control-client.js'
import { printJson, type CommonOptions } from './output.js'

export async function enroll(
  computer: string,
  options: CommonOptions & { reset: boolean },
): Promise<void> {
  const request = { computer, reset: options.reset }
  const { result, running } = await askAny(loadConfig(options.config), 'enroll', request)
  const { command, expiresAt, warnings } = result
  if (!running && command !== null)
    warnings.push('The gateway is not running. Start it first: gangway serve')
  for (const warning of warnings) console.error(`Warning: ${warning}\n`)

  if (options.json) {
    printJson({ command, expiresAt })
    return
  }
  if (command === null) {
    console.log(`Forgot "${computer}". It is pinned anew at the next contact.`)
    return
  }
  console.log(
    `Run this on "${computer}", or ask an agent there to. It works once, within 15 minutes.\n\n${command}`,
  )
}
