import { basename } from 'node:path/posix'
import { textAt } from '../../logs/fields.js'
import { GUARDED, sessionsOfLogs, type SessionFormat } from '../../logs/sessions/format.js'
import { codexDecoder } from './decode.js'

const LOGS = 'sessions/*/*/*/rollout-*.jsonl'
/** The first line goes on with many kilobytes of instructions, so it is matched and not parsed. */
const HEAD_BYTES = 1024
const SUB_AGENT = /^.*?[{,]\s*"(?:parent_thread_id":\s*"|source":\s*\{\s*"subagent")/
const AROUND_ID = /^rollout-(?:\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?|\.jsonl(?:\.zst)?$/g

export const codexLogs: SessionFormat = {
  files: LOGS,
  titles: { file: 'session_index.jsonl', idField: 'id', titleField: 'thread_name' },
  decoderFor: codexDecoder,
  isDatedByLines: true,

  async find(computer, root) {
    const glob = `${root}/${LOGS}`
    const files = await Promise.all([
      computer.files.scan([glob], { ...GUARDED, headBytes: HEAD_BYTES }),
      // zstd reads these, not the guarded helper, so a link among them is not followed.
      computer.files.scan([`${glob}.zst`], { followLink: false }),
    ])
    const logs = files
      .flat()
      .filter(({ head = '' }) => !SUB_AGENT.test(head))
      .map((file) => ({ ...file, id: basename(file.path).replace(AROUND_ID, '') }))
    return sessionsOfLogs(logs)
  },

  about: (lines) => ({
    name: lines.map((line) => textAt(line, 'payload', 'thread_name')).findLast(Boolean),
    folder: lines.map((line) => textAt(line, 'payload', 'cwd')).find(Boolean),
  }),
}
