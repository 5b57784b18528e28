import { request as httpRequest, type IncomingMessage } from 'node:http'
import { json } from 'node:stream/consumers'
import type { Config } from '../config/config.js'
import { codeOf, GangwayError, messageOf } from '../protocol/errors.js'
import type { ActionInput, ActionName, ActionResult } from './actions.js'
import { openSocketPath } from './socket.js'

/** Longer than any call may take. */
const DEADLINE_MS = 330_000

type Answer<Result> = { result: Result } | { error: { code: string; problem: string; fix: string } }

/** Asks the running gateway. */
export async function ask<Name extends ActionName>(
  { dataDir }: Config,
  name: Name,
  input: ActionInput<Name>,
): Promise<ActionResult<Name>> {
  let answer: Answer<ActionResult<Name>>
  try {
    answer = (await post(dataDir, name, input)) as Answer<ActionResult<Name>>
  } catch (error) {
    if (!['ENOENT', 'ECONNREFUSED'].includes(codeOf(error) ?? '')) {
      const fix = `Run this as the user who owns ${dataDir}. If a call was under way, check its effects.`
      throw new GangwayError('FAILED', `The gateway did not answer: ${messageOf(error)}.`, fix)
    }
    const fix = 'Start it with `gangway serve`, or name its config with --config.'
    throw new GangwayError('GATEWAY_OFFLINE', `No gateway is running on ${dataDir}.`, fix)
  }
  if ('result' in answer) return answer.result
  throw new GangwayError(answer.error.code, answer.error.problem, answer.error.fix)
}

/** Asks the running gateway or, if there is none, one that is built for the purpose and not started. */
export async function askAny<Name extends Exclude<ActionName, 'call'>>(
  config: Config,
  name: Name,
  input: ActionInput<Name>,
): Promise<{ result: ActionResult<Name>; running: boolean }> {
  try {
    return { result: await ask(config, name, input), running: true }
  } catch (error) {
    if (codeOf(error) !== 'GATEWAY_OFFLINE') throw error
  }
  const [{ createApp }, { perform }] = await Promise.all([
    import('../app.js'),
    import('./actions.js'),
  ])
  const { core } = await createApp(config)
  try {
    return { result: (await perform(core, name, input)) as ActionResult<Name>, running: false }
  } finally {
    core.store.close()
  }
}

async function post(dataDir: string, name: string, input: unknown): Promise<unknown> {
  const socket = openSocketPath(dataDir)
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { socketPath: socket.path, method: 'POST', path: `/${name}`, agent: false }
      httpRequest({ ...options, signal: AbortSignal.timeout(DEADLINE_MS) }, resolve)
        .on('error', reject)
        .end(JSON.stringify(input))
    })
    return await json(response)
  } finally {
    socket.release()
  }
}
