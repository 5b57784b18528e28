import { basename } from 'node:path/posix'
import { textAt } from '../../logs/fields.js'
import { sessionsOfLogs, type SessionFormat } from '../../logs/sessions/format.js'
import { decodeClaudeCode } from './decode.js'

const LOGS = 'projects/*/*.jsonl'
/** The best first. */
const TITLE_FIELDS = ['customTitle', 'aiTitle', 'lastPrompt', 'summary']

export const claudeCodeLogs: SessionFormat = {
  watched: [LOGS],
  decode: decodeClaudeCode,
  isDatedByLines: true,

  async find(computer, root) {
    const files = await computer.files.scan([`${root}/${LOGS}`])
    const logs = files.map((file) => ({ ...file, id: basename(file.path, '.jsonl') }))
    // Older versions kept their sub-agents' logs beside the conversations.
    const conversations = logs.filter(({ id }) => !id.startsWith('agent-'))
    return sessionsOfLogs(conversations)
  },

  about(lines) {
    const all = (field: string) => lines.flatMap((line) => textAt(line, field) ?? [])
    const titles = TITLE_FIELDS.flatMap((field) => all(field).slice(-1))
    return { name: titles[0], folder: all('cwd')[0] }
  },
}
