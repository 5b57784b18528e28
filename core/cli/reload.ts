import { loadConfig } from '../config/config.js'
import { GangwayError } from '../protocol/errors.js'
import { ask } from './control-client.js'
import { printJson, type CommonOptions } from './output.js'

export async function reload(options: CommonOptions): Promise<void> {
  const result = await ask(readConfig(options), 'reload', undefined)
  if (options.json) {
    printJson(result)
    return
  }
  console.log(`Reloaded ${result.file ?? 'the default config'}.`)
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
