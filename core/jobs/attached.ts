// Commands that begin as the helper's own children, which is quick, and become jobs only if they must.
import pTimeout from 'p-timeout'
import { EXEC_GRACE_MS, helperOf } from '../computer/handle.js'
import { GangwayError, toolAdvice } from '../../protocol/errors.js'
import type { ResultOf } from '../../protocol/operations.js'
import type { ToolContext } from '../tools/tool.js'
import { MAX_JOB_MS, type CommandRequest } from './kind.js'

/** Of one caller on one computer. Its calls no longer count them, and the computer's room is shared. */
const MAX_GOING_ON = 100
const NOT_BEGUN_MS = 250

export const WAIT_OR_CANCEL = toolAdvice(
  ['status', 'cancel_job'],
  'status lists them. Wait, or use cancel_job.',
  'Wait for one to end.',
)

export class AttachedCommands {
  /** Those that went on as jobs and are still running. Each ends with its link. */
  readonly goingOn = new Map<string, { computer: string; callerId: string }>()

  /** Gives the command's result or, once it has become a job, its request, which fails with the link. */
  async run(
    id: string,
    request: CommandRequest<unknown>,
    context: ToolContext,
  ): Promise<ResultOf<'execAttached'> | { request: Promise<unknown> }> {
    const { argv, cwd, env, stdin, maxOutput, waitMs = Infinity } = request
    const { computer, caller, signal } = context
    if (waitMs < Infinity) this.#requireRoom(context)
    const ask = helperOf(computer)
    const timeoutMs = Math.min(request.timeoutMs, MAX_JOB_MS)
    const control = new AbortController()
    const cancel = () => control.abort()
    const endWithCall = () => {
      if (signal.aborted) cancel()
      else signal.addEventListener('abort', cancel)
    }

    endWithCall()
    const ended = ask(
      'execAttached',
      { id, argv, cwd, env, stdin, timeoutMs, maxOutput },
      { signal: control.signal, deadlineMs: timeoutMs + EXEC_GRACE_MS, acts: true },
    )
    // Until the command has begun, which a busy computer or a slow link can delay, it cannot go on.
    for (let milliseconds = waitMs; ; milliseconds = NOT_BEGUN_MS) {
      const result = await pTimeout(ended, { milliseconds, message: false })
      if (result || signal.aborted) return ended
      // A cancellation that crossed this request would end a job that nobody had cancelled.
      signal.removeEventListener('abort', cancel)
      if (await ask('goOnAsJob', { id }).catch(() => false)) break
      endWithCall()
    }
    this.goingOn.set(id, { computer: computer.name, callerId: caller.id })
    const forget = () => this.goingOn.delete(id)
    ended.then(forget, forget)
    return { request: ended }
  }

  #requireRoom({ computer: { name }, caller }: ToolContext): void {
    if (this.goingOn.size < MAX_GOING_ON) return
    const own = [...this.goingOn.values()].filter(
      ({ computer, callerId }) => computer === name && callerId === caller.id,
    )
    if (own.length < MAX_GOING_ON) return
    const problem = `${own.length} of your commands are still running on "${name}" as jobs, so this one did not start.`
    throw new GangwayError('RATE_LIMITED', problem, WAIT_OR_CANCEL)
  }
}
