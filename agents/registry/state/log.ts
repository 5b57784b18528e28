// Takes in what the end of an agent's log shows.
import { endsInQuestion, shorten } from '../../logs/fields.js'
import type { Agent, Recent } from '../../logs/source.js'
import { agentOf, type AgentRecord, type LogReport } from './record.js'

export const MESSAGES_KEPT = 5
const MESSAGE_CHARS = 1000
const FAILURES_IN_A_ROW = 5

/** A log that suddenly shows nothing is no evidence, so the last one is kept, as lost. */
export function seeLog(record: AgentRecord, recent: Recent, now: number): AgentRecord {
  const log = toReport(agentOf(record), recent, record.log, new Date(now).toISOString())
  if (isBlank(log) && record.log && !isBlank(record.log)) return loseLog(record, now)
  return { ...record, log, lostAt: undefined }
}

export function loseLog(record: AgentRecord, now: number): AgentRecord {
  return record.log ? { ...record, lostAt: record.lostAt ?? now } : record
}

export function lastMessageOf(log: LogReport | undefined): string | undefined {
  return log?.messages.findLast(({ role }) => role === 'assistant')?.text
}

function isBlank({ messages, turn, error, failing }: LogReport): boolean {
  return messages.length === 0 && !turn && !error && !failing
}

function toReport(
  agent: Agent | undefined,
  recent: Recent,
  earlier: LogReport | undefined,
  now: string,
): LogReport {
  const { commands = [], messages, lastActiveAt = agent?.lastActiveAt, ...rest } = recent
  const question = agent?.standing ? questionIn(messages) : undefined
  // A log may have no clock, or a fast one, so a question is never dated after it was first seen.
  const isKnown =
    earlier?.question?.text === question && earlier?.messages.at(-1)?.time === messages.at(-1)?.time
  const written = messages.at(-1)?.time ?? lastActiveAt ?? now
  const askedAt = (isKnown && earlier?.question?.time) || (written < now ? written : now)
  return {
    ...rest,
    lastAction: rest.lastAction ?? agent?.lastAction,
    lastActiveAt,
    messages: messages
      .slice(-MESSAGES_KEPT)
      .map((entry) => ({ ...entry, text: shorten(entry.text, MESSAGE_CHARS) })),
    question: question === undefined ? undefined : { text: question, time: askedAt },
    failing: failureStreak(commands),
  }
}

function questionIn(messages: Recent['messages']): string | undefined {
  const last = messages.at(-1)
  if (last?.role !== 'assistant' || last.text.startsWith('[not delivered]')) return undefined
  const text = last.text.trim()
  const end =
    text.length > 500 ? `…${text.slice(-500).replace(/^\S{0,30}\s|^[\uDC00-\uDFFF]/, '')}` : text
  return endsInQuestion(end) ? end : undefined
}

function failureStreak(commands: NonNullable<Recent['commands']>): LogReport['failing'] {
  const last = commands.at(-1)
  const streak = commands.slice(
    commands.findLastIndex(({ command, failed }) => !failed || command !== last?.command) + 1,
  )
  if (!last || streak.length < FAILURES_IN_A_ROW) return undefined
  return { command: last.command, count: streak.length, since: streak[0]?.time, time: last.time }
}
