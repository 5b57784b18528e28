import {
  askActivity,
  askTranscript,
  Entry,
  mapPage,
  NO_LOGS,
  showEntry,
  type ActivityEvent,
  type Agents,
  type KnownAgent,
  type Page,
  type TranscriptQuery,
} from 'gangway-mcp/agents'
import { defineTool, takeWhatFits, Type } from 'gangway-mcp/plugin'
import { AgentName, Cursor, parseSince, Since, UNTRUSTED } from '../arguments.js'
import { FoldedEvent, foldRepeats } from './fold.js'
import { maskedTranscript } from './masked-transcript.js'

const TEXT_CHARS = 8000
const LONE_TEXT_CHARS = 30_000
const CUT =
  'Long text was cut. With limit 1 an entry has more room, and a control token can read all of the file at path.'

const MAX_LIMIT = 500
const Limit = Type.Integer({ minimum: 1, maximum: MAX_LIMIT, default: 20 })
const aboutPage = {
  agent: Type.String(),
  agentId: Type.String(),
  computer: Type.String(),
  origin: Type.String({ description: 'Which of the agent’s records answered.' }),
  path: Type.Optional(Type.String()),
  newestAt: Type.Union([Type.String(), Type.Null()], { description: 'How new that record is.' }),
  note: Type.Optional(Type.String()),
  nextCursor: Type.Optional(Type.String({ description: 'For older ones.' })),
}

export function agentActivity(registry: Agents) {
  return defineTool({
    name: 'agent_activity',
    title: 'See what an agent did',
    description:
      'An agent’s latest actions (commands, tool calls, pages visited), oldest first; nextCursor goes further back. ' +
      `origin and newestAt say which record answered and how new it is. ${UNTRUSTED}`,
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      agent: AgentName,
      limit: Limit,
      since: Since,
      fold: Type.Boolean({
        default: true,
        description: 'A repeated step is one line with a count.',
      }),
      cursor: Cursor,
    }),
    output: Type.Object({ events: Type.Array(FoldedEvent), ...aboutPage }),
    async run({ agent, limit, since, fold, cursor }, context) {
      const query = { cursor, since: parseSince('since', since) }
      const found = await registry.find(agent, { ...context, exact: false })
      const { source, computer, listed } = found
      const logs = registry.logsOf(source)
      const read = async (count: number) => {
        if (!logs || !listed) return withoutLogs(found)
        const page = await askActivity(logs, computer, listed, { ...query, limit: count })
        return mapPage(page, context.mask)
      }
      const page = await (fold ? readFolded(read, limit) : read(limit))
      const { items: events, ...about } = fit(found, page)
      return { events, ...about }
    },
  })
}

export function agentTranscript(registry: Agents) {
  return defineTool({
    name: 'agent_transcript',
    title: 'Read an agent’s conversation',
    description:
      'The latest of what was said to and by an agent, oldest first; nextCursor goes further back. ' +
      `origin and newestAt say which record answered and how new it is. ${UNTRUSTED}`,
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      agent: AgentName,
      limit: Limit,
      since: Since,
      query: Type.Optional(Type.String({ maxLength: 1000, description: 'Text to look for.' })),
      includeTools: Type.Boolean({
        default: false,
        description: 'Add tool steps and scratch text.',
      }),
      cursor: Cursor,
    }),
    output: Type.Object({ entries: Type.Array(Entry), ...aboutPage }),
    async run({ agent, limit, since, query, includeTools, cursor }, context) {
      const { caller, mask } = context
      const maxTextChars = limit === 1 ? LONE_TEXT_CHARS : TEXT_CHARS
      const wanted = {
        limit,
        since: parseSince('since', since),
        query: query || undefined,
        includeTools,
        cursor,
        maxTextChars,
      }
      const found = await registry.find(agent, { ...context, exact: false })
      const { source, computer, listed } = found
      const logs = registry.logsOf(source)
      const read = async (asked: TranscriptQuery) =>
        logs && listed ? askTranscript(logs, computer, listed, asked) : withoutLogs(found)
      const page =
        fromCopy(found, wanted) ??
        (await (caller.scope === 'control' ? read(wanted) : maskedTranscript(read, wanted, mask)))
      const { items: entries, ...about } = fit(found, mapPage(page, showEntry))
      // The advice is a model's. The board words its own from `cut` and `path`.
      const isAdvised = !caller.owner && page.path && entries.some(({ cut }) => cut)
      const notes = [about.note, isAdvised && CUT]
      return { entries, ...about, note: notes.filter(Boolean).join(' ') || undefined }
    },
  })
}

/** Most logs repeat little, so a short read usually holds the lines, and the whole run of the oldest. */
async function readFolded(read: (count: number) => Promise<Page<ActivityEvent>>, limit: number) {
  const count = Math.min(2 * limit, MAX_LIMIT)
  const page = await read(count)
  const isEnough = foldRepeats(page, limit + 1).items.length > limit
  const isAll = page.nextCursor === undefined || count === MAX_LIMIT
  return foldRepeats(isEnough || isAll ? page : await read(MAX_LIMIT), limit)
}

function withoutLogs({ name }: KnownAgent): Page<never> {
  return {
    ...NO_LOGS,
    note: `${name} has no log that Gangway knows of yet. read_pane shows its screen.`,
  }
}

/** An agent's last few messages, if its computer did not answer and they are what was asked for. */
function fromCopy(found: KnownAgent, wanted: TranscriptQuery): Page<Entry> | undefined {
  const { limit, since = '', cursor, query } = wanted
  const messages = found.log?.messages ?? []
  if (!found.seenAt || found.computer.online || messages.length === 0 || cursor || query)
    return undefined
  const recent = messages.slice(messages.findLastIndex(({ time }) => time && time < since) + 1)
  return {
    items: recent.slice(-limit).map((item) => ({ item, cursor: '' })),
    origin: 'gateway-copy',
    newestAt: messages.findLast(({ time }) => time)?.time,
    note: `"${found.computer.name}" is away. These are only the last few messages, as of ${found.seenAt}.`,
  }
}

/** Keeps the newest items that fit in a result. The cursor then leads to the rest. */
function fit<Item>({ id, name, computer }: KnownAgent, page: Page<Item>) {
  const { origin, path, newestAt = null, note } = page
  const items = takeWhatFits(page.items.map(({ item }) => item).reverse()).reverse()
  const left = page.items.length - items.length
  const nextCursor = left > 0 ? page.items[left]?.cursor : page.nextCursor
  const who = { agent: name, agentId: id, computer: computer.name }
  return { items, ...who, origin, path, newestAt, note, nextCursor }
}
