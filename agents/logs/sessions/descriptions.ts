import type { Computer, LogRecord } from 'gangway-mcp/plugin'
import { oneLine } from '../cuts.js'
import { parseJson } from '../fields.js'
import { isCompressed, plainGlobs, readHeads } from './compressed.js'
import { decodeSteps } from './decode.js'
import { tailOptions, type Session, type SessionFormat } from './format.js'
import type { History } from './history.js'
import { lastActionOf, toEvents, type Step } from './steps.js'

const TAIL = { limit: 200, maxScanBytes: 64 * 1024, maxTextChars: 300 }
/** A first prompt is often in the first lines, but some agents log long instructions ahead of it. */
const HEAD_BYTES = [8 * 1024, 64 * 1024, 256 * 1024]
const RECENT_RECORDS = 16
const NAME_CHARS = 80
const MAX_REMEMBERED = 10_000

type Description = Pick<Session, 'name' | 'folder' | 'lastAction'>

/** Sessions' titles, folders and last actions. A log is read again only once it has changed. */
export class Descriptions {
  readonly #known = new Map<string, { description: Description; version: string }>()

  constructor(
    private readonly format: SessionFormat,
    private readonly history: History,
  ) {}

  async of(computer: Computer, sessions: readonly Session[]): Promise<Session[]> {
    const key = ({ log }: Session) => `${computer.name} ${log}`
    const changed = sessions.filter((each) => this.#known.get(key(each))?.version !== each.version)
    for (const [session, description] of await this.#read(computer, changed)) {
      this.#known.set(key(session), { description, version: session.version })
    }
    const described = sessions.map((session) => {
      const known = this.#known.get(key(session))?.description
      return { ...session, ...known, name: session.name ?? known?.name }
    })
    if (this.#known.size > MAX_REMEMBERED) this.#known.clear()
    return described
  }

  /** A log that is away just now is left out, since it may come back with the same version. */
  async #read(computer: Computer, sessions: Session[]): Promise<Map<Session, Description>> {
    const found = new Map<Session, Description>()
    if (sessions.length === 0) return found
    const ends = await computer.files.scan(
      plainGlobs(logsOf(sessions)),
      tailOptions(this.format, TAIL),
    )
    const tails = new Map(ends.map(({ path, records }) => [path, records]))
    let unnamed = sessions
    for (const bytes of HEAD_BYTES) {
      const heads = await readHeads(computer, logsOf(unnamed), bytes)
      for (const session of unnamed) {
        const head = heads.get(session.log)
        const tail = isCompressed(session.log) ? [] : tails.get(session.log)
        if (head && tail) {
          const start = await this.#startOf(computer, session, recordsIn(head))
          found.set(session, describe(this.format, session, start, tail))
        } else found.delete(session)
      }
      const hasMore = ({ log }: Session) => Buffer.byteLength(heads.get(log) ?? '') > bytes - 4
      unnamed = unnamed.filter((session) => hasMore(session) && !found.get(session)?.name)
      if (unnamed.length === 0) break
    }
    return found
  }

  /** A session with a base and no title has its first prompt in another log. Its own header stays first. */
  async #startOf(computer: Computer, session: Session, head: LogRecord[]): Promise<LogRecord[]> {
    if (session.name || !this.format.baseOf?.(head[0]?.value, session)) return head
    const first = await this.history.firstLog(computer, session)
    const heads = await readHeads(computer, [first], Math.max(...HEAD_BYTES))
    return [...head.slice(0, 1), ...recordsIn(heads.get(first) ?? ''), ...head.slice(1)]
  }
}

function describe(
  format: SessionFormat,
  session: Session,
  head: LogRecord[],
  tail: LogRecord[],
): Description {
  const about = format.about?.([...head, ...tail].map(({ value }) => value))
  const steps = decodeSteps(format, head).map(({ item }) => item)
  const first = (wanted: Step['kind']) => steps.find(({ kind }) => kind === wanted)?.text
  const title = session.name ?? about?.name ?? first('prompt') ?? first('command')
  const whole = tail.filter(({ value }) => value !== undefined)
  return {
    name: title && toName(title),
    folder: session.folder ?? about?.folder,
    lastAction: lastActionIn(format, whole),
  }
}

function lastActionIn(format: SessionFormat, records: LogRecord[]): string | undefined {
  // With two events in the last few records, the second is whole, and the rest need not be decoded.
  const recent = decodeSteps(format, records.slice(-RECENT_RECORDS))
  return lastActionOf(toEvents(recent).length > 1 ? recent : decodeSteps(format, records))
}

/** Callers type a name back to pick a session, so a long one ends in a bare ellipsis, with no count. */
export function toName(title: string): string | undefined {
  const characters = Array.from(oneLine(title))
  const name = characters.slice(0, NAME_CHARS).join('')
  return characters.length > NAME_CHARS ? `${name}…` : name || undefined
}

function logsOf(sessions: Session[]): string[] {
  return sessions.map(({ log }) => log)
}

function recordsIn(head: string): LogRecord[] {
  const values = head.split('\n').map((line) => parseJson(line))
  return values.flatMap((value, offset) => (value ? [{ offset, bytes: 0, value }] : []))
}
