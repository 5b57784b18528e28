import { basename, dirname } from 'node:path/posix'
import type { ScanEntry } from 'gangway-mcp/plugin'
import { fieldAt, parseJson, textAt, toTime } from '../../logs/fields.js'
import { toName } from '../../logs/sessions/descriptions.js'
import { GUARDED, type Session, type SessionFormat } from '../../logs/sessions/format.js'
import { decodeGrokCli } from './decode.js'

const LOGS = 'sessions/*/*/updates.jsonl'
const SUMMARIES = 'sessions/*/*/summary.json'
const EVENT_ID = /^([\da-f-]{36})-\d+$/
const WHOLE_FILE = { ...GUARDED, headBytes: 64 * 1024 }

export const grokCliLogs: SessionFormat = {
  files: LOGS,
  alsoWatched: [SUMMARIES],
  decode: decodeGrokCli,
  timeOf: ({ timestamp }) =>
    typeof timestamp === 'number' ? Math.round(timestamp * 1000) : timestamp,
  isStreamed: true,

  // `/fork` copies every update. Only an event's id still starts with the session that it came from.
  isInherited(line, { id }) {
    const [, origin = id] = EVENT_ID.exec(textAt(line, 'params', '_meta', 'eventId') ?? '') ?? []
    return origin !== id
  },

  async find(computer, root) {
    const [summaries, logs] = await Promise.all([
      computer.files.scan([`${root}/${SUMMARIES}`], WHOLE_FILE),
      computer.files.scan([`${root}/${LOGS}`]),
    ])
    const sizes = new Map(logs.map(({ path, size }) => [path, size]))
    return summaries.flatMap((file) => (file.type === 'file' ? toSession(file, sizes) : []))
  },
}

/** A summary that is being rewritten does not parse. Its session is still listed, by its folder's name. */
function toSession({ path, head, modifiedAt }: ScanEntry, sizes: Map<string, number>): Session[] {
  const summary = parseJson(head)
  const isSubAgent = textAt(summary, 'session_kind')?.startsWith('subagent')
  if (isSubAgent || fieldAt(summary, 'hidden') === true) return []
  const log = `${dirname(path)}/updates.jsonl`
  return [
    {
      id: textAt(summary, 'info', 'id') ?? basename(dirname(path)),
      name: toName(textAt(summary, 'generated_title') ?? ''),
      folder: textAt(summary, 'info', 'cwd'),
      lastActiveAt: toTime(fieldAt(summary, 'updated_at')) ?? modifiedAt,
      log,
      version: `${modifiedAt} ${sizes.get(log) ?? 0}`,
    },
  ]
}
