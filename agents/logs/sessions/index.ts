import type { Check, Computer } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import type { AgentKind } from '../../define.js'
import { asGlob, homeOn } from '../../homes.js'
import { PROCESSES, toProcessKind } from '../../processes/client.js'
import { textAt, toTime } from '../fields.js'
import { LogCache } from '../log-cache.js'
import type { Logs } from '../source.js'
import { toName } from './descriptions.js'
import { checkFormat, findSessions, GUARDED, type Session, type SessionFormat } from './format.js'
import type { run } from './last-times.program.js'
import { sessionReaders } from './readers.js'

const LAST_TIMES = new ProgramClient<typeof run>(new URL('last-times.program.cjs', import.meta.url))
const TITLES = { limit: 20_000, maxTextChars: 300 }

/**
 * The `logs` of a kind that keeps one JSONL file for each conversation. Each is one agent in the list.
 * The files are read in place from their ends, behind the read guard, so a format only says what a line means.
 */
export function sessionLogs(format: SessionFormat): NonNullable<AgentKind['logs']> {
  checkFormat(format)
  return (kind, dir, othersOn = () => []) => readSessions(format, kind, dir, othersOn)
}

function readSessions(
  format: SessionFormat,
  kind: AgentKind,
  dir: string | undefined,
  othersOn: (computer: string) => readonly string[],
): Logs<Session> {
  const { name, home, process } = kind
  if (!home) throw new Error(`the kind "${name}" needs a home for its sessionLogs.`)
  const lastTimes = new LogCache<string | null>()
  const titleCache = new LogCache<Map<unknown, string | undefined>>()
  const folderOn = async (computer: Computer) => dir ?? homeOn(computer, home)
  const homesOn = async (computer: Computer) => [
    await folderOn(computer),
    ...othersOn(computer.name),
  ]
  const listHome = async (computer: Computer, root: string) => {
    const [sessions, titles] = await Promise.all([
      findSessions(computer, root, format),
      readTitles(computer, root, format, titleCache),
    ])
    return sessions.map((each) => {
      const name = titles?.get(each.id) ?? titles?.get(each.logId ?? each.id) ?? each.name
      return { ...each, name }
    })
  }
  const list = async (computer: Computer, { namesOnly }: { namesOnly: boolean }) => {
    const roots = (await homesOn(computer)).map(asGlob)
    const found = (await Promise.all(roots.map((root) => listHome(computer, root)))).flat()
    const needsTimes = format.isDatedByLines && !namesOnly
    return newestOfEach(needsTimes ? await dateByLines(computer, found, lastTimes) : found)
  }

  return {
    list,
    ...sessionReaders(format),

    async watch(computer) {
      const { files, titles, alsoWatched = [] } = format
      const statusFiles = process?.statusFile?.path.replace('{pid}', '*')
      const globs = [files, titles?.file, statusFiles, ...alsoWatched].flatMap((glob) => glob ?? [])
      const roots = (await homesOn(computer)).map(asGlob)
      return roots.flatMap((root) => globs.map((glob) => `${root}/${glob}`))
    },

    async running(computer, sessions) {
      const { open, isComplete } = await PROCESSES.call(computer, 'openSessions', {
        kind: toProcessKind(kind, dir),
        homes: await homesOn(computer),
      })
      const running = new Map(open)
      const certain = sessions.filter(({ id }) => isComplete || running.has(id))
      return new Map(certain.map(({ id }) => [id, running.get(id) ?? false]))
    },

    async check(computer): Promise<Check[]> {
      const { length } = await list(computer, { namesOnly: true })
      const folder = (await homesOn(computer)).join(', ')
      if (length > 0) return [{ name, ok: true, detail: `Sessions in ${folder}: ${length}.` }]
      // Most computers have only some of these agents, and that is not worth a line.
      if (dir === undefined) return []
      const fix = `Check sources.${name}.dir under tools-agents.`
      return [{ name, ok: false, optional: true, detail: `There are no sessions in ${dir}.`, fix }]
    },
  }
}

/** By session id. There are none if the agent keeps its titles in the logs themselves. */
async function readTitles(
  computer: Computer,
  root: string,
  { titles }: SessionFormat,
  cache: LogCache<Map<unknown, string | undefined>>,
) {
  if (!titles) return undefined
  const glob = [`${root}/${titles.file}`]
  const [file] = await computer.files.scan(glob)
  if (!file) return undefined
  const { path, modifiedAt, size } = file
  const byPath = await cache.get(
    computer,
    [{ path, version: `${modifiedAt} ${size}` }],
    async () => {
      const [read] = await computer.files.scan(glob, { ...GUARDED, tail: TITLES })
      if (!read?.records) return new Map()
      const pairs = read.records.map(({ value }) => {
        return [
          textAt(value, titles.idField),
          toName(textAt(value, titles.titleField) ?? ''),
        ] as const
      })
      return new Map([[path, new Map(pairs)]])
    },
  )
  return byPath.get(path)
}

/** A restore, a copy or a new title changes a file's own time, so that is only the fallback. */
async function dateByLines(
  computer: Computer,
  sessions: Session[],
  cache: LogCache<string | null>,
) {
  const versions = sessions.map(({ log, version }) => ({ path: log, version }))
  const times = await cache.get(computer, versions, async (logs) => {
    const found = await LAST_TIMES.call(computer, 'lastTimes', logs)
    return new Map(logs.map((log, at) => [log, toTime(found[at]) ?? null]))
  })
  return sessions.map((each) => ({
    ...each,
    lastActiveAt: times.get(each.log) ?? each.lastActiveAt,
  }))
}

/** A session that moved to another project, or is being compressed, is on disk twice. */
function newestOfEach(sessions: Session[]): Session[] {
  const byId = new Map<string, Session>()
  for (const session of sessions) {
    const other = byId.get(session.id)
    if (!other || (other.lastActiveAt ?? '') < (session.lastActiveAt ?? '')) {
      byId.set(session.id, session)
    }
  }
  return [...byId.values()]
}
