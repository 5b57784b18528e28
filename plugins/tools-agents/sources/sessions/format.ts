import type { Computer, ScanEntry } from 'gangway-mcp/plugin'
import type { Agent } from '../source.js'
import type { DecodeSteps } from './steps.js'

/** A coding agent's conversation. */
export interface Session extends Agent {
  /** The path of its JSONL log. */
  log: string
  /** Changes whenever the log does. */
  version: string
}

/** All that sets one coding agent's logs apart from another's. */
export interface SessionFormat {
  name: string
  /** Its folder is the configured one, else the one in `variable`, else `usual`. */
  home: { variable: string; usual: string }
  /** The files in its folder that hold logins. */
  secrets: readonly string[]
  /** `root` is its folder, as a glob. */
  find(computer: Computer, root: string): Promise<Session[]>
  decode: DecodeSteps
  /** Date each session by the last `timestamp` in its log, not by the time that `find` gave. */
  isDatedByLines?: boolean
  /** What some lines from the start and the end of a log say of the session. */
  about?(lines: readonly unknown[]): { name?: string; folder?: string }
  /** A message is spread over records, so a search cannot pick records out on the computer. */
  isStreamed?: boolean
}

/** The sessions whose logs these are, dated by their files. */
export function sessionsOfLogs(logs: readonly (ScanEntry & { id: string })[]): Session[] {
  return logs
    .filter(({ type, size }) => type === 'file' && size > 0)
    .map(({ id, path, size, modifiedAt }) => {
      return { id, log: path, version: `${modifiedAt} ${size}`, lastActiveAt: modifiedAt }
    })
}
