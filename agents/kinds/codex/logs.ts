// A thread's log is rollout-<time>-<thread>.jsonl. When an earlier prompt is edited, the thread goes on in
// rollout-<time>-<thread>_<rollout>.jsonl, whose `history_base` says how much of which log came before.
// A fork is a new thread that starts in the same way.
import { basename, join } from 'node:path/posix'
import { escapeGlob, type ScanEntry } from 'gangway-mcp/plugin'
import { fieldAt, textAt, toTime } from '../../logs/fields.js'
import { findCompressed } from '../../logs/sessions/compressed.js'
import {
  GUARDED,
  sessionsOfLogs,
  type Session,
  type SessionFormat,
} from '../../logs/sessions/format.js'
import { codexDecoder } from './decode.js'

const LOGS = 'sessions/*/*/*/rollout-*.jsonl'
/** The first line goes on with many kilobytes of instructions, so it is matched and not parsed. */
const HEAD_BYTES = 1024
const SUB_AGENT = /^.*?[{,]\s*"(?:parent_thread_id":\s*"|source":\s*\{\s*"subagent")/
const FORK = /^.*?[{,]\s*"forked_from_id":\s*"/
const AROUND_IDS = /^rollout-(?:\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?|\.jsonl(?:\.zst)?$/g

export const codexLogs: SessionFormat = {
  files: LOGS,
  titles: { file: 'session_index.jsonl', idField: 'id', titleField: 'thread_name' },
  decoderFor: codexDecoder,
  isDatedByLines: true,

  async find(computer, root) {
    const globs = [`${root}/${LOGS}`]
    const files = await Promise.all([
      computer.files.scan(globs, { ...GUARDED, headBytes: HEAD_BYTES }),
      findCompressed(computer, globs),
    ])
    const sessions = files.flat().flatMap(toSessions)
    // The ids of a thread's logs sort by age, which their files' times need not.
    const latest = new Map<string, string>()
    for (const { id, logId = '' } of sessions) {
      if (logId >= (latest.get(id) ?? '')) latest.set(id, logId)
    }
    return sessions.filter(({ id, logId = '' }) => latest.get(id) === logId)
  },

  about: (lines) => ({
    name: lines.map((line) => textAt(line, 'payload', 'thread_name')).findLast(Boolean),
    folder: lines.map((line) => textAt(line, 'payload', 'cwd')).find(Boolean),
  }),

  baseOf(firstLine, { log }) {
    const base = fieldAt(firstLine, 'payload', 'history_base')
    // For all its name, this is the id of a log.
    const id = textAt(base, 'thread_id') ?? ''
    const bytes = Number(fieldAt(base, 'end_byte_offset'))
    if (!/^[\da-f-]{36}$/.test(id) || !Number.isSafeInteger(bytes) || bytes <= 0) return undefined
    const home = escapeGlob(join(log, '../../../../..'))
    return {
      files: ['sessions/*/*/*', 'archived_sessions'].map((at) => `${home}/${at}/*${id}.jsonl`),
      bytes,
      leftAt: toTime(fieldAt(firstLine, 'timestamp')),
    }
  },

  // Older versions copy a fork's turns into its log, under new timestamps.
  isInherited: (line, { startedAt = '' }) =>
    (madeAt(textAt(line, 'payload', 'turn_id')) ?? startedAt) < startedAt,
}

function toSessions(file: ScanEntry): Session[] {
  const { path, head = '' } = file
  if (SUB_AGENT.test(head)) return []
  const [id = '', logId] = basename(path).replace(AROUND_IDS, '').split('_')
  const startedAt = FORK.test(head) ? madeAt(id) : undefined
  return sessionsOfLogs([{ ...file, id }]).map((session) => ({ ...session, logId, startedAt }))
}

/** A UUID of version 7 starts with its time. */
function madeAt(id = ''): string | undefined {
  const [, high, low = ''] = /^([\da-f]{8})-([\da-f]{4})-7/.exec(id) ?? []
  return high && toTime(Number.parseInt(high + low, 16))
}
