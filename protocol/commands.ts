// Commands and programs on a computer, as both plugins and the helper see them.
import type { Readable } from 'node:stream'
import type { WriteStreamOptions, Written } from './files.js'

export interface ComputerFacts {
  home: string
  /** Gangway's own folder there, which `read_file` refuses. */
  gangwayHome: string
  /** The Node binary that runs the helper. */
  node: string
  /** As Node names them, such as `linux` and `x64`. */
  platform: string
  arch: string
  /** The user's login environment. It may hold secrets. */
  env: Readonly<Record<string, string | undefined>>
  /** Why `env` may lack what the user's shell profile sets. */
  profileProblem?: string
  /** The path of `bin/keeper`, on a computer that was enrolled. */
  keeper?: string
}

export interface ExecOptions {
  /** Default: home. */
  cwd?: string
  /** Added to the login environment. Unlike `argv`, it shows in no process list. */
  env?: Record<string, string>
  stdin?: string
  /** Default 45,000. Then the whole process tree is ended. */
  timeoutMs?: number
  /** Room for the output, in characters of JSON. Past it the middle is left out. Default 8 MiB. */
  maxOutput?: number
  /** With `base64`, stdout is its first `maxOutput` bytes, encoded. */
  encoding?: 'utf8' | 'base64'
  /** Ends the process tree. In a handler, the default is the call's own signal. */
  signal?: AbortSignal
}

export interface ExecResult {
  state: 'done' | 'timed_out' | 'cancelled'
  /** As a shell gives it: 128 plus the number of the signal, if one ended the program. */
  exitCode: number
  stdout: string
  stderr: string
  omittedBytes: number
  durationMs: number
}

export type Command = Pick<ExecOptions, 'cwd' | 'env' | 'stdin'> & { argv: readonly string[] }

export interface ProcessInfo {
  pid: number
  parent: number
  group: number
  /** The group that has its terminal, or -1 if it has none. */
  foregroundGroup: number
  /** Opaque. With the pid it names one process, even once the pid is reused. */
  startedAt: string
  argv: string[]
}

/** What is too costly to find out for every process. */
export interface ProcessDetails {
  /** The variables that were asked for, as it was started. Undefined if its environment is hidden. */
  env: Record<string, string | undefined> | undefined
  /** Its working folder. */
  folder: string | undefined
  /** When it started, in milliseconds since 1970. It may be a second early. */
  since: number
}

/**
 * What a bundled `*.program.ts` exports as `run`, for `Computer.run`. It shares the helper's process,
 * so it must not block, exit or print. A `GangwayError` that it throws reaches the caller.
 */
export type Program<Input = unknown, Result = unknown> = (
  input: Input,
  context: ProgramContext,
) => Result | Promise<Result>

export interface RunOptions<Event = unknown> {
  /** It changes something, so a lost link or a timeout is `OUTCOME_UNKNOWN`. */
  acts?: boolean
  /** Default 45,000, and then the error is `TIMED_OUT`. Infinity for a watcher. */
  timeoutMs?: number
  /** Aborts the program's own signal. In a handler, the default is the call's. */
  signal?: AbortSignal
  onEvent?(event: Event): void
}

export interface ProgramContext<Event = unknown> extends Pick<ComputerFacts, 'home' | 'env'> {
  /** Aborts when the call is cancelled or out of time, or the link ends. */
  signal: AbortSignal
  /** Sends a JSON value to the caller's `onEvent`. */
  emit(event: Event): void
  /** Makes a path absolute. `~` and relative paths start from home. */
  resolve: (path: string) => string
  processes: () => Promise<ProcessInfo[]>
  openFiles: (pid: number) => Promise<string[]>
  inspect: (process: ProcessInfo, variables: readonly string[]) => Promise<ProcessDetails>
  /** Whether the deny list and `allowRead` let a caller read this file, or enter this folder. */
  mayRead: (path: string) => Promise<boolean>
  /** Like `mayRead`, but throws the error that `read_file` would give. */
  checkRead: (path: string) => Promise<void>
  /** The paths that match a glob, as in `Files.scan`. */
  glob: (pattern: string) => AsyncIterable<string>
  /** As `Files.writeStream`. */
  write: (
    path: string,
    content: Buffer | Readable,
    options?: Omit<WriteStreamOptions, 'signal'>,
  ) => Promise<Written>
}
