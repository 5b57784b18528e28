// What the tools that act on an agent share.
import { Type, type ToolContext } from 'gangway-mcp/plugin'
import type { Idempotency } from '../idempotency.js'
import { Terminal, type Seat, type Terminals } from '../terminals.js'
import type { FirstPrompts } from '../typing/first-prompts.js'
import { digestLines } from '../typing/news.js'
import type { Receipts } from '../typing/receipts.js'
import { RECENT_ROWS } from '../watcher.js'
import { agentState, stateOf } from './fields.js'

export interface Services {
  terminals: Terminals
  receipts: Receipts
  prompts: FirstPrompts
  idempotency: Idempotency
}

export const Text = (maxLength: number, description?: string) =>
  Type.String({ minLength: 1, maxLength, ...(description && { description }) })
export const Message = Text(100_000)
export const Detail = Type.Optional(Type.String())
export const Duplicate = Type.Optional(
  Type.Boolean({ description: 'Nothing was done: this is the first call’s result.' }),
)

/**
 * Brings the watcher up to date after an action. A failure to do so must not read as a failure to act,
 * so it is returned, as the state to report.
 */
export function lookAgain(terminal: Terminal) {
  const unknown = (error: unknown) => ({ state: 'unknown' as const, evidence: String(error) })
  return terminal.status().then(() => undefined, unknown)
}

export function stateNow(seat: Seat, context: ToolContext) {
  if (!(seat instanceof Terminal)) return agentState(seat.agent(context))
  return stateOf(seat.watcher.panes?.get(seat.paneId), seat.agent(context))
}

/** What its pane shows now, which a later wait's pattern must skip. */
export async function linesNow(seat: Seat): Promise<string> {
  const snapshot = seat instanceof Terminal && (await seat.look({ historyRows: RECENT_ROWS }))
  return snapshot ? digestLines(snapshot.lines) : ''
}
