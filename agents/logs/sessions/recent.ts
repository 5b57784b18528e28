import { shorten } from '../fields.js'
import type { Decoded } from '../read-log.js'
import type { Recent } from '../source.js'
import { toEntries, toEvents, type DecodedStep, type Step } from './steps.js'

const MESSAGES = 5
const COMMANDS = 50
export const RECENT_TEXT_CHARS = 1000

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

/** Where a session stands, going by the last steps in its log. */
export function summarize(decoded: Decoded<DecodedStep>[]): Recent {
  const steps = decoded.map(({ item }) => item)
  // What a fork inherited is its parent's news.
  const own = steps.filter(({ inherited }) => !inherited)
  const last = steps.findLast(({ kind }) => kind in TURN_AFTER)
  const turn = last && TURN_AFTER[last.kind]
  const lastDeed = own.findLast(({ kind }) => kind in TURN_AFTER && kind !== 'end')
  const sincePrompt = own.slice(own.findLastIndex(({ kind }) => kind === 'prompt') + 1)
  const cut = (text: string) => shorten(text, RECENT_TEXT_CHARS)
  return {
    messages: toEntries(decoded)
      .filter(({ item: { role } }) => role === 'user' || role === 'assistant')
      .slice(-MESSAGES)
      .map(({ item }) => ({ ...item, text: cut(item.text) })),
    turn: last?.inherited && turn === 'open' ? undefined : turn,
    error:
      lastDeed?.kind === 'error' ? { text: cut(lastDeed.text), time: lastDeed.time } : undefined,
    commands: sincePrompt
      .flatMap(({ command, kind, time }) =>
        command === undefined ? [] : { command: cut(command), failed: kind === 'failure', time },
      )
      .slice(-COMMANDS),
    lastActiveAt: steps.findLast(({ time }) => time)?.time,
    lastAction: toEvents(decoded).at(-1)?.item.summary,
  }
}
