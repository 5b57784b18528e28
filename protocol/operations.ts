import type { Command, ComputerFacts, ExecOptions, ExecResult, ProcessInfo } from './commands.js'
import type * as files from './files.js'
import type * as jobs from './jobs.js'

/** A plugin says `guarded`. The gateway turns that into the policy, which the helper applies. */
type Guarded<Options> = Omit<Options, 'guarded' | 'signal'> & { policy?: files.ReadPolicy }
type Path = { path: string }
type Timed = { timeoutMs: number }

/** All that the helper does, as `[input, result]`. A file's content travels beside them, as raw bytes. */
export interface Operations {
  identify: [null, string]
  claim: [{ id: string }, ComputerFacts]
  ping: [null, null]

  exec: [Omit<ExecOptions, 'signal'> & Command & Timed, ExecResult]
  execAttached: [Command & Timed & jobs.Keeping, ExecResult & { isKept: boolean }]
  goOnAsJob: [{ id: string }, boolean]
  detach: [Command & { name: string; log?: string }, { pid: number; started: boolean }]
  findDetached: [{ name: string }, number | null]
  processes: [null, ProcessInfo[]]
  findProgram: [{ name: string }, string | null]
  placeProgram: [{ name: string }, string]
  load: [{ name: string; source: string }, unknown]
  run: [{ name: string; input: unknown; policy: files.ReadPolicy }, unknown]

  read: [Guarded<files.ReadOptions> & Path, Omit<files.FileContent, 'data'>]
  readStream: [Guarded<files.ReadStreamOptions> & Path, unknown]
  list: [Guarded<files.ListOptions> & Path, files.Listing]
  scan: [Guarded<files.ScanOptions> & { globs: readonly string[] }, unknown]
  tail: [Guarded<files.TailOptions> & Path, files.Tail]
  watch: [{ globs: readonly string[] }, unknown]
  write: [Omit<files.WriteStreamOptions, 'signal'> & Path, files.Written]
  rename: [{ from: string; to: string }, unknown]
  remove: [Path, unknown]
  makeFolder: [Path, unknown]

  startJob: [jobs.StartRequest, unknown]
  awaitJob: [jobs.WaitRequest, { ending?: jobs.Ending; size: jobs.Position }]
  watchJob: [{ id: string }, jobs.Ending | null]
  readJob: [jobs.PageRequest, jobs.JobPage]
  jobOutput: [
    { id: string; maxOutput?: number },
    Pick<ExecResult, 'stdout' | 'stderr' | 'omittedBytes'>,
  ]
  cancelJob: [{ id: string }, jobs.Ending]
  endedJobs: [{ ids: string[] }, string[]]
  removeJobs: [{ ids: string[] }, unknown]
  removeStrayJobs: [{ known: string[] }, unknown]
}

export type OperationName = keyof Operations
export type InputOf<Name extends OperationName> = Operations[Name][0]
export type ResultOf<Name extends OperationName> = Operations[Name][1]
