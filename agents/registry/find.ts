// Finds an agent by any id or name that it has had. It looks in the registry, and asks the computers only
// if nothing there fits.
import type { Computer, Mask } from 'gangway-mcp/plugin'
import type { Unlisted } from './listing.js'
import { ambiguous, matchName, matchStart, normalise, notFound } from './match.js'
import { nameOf } from './state/derive.js'
import type { AgentRecord } from './state/record.js'

/** Titles are costly to read, so those of old sessions are read a batch at a time, newest first. */
const TITLES_AT_ONCE = 200
const TITLES_MS = 20_000

export interface Candidate {
  record: AgentRecord
  computer: Computer
}

export interface Search {
  /** Unless this is set, a unique start of an id or a name will do. */
  exact: boolean
  /** An id that a running program has left behind, as by `/new`, then leads to that program. */
  wantsPane: boolean
  mask: Mask
  candidates: () => Candidate[]
  /** Brings the registry up to date. */
  refresh: () => Promise<Unlisted[]>
  describe: (candidates: Candidate[]) => Promise<unknown>
}

/** Masking every name for every search would cost more than the rest of it. */
const maskedNames = new WeakMap<AgentRecord, string>()

export async function find(typed: string, search: Search): Promise<Candidate> {
  // A name may be a prompt with a key in it, which matching must not let a caller spell out.
  const wanted = search.mask(typed)
  // What starts one name may be the whole of a title that is not read yet.
  const allAreRead = () =>
    search.candidates().every(({ record }) => nameIn(record) ?? record.details)
  let known = pick(wanted, search, true)
  if (!known && !search.exact && allAreRead()) known = pick(wanted, search, false)
  if (known) return known

  const unlisted = await search.refresh()
  const untitled = search
    .candidates()
    .filter(
      ({ record, computer }) =>
        !nameIn(record) && !unlisted.some((each) => each.computer === computer),
    )
    .sort((a, b) =>
      (a.record.listed?.lastActiveAt ?? '') < (b.record.listed?.lastActiveAt ?? '') ? 1 : -1,
    )
  const endsAt = performance.now() + TITLES_MS
  do {
    await search.describe(untitled.splice(0, TITLES_AT_ONCE))
    const found = pick(wanted, search, true)
    if (found) return found
  } while (untitled.length > 0 && performance.now() < endsAt)

  const found = pick(wanted, search, search.exact)
  if (found) return found
  const unsearched = new Set(unlisted.map(({ error }) => error.problem))
  if (untitled.length > 0)
    unsearched.add(
      `The titles of ${untitled.length} old sessions are not read yet; another try reads more.`,
    )
  throw notFound(wanted, withNames(search.candidates(), search.mask), [...unsearched])
}

function pick(
  wanted: string,
  { candidates, wantsPane, mask }: Search,
  exact: boolean,
): Candidate | undefined {
  const all = candidates()
  let matches = withNames(matchId(normalise(wanted), all, wantsPane), mask)
  if (matches.length === 0) {
    const named = withNames(all, mask)
    matches = matchName(wanted, named)
    if (matches.length === 0 && !exact) matches = matchStart(wanted, named)
  }
  if (matches.length > 1) throw ambiguous(wanted, matches)
  return matches[0]
}

function matchId(typed: string, all: Candidate[], wantsPane: boolean): Candidate[] {
  const is = (id: string | undefined) => id?.toLowerCase() === typed
  const current = all.filter(({ record }) => is(record.id) || is(record.terminal?.paneId))
  const former = all.filter(({ record: { brought, kept } }) =>
    [brought, kept].some((names) => names?.aliases?.some(is)),
  )
  const inPane = ({ record }: Candidate) => record.terminal !== undefined
  const ranks = [current.filter(inPane), wantsPane ? former.filter(inPane) : [], current, former]
  // Two computers or kinds may use one id, and then neither is picked.
  return (current.length > 1 ? current : ranks.find((each) => each.length > 0)) ?? []
}

function withNames(candidates: Candidate[], mask: Mask) {
  return candidates.map(({ record, computer }) => {
    const name = nameIn(record)
    if (name !== undefined && !maskedNames.has(record)) maskedNames.set(record, mask(name))
    return { record, computer, id: record.id, name: maskedNames.get(record) }
  })
}

function nameIn(record: AgentRecord): string | undefined {
  const name = nameOf(record)
  return name === record.id && record.listed?.name === undefined ? undefined : name
}
