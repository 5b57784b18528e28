import { loadConfig } from '../config/config.js'
import { GangwayError } from '../../protocol/errors.js'
import { ask } from './control-client.js'
import { printJson, type CommonOptions } from './output.js'

export async function reload(options: CommonOptions): Promise<void> {
  const config = readConfig(options)
  const exported = [...config.secrets].filter(([, value]) => value !== '')
  const result = await ask(config, 'reload', Object.fromEntries(exported))
  if (options.json) {
    printJson(result)
    return
  }
  console.log(`Reloaded ${result.file ?? 'the default config'}.`)
  for (const name of result.outdated ?? [])
    console.log(
      `${name} has another value in this shell. The gateway keeps its own until a restart.`,
    )
  if (result.away.length > 0)
    console.log(`Not back yet: ${result.away.join(', ')}. \`gangway status\` says why.`)
}

function readConfig(options: CommonOptions) {
  try {
    return loadConfig(options.config)
  } catch (error) {
    if (!(error instanceof GangwayError)) throw error
    throw new GangwayError(error.code, error.message, 'Nothing was reloaded.')
  }
}
