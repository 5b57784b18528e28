import { GangwayError } from '../../protocol/errors.js'
import { cutText } from '../../protocol/text.js'
import { MAX_RESULT_CHARS } from '../limits.js'
import type { Mask } from '../masking/masker.js'
import { isRecord, mapValues } from '../schema/json-schema.js'
import { returnsJob, type Tool } from './tool.js'

const MAX_ERROR_CHARS = 4000
const SHORTEST_CUT = 200

export interface Image {
  data: string
  mimeType: string
}

/** How a call ended. `stopped` marks an acting call that the gateway's shutdown cut short. */
export type Outcome = { stopped?: boolean } & (
  | { ok: true; result: Record<string, unknown>; images: Image[] }
  | { ok: false; code: string; text: string; fix: string }
)

export function failure(error: GangwayError): Outcome {
  const text = cutText(error.toString(), MAX_ERROR_CHARS)
  return { ok: false, code: error.code, text, fix: error.fix }
}

/** An error may quote a screen or a log. */
export function maskFailure(outcome: Outcome, mask: Mask): Outcome {
  return outcome.ok ? outcome : { ...outcome, text: mask(outcome.text), fix: mask(outcome.fix) }
}

/** Takes out of a failure's advice each sentence, or alternative, that names one of these tools. */
export function withoutAdviceOn(tools: string[], outcome: Outcome & { ok: false }): Outcome {
  const { text, fix } = outcome
  const at = text.lastIndexOf(fix)
  if (!fix || at < 0 || tools.length === 0) return outcome
  const namesOne = (part: string) => {
    // A plain word such as "status" names a tool only where a tool is called for.
    const names = part.match(
      /(?<![/.`-])\b\w+_\w+\b(?!\.\w)|(?<=\b(?:[Cc]all|[Uu]se|[Ss]ee|or|and) )\w+/g,
    )
    return names?.some((name) => tools.includes(name)) ?? false
  }
  if (!namesOne(fix)) return outcome
  const kept = fix.split(/(?<=[.?]) /).flatMap((sentence) => {
    const [first = '', ...others] = sentence.split(/(?=, or )/)
    if (namesOne(first)) return []
    const rest = [first, ...others.filter((part) => !namesOne(part))].join('')
    return rest === sentence || rest.endsWith('.') ? rest : `${rest}.`
  })
  const advice = kept.join(' ') || 'Ask the owner, as this token lacks the tool that would help.'
  return { ...outcome, fix: advice, text: text.slice(0, at) + advice + text.slice(at + fix.length) }
}

export function toError({ code, text }: { code: string; text: string }): GangwayError {
  return new GangwayError(code, text.slice(`${code}: `.length), '')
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
