import { isUtf8 } from 'node:buffer'
import { once } from 'node:events'
import { fstatSync } from 'node:fs'
import { isatty } from 'node:tty'
import { MAX_REQUEST_BYTES } from '../limits.js'
import { loadConfig, type Config } from '../config/config.js'
import { ask, callTool } from './control-client.js'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import { printJson, type CommonOptions } from './output.js'

const INPUT_WAIT_MS = 3000

export async function call(name: string, given: string | undefined, options: CommonOptions) {
  const config = loadConfig(options.config)
  const isPiped = given === '-' || (given === undefined && (await isInputFor(name, config)))
  const json = isPiped ? await readInput() : (given ?? '{}')
  const outcome = await callTool(config, name, parseArguments(json))
  printJson(outcome.result, options.json ? undefined : 2)
  if (outcome.images.length > 0)
    console.error('The result also has an image, which only an MCP client shows.')
}

/**
 * With no `-`, standard input is read only for a tool that cannot run without arguments. For any other,
 * it may belong to the script around this command, such as a `while read` loop.
 */
async function isInputFor(name: string, config: Config): Promise<boolean> {
  if (isatty(0)) return false
  if (await ask(config, 'needsArguments', { name })) return inputBegins()
  const input = fstatSync(0)
  if (input.isFIFO() || input.isFile())
    console.error(
      `Standard input was not read. To take the arguments from it, add - after ${name}.`,
    )
  return false
}

/** The program that started this command may have left its input open, and never write to it. */
async function inputBegins(): Promise<boolean> {
  const signal = AbortSignal.timeout(INPUT_WAIT_MS)
  if (await once(process.stdin, 'readable', { signal }).catch(() => undefined)) return true
  process.stdin.destroy()
  console.error('No input came, so there are no arguments. To wait for it, add -.')
  return false
}

async function readInput(): Promise<string> {
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_REQUEST_BYTES)
      throw new GangwayError(
        'TOO_LARGE',
        `The input is over ${MAX_REQUEST_BYTES} bytes.`,
        'For a file, use `gangway cp`.',
      )
    chunks.push(chunk)
  }
  const whole = Buffer.concat(chunks)
  if (isUtf8(whole)) return whole.toString().trim() || '{}'
  throw new GangwayError('INVALID_ARGUMENTS', 'The input is not UTF-8.', 'Save it as UTF-8.')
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
