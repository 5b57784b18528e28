import { basename, dirname } from 'node:path'
import { escapeGlob, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { excerpt } from '../../logs/cuts.js'
import type { LogCache } from '../../logs/log-cache.js'
import type { ActivityEvent } from '../../logs/source.js'
import { decodeAudit } from './audit.js'
import { readProfiles, type Bot } from './profiles.js'
import { findIndex, INDEX_FILE, IndexError, readLatest } from './search-index.js'
import { decodeTranscript, toEvent } from './transcript.js'

/** How long after an event its line may reach the transcript. */
const WRITE_LAG_MS = 60_000
const TAIL = { maxTextChars: 400, maxScanBytes: 256 * 1024 }

/** The last event of a log. A guess has only its file's time, and counts if nothing else is known. */
interface Last {
  event?: ActivityEvent
  isGuess?: boolean
}

/** What is kept from one listing to the next. */
export type TailCaches = Record<'audits' | 'transcripts', LogCache<Last>>

/**
 * Every Bot with the last thing that it did, in three round trips. Times come from inside the records
 * wherever they can, because an update of the computer resets those of the files.
 */
export async function listWithLastActions(
  computer: Computer,
  dir: string,
  caches: TailCaches,
): Promise<Bot[]> {
  const root = escapeGlob(dir)
  const [bots, auditLogs, files] = await Promise.all([
    readProfiles(computer, dir),
    computer.files.scan([`${root}/agents/*/audit.jsonl`]),
    computer.files.scan([`${root}/agent-transcripts/*/*.jsonl`, `${root}/${INDEX_FILE}`]),
  ])
  const ids = new Set(bots.map(({ id }) => id))
  const [audits, { latest, warning }] = await Promise.all([
    readTails(computer, caches.audits, auditLogs, { limit: 3, lastOf: lastInAudit }),
    askIndex(computer, files, [...ids]),
  ])

  const last = new Map<string, ActivityEvent>()
  const consider = (id: string, event: ActivityEvent | undefined) => {
    if (event?.time && event.time >= (last.get(id)?.time ?? '')) last.set(id, event)
  }
  for (const [path, { event }] of audits) consider(ownerOf(path), event)
  for (const [id, { message }] of latest ?? []) consider(id, message && toEvent(message))

  const mayBeNewer = files.filter((log) => {
    const id = ownerOf(log.path)
    const known = Date.parse(last.get(id)?.time ?? '') || 0
    const isOwn = ids.has(id) && basename(log.path) === `${id}.jsonl`
    return isOwn && Date.parse(log.modifiedAt) > known + WRITE_LAG_MS
  })
  const transcripts = await readTails(computer, caches.transcripts, mayBeNewer, {
    limit: 12,
    lastOf: lastInTranscript,
  })
  for (const [path, { event, isGuess }] of transcripts)
    if (!isGuess || !last.has(ownerOf(path))) consider(ownerOf(path), event)

  return bots.map((bot) => {
    const event = last.get(bot.id)
    const lastAction = event && toLastAction(event)
    return { ...bot, lastActiveAt: event?.time, lastAction, warning }
  })
}

export function toLastAction({ type, summary }: ActivityEvent): string {
  return excerpt(`${type}: ${summary}`, 200)
}

function lastInAudit({ records = [] }: ScanEntry): Last {
  const dated = decodeAudit(records).flatMap(({ item }) => (item.time ? item : []))
  return { event: dated.sort((a, b) => Date.parse(a.time ?? '') - Date.parse(b.time ?? '')).at(-1) }
}

function lastInTranscript({ records = [], modifiedAt }: ScanEntry): Last {
  const entries = decodeTranscript(records).map(({ item }) => item)
  const dated = entries.findLast(({ time, role }) => time && role !== 'tool')
  if (dated) return { event: toEvent(dated) }
  const newest = entries.findLast(({ role }) => role !== 'unknown')
  return { event: newest && toEvent({ ...newest, time: modifiedAt }), isGuess: true }
}

/** Each log's last event by its path, from `limit` records, in at most one round trip. */
function readTails(
  computer: Computer,
  cache: LogCache<Last>,
  logs: ScanEntry[],
  { limit, lastOf }: { limit: number; lastOf: (log: ScanEntry) => Last },
) {
  const versions = logs.map((log) => ({ path: log.path, version: `${log.modifiedAt} ${log.size}` }))
  return cache.get(computer, versions, async (changed) => {
    const read = await computer.files.scan(changed.map(escapeGlob), {
      tail: { ...TAIL, limit },
      guarded: 'secrets',
    })
    return new Map(read.map((log) => [log.path, lastOf(log)]))
  })
}

async function askIndex(computer: Computer, files: ScanEntry[], ids: string[]) {
  const file = findIndex(files)
  try {
    return { latest: file === undefined ? undefined : await readLatest(computer, file, ids) }
  } catch (error) {
    if (error instanceof IndexError) return { warning: error.problem }
    throw error
  }
}

function ownerOf(path: string): string {
  return basename(dirname(path))
}
