import type { Computer, ScanEntry } from 'gangway-mcp/plugin'
import type { Agent } from '../source.js'
import type { DecodeSteps } from './steps.js'

/** An agent may have made any of its files a link to a login file. */
export const GUARDED = { guarded: 'secrets' } as const

/** A coding agent's conversation. */
export interface Session extends Agent {
  /** The path of its JSONL log. */
  log: string
  /** Changes whenever the log does. */
  version: string
}

export interface OpenSessions {
  ids: string[]
  /** False while the agent has a process whose session is not known. */
  isComplete: boolean
}

/** All that sets one coding agent's logs apart from another's. */
export interface SessionFormat {
  /** Globs, in its folder, of the files whose change is news. */
  watched: readonly string[]
  /** `root` is its folder, as a glob. */
  find(computer: Computer, root: string): Promise<Session[]>
  decode: DecodeSteps
  /** Date each session by the last `timestamp` in its log, not by the time that `find` gave. */
  isDatedByLines?: boolean
  /** What some lines from the start and the end of a log say of the session. */
  about?(lines: readonly unknown[]): { name?: string; folder?: string }
  /** A message is spread over records, so a search cannot pick records out on the computer. */
  isStreamed?: boolean
  /** The decoder needs this much of each text, however little of it will be shown. */
  minTextChars?: number
  /** A JSONL file in its folder that names sessions. A later line replaces an earlier one. */
  titles?: { file: string; idField: string; titleField: string }
}

/** The sessions whose logs these are, dated by their files. */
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
