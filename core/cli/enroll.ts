import { loadConfig, type Config } from '../config/config.js'
import { codeOf, GangwayError } from '../../protocol/errors.js'
import { ask, askAny } from './control-client.js'
import { printJson, type CommonOptions } from './output.js'

export async function enroll(
  computer: string,
  options: CommonOptions & { reset: boolean },
): Promise<void> {
  const request = { computer, reset: options.reset }
  const config = loadConfig(options.config)
  if (config.document.keys(['computers'])?.includes(computer)) await requireRead(config, computer)
  const { result, running } = await askAny(config, 'enroll', request)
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

async function requireRead(config: Config, computer: string): Promise<void> {
  const known = await ask(config, 'computers', undefined).catch((error: unknown) => {
    if (codeOf(error) !== 'GATEWAY_OFFLINE') throw error
  })
  if (!known || known.includes(computer)) return
  const problem = `"${computer}" is in the config, but the running gateway has not read the new config yet.`
  throw new GangwayError('INVALID_CONFIG', problem, 'Run `gangway reload`, and then this again.')
}
