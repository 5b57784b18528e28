import { escapeGlob, GangwayError, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { badCursor, type Decoded } from '../../logs/read-log.js'
import { NO_LOGS, type Page } from '../../logs/source.js'
import { decodeAudit } from './audit.js'
import type { Bot } from './profiles.js'
import { findIndex, INDEX_FILE, IndexError, readLatest, type Latest } from './search-index.js'
import { decodeTranscript } from './transcript.js'

/** How far a log may trail the index before it counts as frozen. Chat is not in an audit log. */
const SLACK_MS = { transcript: 60_000, 'audit-log': 30 * 60_000 }
const PROBE = { limit: 24, maxTextChars: 100, maxScanBytes: 1024 * 1024 }

export type LogName = keyof typeof SLACK_MS

interface Log {
  name: LogName
  path: string
  modifiedAt: string
  /** The newest time written inside it. */
  clock?: string
}

export interface Readers<Item> {
  /** The logs that could answer, the best first. */
  logs: readonly LogName[]
  readLog(name: LogName, path: string, cursor?: string): Promise<Omit<Page<Item>, 'origin'>>
  readIndex(path: string, cursor?: string): Promise<Omit<Page<Item>, 'origin'>>
}

/** Reads a page from whichever of a Bot's records is fresher. A cursor stays with the one that made it. */
export async function readFreshest<Item>(
  { computer, dir, bot }: { computer: Computer; dir: string; bot: Bot },
  cursor: string | undefined,
  readers: Readers<Item>,
): Promise<Page<Item>> {
  const [log, { file, latest, problem }] = await Promise.all([
    probeLog(computer, dir, bot, readers.logs),
    probeIndex(computer, dir, bot),
  ])
  const indexedAt = latest?.message?.time
  const logAt = log && (log.clock ?? log.modifiedAt)
  const fresher =
    latest && indexedAt && (!log || isBehind(log, latest, bot)) ? 'search-index' : log?.name
  const [, origin = fresher, place] = /^([a-z-]+):(.+)?$/s.exec(cursor ?? '') ?? []
  if (cursor !== undefined && !cursor.startsWith(`${origin ?? ''}:`)) throw badCursor()

  if (file && origin === 'search-index') {
    const older =
      log && ` The ${log.name} has them, up to ${logAt ?? ''}: pass cursor "${log.name}:".`
    const note = `The search index has chat only, no tool steps.${older ?? ''}`
    return labelled({
      ...(await readers.readIndex(file, place)),
      origin,
      newestAt: indexedAt,
      note,
    })
  }
  if (log && origin === log.name) {
    const page = await readers.readLog(log.name, log.path, place)
    const hasLater = log.name === 'audit-log' && indexedAt && logAt && indexedAt > logAt
    const later = hasLater ? `There is later chat, up to ${indexedAt}: see agent_transcript.` : ''
    const note = [page.note, problem, later].filter(Boolean).join(' ') || undefined
    return labelled({ ...page, origin, newestAt: logAt, note })
  }
  if (cursor !== undefined) throw badCursor()
  return { ...NO_LOGS, note: problem }
}

/** Whether the log has stopped growing: the index has messages that it lacks. */
function isBehind(log: Log, { message, repliedAt }: Latest, { isRemote }: Bot): boolean {
  const lead = (time: string | undefined, over: string | undefined) =>
    Date.parse(time ?? '') - Date.parse(over ?? '')
  if (isRemote) return log.clock === undefined || lead(message?.time, log.clock) > 0
  const slack = SLACK_MS[log.name]
  return lead(message?.time, log.modifiedAt) > slack || lead(repliedAt, log.clock) > slack
}

export function logPaths(dir: string, { id }: Bot): Record<LogName, string> {
  return {
    'audit-log': `${dir}/agents/${id}/audit.jsonl`,
    transcript: `${dir}/agent-transcripts/${id}/${id}.jsonl`,
  }
}

async function probeLog(computer: Computer, dir: string, bot: Bot, names: readonly LogName[]) {
  const paths = logPaths(dir, bot)
  for (const name of names) {
    const [entry] = await computer.files.scan([escapeGlob(paths[name])], {
      tail: PROBE,
      guarded: 'secrets',
    })
    if (entry?.error) {
      // Reading it directly fails with the precise error, such as FORBIDDEN.
      await computer.files.read(paths[name], { maxBytes: 1, guarded: 'secrets' })
      throw new GangwayError('FAILED', entry.error, 'Check its owner and mode.')
    }
    if (entry?.records?.length) return toLog(name, entry)
  }
  return undefined
}

function toLog(name: LogName, { path, modifiedAt, records = [] }: ScanEntry): Log {
  const decoded: Decoded<{ time?: string }>[] =
    name === 'transcript' ? decodeTranscript(records) : decodeAudit(records)
  const times = decoded.flatMap(({ item }) => item.time ?? [])
  return { name, path, modifiedAt, clock: times.sort().at(-1) }
}

async function probeIndex(computer: Computer, dir: string, { id }: Bot) {
  const file = findIndex(await computer.files.scan([`${escapeGlob(dir)}/${INDEX_FILE}`]))
  if (file === undefined) return {}
  try {
    return { file, latest: (await readLatest(computer, file, [id])).get(id) }
  } catch (error) {
    if (error instanceof IndexError) return { file, problem: error.problem }
    throw error
  }
}

function labelled<Item>(page: Page<Item>): Page<Item> {
  const label = (cursor: string) => `${page.origin}:${cursor}`
  return {
    ...page,
    items: page.items.map(({ item, cursor }) => ({ item, cursor: label(cursor) })),
    nextCursor: page.nextCursor && label(page.nextCursor),
  }
}
