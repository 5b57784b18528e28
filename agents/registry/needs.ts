// Puts an agent's causes into words, as needs, and the ends of its turns, as events.
import { cutText, type Gangway, type Mask, type NewEvent, type NewNeed } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import { maskedExcerpt, oneLine } from '../logs/cuts.js'
import { dialogFields } from './dialog-fields.js'
import { nameOf, type Cause } from './state/derive.js'
import { lastMessageOf } from './state/log.js'
import { agentOf, type AgentRecord } from './state/record.js'

/** For this long a question is a need, and an agent's logs are read as news. */
export const RECENT_MS = 7 * DAY_MS
export const SUMMARY_CHARS = 140
const SCREEN_SUMMARY_CHARS = 200
/** Whoever is looking at a pane needs no notice of a turn shorter than this. */
const BRIEF_TURN_MS = 60_000
/** A screen that changed for less than this may only have been redrawn. */
const SHORTEST_GUESSED_TURN_MS = 5000
/** Whoever may call this may see what logs show. */
export const LOG_TOOL = 'agent_transcript'

type Wording = Pick<NewNeed, 'kind' | 'summary' | 'since' | 'expiresAt'> & Record<string, unknown>

/**
 * Undefined if it is too old. One that is left out is forgotten with its dismissal, so ages go by `cutoff`.
 * Whoever may call the tool `outside` is told of an agent that has no pane.
 */
export function toNeed(
  computer: string,
  record: AgentRecord,
  cause: Cause,
  gangway: Pick<Gangway, 'mask' | 'cutoff'>,
  outside = LOG_TOOL,
): NewNeed | undefined {
  const about = aboutAgent(
    computer,
    record,
    cause.kind === 'dialog' || !(record.listed ?? record.log),
    outside,
  )
  const isWithin = (ms: number, time = record.log?.lastActiveAt) =>
    Date.parse(time ?? '') > gangway.cutoff(ms)
  const wording = word(about.agent, cause, isWithin, gangway.mask)
  return wording && { ...about, ...wording, key: cause.key, dormant: cause.isOutOfSight }
}

function word(
  agent: string,
  cause: Cause,
  isWithin: (ms: number, time?: string) => boolean,
  mask: Mask,
): Wording | undefined {
  switch (cause.kind) {
    case 'dialog': {
      const { asks: question, since, cut } = cause
      const summary = summariseScreen(`${agent} asks: ${question}`, mask)
      return { kind: 'question', summary, since, question, cut, ...dialogFields(cause) }
    }
    case 'question': {
      const { text: question, time, cut } = cause
      if (!isWithin(RECENT_MS, time)) return undefined
      const summary = `${agent} asks: ${lastSentence(question, mask)}`
      // `send_task` records `askedAt`, when `replyTo` is the need's id.
      const times = { since: time, askedAt: time, expiresAt: later(time, RECENT_MS) }
      return { kind: 'question', summary, question, cut, guessed: true, ...times }
    }
    case 'failure': {
      const { text, since } = cause
      if (!isWithin(DAY_MS, since)) return undefined
      const summary = `${agent} stopped: ${maskedExcerpt(text, SUMMARY_CHARS, mask)}`
      return { kind: 'failed', summary, since, expiresAt: since && later(since, DAY_MS) }
    }
    case 'failing': {
      if (!isWithin(DAY_MS, cause.time)) return undefined
      const command = maskedExcerpt(cause.command, SUMMARY_CHARS, mask)
      const summary = `${agent} has had one command fail at least ${cause.count} times in a row: ${command}`
      return { kind: 'stuck', summary, since: cause.since }
    }
  }
}

/** The `agent.finished` event, if this change was the end of a turn. */
export function finishedEvent(
  computer: string,
  before: AgentRecord,
  after: AgentRecord,
  mask: Mask,
): NewEvent | undefined {
  const type = 'agent.finished'
  const { terminal, pane, listed, log } = after
  const turn = before.pane?.turn
  if (turn && before.pane?.state !== 'idle' && terminal && pane?.state === 'idle') {
    const durationMs = pane.since - turn.startedAt
    if (!turn.isCertain && durationMs < SHORTEST_GUESSED_TURN_MS) return undefined
    const about = aboutAgent(computer, after, true)
    const { failure, isAttended } = terminal
    // An agent goes straight from a dialog to rest when a person has just answered it.
    const isKnown = before.pane?.state === 'blocked' || (isAttended && durationMs < BRIEF_TURN_MS)
    return {
      ...about,
      type,
      key: `${pane.paneId}:${turn.startedAt}`,
      summary: summariseScreen(
        `${about.agent} ${failure ? `stopped: ${failure}` : 'has finished.'}`,
        mask,
      ),
      durationMs,
      quiet: isKnown || undefined,
      raisesNeed: failure !== undefined || undefined,
    }
  }
  const message = lastMessageOf(log)
  const isNew =
    before.log && (before.log.turn !== 'closed' || message !== lastMessageOf(before.log))
  // The turns of a pane that names its run are told above.
  if (!listed?.standing || log?.turn !== 'closed' || !message || !isNew || pane?.run !== undefined)
    return undefined
  const about = aboutAgent(computer, after, false)
  // A Bot's own app has told its owner already.
  return {
    ...about,
    type,
    summary: `${about.agent} finished: ${maskedExcerpt(message, 200, mask)}`,
    quiet: true,
  }
}

/** Only those who may see its terminal are told of that. */
function aboutAgent(
  computer: string,
  record: AgentRecord,
  isOfTerminal: boolean,
  outside = LOG_TOOL,
) {
  const terminal = isOfTerminal ? record.terminal : undefined
  return {
    computer,
    audience: { tool: terminal?.tool ?? outside },
    agent: nameOf(record),
    agentId: record.id,
    paneId: terminal?.paneId,
    program: record.terminal?.program,
    folder: agentOf(record)?.folder ?? terminal?.folder ?? record.channel?.folder,
  }
}

/** Masked while its rows are still apart and whole. A need's `question` stays as it is, for the owner. */
function summariseScreen(text: string, mask: Mask): string {
  return cutText(mask(text).replaceAll('\n', ' '), SCREEN_SUMMARY_CHARS)
}

/** The whole of a short message. Of a long one, the last sentence that asks something. */
export function lastSentence(text: string, mask: Mask): string {
  const line = oneLine(text, Infinity)
  return line.length <= SUMMARY_CHARS
    ? line
    : maskedExcerpt(askingSentence(line), SUMMARY_CHARS, mask)
}

export function askingSentence(text: string): string {
  const line = oneLine(text, Infinity)
  return line.split(/(?<=[.!?]) /).findLast((sentence) => /[?？؟]/.test(sentence)) ?? line
}

export function later(time: string, ms: number): string {
  return new Date(Date.parse(time) + ms).toISOString()
}
