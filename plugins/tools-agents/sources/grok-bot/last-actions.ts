import { basename, dirname } from 'node:path'
import { escapeGlob, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { oneLine } from '../fields.js'
import type { LogCache } from '../log-cache.js'
import type { ActivityEvent } from '../source.js'
import { decodeAudit } from './audit.js'
import { readProfiles, type Bot } from './profiles.js'
import { findIndex, INDEX_FILE, IndexError, readLatest } from './search-index.js'
import { decodeTranscript, toEvent } from './transcript.js'

/** How long after an event its line may reach the transcript. */
const WRITE_LAG_MS = 60_000
const TAIL = { maxTextChars: 400, maxScanBytes: 256 * 1024 }

/** What is kept from one listing to the next. */
export type TailCaches = Record<'audits' | 'transcripts', LogCache<ScanEntry>>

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
    readTails(computer, caches.audits, auditLogs, 3),
    askIndex(computer, files, [...ids]),
  ])

  const last = new Map<string, ActivityEvent>()
  const consider = (id: string, event: ActivityEvent | undefined) => {
    if (event?.time && event.time >= (last.get(id)?.time ?? '')) last.set(id, event)
  }
  for (const log of audits) {
    const events = decodeAudit(log.records ?? []).map(({ item }) => item)
    for (const event of events) consider(ownerOf(log), event)
  }
  for (const [id, { message }] of latest ?? []) consider(id, message && toEvent(message))

  const mayBeNewer = files.filter((log) => {
    const id = ownerOf(log)
    const known = Date.parse(last.get(id)?.time ?? '') || 0
    const isOwn = ids.has(id) && basename(log.path) === `${id}.jsonl`
    return isOwn && Date.parse(log.modifiedAt) > known + WRITE_LAG_MS
  })
  for (const log of await readTails(computer, caches.transcripts, mayBeNewer, 12)) {
    const entries = decodeTranscript(log.records ?? []).map(({ item }) => item)
    const dated = entries.findLast(({ time, role }) => time && role !== 'tool')
    const newest = entries.findLast(({ role }) => role !== 'unknown')
    if (dated) consider(ownerOf(log), toEvent(dated))
    else if (newest && !last.has(ownerOf(log)))
      consider(ownerOf(log), toEvent({ ...newest, time: log.modifiedAt }))
  }

  return bots.map((bot) => {
    const event = last.get(bot.id)
    const lastAction = event && toLastAction(event)
    return { ...bot, lastActiveAt: event?.time, lastAction, warning }
  })
}

export function toLastAction({ type, summary }: ActivityEvent): string {
  return oneLine(`${type}: ${summary}`, 200)
}

/** The same logs with their last records, in at most one round trip. */
async function readTails(
  computer: Computer,
  cache: LogCache<ScanEntry>,
  logs: ScanEntry[],
  limit: number,
) {
  const versions = logs.map((log) => ({ path: log.path, version: `${log.modifiedAt} ${log.size}` }))
  const tails = await cache.get(computer, versions, async (changed) => {
    const read = await computer.files.scan(changed.map(escapeGlob), {
      tail: { ...TAIL, limit },
      guarded: 'secrets',
    })
    return new Map(read.map((log) => [log.path, log]))
  })
  return tails.values()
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

function ownerOf({ path }: ScanEntry): string {
  return basename(dirname(path))
}
