// What `sessionLogs` needs to know of an agent that keeps one JSONL file for each conversation. Two
// fields are enough for lists, paging, search, activity, state and needs:
//
//   sessionLogs({
//     files: 'sessions/*.jsonl',
//     decode: (line) => ({ kind: line.role === 'user' ? 'prompt' : 'reply', text: line.text }),
//   })
import { parse } from 'node:path/posix'
import type { Computer, ScanEntry } from 'gangway-mcp/plugin'
import { fieldAt, textAt } from '../fields.js'
import type { Agent } from '../source.js'
import type { Calls, Step } from './steps.js'

/** An agent may have made any of its files a link to a login file. */
export const GUARDED = { guarded: 'secrets' } as const

/** A coding agent's conversation. */
export interface Session extends Agent {
  /** The path of its JSONL log. */
  log: string
  /** Changes whenever the log does. */
  version: string
  /** The id of this log, where a session may have had several. Its title may be filed under that. */
  logId?: string
  /** For `isInherited`: when it began. */
  startedAt?: string
}

/** The earlier log from which a log goes on. */
export interface Base {
  /** Globs of where it may be. It is also found with `.zst` after its name. */
  files: string[]
  /** How much of it comes before. The rest was edited away, or is another session's. */
  bytes: number
  /** Nothing in that part is newer than this. */
  leftAt?: string
}

/**
 * What one line of a log says happened: a step, several, or nothing. It gets a run of lines from anywhere in
 * the log, oldest first, and `calls` lasts for that run. If it throws, the line shows as unreadable.
 */
export type DecodeLine = (line: Record<string, unknown>, calls: Calls) => Step | Step[] | undefined

type Decoding =
  | { decode: DecodeLine }
  /** For a format in which a line's meaning depends on the lines around it. */
  | { decoderFor(lines: readonly unknown[]): DecodeLine }

export type SessionFormat = Decoding & {
  /**
   * A glob of the logs, in the kind's home. A wildcard stands for part of one name. A session's id is its
   * file's name without the extension, or its folder's name if the glob gives every file the same name.
   */
  files: string
  /** When a line was written: a date, or milliseconds since 1970. Default: its `timestamp` or `time`. */
  timeOf?(line: Record<string, unknown>): unknown
  /** A session's name and folder, from its first and last lines. Default: its first prompt, and none. */
  about?(lines: readonly unknown[]): { name?: string; folder?: string }

  // Few formats need any of the rest.

  /** Lists the sessions, where `files` does not tell enough. `root` is the home, as a glob. */
  find?(computer: Computer, root: string): Promise<Session[]>
  /** Whether a line was copied from the session that this one was forked from. It and all before it raise no need. */
  isInherited?(line: unknown, session: Session): boolean
  /** For a log that holds only the later turns of its session. */
  baseOf?(firstLine: unknown, session: Session): Base | undefined
  /** Globs of other files in the home whose change is news. */
  alsoWatched?: readonly string[]
  /** Date each session by the last `timestamp` in its log, which outlasts a copy, and not by its file. */
  isDatedByLines?: boolean
  /** A prompt, reply or thought comes in chunks, a line each, which are to be joined. */
  isStreamed?: boolean
  /** Long texts are cut before they leave the computer. The decoder needs this much of each. */
  minTextChars?: number
  /** A JSONL file in the home that names sessions. A later line replaces an earlier one. */
  titles?: { file: string; idField: string; titleField: string }
}

/** Plain JavaScript has no types to say this. */
export function checkFormat(format: SessionFormat): void {
  const files = textAt(format, 'files')
  if (files === undefined || /^[~/]/.test(files) || files.includes('**'))
    throw new Error("sessionLogs needs `files`: a glob within the kind's home, with no **.")
  if (!['decode', 'decoderFor'].some((name) => typeof fieldAt(format, name) === 'function'))
    throw new Error('sessionLogs needs `decode`: a function from a line of the log to its steps.')
}

/** The sessions of one home, in any order. */
export async function findSessions(computer: Computer, root: string, format: SessionFormat) {
  if (format.find) return format.find(computer, root)
  const hasOwnName = /[*?[(]/.test(parse(format.files).base)
  const idOf = (path: string) => (hasOwnName ? parse(path).name : parse(parse(path).dir).base)
  const files = await computer.files.scan([`${root}/${format.files}`])
  return sessionsOfLogs(files.map((file) => ({ ...file, id: idOf(file.path) })))
}

/** For a `find`: the sessions whose logs these are, dated by their files. */
export function sessionsOfLogs(logs: readonly (ScanEntry & { id: string })[]): Session[] {
  return logs
    .filter(({ type, size }) => type === 'file' && size > 0)
    .map(({ id, path, size, modifiedAt }) => {
      return { id, log: path, version: `${modifiedAt} ${size}`, lastActiveAt: modifiedAt }
    })
}

/** For a scan of the ends of some logs. */
export function tailOptions(
  { minTextChars = 0 }: SessionFormat,
  tail: { limit: number; maxScanBytes?: number; maxTextChars: number },
) {
  return { ...GUARDED, tail: { ...tail, maxTextChars: Math.max(tail.maxTextChars, minTextChars) } }
}
