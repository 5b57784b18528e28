// Takes in what the end of an agent's log shows.
import { cutDown } from '../../logs/cuts.js'
import { endsInQuestion } from '../../logs/fields.js'
import { showEntry, type Agent, type Entry, type Recent } from '../../logs/source.js'
import { agentOf, type AgentRecord, type LogReport } from './record.js'

const MESSAGES_KEPT = 5
const MESSAGE_CHARS = 1000
const QUESTION_CHARS = 500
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

export function hasGrown(record: AgentRecord, recent: Recent | undefined): boolean {
  return recent !== undefined && dateOf(agentOf(record), recent) !== record.log?.lastActiveAt
}

export function lastMessageOf(log: LogReport | undefined): string | undefined {
  const last = log?.messages.findLast(({ role }) => role === 'assistant')
  return last && showEntry(last).text
}

function dateOf(agent: Agent | undefined, recent: Recent): string | undefined {
  return recent.lastActiveAt ?? agent?.lastActiveAt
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
  const { commands = [], messages, ...rest } = recent
  const lastActiveAt = dateOf(agent, recent)
  const question = agent?.standing ? questionIn(messages) : undefined
  // A log may have no clock, or a fast one, so a question is never dated after it was first seen.
  const isKnown =
    earlier?.question?.text === question?.text &&
    earlier?.messages.at(-1)?.time === messages.at(-1)?.time
  const written = messages.at(-1)?.time ?? lastActiveAt ?? now
  const askedAt = (isKnown && earlier?.question?.time) || (written < now ? written : now)
  return {
    ...rest,
    lastAction: rest.lastAction ?? agent?.lastAction,
    lastActiveAt,
    messages: messages.slice(-MESSAGES_KEPT).map((entry) => cutDown(entry, MESSAGE_CHARS)),
    question: question && { ...question, time: askedAt },
    failing: failureStreak(commands),
  }
}

function questionIn(messages: Recent['messages']): Pick<Entry, 'text' | 'cut'> | undefined {
  const last = messages.at(-1)
  if (last?.role !== 'assistant' || last.undelivered || last.cut) return undefined
  const text = last.text.trim()
  if (!endsInQuestion(text)) return undefined
  if (text.length <= QUESTION_CHARS) return { text }
  const end = text.slice(-QUESTION_CHARS).replace(/^\S{0,30}\s|^[\uDC00-\uDFFF]/, '')
  return { text: `…${end}`, cut: true }
}

function failureStreak(commands: NonNullable<Recent['commands']>): LogReport['failing'] {
  const last = commands.at(-1)
  const streak = commands.slice(
    commands.findLastIndex(({ command, failed }) => !failed || command !== last?.command) + 1,
  )
  if (!last || streak.length < FAILURES_IN_A_ROW) return undefined
  return { command: last.command, count: streak.length, since: streak[0]?.time, time: last.time }
}
