import { loadConfig } from '../config/config.js'
import { callTool } from './control-client.js'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { printJson, type CommonOptions } from './output.js'

export async function call(name: string, json: string, options: CommonOptions): Promise<void> {
  const outcome = await callTool(loadConfig(options.config), name, parseArguments(json))
  printJson(outcome.result, options.json ? undefined : 2)
  if (outcome.images.length > 0)
    console.error('The result also has an image, which only an MCP client shows.')
}

function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json)
  } catch (error) {
    const fix = `Put them in single quotes, as in '{"command":"uptime"}'.`
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      `The arguments are not JSON: ${messageOf(error)}.`,
      fix,
    )
  }
}
