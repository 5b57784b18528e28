import { shorten } from '../fields.js'
import type { Decoded } from '../read-log.js'
import type { Recent } from '../source.js'
import { toEntries, toEvents, type Step } from './steps.js'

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
export function summarize(decoded: Decoded<Step>[]): Recent {
  const steps = decoded.map(({ item }) => item)
  const ofTurns = steps.filter(({ kind }) => kind in TURN_AFTER)
  const last = ofTurns.at(-1)
  const lastDeed = ofTurns.findLast(({ kind }) => kind !== 'end')
  const sincePrompt = steps.slice(steps.findLastIndex(({ kind }) => kind === 'prompt') + 1)
  const cut = (text: string) => shorten(text, RECENT_TEXT_CHARS)
  return {
    messages: toEntries(decoded)
      .filter(({ item: { role } }) => role === 'user' || role === 'assistant')
      .slice(-MESSAGES)
      .map(({ item }) => ({ ...item, text: cut(item.text) })),
    turn: last && TURN_AFTER[last.kind],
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
