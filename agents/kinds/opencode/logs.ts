// opencode's conversations, as its service gives them. While that is not running there are none.
import type { Computer } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import type { AgentKind } from '../../define.js'
import { asGlob, homeOn } from '../../homes.js'
import { fieldAt, listAt, textAt, toTime } from '../../logs/fields.js'
import { badCursor, type Decoded } from '../../logs/read-log.js'
import { toName } from '../../logs/sessions/descriptions.js'
import { summarize } from '../../logs/sessions/recent.js'
import { toEntries, toEvents, type DecodedStep } from '../../logs/sessions/steps.js'
import { cutPage, type ActivityQuery, type Agent, type Logs, type Page } from '../../logs/source.js'
import { decodeOpencode } from './decode.js'
import type { run } from './logs.program.js'

const SERVICE = new ProgramClient<typeof run>(new URL('logs.program.cjs', import.meta.url))
const MOST_SESSIONS = 1000
const MESSAGES_AT_ONCE = 50
/** After these, the caller gets a cursor. */
const MOST_READS = 20
/** How many items of a batch were not given yet, and the service's cursor for that batch. */
const CURSOR = /^(\d*)\.([\w-]*)$/

export const opencodeLogs: NonNullable<AgentKind['logs']> = (
  { home = { usual: '' } },
  dir,
): Logs => {
  const homeOf = async (computer: Computer) => dir ?? homeOn(computer, home)
  const get = async (computer: Computer, path: string) =>
    SERVICE.call(computer, 'get', { home: await homeOf(computer), path })

  /** Oldest first, with the cursor of the batch before. */
  async function readBatch(computer: Computer, { id }: Agent, cursor: string) {
    const from = cursor ? `cursor=${cursor}` : 'order=desc'
    const path = `/api/session/${encodeURIComponent(id)}/message?limit=${MESSAGES_AT_ONCE}&${from}`
    const read = await get(computer, path)
    const messages = listAt(read, 'data').toReversed()
    const steps = messages.flatMap(decodeOpencode).flatMap(({ text = '', command, ...step }) => {
      if (text === '' && step.kind !== 'end') return []
      return {
        item: { ...step, text, command: command ? { text: command } : undefined },
        offset: 0,
      }
    })
    const isFull = messages.length === MESSAGES_AT_ONCE
    return { steps, earlier: isFull ? textAt(read, 'cursor', 'next') : undefined }
  }

  async function readPage<Item extends { time?: string }>(
    computer: Computer,
    agent: Agent,
    { limit, cursor = '.', since = '' }: ActivityQuery,
    toItems: (steps: Decoded<DecodedStep>[]) => Decoded<Item>[],
  ): Promise<Page<Item>> {
    const [, given, start] = CURSOR.exec(cursor) ?? []
    if (start === undefined) throw badCursor()
    const items: Page<Item>['items'] = []
    let [batch, left]: [string | undefined, string | undefined] = [start, given]
    for (
      let reads = 0;
      batch !== undefined && items.length <= limit && reads < MOST_READS;
      reads++
    ) {
      const { steps, earlier } = await readBatch(computer, agent, batch)
      const all = toItems(steps).map(({ item }, at) => ({ item, cursor: `${at}.${batch ?? ''}` }))
      const older = all.slice(0, left ? Number(left) : undefined)
      items.unshift(...older.filter(({ item }) => (item.time ?? since) >= since))
      batch = (steps[0]?.item.time ?? since) < since ? undefined : earlier
      left = undefined
    }
    const page = items.slice(-limit)
    const nextCursor = items.length > limit ? page[0]?.cursor : batch && `.${batch}`
    return { items: page, nextCursor, origin: 'service', newestAt: agent.lastActiveAt }
  }

  return {
    async list(computer) {
      const read = await get(computer, `/api/session?limit=${MOST_SESSIONS}&parentID=null`)
      return listAt(read, 'data').flatMap(toAgent)
    },
    watch: async (computer) => [`${asGlob(await homeOf(computer))}/opencode.db-wal`],
    // Its channel tells of every session that is open, and that counts for more.
    running: async (_, agents) => new Map(agents.map(({ id }) => [id, false])),
    recent: async (computer, agent) => summarize((await readBatch(computer, agent, '')).steps),
    activity: (computer, agent, query) => readPage(computer, agent, query, toEvents),
    async transcript(computer, agent, { query = '', includeTools, maxTextChars, ...range }) {
      const wanted = (steps: Decoded<DecodedStep>[]) =>
        toEntries(steps).filter(
          ({ item: { role, text } }) =>
            (includeTools || !['tool', 'scratch'].includes(role)) &&
            text.toLowerCase().includes(query.toLowerCase()),
        )
      return cutPage(await readPage(computer, agent, range, wanted), maxTextChars)
    },
  }
}

function toAgent(session: unknown): Agent[] {
  const id = textAt(session, 'id')
  const times = ['updated', 'busy', 'idle'].map(
    (name) => Number(fieldAt(session, 'time', name)) || 0,
  )
  const [name, folder] = [textAt(session, 'title'), textAt(session, 'location', 'directory')]
  return id
    ? [{ id, name: toName(name ?? ''), folder, lastActiveAt: toTime(Math.max(...times)) }]
    : []
}
