import { basename } from 'node:path/posix'
import { textAt } from '../fields.js'
import { sessionsOfLogs, type SessionFormat } from '../sessions/format.js'
import { decodeCodex } from './decode.js'

/** The first line goes on with many kilobytes of instructions, so it is matched and not parsed. */
const HEAD_BYTES = 1024
const SUB_AGENT = /^.*?[{,]\s*"(?:parent_thread_id":\s*"|source":\s*\{\s*"subagent")/
const AROUND_ID = /^rollout-(?:\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?|\.jsonl(?:\.zst)?$/g

export const codex: SessionFormat = {
  name: 'codex',
  home: { variable: 'CODEX_HOME', usual: '~/.codex' },
  secrets: ['auth.json*', '.credentials.json*'],
  decode: decodeCodex,
  isDatedByLines: true,

  async find(computer, root) {
    const glob = `${root}/sessions/*/*/*/rollout-*.jsonl`
    const files = await Promise.all([
      computer.files.scan([glob], { headBytes: HEAD_BYTES }),
      computer.files.scan([`${glob}.zst`]),
    ])
    const logs = files
      .flat()
      .filter(({ head = '' }) => !SUB_AGENT.test(head))
      .map((file) => ({ ...file, id: basename(file.path).replace(AROUND_ID, '') }))
    return sessionsOfLogs(logs)
  },

  about: (lines) => ({
    folder: lines.map((line) => textAt(line, 'payload', 'cwd')).find(Boolean),
  }),
}
