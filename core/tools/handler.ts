import { AsyncLocalStorage } from 'node:async_hooks'
import { setMaxListeners } from 'node:events'
import { cancelled, GangwayError, RETRY_OR_STATUS } from '../../protocol/errors.js'
import { isRecord } from '../schema/json-schema.js'
import { explainStoreError } from '../store/failure.js'
import { bound, failure, maskFailure, type Image, type Outcome } from './outcome.js'
import { returnsJob, type Tool, type ToolContext } from './tool.js'

const DEFAULT_DEADLINE_MS = 58_000
/** How long a cancelled handler has to end what it started and say how far it got. */
const WIND_DOWN_MS = 8000
const TRANSFER_REPORT_MS = 5000

/** Follows a handler into its callbacks, so that an error thrown in one can be laid to its call. */
const currentCall = new AsyncLocalStorage<{ fail: (error: unknown) => void }>()

/** For `uncaughtException`. Fails the call whose handler caused it, or returns false if none did. */
export function failCurrentCall(error: unknown): boolean {
  const call = currentCall.getStore()
  call?.fail(error)
  return call !== undefined
}

export interface HandlerRun {
  tool: Tool
  input: Record<string, unknown>
  /** Its signal is the handler's. It is also aborted at the deadline. */
  control: AbortController
  /** While the handler runs, `onMove` must be called whenever a large file of its moves. */
  transfers: { onMove?: () => void }
  context: Omit<ToolContext, 'signal' | 'attachImage'>
}

/** Runs a handler to an outcome. Whether it throws or hangs, it costs only its own call. */
export async function runHandler(run: HandlerRun): Promise<Outcome> {
  const { signal } = run.control
  const started = !signal.aborted
  const settled = started ? await settle(run) : failure(cancelled())
  const outcome = run.tool.masked ? maskFailure(settled, run.context.mask) : settled
  // A client that cancels gives no reason. The gateway does, and the caller should hear it.
  const reason: unknown = signal.reason
  if (!(reason instanceof GangwayError)) return outcome
  // What a read had found when the gateway stopped is still true. A revoked token gets none of it.
  const isWithheld =
    run.tool.effect === 'read' && !(outcome.ok && reason.code === 'GATEWAY_OFFLINE')
  if (!started || isWithheld) return failure(reason)
  return interrupted(outcome, run.tool, reason)
}

async function settle({ tool, input, control, transfers, context }: HandlerRun): Promise<Outcome> {
  const { signal } = control
  setMaxListeners(0, signal) // Each of a handler's requests to a computer listens to it.
  const images: Image[] = []
  const attachImage = (data: Buffer, mimeType: string) =>
    void images.push({ data: data.toString('base64'), mimeType })
  const timers: NodeJS.Timeout[] = []
  let windDown = (): void => undefined
  const afterwards = logLateErrors(context.log, tool.name)
  const call = { fail: afterwards }
  try {
    const deadlineMs = tool.deadlineMs?.(input) ?? DEFAULT_DEADLINE_MS
    const abandoned = new Promise<never>((_, reject) => {
      call.fail = reject
      const giveUp = (what: string) => {
        reject(unfinished(tool, what))
        control.abort()
      }
      const deadline = setTimeout(giveUp, deadlineMs, `did not finish in ${deadlineMs / 1000} s`)
      timers.push(deadline)
      // A slow link is no reason to give up, here or in a client that listens for progress.
      let reportedAt = performance.now()
      transfers.onMove = () => {
        deadline.refresh()
        if (performance.now() - reportedAt < TRANSFER_REPORT_MS) return
        reportedAt = performance.now()
        context.progress('Still transferring a file')
      }
      windDown = () =>
        void timers.push(setTimeout(giveUp, WIND_DOWN_MS, 'did not stop when cancelled'))
      signal.addEventListener('abort', windDown)
    })
    const result: unknown = await Promise.race([
      currentCall.run(call, () => tool.run(input, { ...context, signal, attachImage })),
      abandoned,
    ])
    if (!isRecord(result)) throw new Error('The handler did not return an object')
    const shown = tool.masked ? context.mask(result) : result
    // The limit is for a model's sake. The owner must see all of what is to be approved.
    return { ok: true, result: tool.ownerOnly ? shown : bound(shown), images }
  } catch (error) {
    if (error instanceof GangwayError) return failure(inContext(error, tool, signal))
    if (signal.aborted)
      return failure(tool.effect === 'read' ? cancelled() : unfinished(tool, 'was cancelled'))
    context.log.error({ err: error, tool: tool.name }, 'a tool failed')
    const effects = tool.effect === 'read' ? '' : ' It may have acted first.'
    const inStore = explainStoreError(error)
    if (inStore)
      return failure(new GangwayError(inStore.code, inStore.problem + effects, inStore.fix))
    const problem = `${tool.name} failed inside the gateway.${effects}`
    return failure(new GangwayError('INTERNAL', problem, 'The gateway’s log has the cause.'))
  } finally {
    call.fail = afterwards
    transfers.onMove = undefined
    signal.removeEventListener('abort', windDown)
    for (const timer of timers) clearTimeout(timer)
  }
}

/** Adds to an acting call's outcome why the gateway ended it, and what that means for its effects. */
function interrupted(outcome: Outcome, tool: Tool, { code, problem }: GangwayError): Outcome {
  const stopped = code === 'GATEWAY_OFFLINE'
  if (!outcome.ok) return { ...outcome, stopped, remarks: [problem, 'It may have run in part.'] }
  const wasCut = returnsJob(tool) && outcome.result.state === 'cancelled'
  const note = wasCut
    ? `${problem} It ran in part, so check its effects before you repeat it.`
    : problem
  return {
    ...outcome,
    stopped: stopped && wasCut,
    result: { ...outcome.result, interruption: note },
  }
}

/** Made out here, so that a socket or timer that outlives a call does not keep its input alive. */
function logLateErrors(log: ToolContext['log'], tool: string) {
  return (error: unknown) =>
    log.error({ err: error, tool }, 'a tool failed after its call had ended')
}

function unfinished({ name, effect }: Tool, what: string): GangwayError {
  if (effect === 'read') return new GangwayError('TIMED_OUT', `${name} ${what}.`, RETRY_OR_STATUS)
  const problem = `${name} ${what}, and may have acted.`
  return new GangwayError('OUTCOME_UNKNOWN', problem, 'Check its effects before you repeat it.')
}

/** A tool that only reads may run programs, but there is no outcome to be unsure of. */
function inContext(error: GangwayError, { effect }: Tool, signal: AbortSignal): GangwayError {
  if (effect !== 'read') return error
  if (signal.aborted && error.code === 'FAILED') return cancelled()
  if (error.code !== 'OUTCOME_UNKNOWN') return error
  const problem = 'Contact with the computer was lost during the call.'
  return new GangwayError('COMPUTER_OFFLINE', problem, RETRY_OR_STATUS)
}
