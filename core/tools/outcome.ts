import { adviceText, dataOf, GangwayError, type ErrorData } from '../../protocol/errors.js'
import { cutText } from '../../protocol/text.js'
import { MAX_RESULT_CHARS } from '../limits.js'
import type { Mask } from '../masking/masker.js'
import { isRecord, mapValues } from '../schema/json-schema.js'
import { returnsJob, type Tool } from './tool.js'

const MAX_ERROR_CHARS = 4000
const ASK_THE_OWNER = 'Ask the owner, as this token lacks the tool that would help.'
const SHORTEST_CUT = 200

export interface Image {
  data: string
  mimeType: string
}

/** How a call ended. `stopped` marks an acting call that the gateway's shutdown cut short. */
export type Outcome = { stopped?: boolean } & (
  { ok: true; result: Record<string, unknown>; images: Image[] } | Failure
)

export interface Failure extends ErrorData {
  ok: false
  /** What the gateway has to say after the fix, such as that it cut the call short. */
  remarks: string[]
  /** It already says that it is the answer to a repeated call. */
  isReplay?: boolean
}

export function failure(error: GangwayError): Failure {
  const { code, problem, fix } = dataOf(error)
  return { ok: false, code, problem: cutText(problem, MAX_ERROR_CHARS), fix, remarks: [] }
}

/** An error may quote a screen or a log. */
export function maskFailure(outcome: Outcome, mask: Mask): Outcome {
  if (outcome.ok) return outcome
  return { ...outcome, problem: mask(outcome.problem), fix: mask(outcome.fix) }
}

/** Leaves out the advice that calls for one of the `forbidden` tools. */
export function withAdviceFor(failed: Failure, forbidden: string[]): Failure {
  const fix = adviceText(failed.fix, forbidden)
  const isAllLeftOut = fix === '' && adviceText(failed.fix) !== ''
  return { ...failed, fix: isAllLeftOut ? ASK_THE_OWNER : fix }
}

export function toError({ code, problem, fix, remarks }: Failure): GangwayError {
  return new GangwayError(code, problem, [cutText(adviceText(fix), MAX_ERROR_CHARS), ...remarks])
}

/** The word for an outcome in the audit log. */
export function auditWord(tool: Tool, outcome: Outcome): string {
  if (!outcome.ok) return outcome.code
  if (!returnsJob(tool)) return 'ok'
  const { state } = outcome.result
  const endedBadly = ['failed', 'timed_out', 'cancelled', 'lost'].find((word) => word === state)
  return endedBadly ?? 'ok'
}

/**
 * The last guard on a result's size; a tool that can be large pages itself. Long strings and lists are
 * shortened until the whole fits, and `cut` says so.
 */
export function bound(result: Record<string, unknown>): Record<string, unknown> {
  const size = JSON.stringify(result).length
  if (size <= MAX_RESULT_CHARS) return result
  const cut = `The result had ${size} characters and was shortened. Ask for less at a time to see it all.`
  for (let room = MAX_RESULT_CHARS; room >= 1; room = Math.floor(room * 0.7)) {
    const shortened = { ...mapValues(result, (value) => shorten(value, room)), cut }
    if (JSON.stringify(shortened).length <= MAX_RESULT_CHARS) return shortened
  }
  const problem = `The tool ran, but its result of ${size} characters is too large to send.`
  throw new GangwayError('TOO_LARGE', problem, 'Ask for less at a time.')
}

function shorten(value: unknown, room: number): unknown {
  if (typeof value === 'string') return cutText(value, Math.max(room, SHORTEST_CUT))
  if (Array.isArray(value)) return value.slice(0, room).map((item) => shorten(item, room))
  return isRecord(value) ? mapValues(value, (item) => shorten(item, room)) : value
}

/** As many of the first `items` as fit in a result, leaving `reserve` characters for its other fields. */
export function takeWhatFits<Item>(items: readonly Item[], reserve = 2000): Item[] {
  let room = MAX_RESULT_CHARS - reserve
  const overflow = items.findIndex((item) => (room -= JSON.stringify(item).length + 1) < 0)
  return items.slice(0, overflow < 0 ? undefined : Math.max(1, overflow))
}
