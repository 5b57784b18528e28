import { textAt } from '../../logs/fields.js'
import type { SessionFormat } from '../../logs/sessions/format.js'
import { decodeClaudeCode } from './decode.js'

/** The best first. */
const TITLE_FIELDS = ['customTitle', 'aiTitle', 'lastPrompt', 'summary']

export const claudeCodeLogs: SessionFormat = {
  // Older versions kept their sub-agents' logs beside the conversations.
  files: 'projects/*/!(agent-*).jsonl',
  decode: decodeClaudeCode,
  isDatedByLines: true,
  // `/branch` copies the conversation so far into the new session.
  isInherited: (line) => textAt(line, 'forkedFrom', 'sessionId') !== undefined,

  about(lines) {
    const all = (field: string) => lines.flatMap((line) => textAt(line, field) ?? [])
    const titles = TITLE_FIELDS.flatMap((field) => all(field).slice(-1))
    return { name: titles[0], folder: all('cwd')[0] }
  },
}
