// The fields that several tools share, and how their results are cut into pages.
import type { KnownAgent } from 'gangway-mcp/agents'
import { cutText, takeWhatFits, Type } from 'gangway-mcp/plugin'
import type { PaneStatus } from '../protocol.js'
import { optionsOf } from '../report.js'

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
  questionId: Type.Optional(Type.String()),
  options: Type.Optional(
    Type.Array(
      Type.Object({
        label: Type.String(),
        detail: Type.Optional(Type.String()),
        takesText: Type.Optional(Type.Boolean()),
      }),
    ),
  ),
  multiple: Type.Optional(Type.Boolean({ description: 'Several options may be chosen.' })),
  questionCut: Type.Optional(Type.Boolean({ description: 'Part of the question is missing.' })),
  failure: Type.Optional(
    Type.String({ description: 'The API error or limit that it stopped on.' }),
  ),
}

/** The `STATE_FIELDS` of a pane, which is undefined if it has closed. Its agent's are the registry's. */
export function stateOf(pane: PaneStatus | undefined, known: KnownAgent | undefined) {
  if (!pane) return { state: 'none' as const, evidence: 'the pane has closed' }
  if (!known || known.state === 'ended') return { state: 'none' as const, evidence: pane.evidence }
  const { id: agentId, name: agent, state, evidence, failure, questionId } = known
  const { dialog } = pane
  const question = dialog && {
    question: dialog.text,
    questionId,
    ...optionsOf(dialog),
    questionCut: dialog.isCut || undefined,
  }
  return { agentId, agent, state, evidence, failure, ...question }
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
