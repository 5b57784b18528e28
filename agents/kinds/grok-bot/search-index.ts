// The chat text of all Bots. It is the only live record of those that run on the vendor's servers.
import { readFileSync } from 'node:fs'
import { GangwayError, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import { oneLine } from '../../logs/cuts.js'
import { fieldAt, listAt, textAt, toTime } from '../../logs/fields.js'
import { badCursor } from '../../logs/read-log.js'
import type { Entry, Page } from '../../logs/source.js'
import type { run } from './search-index.program.js'
import { decodePrompt } from './transcript.js'

const program = new ProgramClient<typeof run>(
  new URL('search-index.program.cjs', import.meta.url),
  readFileSync(new URL('search-index.py', import.meta.url), 'utf8'),
)
const TIMEOUT_MS = 8000
const SUMMARY_CHARS = 400

export const INDEX_FILE = 'search-index.db'

export interface Latest {
  message?: Entry
  /** When the Bot itself last spoke. */
  repliedAt?: string
}

export interface MessageQuery {
  limit: number
  cursor?: string
  since?: string
  contains?: string
  maxTextChars?: number
}

export class IndexError extends GangwayError {
  constructor(cause: string) {
    super(
      'FAILED',
      `The Bots' search index could not be read (${oneLine(cause).replace(/\.$/, '')}), so recent chat may be missing.`,
      'It needs python3 on the computer. If that is there, the host may be rebuilding it: try again.',
    )
  }
}

/** The index's path, if a scan found it. */
export function findIndex(entries: readonly ScanEntry[]): string | undefined {
  return entries.find(({ path }) => path.endsWith(`/${INDEX_FILE}`))?.path
}

export async function readLatest(
  computer: Computer,
  path: string,
  ids: readonly string[],
): Promise<Map<string, Latest>> {
  const queries = ids.flatMap((agent) => [{ agent }, { agent, role: 'assistant' }])
  const answers = await ask(computer, { path, queries, maxTextChars: SUMMARY_CHARS })
  const latest = (at: number) => {
    const [message, reply] = [answers[2 * at]?.[0], answers[2 * at + 1]?.[0]]
    return { message: message?.item, repliedAt: reply?.item.time }
  }
  return new Map(ids.map((id, at) => [id, latest(at)]))
}

export async function readMessages(
  computer: Computer,
  path: string,
  agent: string,
  { limit, cursor, since, contains, maxTextChars = SUMMARY_CHARS }: MessageQuery,
): Promise<Pick<Page<Entry>, 'items' | 'nextCursor' | 'path'>> {
  const query = {
    agent,
    contains,
    limit: limit + 1,
    since: since && Date.parse(since),
    ...(cursor === undefined ? {} : parseCursor(cursor)),
  }
  const [rows = []] = await ask(computer, { path, queries: [query], maxTextChars })
  const items = rows.slice(0, limit).reverse()
  return { items, path, nextCursor: rows.length > limit ? items[0]?.cursor : undefined }
}

async function ask(computer: Computer, request: object): Promise<Page<Entry>['items'][]> {
  const answers = await program
    .call(computer, 'ask', { request, timeoutMs: TIMEOUT_MS })
    .catch((error: unknown) => {
      const isPythons = error instanceof GangwayError && error.code === 'FAILED'
      throw isPythons ? new IndexError(error.problem) : error
    })
  if (!Array.isArray(answers)) throw new IndexError(`python3 printed: ${JSON.stringify(answers)}`)
  return answers.map((rows) => listAt(rows).map(toItem))
}

/** The host renumbers rows, so a place is kept by time and entry id. */
function toItem(row: unknown): { item: Entry; cursor: string } {
  const ms = Number(fieldAt(row, 'ms'))
  const text = textAt(row, 'body') ?? ''
  const role = textAt(row, 'role')
  const entry: Entry =
    role === 'user' ? decodePrompt(text) : { role: role === 'assistant' ? role : 'unknown', text }
  const omitted = Number(fieldAt(row, 'omitted'))
  const item = { ...entry, time: toTime(ms), ...(omitted > 0 && { cut: true, omitted }) }
  return { item, cursor: `${ms}-${textAt(row, 'entry') ?? ''}` }
}

function parseCursor(cursor: string): { time: number; entry: string } {
  const [, time, entry = ''] = /^(\d{1,16}(?:\.\d+)?)-(.*)$/s.exec(cursor) ?? []
  if (time === undefined) throw badCursor()
  return { time: Number(time), entry }
}
