// The one function that decides what an agent is called, how it is doing and what it needs.
import { basename } from 'node:path/posix'
import { excerpt } from '../../logs/cuts.js'
import { channelOf } from './channel.js'
import { digest } from './digest.js'
import { openQuestion, type OpenQuestion } from './question.js'
import type { AgentRecord, LogReport, State } from './record.js'

/** A log that is silent for longer may be a slow command, a dialog or a crash. */
const WORKING_MS = 2 * 60_000
/** The needs from a log outlast it by this long, since it may only be being moved or rewritten. */
export const GRACE_MS = 8000
const NAME_CHARS = 80

/** Something that waits for the owner. Its `key` stays the same for as long as it lasts. */
export type Cause = { key: string; isOutOfSight?: boolean } & (
  | ({ kind: 'dialog' } & OpenQuestion)
  | { kind: 'failure'; text: string; since?: string }
  | ({ kind: 'question' } & NonNullable<LogReport['question']>)
  | ({ kind: 'failing' } & NonNullable<LogReport['failing']>)
)

export interface Derived {
  name: string
  state: State
  /** Why it is in that state. */
  evidence: string
  /** The dialog that it is blocked on. */
  question?: OpenQuestion
  questionId?: string
  /** The API error or usage limit that it has stopped on. */
  failure?: string
  causes: Cause[]
}

export function derive(record: AgentRecord, now: number): Derived {
  const question = openQuestion(record, now)
  const { state, evidence } = stateOf(record, question, now)
  const causes: Cause[] = question ? [{ kind: 'dialog', ...question }] : []
  causes.push(...causesOf(record, now))
  const { questionId } = question ?? {}
  const failure =
    state === 'idle' ? causes.find((cause) => cause.kind === 'failure')?.text : undefined
  return { name: nameOf(record), state, evidence, question, questionId, failure, causes }
}

export function nameOf(record: AgentRecord): string {
  const { source, id, brought, kept, listed, details, terminal, channel } = record
  const givenName = brought?.givenName ?? kept?.givenName
  const ofTerminal = () =>
    terminal && (excerpt(terminal.title ?? '', NAME_CHARS) || terminal.program)
  const ofChannel = () =>
    channel?.folder && excerpt(`${source} in ${basename(channel.folder)}`, NAME_CHARS)
  return givenName ?? details?.name ?? listed?.name ?? ofTerminal() ?? ofChannel() ?? id
}

/** A dialog comes first. Then any sign of work beats rest, and `unknown` overrides nothing. */
function stateOf(
  record: AgentRecord,
  question: OpenQuestion | undefined,
  now: number,
): Pick<Derived, 'state' | 'evidence'> {
  const { terminal, pane, running, lostAt, asking } = record
  const [log, channel] = [lostAt === undefined ? record.log : undefined, channelOf(record)]
  const evidence = terminal?.evidence ?? ''
  const byChannel = (state: State) => ({ state, evidence: `it says that it is ${state}` })
  // The second is for a caller who cannot see the pane in which its dialog was read.
  if (question?.by === 'channel' || (asking && !terminal)) return byChannel('blocked')
  // Its screen may still show a dialog that its channel has seen answered.
  const isBehind = asking !== undefined && !question
  if (terminal?.state === 'working' || (terminal?.state === 'blocked' && !isBehind))
    return { state: terminal.state, evidence }
  if (channel?.state === 'working') return byChannel('working')
  if (!terminal && running === false) return { state: 'ended', evidence: 'its program has gone' }
  if (channel?.state === 'idle' && (!terminal || isBehind)) return byChannel('idle')

  const grewAt = Date.parse(log?.lastActiveAt ?? '')
  // An interrupted turn may stay open in the log, so only what was written since the rest began counts.
  const restingSince = terminal?.state === 'idle' ? (pane?.enteredAt ?? 0) : 0
  if (log?.turn === 'open' && now - grewAt < WORKING_MS && grewAt > restingSince)
    return { state: 'working', evidence: 'its log shows a turn under way' }
  if (terminal?.state === 'idle')
    return terminal.isOutdated
      ? { state: 'unknown', evidence: 'its screen is changing' }
      : { state: 'idle', evidence }
  if (log?.turn === 'closed')
    return { state: 'idle', evidence: 'its log shows that its turn ended' }
  return { state: 'unknown', evidence }
}

function causesOf(record: AgentRecord, now: number): Cause[] {
  const { source, id, log, terminal, failure, running, lostAt } = record
  const causes: Cause[] = []
  const isOutOfSight = lostAt !== undefined && now - lostAt >= GRACE_MS
  const keyOf = (what: string, text: string) => `agent/${source}/${id}/${what}/${digest(text)}`
  if (log?.question) {
    const key = keyOf('question', log.question.text)
    causes.push({ kind: 'question', key, ...log.question, isOutOfSight })
  }
  if (failure && !failure.over) {
    const { key, text, since, witness } = failure
    causes.push({
      kind: 'failure',
      key,
      text,
      since,
      isOutOfSight: isOutOfSight && witness === 'log',
    })
  }
  if (log?.failing && (terminal ?? running !== false)) {
    const key = keyOf('failing', log.failing.command)
    causes.push({ kind: 'failing', key, ...log.failing, isOutOfSight })
  }
  return causes
}
