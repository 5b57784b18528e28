// Runs a format's decoder, which may be a stranger's, over lines that may hold anything.
import type { LogRecord } from 'gangway-mcp/plugin'
import { tagCuts, untag } from '../cuts.js'
import { isObject, show, toTime } from '../fields.js'
import type { Decoded } from '../read-log.js'
import type { DecodeLine, SessionFormat } from './format.js'
import { STEP_KINDS, unfamiliar, type Calls, type DecodedStep, type Step } from './steps.js'

const CHUNKED: Step['kind'][] = ['prompt', 'reply', 'thought']

type TaggedStep = Step & { text: string }

/** The steps in neighbouring records of a log, oldest first. */
export function decodeSteps(
  format: SessionFormat,
  records: readonly LogRecord[],
): Decoded<DecodedStep>[] {
  const tagged = records.map((record) => ({ ...record, value: tagCuts(record) }))
  const decode =
    'decode' in format ? format.decode : format.decoderFor(tagged.map(({ value }) => value))
  const calls: Calls = new Map()
  const steps = tagged.flatMap((record) =>
    stepsIn(record, format, decode, calls).map((item) => ({ item, offset: record.offset })),
  )
  return (format.isStreamed ? joinChunks(steps) : steps).map(({ item, offset }) => {
    const command = item.command === undefined ? undefined : untag(show(item.command))
    return { item: { ...item, ...untag(item.text), command }, offset }
  })
}

function stepsIn(
  { value: line, bytes }: LogRecord,
  format: SessionFormat,
  decode: DecodeLine,
  calls: Calls,
): TaggedStep[] {
  const unreadable = `A line of ${bytes} bytes that could not be read`
  if (line === undefined) return [{ kind: 'unreadable', text: `${unreadable}.` }]
  if (!isObject(line)) return checked(unfamiliar(line))
  try {
    const writtenAt = format.timeOf ? format.timeOf(line) : (line.timestamp ?? line.time)
    return [decode(line, calls) ?? []].flat().flatMap((step) => checked(step, writtenAt))
  } catch (error) {
    return [{ kind: 'unreadable', text: `${unreadable}: ${String(error)}` }]
  }
}

/** None, if it has no text and is not the end of a turn. */
function checked(step: Step, writtenAt?: unknown): TaggedStep[] {
  if (!STEP_KINDS.includes(step.kind))
    throw new Error(`a step's kind is ${show(step.kind)}, not one of ${STEP_KINDS.join(', ')}.`)
  const text = show(step.text ?? '')
  const time = toTime(step.time ?? writtenAt)
  return text === '' && step.kind !== 'end' ? [] : [{ ...step, text, time }]
}

function joinChunks(steps: Decoded<TaggedStep>[]): Decoded<TaggedStep>[] {
  const joined: Decoded<TaggedStep>[] = []
  for (const step of steps) {
    const last = joined.at(-1)?.item
    if (last?.kind === step.item.kind && CHUNKED.includes(last.kind)) last.text += step.item.text
    else joined.push(step)
  }
  return joined
}
