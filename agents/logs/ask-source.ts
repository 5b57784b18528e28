// Reads from any source, which may be a stranger's, and evens out what the contract leaves to it.
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import {
  mapPage,
  NO_LOGS,
  type ActivityEvent,
  type ActivityQuery,
  type Agent,
  type Entry,
  type Logs,
  type Page,
  type Recent,
  type TranscriptQuery,
} from './source.js'

const LAST_MESSAGES = { limit: 5, includeTools: false, maxTextChars: 8000 }

export function askActivity(
  logs: Logs,
  computer: Computer,
  agent: Agent,
  query: ActivityQuery,
): Promise<Page<ActivityEvent>> {
  return unlessMissing(() => logs.activity(computer, agent, query), NO_LOGS)
}

export async function askTranscript(
  logs: Logs,
  computer: Computer,
  agent: Agent,
  query: TranscriptQuery,
): Promise<Page<Entry>> {
  const page = await unlessMissing(() => logs.transcript(computer, agent, query), NO_LOGS)
  // A source may pass on what `files.tail` cut. That mark alone takes a text over the limit.
  return mapPage(page, (entry) =>
    entry.text.length > query.maxTextChars ? { ...entry, cut: true } : entry,
  )
}

export async function askRecent(logs: Logs, computer: Computer, agent: Agent): Promise<Recent> {
  const recent = logs.recent?.bind(logs)
  if (recent) return unlessMissing(() => recent(computer, agent), { messages: [] })
  const { items } = await askTranscript(logs, computer, agent, LAST_MESSAGES)
  const entries = items.map(({ item }) => item)
  return { messages: entries.filter(({ role }) => role === 'user' || role === 'assistant') }
}

/** An agent may be listed before it has written a log. */
async function unlessMissing<Read>(read: () => Promise<Read>, nothing: Read): Promise<Read> {
  try {
    return await read()
  } catch (error) {
    if (error instanceof GangwayError && error.code === 'NOT_FOUND') return nothing
    throw error
  }
}
