// An agent's log and its screen may each show the error that it stopped on: in either order, late, or
// not at all. Whichever is first opens the failure, and the other is then taken to mean the same one.
import { digest } from './digest.js'
import type { AgentRecord, Failure } from './record.js'

/** How far apart a log and a screen may show one moment. */
const SLACK_MS = 5000

export function followFailure(record: AgentRecord): AgentRecord {
  const error = record.log?.error
  const lastError = error && digest(`${error.time ?? ''} ${error.text}`)
  const logged = lastError === record.lastError ? record.failure : byLog(record, lastError)
  const current = { ...record, lastError }
  return { ...current, failure: byExit(current, byScreen(current, logged)) }
}

/** The error in the log has come, gone or changed. */
function byLog(
  { source, id, log, terminal, failure }: AgentRecord,
  mark: string | undefined,
): Failure | undefined {
  const since = log?.error?.time ?? log?.lastActiveAt
  const at = since === undefined ? (terminal?.at ?? 0) : Date.parse(since)
  if (!log?.error || mark === undefined)
    return failure?.witness === 'log' ? { ...failure, over: { at } } : failure
  const isShownAlready =
    failure?.witness === 'screen' &&
    at <= Math.max(failure.over?.at ?? 0, failure.over ? failure.seenAt : failure.seenAt + SLACK_MS)
  if (isShownAlready)
    return { ...failure, both: failure.both ?? { shown: failure.text, logged: mark } }
  const key = `agent/${source}/${id}/error/${mark}`
  return { key, text: log.error.text, since, witness: 'log', seenAt: at }
}

function byScreen(
  { log, lastError, terminal, pane }: AgentRecord,
  failure: Failure | undefined,
): Failure | undefined {
  if (!terminal || !pane || terminal.isOutdated) return failure
  const { at, state, isGuess, failure: text } = terminal
  if (failure && !failure.over) {
    if (failure.witness === 'log') {
      const isSame = text && Math.abs(at - failure.seenAt) <= SLACK_MS
      return isSame ? { ...failure, both: { shown: text, logged: lastError } } : failure
    }
    // What the log still shows may merely have scrolled off the screen, and a dialog may be about the error.
    const isCleared = !text && !log?.error
    const hasGoneOn =
      (state === 'working' && !isGuess) ||
      (isCleared && (state === 'idle' || hasLoggedSince(log, failure)))
    return hasGoneOn ? { ...failure, over: { at } } : { ...failure, text: text ?? failure.text }
  }
  if (!text) return failure
  const { over, witness, both } = failure ?? {}
  // Taking a prompt back uncovers the old error. A log that had that one would have a new one too.
  if (log && both?.shown === text && (!lastError || lastError === both.logged)) return failure
  const isBehindLog = over && witness === 'log' && at <= over.at + SLACK_MS
  // A session that is resumed shows its old error again.
  if (over?.byExit ? log?.error : isBehindLog) return failure
  const [key, since] = [
    `pane:failed:${pane.paneId}:${pane.since}`,
    new Date(pane.since).toISOString(),
  ]
  return { key, text, since, witness: 'screen', seenAt: at }
}

/** Whoever closes an agent has dealt with it. One that fails and exits by itself has told nobody. */
function byExit(
  { log, terminal, pane, running }: AgentRecord,
  failure: Failure | undefined,
): Failure | undefined {
  if (!failure || failure.over) return failure
  const openIn = terminal?.isHeadless ? failure.openIn : placeOpen(failure, pane, running)
  if (pane) return { ...failure, openIn }
  // A pane shows for certain that its program has left. That program may only have been suspended.
  const isClosed = openIn === 'pane' ? running !== true : openIn && running === false
  // With the screen gone, only the log can show that it went on, or may yet show the error.
  const hasGoneOn = !log || (!log.error && hasLoggedSince(log, failure))
  const over = isClosed || hasGoneOn ? { at: failure.seenAt, byExit: true } : undefined
  return { ...failure, openIn, over }
}

function placeOpen(
  { openIn }: Failure,
  pane: AgentRecord['pane'],
  running: AgentRecord['running'],
): Failure['openIn'] {
  if (pane?.run !== undefined) return 'pane'
  return openIn ?? (pane || running === true ? 'elsewhere' : undefined)
}

function hasLoggedSince(log: AgentRecord['log'], { seenAt }: Failure): boolean {
  return Date.parse(log?.lastActiveAt ?? '') > seenAt + SLACK_MS
}
