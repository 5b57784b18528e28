import type { Computer } from 'gangway-mcp/plugin'
import { cutDown, withMark } from '../cuts.js'
import type { Decoded } from '../read-log.js'
import type { Recent } from '../source.js'
import { plainGlobs } from './compressed.js'
import { decodeSteps } from './decode.js'
import { tailOptions, type Session, type SessionFormat } from './format.js'
import type { History } from './history.js'
import { lastActionOf, toEntries, type DecodedStep, type Step } from './steps.js'

const MESSAGES = 5
const COMMANDS = 50
const RECENT_TEXT_CHARS = 1000
const TAIL = { limit: 250, maxScanBytes: 256 * 1024, maxTextChars: RECENT_TEXT_CHARS }
const STEPS_FROM_BASE = 50

/** What the last of these steps says of the turn. A reply may or may not be its end, so it says nothing. */
const TURN_AFTER: Partial<Record<Step['kind'], Recent['turn']>> = {
  prompt: 'open',
  thought: 'open',
  call: 'open',
  result: 'open',
  failure: 'open',
  reply: undefined,
  interruption: 'closed',
  error: 'closed',
  end: 'closed',
}

/** Where a session stands, going by the end of its log. */
export async function readRecent(
  computer: Computer,
  session: Session,
  format: SessionFormat,
  history: History,
): Promise<Recent> {
  // A compressed log is old, and cannot be read from its end.
  const [end] = await computer.files.scan(plainGlobs([session.log]), tailOptions(format, TAIL))
  if (!end?.records) return { messages: [] }
  const records = end.records.filter(({ value }) => value !== undefined)
  const steps = decodeSteps(format, records)
  const lastCopy = records.findLast(({ value }) => format.isInherited?.(value, session))
  const own = steps.filter(({ offset }) => offset > (lastCopy?.offset ?? -1))
  const recent = summarize(steps, own)
  if (records[0]?.offset !== 0 || recent.messages.length === MESSAGES) return recent

  const { items } = await history.readBases(computer, session, {
    limit: STEPS_FROM_BASE,
    maxTextChars: RECENT_TEXT_CHARS,
    decode: (earlier) => decodeSteps(format, earlier),
  })
  const whole = summarize([...items.map(({ item }) => ({ item, offset: 0 })), ...steps], own)
  // A session whose first prompt is being edited has no steps left, and is at rest.
  return steps.length === 0 && session.logId ? { ...whole, turn: 'closed' } : whole
}

/** Only the last steps, in `news`, can raise a need. A fork inherits the others from its parent. */
export function summarize(decoded: Decoded<DecodedStep>[], news = decoded): Recent {
  const steps = decoded.map(({ item }) => item)
  const own = news.map(({ item }) => item)
  const last = steps.findLast(({ kind }) => kind in TURN_AFTER)
  const turn = last && TURN_AFTER[last.kind]
  const lastDeed = own.findLast(({ kind }) => kind in TURN_AFTER && kind !== 'end')
  const sincePrompt = own.slice(own.findLastIndex(({ kind }) => kind === 'prompt') + 1)
  return {
    messages: toEntries(decoded)
      .filter(({ item: { role } }) => role === 'user' || role === 'assistant')
      .slice(-MESSAGES)
      .map(({ item }) => cutDown(item, RECENT_TEXT_CHARS)),
    turn: last && (own.includes(last) || turn === 'closed') ? turn : undefined,
    error:
      lastDeed?.kind === 'error'
        ? { text: withMark(cutDown(lastDeed, RECENT_TEXT_CHARS)), time: lastDeed.time }
        : undefined,
    commands: sincePrompt
      .flatMap(({ command, kind, time }) =>
        command === undefined
          ? []
          : {
              command: withMark(cutDown(command, RECENT_TEXT_CHARS)),
              failed: kind === 'failure',
              time,
            },
      )
      .slice(-COMMANDS),
    lastActiveAt: steps.findLast(({ time }) => time)?.time,
    lastAction: lastActionOf(decoded),
  }
}
