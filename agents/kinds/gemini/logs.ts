import { basename, dirname, join } from 'node:path/posix'
import { parseJson, textAt } from '../../logs/fields.js'
import { GUARDED, sessionsOfLogs, type SessionFormat } from '../../logs/sessions/format.js'
import { geminiDecoder } from './decode.js'

const LOGS = 'tmp/*/chats/session-*.jsonl'
const HEADER_BYTES = 512
const MAX_PATH_BYTES = 4096

export const geminiLogs: SessionFormat = {
  files: LOGS,
  decoderFor: geminiDecoder,
  isDatedByLines: true,
  // The CLI itself cuts a command's output to about 40,000 characters, and the exit status follows it.
  minTextChars: 50_000,

  async find(computer, root) {
    const [files, markers] = await Promise.all([
      computer.files.scan([`${root}/${LOGS}`], { ...GUARDED, headBytes: HEADER_BYTES }),
      computer.files.scan([`${root}/tmp/*/.project_root`], {
        ...GUARDED,
        headBytes: MAX_PATH_BYTES,
      }),
    ])
    const folders = new Map(markers.map(({ path, head }) => [dirname(path), head?.trim()]))
    // A file's name has only the start of the id.
    const logs = files.flatMap((file) => {
      const header = parseJson(file.head?.split('\n', 1)[0]?.trim())
      const id = textAt(header, 'sessionId') ?? basename(file.path, '.jsonl')
      return textAt(header, 'kind') === 'subagent' ? [] : { ...file, id }
    })
    return sessionsOfLogs(logs).map((session) => {
      return { ...session, folder: folders.get(join(session.log, '../..')) }
    })
  },

  about: (lines) => ({
    name: lines.map((line) => textAt(line, '$set', 'summary')).findLast(Boolean),
  }),
}
