import { isUtf8 } from 'node:buffer'
import { once } from 'node:events'
import { isatty } from 'node:tty'
import { MAX_REQUEST_BYTES } from '../limits.js'
import { loadConfig } from '../config/config.js'
import { callTool } from './control-client.js'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { printJson, type CommonOptions } from './output.js'

const INPUT_WAIT_MS = 1000

export async function call(name: string, given: string | undefined, options: CommonOptions) {
  const json = given === undefined || given === '-' ? await readInput(given === '-') : given
  const outcome = await callTool(loadConfig(options.config), name, parseArguments(json))
  printJson(outcome.result, options.json ? undefined : 2)
  if (outcome.images.length > 0)
    console.error('The result also has an image, which only an MCP client shows.')
}

/**
 * With no `-`, it does not wait long for input to begin, because the program that started this command
 * may have left its input open, and never write to it.
 */
async function readInput(isAsked: boolean): Promise<string> {
  if (!isAsked && (isatty(0) || !(await hasInput()))) return '{}'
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

async function hasInput(): Promise<boolean> {
  const signal = AbortSignal.timeout(INPUT_WAIT_MS)
  const arrived = await once(process.stdin, 'readable', { signal }).catch(() => undefined)
  if (arrived) return true
  process.stdin.destroy()
  console.error('No input came within a second, so there are no arguments. To wait for it, add -.')
  return false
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
