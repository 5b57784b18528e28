// The fields that several tools share, and how their results are cut into pages.
import { DIALOG_FIELDS, dialogFields, type KnownAgent } from 'gangway-mcp/agents'
import { cutText, takeWhatFits, Type } from 'gangway-mcp/plugin'
import type { PaneStatus } from '../protocol.js'

/** Room for a result's other fields, but for its question. */
const RESERVE = 3000
/** So that one line fits in a result even if JSON doubles it. */
const LONGEST_LINE = 15_000

export const TabName = Type.Optional(
  Type.String({
    minLength: 1,
    maxLength: 1000,
    description: 'A tab’s id or title. Default: every tab.',
  }),
)
export const Cursor = Type.Optional(
  Type.String({ pattern: '^\\d{1,9}$', description: 'The nextCursor of the page before.' }),
)
export const PAGE_FIELDS = {
  total: Type.Integer(),
  nextCursor: Type.Optional(Type.String()),
  unreachable: Type.Optional(
    Type.Array(Type.Object({ computer: Type.String(), error: Type.String() })),
  ),
}

export const STATE_FIELDS = {
  agentId: Type.Optional(Type.String()),
  agent: Type.Optional(Type.String({ description: 'Its name.' })),
  state: Type.Enum(['working', 'blocked', 'idle', 'unknown', 'none']),
  evidence: Type.String(),
  question: Type.Optional(Type.String()),
  ...DIALOG_FIELDS,
  questionCut: Type.Optional(Type.Boolean({ description: 'Part of the question is missing.' })),
  failure: Type.Optional(
    Type.String({ description: 'The API error or limit that it stopped on.' }),
  ),
}

/** The `STATE_FIELDS` of a pane, which is undefined if it has closed. Its agent's are the registry's. */
export function stateOf(pane: PaneStatus | undefined, known: KnownAgent | undefined) {
  if (!pane) return { state: 'none' as const, evidence: 'the pane has closed' }
  if (!known || known.state === 'ended') return { state: 'none' as const, evidence: pane.evidence }
  return agentState(known, known.question?.by === 'screen' ? pane.dialog?.text : undefined)
}

/** The same, of an agent wherever it is. `shown` is its dialog as its screen has it. */
export function agentState(known: KnownAgent | undefined, shown?: string) {
  if (!known || known.state === 'ended') return { state: 'none' as const, evidence: 'it has ended' }
  const { id: agentId, name: agent, state, evidence, failure, question } = known
  const asked = question && {
    question: shown ?? question.asks,
    ...dialogFields(question),
    questionCut: question.cut,
  }
  return { agentId, agent, state, evidence, failure, ...asked }
}

/** The items from `cursor` on that fit in a result, with their `total` and the `nextCursor`. */
export function page<Item>(all: readonly Item[], cursor = '0', limit = all.length) {
  const items = takeWhatFits(all.slice(Number(cursor), Number(cursor) + limit), RESERVE)
  const end = Number(cursor) + items.length
  return { items, total: all.length, nextCursor: end < all.length ? String(end) : undefined }
}

/** `beside` is the rest of the result. */
export function firstThatFit(lines: readonly string[], beside: object): string[] {
  const shortened = lines.map((line) => cutText(line, LONGEST_LINE))
  return takeWhatFits(shortened, RESERVE + JSON.stringify(beside).length)
}

export function lastThatFit(lines: readonly string[], beside: object): string[] {
  return firstThatFit(lines.toReversed(), beside).toReversed()
}
