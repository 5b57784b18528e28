import { escapeGlob, type Check, type Computer } from 'gangway-mcp/plugin'
import { LogCache } from '../../logs/log-cache.js'
import { readLog, wantedBy } from '../../logs/read-log.js'
import { cutPage, type Logs } from '../../logs/source.js'
import { decodeAudit } from './audit.js'
import { listWithLastActions, type TailCaches } from './last-actions.js'
import { readFreshest } from './origins.js'
import { readProfiles, type Bot } from './profiles.js'
import { readRecent } from './recent.js'
import { INDEX_FILE, readMessages } from './search-index.js'
import { decodeTranscript, toEvent } from './transcript.js'

const WATCHED = [
  'agents/*/{profile.json,group.json,audit.jsonl}',
  'agent-transcripts/!(sand-subagent-*)/*.jsonl',
  INDEX_FILE,
  `${INDEX_FILE}-wal`,
]
/** More than are kept, because some will be hidden prompts. */
const LAST_MESSAGES = { limit: 10, includeTools: false, maxTextChars: 30_000 }

export function botLogs(dir: string): Logs<Bot> {
  const caches: TailCaches = { audits: new LogCache(), transcripts: new LogCache() }
  const source: Logs<Bot> = {
    list: (computer, { namesOnly }) =>
      namesOnly ? readProfiles(computer, dir) : listWithLastActions(computer, dir, caches),

    activity: (computer, bot, { limit, since, cursor: given }) =>
      readFreshest({ computer, dir, bot }, given, {
        logs: ['audit-log', 'transcript'],
        readLog(name, path, cursor) {
          const decode = name === 'audit-log' ? decodeAudit : decodeSteps
          return readLog(computer, path, { limit, since, cursor, decode, maxTextChars: 1000 })
        },
        async readIndex(file, cursor) {
          const page = await readMessages(computer, file, bot.id, { limit, since, cursor })
          return {
            ...page,
            items: page.items.map((each) => ({ ...each, item: toEvent(each.item) })),
          }
        },
      }),

    async transcript(computer, bot, query) {
      const { limit, since, maxTextChars, query: contains } = query
      const wanted = { limit, since, maxTextChars, contains }
      const page = await readFreshest({ computer, dir, bot }, query.cursor, {
        logs: ['transcript'],
        readLog: (_, path, cursor) =>
          readLog(computer, path, {
            ...wanted,
            cursor,
            decode: decodeTranscript,
            keep: wantedBy(query),
            needsSequel: (record) =>
              decodeTranscript([record]).some(({ item }) => item.role === 'assistant'),
          }),
        readIndex: (file, cursor) => readMessages(computer, file, bot.id, { ...wanted, cursor }),
      })
      return cutPage(page, maxTextChars)
    },

    watch: async () => WATCHED.map((glob) => `${escapeGlob(dir)}/${glob}`),
    recent: (computer, bot) =>
      readRecent({ computer, dir, bot }, source.transcript(computer, bot, LAST_MESSAGES)),
    check: (computer) => check(computer, dir, caches),
  }
  return source
}

const decodeSteps: typeof decodeAudit = (records) =>
  decodeTranscript(records).map(({ item, offset }) => ({ item: toEvent(item), offset }))

async function check(computer: Computer, dir: string, caches: TailCaches): Promise<Check[]> {
  const name = 'grok-bot'
  const bots = await listWithLastActions(computer, dir, caches)
  if (bots.length === 0) {
    const fix = 'If this computer has Bots, set sources.grok-bot.dir under tools-agents.'
    return [{ name, ok: false, optional: true, detail: `There are no Bots in ${dir}.`, fix }]
  }
  const warning = bots[0]?.warning
  if (warning === undefined) return [{ name, ok: true, detail: `Bots in ${dir}: ${bots.length}.` }]
  const fix = 'Install python3 on the computer if it is missing. Otherwise try again in a minute.'
  return [{ name, ok: false, optional: !bots.some((bot) => bot.isRemote), detail: warning, fix }]
}
