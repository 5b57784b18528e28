// Jobs, as a plugin sees them. A job is a program that runs detached on a computer, so it outlasts the
// call, the link and the gateway. `get_job` and `cancel_job` work on every kind.
import Type, { type Static, type TObject } from 'typebox'
import type { ExecResult } from '../../protocol/commands.js'
import type { GangwayError } from '../../protocol/errors.js'
import { DAY_MS } from '../../protocol/time-units.js'
import type { ToolContext } from '../tools/tool.js'

export type { JobScript } from '../../protocol/jobs.js'

/** The longest that a job may run: a week. */
export const MAX_JOB_MS = 7 * DAY_MS

export const JobState = Type.Enum(['running', 'done', 'failed', 'timed_out', 'cancelled', 'lost'])
export type JobState = Static<typeof JobState>

/** How to read the jobs of one tool. Both functions may run many times, and after a restart. */
export interface JobKind<Data extends TObject, Result extends object> {
  /** The tool that starts them. Only a caller who may call it can see, read or cancel one. */
  tool: string
  /** What is kept with each job. A later version must still accept it, so add only optional fields. */
  data: Data
  /**
   * Turns some whole lines of stdout into short lines for a reader, or into none. Each call stands
   * alone, and a line over 256 kB is skipped. Without it, progress is the output itself.
   */
  progress?(lines: string[], job: { data: Static<Data>; elapsedMs: number }): string[]
  /**
   * What the tool returns once the job has ended, besides `job` and `state`. A `GangwayError` fails the
   * tool's own call; `get_job` gives it as `error`, and calls such a job `failed` rather than `done`.
   */
  result(job: EndedJob<Static<Data>>, context: ToolContext): Promise<Result> | Result
}

export interface EndedJob<Data> {
  id: string
  data: Data
  /** `done` says only that the program exited by itself. */
  state: 'done' | 'timed_out' | 'cancelled' | 'lost'
  /** Null unless it is `done`. */
  exitCode: number | null
  /** What its `work` threw, if that was a `GangwayError`. */
  error?: GangwayError
  durationMs: number
  /** Keep the result within this many characters of JSON, so that it also fits in `get_job`'s. */
  maxResultChars: number
  /** Its output, with the middle left out past `maxOutput` characters of JSON: 2 MiB at most. */
  output(maxOutput?: number): Promise<{ stdout: string; stderr: string; omittedBytes: number }>
}

export type JobRequest<Data> = JobTerms<Data> & (ProgramJob | ScriptJob | { work: GatewayWork })

interface ProgramJob {
  argv: readonly string[]
  /** Runs it in a terminal. Its stdout is then the text that the terminal shows, and `stdin` is typed. */
  tty?: boolean
}

interface ScriptJob {
  /** One of the plugin's own files, in CommonJS with no dependencies, that exports a `JobScript` as `run`. */
  script: URL
}

/**
 * Work that must run in the gateway, such as a copy between computers. It resolves to the job's stdout,
 * and must end soon after `signal` aborts. If it throws, that is stderr and the exit code is 1. If the
 * gateway stops first, or the error is `OUTCOME_UNKNOWN`, the job is `lost`. `fraction` is how much is
 * done, from 0 to 1.
 */
export type GatewayWork = (
  progress: (line: string, fraction?: number) => void,
  signal: AbortSignal,
) => Promise<string>

interface JobTerms<Data> {
  /** Default: home. */
  cwd?: string
  /** Added to the login environment. Neither this nor `stdin` is stored, or shown in a process list. */
  env?: Record<string, string>
  stdin?: string
  /** Then its whole process tree is ended, whether or not the gateway is there. */
  timeoutMs: number
  /** Says in `status` what it is doing. It is cut to one short line. */
  label: string
  data: Data
}

export interface CommandRequest<Data> extends JobTerms<Data> {
  argv: readonly string[]
  /** Room for the output, in characters of JSON. */
  maxOutput: number
  /** If it is still running after this long, it goes on as a job. By default it never does. */
  waitMs?: number
}

export interface RunningJob {
  job: string
  state: 'running'
  progress: string
}

/** A command that has ended has a `job` only if its output was cut, and `get_job` has the rest. */
export type CommandReply = RunningJob | (ExecResult & { job?: string })

/** What a tool returns for a job. */
export type JobReply<Result> =
  RunningJob | (Result & { job: string; state: EndedJob<unknown>['state'] })

/** What `addJobKind` gives back, for use in the tool's handler. */
export interface JobStarter<Data, Result> {
  /**
   * Starts a job on `context.computer`, and gives its id. If the link dies under it, the error is
   * `OUTCOME_UNKNOWN` and names the job, so that `get_job` can tell what happened.
   */
  start(request: JobRequest<Data>, context: ToolContext): Promise<string>
  /**
   * Waits for the job to end, and passes on its progress with the time elapsed. If `waitMs` runs out,
   * the call is cancelled or the link is lost, the job is left alone and the reply says `running`.
   */
  wait(job: string, waitMs: number, context: ToolContext): Promise<JobReply<Result>>
  /**
   * Runs a program as quickly as `computer.exec`, and makes a job of it only if it outlasts `waitMs`
   * or `maxOutput`. Such a job needs no free slot, but it is `lost` if the link to its computer ends.
   */
  exec(request: CommandRequest<Data>, context: ToolContext): Promise<CommandReply>
  /** Ends the job's process tree, even if the call has been cancelled. */
  cancel(job: string, context: ToolContext): Promise<JobReply<Result>>
}
