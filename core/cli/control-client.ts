import { request, type IncomingMessage } from 'node:http'
import { json } from 'node:stream/consumers'
import type { Config } from '../config/config.js'
import { UnsetVariable } from '../config/document.js'
import type { ControlActions, Reload } from '../control/server.js'
import { withSocketPath } from '../control/socket.js'
import { codeOf, GangwayError, messageOf } from '../../protocol/errors.js'
import { HOUR_MS } from '../../protocol/time-units.js'
import { isRecord } from '../schema/json-schema.js'
import { toError } from '../tools/outcome.js'
import { inert } from './output.js'

/** The gateway ends every call at its own deadline. This is for a gateway that has hung. */
const DEADLINE_MS = 2 * HOUR_MS

type Actions = ControlActions & { reload: Reload }
type Name = keyof Actions
type Input<N extends Name> = Parameters<Actions[N]>[0]
type Result<N extends Name> = Awaited<ReturnType<Actions[N]>>
type Answer<Result> = { result: Result } | { error: { code: string; problem: string; fix: string } }

/** Asks the running gateway. */
export async function ask<N extends Name>(
  { dataDir }: Config,
  name: N,
  input: Input<N>,
  deadlineMs = DEADLINE_MS,
): Promise<Result<N>> {
  refuseUnderGateway(name, input)
  let answer: Answer<Result<N>>
  try {
    answer = (await withSocketPath(dataDir, (path) =>
      post(path, name, input, deadlineMs),
    )) as typeof answer
  } catch (error) {
    if (!['ENOENT', 'ECONNREFUSED'].includes(codeOf(error) ?? '')) {
      const fix = `Run this as the user who owns ${dataDir}. If a call was under way, check its effects.`
      throw new GangwayError('FAILED', `The gateway did not answer: ${messageOf(error)}.`, fix)
    }
    const fix = 'Start it with `gangway serve`, or name its config with --config.'
    throw new GangwayError('GATEWAY_OFFLINE', `No gateway is running on ${dataDir}.`, fix)
  }
  if ('result' in answer) return answer.result
  // A gateway answers an action that it does not know with a plain 404.
  if (!isRecord(answer.error)) throw olderGateway('FAILED')
  throw new GangwayError(answer.error.code, answer.error.problem, answer.error.fix)
}

/** Calls a tool on the running gateway, as the owner. */
export async function callTool(
  config: Config,
  name: string,
  input: unknown = {},
  deadlineMs?: number,
) {
  const call = { name, arguments: input, atTerminal: !isUnderGateway() }
  const outcome = await ask(config, 'call', call, deadlineMs)
  if (outcome.ok) return outcome
  if (!Object.hasOwn(outcome, 'problem')) throw olderGateway(outcome.code)
  const { code, problem, fix } = toError(outcome)
  throw new GangwayError(code, inert(problem), inert(fix))
}

/** After an upgrade, the gateway runs the old code until it is restarted. */
function olderGateway(code: string): GangwayError {
  return new GangwayError(code, 'The gateway is older than this command.', 'Restart it.')
}

/** The tool's result, or undefined if no gateway is running. */
export async function callIfRunning(...call: Parameters<typeof callTool>) {
  try {
    return (await callTool(...call)).result
  } catch (error) {
    if (codeOf(error) === 'GATEWAY_OFFLINE') return undefined
    throw error
  }
}

/** Asks the running gateway or, if there is none, one that is built for the purpose and not started. */
export async function askAny<N extends 'enroll' | 'publishedUrl'>(
  config: Config,
  name: N,
  input: Input<N>,
): Promise<{ result: Result<N>; running: boolean }> {
  try {
    return { result: await ask(config, name, input), running: true }
  } catch (error) {
    if (codeOf(error) !== 'GATEWAY_OFFLINE') throw error
  }
  const { core } = await buildUnstarted(config)
  try {
    const action = (await import('../control/server.js')).controlActions(core)[name]
    return { result: (await action(input as never)) as Result<N>, running: false }
  } finally {
    core.store.close()
  }
}

/** What is asked of it concerns the transports, so a variable that another plugin lacks is no obstacle. */
async function buildUnstarted(config: Config) {
  const { buildGateway } = await import('../gateway.js')
  try {
    return await buildGateway(config)
  } catch (error) {
    if (!(error instanceof UnsetVariable)) throw error
    config.document.keepOnly(['plugins'], (name) => name.startsWith('transport-'))
    return buildGateway(config).catch((later: unknown) => {
      throw later instanceof UnsetVariable ? later : error
    })
  }
}

/** Every command that the helper starts has this variable. It can unset it, so this stops only accidents. */
function isUnderGateway(): boolean {
  return process.env.GANGWAY_TREE !== undefined
}

/** On a local computer, a command could otherwise approve its own caller's request. */
function refuseUnderGateway(action: Name, input: unknown): void {
  const tool = action === 'call' && isRecord(input) ? input.name : undefined
  const needsPerson = action === 'reload' || tool === 'approve' || tool === 'resume'
  if (!needsPerson || !isUnderGateway()) return
  const problem = 'Only the owner may do this, and this command was started through the gateway.'
  throw new GangwayError(
    'FORBIDDEN',
    problem,
    'The owner can do it on the board, or in a terminal of their own.',
  )
}

async function post(
  socketPath: string,
  name: string,
  input: unknown,
  deadlineMs: number,
): Promise<unknown> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const headers = { 'content-type': 'application/json' }
    const options = { socketPath, method: 'POST', path: `/${name}`, headers, agent: false }
    request({ ...options, signal: AbortSignal.timeout(deadlineMs) }, resolve)
      .on('error', reject)
      .end(JSON.stringify(input ?? null))
  })
  return json(response)
}
