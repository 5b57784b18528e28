import type { Command } from './commands.js'

export interface Ending {
  /** `failed`: the program could not be started. `unclaimed`: there is no sign of any runner. */
  state: 'done' | 'timed_out' | 'cancelled' | 'lost' | 'failed' | 'unclaimed'
  exitCode?: number
  durationMs: number
  /** Output that the disk would not take. */
  unsavedBytes?: number
}

/** A place in a job's output, in bytes. */
export interface Position {
  stdout: number
  stderr: number
}

/** How the runner does a job. `path` is an uploaded file for it to load. */
export type Work =
  | { kind: 'program' }
  | { kind: 'script'; path: string }
  | { kind: 'terminal'; path: string; pty: PtyPlaces }

/** Where node-pty may be, and what to advise if it is not. */
export interface PtyPlaces {
  /** The uploaded files of the gateway's copy, by their names within the package. */
  supplied: Record<string, string>
  /** Where the owner may have installed one. */
  installed: string
  fix: string
}

export interface StartRequest extends Command {
  id: string
  timeoutMs: number
  /** The path of the uploaded runner. */
  runner: string
  work: Work
}

/** Lets a command that the helper runs itself become a job, under this id. */
export interface Keeping {
  id: string
  /** Room for the output, in characters of JSON. If it is longer, it is kept in the job's log. */
  maxOutput: number
}

export interface WaitRequest {
  id: string
  waitMs: number
  /** Output past this also ends the wait, but not before `gatherMs`. */
  beyond: Position
  gatherMs: number
}

export interface PageRequest {
  id: string
  after: Position
  /** Skips ahead, if that is what it takes to reach the end. */
  newest: boolean
  /** In characters of JSON, or in bytes with `wholeLines`. */
  room: number
  /** Reads only stdout, and no part of a line. */
  wholeLines: boolean
}

export interface StreamPage {
  text: string
  skippedBytes: number
  next: number
  more: boolean
}

export interface JobPage extends Record<keyof Position, StreamPage> {
  screen: string
  next: Position
  more: boolean
}

/**
 * Runs on the computer, in the process that keeps the job's time limit, so it must not block. `print`
 * adds a line to stdout. If it throws, even in a callback, the message goes to stderr, all that it
 * started is ended, and the exit code is 1.
 */
export type JobScript = (stdin: string, print: (line: string) => void) => Promise<void>
