import type {
  ComputerFacts,
  ExecOptions,
  ExecResult,
  ProcessInfo,
  RunOptions,
} from '../../protocol/commands.js'
import type { Files } from '../../protocol/files.js'

/**
 * A computer, however it is reached. While it is away every method fails at once with
 * `COMPUTER_OFFLINE`. If the link dies under one that acts, it fails with `OUTCOME_UNKNOWN`.
 */
export interface Computer {
  readonly name: string
  readonly online: boolean
  readonly lastSeenAt: string | undefined
  readonly files: Files
  /** Runs a program, with no shell. A non-zero exit is a result, not an error. */
  exec(argv: readonly string[], options?: ExecOptions): Promise<ExecResult>
  /**
   * Calls the `Program` that a plugin's bundled `*.program.cjs` exports as `run`. It is loaded into the
   * helper once for each link, so a call is one round trip and the program may keep state.
   * `gangway-mcp/program` adds named operations and their types.
   */
  run<Result>(program: URL, input: unknown, options?: RunOptions): Promise<Result>
  processes(): Promise<ProcessInfo[]>
  /**
   * Puts one of the plugin's own files, such as a bundled program, in Gangway's folder there, and gives
   * its path. It is named by its hash, written atomically, and sent only if it is not there yet.
   */
  upload(file: URL): Promise<string>
  /**
   * Starts a program that outlives the link and the gateway, unless the one last started under this
   * name is still alive; so the call is safe to repeat. It belongs to no caller, has no time limit, and
   * its output replaces the file `log`, or is discarded.
   * For work that a caller waits for, use a job.
   */
  detach(
    name: string,
    argv: readonly string[],
    options?: Pick<ExecOptions, 'cwd' | 'env' | 'stdin'> & { log?: string },
  ): Promise<{ pid: number; started: boolean }>
  isDetachedAlive(name: string): Promise<boolean>
  /** Costs no round trip once the link is up. */
  facts(): Promise<ComputerFacts>
}
