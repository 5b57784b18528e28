import {
  cutPage,
  mapPage,
  masked,
  OVERHANG_CHARS,
  type Entry,
  type Page,
  type TranscriptQuery,
} from 'gangway-mcp/agents'
import type { Mask } from 'gangway-mcp/plugin'

const SEARCHED_AT_ONCE = 500
const SEARCHED_CHARS = 100_000
const SEARCH_MS = 10_000
const PARTLY_SEARCHED = 'Only part of the log was searched. Pass nextCursor to go further back.'

type Read = (query: TranscriptQuery) => Promise<Page<Entry>>

/** A page of any source's transcript, for a caller from whom secrets are hidden. */
export async function maskedTranscript(
  read: Read,
  wanted: TranscriptQuery,
  mask: Mask,
): Promise<Page<Entry>> {
  const { query, maxTextChars } = wanted
  const readMasked: Read = async (asked) =>
    mapPage(await read(asked), (entry) => masked(entry, mask))
  const page =
    query === undefined
      ? await readMasked({ ...wanted, maxTextChars: maxTextChars + OVERHANG_CHARS })
      : await search(readMasked, wanted, query.toLowerCase())
  return cutPage(page, maxTextChars)
}

/** The source is not given the query, or its cursors would tell whether a guess at a secret was right. */
async function search(read: Read, wanted: TranscriptQuery, needle: string) {
  const everything = { query: undefined, limit: SEARCHED_AT_ONCE, maxTextChars: SEARCHED_CHARS }
  const endsAt = performance.now() + SEARCH_MS
  const found: Page<Entry>['items'] = []
  for (let { cursor } = wanted; ;) {
    const page = await read({ ...wanted, ...everything, cursor })
    found.unshift(...page.items.filter(({ item }) => item.text.toLowerCase().includes(needle)))
    const items = found.slice(-wanted.limit)
    cursor = page.nextCursor
    if (found.length > items.length) return { ...page, items, nextCursor: items[0]?.cursor }
    if (cursor === undefined || items.length === wanted.limit) return { ...page, items }
    if (performance.now() > endsAt) return { ...page, items, note: PARTLY_SEARCHED }
  }
}
