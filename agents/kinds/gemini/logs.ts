import { basename, dirname, join } from 'node:path/posix'
import { fieldAt, parseJson, textAt, toTime } from '../../logs/fields.js'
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
  // `--session-file` copies another session's messages, with their times.
  isInherited: (line, { startedAt = '' }) =>
    (toTime(fieldAt(line, 'timestamp')) ?? startedAt) < startedAt,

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
    const headers = new Map<string, unknown>()
    for (const file of files)
      if (textAt(headerOf(file), 'sessionId')) headers.set(stemOf(file), headerOf(file))
    return files.flatMap((file) => {
      // A prompt that comes while it is still resuming goes to a second file, which has no header.
      const own = headerOf(file)
      const header = textAt(own, 'sessionId') ? own : (headers.get(stemOf(file)) ?? own)
      if (textAt(header, 'kind') === 'subagent') return []
      const id = textAt(header, 'sessionId') ?? basename(file.path, '.jsonl')
      const folder = folders.get(join(file.path, '../..'))
      const startedAt = toTime(fieldAt(header, 'startTime'))
      return sessionsOfLogs([{ ...file, id }]).map((each) => ({ ...each, folder, startedAt }))
    })
  },

  about: (lines) => ({
    name: lines.map((line) => textAt(line, '$set', 'summary')).findLast(Boolean),
  }),
}

function headerOf({ head }: { head?: string }): unknown {
  return parseJson(head?.split('\n', 1)[0]?.trim())
}

/** A log's path without the minute in which it was made. */
function stemOf({ path }: { path: string }): string {
  return join(dirname(path), path.slice(path.lastIndexOf('-')))
}
