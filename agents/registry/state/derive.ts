// The one function that decides what an agent is called, how it is doing and what it needs.
import { excerpt } from '../../logs/cuts.js'
import { digest } from './digest.js'
import type { AgentRecord, DialogReport, LogReport, State } from './record.js'

/** A log that is silent for longer may be a slow command, a dialog or a crash. */
const WORKING_MS = 2 * 60_000
/** The needs from a log outlast it by this long, since it may only be being moved or rewritten. */
export const GRACE_MS = 8000
const NAME_CHARS = 80

/** Something that waits for the owner. Its `key` stays the same for as long as it lasts. */
export type Cause = { key: string; isOutOfSight?: boolean } & (
  | { kind: 'dialog'; dialog: DialogReport; questionId: string; since: string }
  | { kind: 'failure'; text: string; since?: string }
  | ({ kind: 'question' } & NonNullable<LogReport['question']>)
  | ({ kind: 'failing' } & NonNullable<LogReport['failing']>)
)

export interface Derived {
  name: string
  state: State
  /** Why it is in that state. */
  evidence: string
  /** Of the dialog that it is blocked on. */
  questionId?: string
  /** The API error or usage limit that it has stopped on. */
  failure?: string
  causes: Cause[]
}

export function derive(record: AgentRecord, now: number): Derived {
  const { state, evidence } = stateOf(record, now)
  const causes = causesOf(record, now)
  const questionId = causes.find((cause) => cause.kind === 'dialog')?.questionId
  const failure =
    state === 'idle' ? causes.find((cause) => cause.kind === 'failure')?.text : undefined
  return { name: nameOf(record), state, evidence, questionId, failure, causes }
}

export function nameOf({ id, brought, kept, listed, details, terminal }: AgentRecord): string {
  const givenName = brought?.givenName ?? kept?.givenName
  const ofTerminal = () =>
    terminal && (excerpt(terminal.title ?? '', NAME_CHARS) || terminal.program)
  return givenName ?? details?.name ?? listed?.name ?? ofTerminal() ?? id
}

/** A dialog comes first. Then any sign of work beats rest, and `unknown` overrides nothing. */
function stateOf(record: AgentRecord, now: number): Pick<Derived, 'state' | 'evidence'> {
  const { terminal, pane, running, lostAt } = record
  const log = lostAt === undefined ? record.log : undefined
  const evidence = terminal?.evidence ?? ''
  if (terminal?.state === 'blocked' || terminal?.state === 'working')
    return { state: terminal.state, evidence }
  if (!terminal && running === false) return { state: 'ended', evidence: 'its program has gone' }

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
  const { source, id, log, terminal, pane, failure, running, lostAt } = record
  const causes: Cause[] = []
  const isOutOfSight = lostAt !== undefined && now - lostAt >= GRACE_MS
  const keyOf = (what: string, text: string) => `agent/${source}/${id}/${what}/${digest(text)}`
  const [dialog, { appearance, questionId }] = [terminal?.dialog, { ...pane }]
  if (dialog && appearance && questionId) {
    const since = new Date(appearance.since).toISOString()
    causes.push({
      kind: 'dialog',
      key: `pane:question:${appearance.id}`,
      dialog,
      questionId,
      since,
    })
  }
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
