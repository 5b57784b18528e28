// A session's log may go on from part of an earlier one, its base, which may have a base of its own.
import { createHash } from 'node:crypto'
import { basename } from 'node:path/posix'
import { escapeGlob, GangwayError, type Computer } from 'gangway-mcp/plugin'
import { parseJson } from '../fields.js'
import { badCursor, readLog, type LogQuery } from '../read-log.js'
import { NO_LOGS, type Page } from '../source.js'
import { findCompressed, isCompressed, readHeads, unpack } from './compressed.js'
import { decodeSteps } from './decode.js'
import { GUARDED, type Base, type Session, type SessionFormat } from './format.js'

const MAX_LOGS = 500
const MAX_REMEMBERED = 10_000
/** The larger size is tried only if the first line is longer. */
const FIRST_LINE_BYTES = [32 * 1024, 1024 * 1024]
const PROBE = { limit: 50, maxTextChars: 100 }
/** What can be wrong with one file. A link that is down is not among these. */
const FILE_FAULTS = ['FAILED', 'FORBIDDEN', 'INVALID_ARGUMENTS', 'NOT_FOUND', 'PROGRAM_MISSING']

/** One log of a session. Of a base, only what lies before `end` belongs to the session. */
interface Part {
  log: string
  end?: number
}

/** Reads a session as one conversation, however many logs it is in. */
export class History {
  /** A log's first line never changes. */
  readonly #bases = new Map<string, Base | undefined>()

  constructor(private readonly format: SessionFormat) {}

  async read<Item extends { time?: string }>(
    computer: Computer,
    session: Session,
    query: LogQuery<Item>,
  ): Promise<Page<Item>> {
    const { path, trusted } = await readable(computer, session.log)
    const probe = { ...(!trusted && GUARDED), tail: PROBE }
    const [end] = await computer.files.scan([escapeGlob(path)], probe)
    if (!end) return NO_LOGS
    const newest = decodeSteps(this.format, end.records ?? []).findLast(({ item }) => item.time)
    const newestAt = newest?.item.time ?? session.lastActiveAt
    const page = await this.#readParts(computer, this.#parts(computer, session, query.since), query)
    return { ...page, path: session.log, origin: 'session-log', newestAt }
  }

  /** The last of what came before a session's own log. */
  readBases<Item extends { time?: string }>(
    computer: Computer,
    session: Session,
    query: LogQuery<Item>,
  ) {
    return this.#readParts(computer, this.#basesOf(computer, session), query)
  }

  /** The log in which a session starts, or the earliest that can be found. */
  async firstLog(computer: Computer, session: Session): Promise<string> {
    let first = session.log
    try {
      for await (const { log } of this.#basesOf(computer, session)) first = log
    } catch (error) {
      if (!(error instanceof BaseError)) throw error
    }
    return first
  }

  async *#parts(computer: Computer, session: Session, since?: string): AsyncGenerator<Part> {
    yield { log: session.log }
    yield* this.#basesOf(computer, session, since)
  }

  /** The newest first. Each is looked for only once it is wanted. */
  async *#basesOf(computer: Computer, session: Session, since = ''): AsyncGenerator<Part> {
    const seen = new Set<string>()
    for (let part: Part = { log: session.log }; ;) {
      seen.add(tagOf(part))
      const base = await this.#baseOf(computer, part.log, session)
      if (!base || (base.leftAt ?? since) < since) return
      if (seen.size === MAX_LOGS) throw new BaseError(`They are over ${MAX_LOGS} logs back.`)
      part = { log: await locate(computer, base), end: base.bytes }
      if (seen.has(tagOf(part))) throw new BaseError(`${part.log} is named as its own base.`)
      yield part
    }
  }

  async #baseOf(computer: Computer, log: string, session: Session): Promise<Base | undefined> {
    const key = `${computer.name} ${log}`
    if (!this.format.baseOf || this.#bases.has(key)) return this.#bases.get(key)
    for (const bytes of FIRST_LINE_BYTES) {
      const head = (await readHeads(computer, [log], bytes)).get(log) ?? ''
      if (!head.includes('\n')) continue
      const base = this.format.baseOf(parseJson(head.split('\n', 1)[0]), session)
      if (this.#bases.size === MAX_REMEMBERED) this.#bases.clear()
      this.#bases.set(key, base)
      return base
    }
    return undefined
  }

  /** A base that cannot be read costs only its own turns, and the page says so. */
  async #readParts<Item extends { time?: string }>(
    computer: Computer,
    parts: AsyncIterable<Part>,
    query: LogQuery<Item>,
  ): Promise<Omit<Page<Item>, 'origin'>> {
    let from = query.cursor === undefined ? undefined : parseCursor(query.cursor)
    let items: Page<Item>['items'] = []
    try {
      for await (const part of parts) {
        if (from && from.tag !== tagOf(part)) continue
        const page = await this.#readPart(computer, part, { ...query, cursor: from?.cursor })
        from = undefined
        const found = [...page.items, ...items]
        items = found.slice(-query.limit)
        if (found.length > items.length) return { items, nextCursor: items[0]?.cursor }
        if (page.nextCursor) return { ...page, items }
      }
    } catch (error) {
      if (from || !(error instanceof BaseError)) throw error
      return { items, note: `Earlier turns are not shown. ${error.problem}` }
    }
    if (from) throw badCursor()
    return { items }
  }

  async #readPart<Item extends { time?: string }>(
    computer: Computer,
    part: Part,
    query: LogQuery<Item>,
  ) {
    const maxTextChars = Math.max(query.maxTextChars ?? 0, this.format.minTextChars ?? 0)
    const label = (cursor: string) => `${tagOf(part)}:${cursor}`
    try {
      const { path, trusted } = await readable(computer, part.log)
      const page = await readLog(computer, path, { ...query, maxTextChars, trusted, end: part.end })
      const items = page.items.map(({ item, cursor }) => ({ item, cursor: label(cursor) }))
      return { items, note: page.note, nextCursor: page.nextCursor && label(page.nextCursor) }
    } catch (error) {
      const isFileFault = error instanceof GangwayError && FILE_FAULTS.includes(error.code)
      if (part.end === undefined || !isFileFault) throw error
      const hasChanged = error.code === 'INVALID_ARGUMENTS'
      throw new BaseError(hasChanged ? `${part.log} has been rewritten.` : error.problem)
    }
  }
}

class BaseError extends GangwayError {
  constructor(problem: string) {
    super('FAILED', problem, 'Call again without a cursor.')
  }
}

async function locate(computer: Computer, { files }: Base): Promise<string> {
  const [plain, compressed] = await Promise.all([
    computer.files.scan(files, { ...GUARDED, headBytes: 1 }),
    findCompressed(computer, files),
  ])
  const found = [...plain, ...compressed]
  const log = found.find(({ type }) => type === 'file')?.path
  if (log !== undefined) return log
  throw new BaseError(found[0]?.error ?? 'The log that held them is gone.')
}

/** An unpacked copy is in Gangway's own folder, which the guard would refuse. */
async function readable(computer: Computer, log: string) {
  const trusted = isCompressed(log)
  return { path: trusted ? await unpack(computer, log) : log, trusted }
}

/** Names a log in a cursor, also after it has been moved or compressed. A cursor never holds a path. */
function tagOf({ log }: Part): string {
  return createHash('sha256').update(basename(log, '.zst')).digest('hex').slice(0, 8)
}

function parseCursor(given: string) {
  const [, tag, cursor] = /^([\da-f]{8}):(.+)$/.exec(given) ?? []
  if (tag === undefined) throw badCursor()
  return { tag, cursor }
}
