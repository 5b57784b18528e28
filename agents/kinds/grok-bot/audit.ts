import type { LogRecord } from 'gangway-mcp/plugin'
import { oneLine, tagCuts, untag } from '../../logs/cuts.js'
import { isObject, show, textAt, toTime } from '../../logs/fields.js'
import type { Decoded } from '../../logs/read-log.js'
import type { ActivityEvent } from '../../logs/source.js'

/** The fields whose values start a summary. The rest follow with their names, so none is lost. */
const HEADLINES = new Map([
  ['shell_command', ['command']],
  ['mcp_tool_call', ['serverIdentifier', 'toolName']],
  ['browser_navigation', ['pageTitle', 'url']],
  ['tool_result', ['toolName']],
  ['tool_decision', ['toolName']],
  ['skill_activated', ['skillName']],
])
const BOOKKEEPING = ['ts', 'type', 'agentId', 'eventId', 'turnId', 'toolCallId', 'shellKind']

/** The events in lines of a Bot's `audit.jsonl`. */
export function decodeAudit(records: readonly LogRecord[]): Decoded<ActivityEvent>[] {
  return records.map((record) => ({ offset: record.offset, item: toEvent(record) }))
}

function toEvent(record: LogRecord): ActivityEvent {
  const value = tagCuts(record)
  if (value === undefined)
    return {
      type: 'unreadable',
      summary: `A line of ${record.bytes} bytes that could not be read.`,
    }
  if (!isObject(value)) return { type: 'unknown', summary: oneLine(untag(show(value))) }

  const type = oneLine(untag(textAt(value, 'type') ?? 'unknown'), 80)
  const leading = HEADLINES.get(type) ?? []
  const headline = leading.map((key) => oneLine(untag(show(value[key])), 500)).filter(Boolean)
  // It differs each time, so in the summary it would keep repeats from being folded.
  const { durationMs, ...untimed } = value
  const isTimed = typeof durationMs === 'number'
  const details = Object.entries(isTimed ? untimed : value)
    .filter(([key]) => !leading.includes(key) && !BOOKKEEPING.includes(key))
    .map(([key, field]) => `${key}: ${show(field)}`)
  const rest = oneLine(untag(details.join(', ')))
  const summary = headline.length > 0 && rest ? [...headline, `(${rest})`] : [...headline, rest]
  return {
    time: toTime(value.ts),
    type,
    summary: summary.join(' ').trim(),
    ...(isTimed && { durationMs }),
  }
}
