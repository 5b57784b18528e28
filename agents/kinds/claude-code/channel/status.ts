// The file that each Claude Code process keeps about itself, as sessions/PID.json in its home.
import { fieldAt, parseJson, textAt } from '../../../logs/fields.js'

export interface Status {
  sessionId: string
  folder: string | undefined
  procStart: string | undefined
  status: string
  waitingFor: string | undefined
  /** It stays the same from one dialog to the next if their calls were made side by side. */
  changedAt: number
  inbox: string | undefined
}

/** Undefined unless it has what every version writes. */
export function parseStatus(text: string): Status | undefined {
  const file = parseJson(text)
  const [sessionId, status] = [textAt(file, 'sessionId'), textAt(file, 'status')]
  if (!sessionId || !/^[\w-]+$/.test(sessionId) || !status) return undefined
  return {
    sessionId,
    status,
    folder: textAt(file, 'cwd'),
    procStart: textAt(file, 'procStart'),
    waitingFor: textAt(file, 'waitingFor'),
    changedAt: Number(fieldAt(file, 'statusUpdatedAt')) || 0,
    inbox: textAt(file, 'messagingSocketPath'),
  }
}
