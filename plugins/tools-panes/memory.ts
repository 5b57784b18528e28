// What the gateway remembers of each agent's pane, also across restarts: how long it has been in its
// state, which appearance of a dialog this is, and when its turn began.
import { randomBytes } from 'node:crypto'
import type { Database } from 'better-sqlite3'
import type { PaneStatus } from './protocol.js'
import type { Dialog } from './screen/dialog.js'
import type { State } from './screen/state.js'
import { digest, squeeze } from './screen/text.js'

/** Text above a dialog that keeps changing is background output, and not the dialog coming again. */
const MOST_RENEWALS = 2

/** One showing of a dialog. Two identical prompts in a row are two appearances. */
interface Appearance extends Pick<Dialog, 'subject' | 'context'> {
  id: string
  since: number
  size: string
  renewals: number
  /** How many answers have been typed at it without closing it. */
  answers: number
}

export interface Memory {
  run: string | undefined
  state: State
  since: number
  appearance?: Appearance
  /** `isCertain`: a rule or a status file showed the work, and not only a changing screen. */
  turn?: { startedAt: number; isCertain: boolean }
}

/** A pane as callers see it. */
export interface Pane extends PaneStatus {
  memory: Memory
  questionId?: string
}

export function remember(status: PaneStatus, earlier: Memory | undefined, now: number): Pane {
  const { run, state, shownState, dialog } = status
  const last = earlier?.run === run ? earlier : undefined
  const appearance = dialog && nextAppearance(last?.appearance, dialog, status.size, now)
  let turn = state === 'idle' ? undefined : last?.turn
  if (state === 'working') {
    const isCertain = shownState === 'working' || turn?.isCertain === true
    turn = { startedAt: turn?.startedAt ?? now, isCertain }
  }
  const since = last?.state === state ? last.since : now
  const memory = { run, state, since, appearance, turn }
  if (!dialog || !appearance) return { ...status, memory }
  const labels = dialog.items.map(({ label }) => squeeze(label))
  const identity = [appearance.id, appearance.answers, dialog.subject, ...labels].join()
  return { ...status, memory, questionId: `q_${digest(identity, 12)}` }
}

function nextAppearance(last: Appearance | undefined, dialog: Dialog, size: string, now: number) {
  const { subject, context } = dialog
  const fresh = { id: randomBytes(8).toString('hex'), since: now, renewals: 0, answers: 0 }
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

export class Memories {
  constructor(private readonly db: Database) {}

  load(computer: string): Map<string, Memory> {
    const rows = this.db
      .prepare<[string], [string, string]>(
        'SELECT pane_id, memory FROM panes_memories WHERE computer = ?',
      )
      .raw()
      .all(computer)
    return new Map(rows.map(([paneId, memory]) => [paneId, JSON.parse(memory) as Memory]))
  }

  save(computer: string, paneId: string, memory: Memory | undefined): void {
    if (!memory) this.db.prepare('DELETE FROM panes_memories WHERE pane_id = ?').run(paneId)
    else {
      this.db
        .prepare('INSERT OR REPLACE INTO panes_memories VALUES (?, ?, ?)')
        .run(paneId, computer, JSON.stringify(memory))
    }
  }
}
