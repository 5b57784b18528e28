// Takes in what an agent's terminal shows: how long it has been so, when its turn began, and which
// appearance of a dialog this is.
import { digest } from './digest.js'
import type { AgentRecord, Appearance, DialogReport, TerminalReport } from './record.js'

/** Text above a dialog that keeps changing is background output, and not the dialog coming again. */
const MOST_RENEWALS = 2

/** A moment on the gateway, and a text that no other moment has, from which new ids are made. */
export interface Moment {
  now: number
  nonce: string
}

export function seeTerminal(
  record: AgentRecord,
  observer: string,
  terminal: TerminalReport,
  moment: Moment,
): AgentRecord {
  const { paneId, run, state, dialog, at } = terminal
  const last = record.pane
  const appearance = dialog && nextAppearance(last?.appearance, dialog, paneId, moment)
  let turn = state === 'idle' ? undefined : last?.turn
  if (state === 'working' && run !== undefined) {
    const isCertain = !terminal.isGuess || turn?.isCertain === true
    turn = { startedAt: turn?.startedAt ?? moment.now, isCertain }
  }
  // A turn may fail too quickly to be seen working. The rest then begins with the failure.
  const hasJustFailed = terminal.failure && record.terminal && !record.terminal.failure
  const { since, enteredAt = at } =
    last?.state === state && !hasJustFailed ? last : { since: moment.now }
  const questionId = dialog && appearance && questionIdOf(appearance, dialog)
  const pane = { paneId, observer, run, state, since, enteredAt, appearance, questionId, turn }
  const brought = { ...record.brought, givenName: terminal.givenName ?? record.brought?.givenName }
  return { ...record, terminal, pane, brought }
}

function questionIdOf({ id, answers }: Appearance, { subject, choices }: DialogReport): string {
  return `q_${digest([id, answers, subject, ...choices].join(), 12)}`
}

function nextAppearance(
  last: Appearance | undefined,
  { subject, context, size }: DialogReport,
  paneId: string,
  { now, nonce }: Moment,
): Appearance {
  const fresh = { id: digest(`${nonce} ${paneId}`), since: now, renewals: 0, answers: 0 }
  const shown = { subject, context, size }
  if (!last) return { ...fresh, ...shown }
  // A resized pane wraps and shortens the same dialog differently.
  if (last.size !== size) return { ...last, ...shown }
  if (last.subject !== subject) return { ...fresh, ...shown }
  // A context that starts with @ is a status file's time, which may be written after the dialog is drawn.
  const isExact = (each: string) => each.startsWith('@')
  const isNoise = isExact(context) ? !isExact(last.context) : last.renewals >= MOST_RENEWALS
  if (last.context === context || isNoise) return { ...last, ...shown }
  return { ...fresh, ...shown, renewals: last.renewals + 1 }
}
