// The fields that several tools share, and how their results are cut into pages.
import { cutText, takeWhatFits, Type } from 'gangway-mcp/plugin'

/** Room for a result's other fields, of which a question is the longest. */
const RESERVE = 7000
/** So that one line fits in a result even if JSON doubles it. */
const LONGEST_LINE = 15_000

export const PaneId = Type.String({ maxLength: 200 })
export const TabName = Type.Optional(
  Type.String({ maxLength: 1000, description: 'A tab’s id or title. Default: every tab.' }),
)
export const Cursor = Type.Optional(
  Type.String({ pattern: '^\\d{1,9}$', description: 'The nextCursor of the page before.' }),
)
export const PAGE_FIELDS = { total: Type.Integer(), nextCursor: Type.Optional(Type.String()) }

/** The items from `cursor` on that fit in a result, and the `PAGE_FIELDS`. */
export function page<Item>(all: readonly Item[], cursor = '0', limit = all.length) {
  const items = takeWhatFits(all.slice(Number(cursor), Number(cursor) + limit))
  const end = Number(cursor) + items.length
  return { items, total: all.length, nextCursor: end < all.length ? String(end) : undefined }
}

export function firstThatFit(lines: readonly string[]): string[] {
  const shortened = lines.map((line) => cutText(line, LONGEST_LINE))
  return takeWhatFits(shortened, RESERVE)
}

export function lastThatFit(lines: readonly string[]): string[] {
  return firstThatFit(lines.toReversed()).toReversed()
}
