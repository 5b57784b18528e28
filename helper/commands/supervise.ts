import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { constants } from 'node:os'
import { setImmediate as nextPoll } from 'node:timers/promises'
import pTimeout from 'p-timeout'
import type { ExecOptions, ExecResult } from '../../protocol/commands.js'
import { codeOf, GangwayError } from '../../protocol/errors.js'
import { TREE_VARIABLE } from '../platform/platform.js'
import { Capture, cutBoth } from './capture.js'
import { Output, takePipe, type Sink } from './output.js'
import { endTree } from './process-tree.js'

const DEFAULT_MAX_OUTPUT = 8 * 1024 * 1024
/** How long output may still come after a command exits, if a background child holds its pipes. */
const LINGER_MS = 150

export type Exit = Pick<ExecResult, 'state' | 'exitCode' | 'durationMs'>

/** A command with its full paths and its whole environment. */
export interface Prepared {
  argv: readonly string[]
  cwd: string
  env: NodeJS.ProcessEnv
  stdin?: string
}

export interface Supervision extends Prepared {
  timeoutMs: number
  /** Its value of `TREE_VARIABLE`. */
  mark: string
  signal?: AbortSignal
  onStart?: (pid: number) => void
}

/** Runs a program to its end, and keeps its output in memory. */
export async function runProcess(
  options: Omit<Supervision, 'mark'> & Pick<ExecOptions, 'maxOutput' | 'encoding'>,
): Promise<ExecResult> {
  const { maxOutput = DEFAULT_MAX_OUTPUT } = options
  const [out, err] = [new Capture(maxOutput), new Capture(maxOutput)]
  const mark = crypto.randomUUID()
  const exit = await supervise({ ...options, mark }, [out.add.bind(out), err.add.bind(err)])
  return { ...exit, ...render(out, err, maxOutput, options.encoding) }
}

/** Runs a program to its end, and hands its stdout and stderr to two sinks. */
export async function supervise(options: Supervision, sinks: [Sink, Sink]): Promise<Exit> {
  const outputs = [
    new Output(await takePipe(), sinks[0]),
    new Output(await takePipe(), sinks[1]),
  ] as const
  const started = performance.now()
  const { child, pid, drained } = await launch(options, outputs)
  options.onStart?.(pid)
  const exited = new Promise((resolve) => child.once('exit', resolve))
  const ending = await awaitExit({ pid, started }, exited, options)

  // On a busy machine the timer can fire while output waits in the pipe, so poll once more after it.
  const linger = { milliseconds: LINGER_MS, fallback: () => nextPoll() }
  await pTimeout(Promise.all([drained, exited]), linger)
  for (const output of outputs) output.release()
  child.stdin?.destroy()
  const exitCode = child.exitCode ?? 128 + constants.signals[child.signalCode ?? 'SIGKILL']
  return { ...ending, exitCode }
}

/**
 * Waits for a program that has just started. At its time limit, or on a cancel, it ends the tree.
 * `started` is from before the spawn, for on a busy machine the program runs before its parent does again.
 */
export async function awaitExit(
  { pid, started }: { pid: number; started: number },
  exited: Promise<unknown>,
  { mark, signal, timeoutMs }: Supervision,
): Promise<Omit<Exit, 'exitCode'>> {
  const state = await pTimeout(exited, { milliseconds: timeoutMs, signal }).then(
    () => 'done' as const,
    () => (signal?.aborted ? 'cancelled' : 'timed_out'),
  )
  if (state !== 'done') await endTree({ pid, mark })
  return { state, durationMs: Math.round(performance.now() - started) }
}

async function launch(options: Supervision, outputs: readonly [Output, Output]) {
  const env = { ...options.env, [TREE_VARIABLE]: options.mark }
  let child: ChildProcess | undefined
  let drained
  try {
    child = startProcess({ ...options, env }, outputs[0].stdio, outputs[1].stdio)
  } finally {
    drained = Promise.all([outputs[0].collect(child?.stdout), outputs[1].collect(child?.stderr)])
  }
  return { child, pid: child.pid ?? (await failedStart(child)), drained }
}

/** Starts a program in a session of its own. If it has no pid, `failedStart` says why. */
export function startProcess(command: Prepared, stdout: number | 'pipe', stderr: number | 'pipe') {
  const { argv, cwd, env, stdin } = command
  const stdio = [stdin === undefined ? ('ignore' as const) : ('pipe' as const), stdout, stderr]
  const child = spawn(argv[0] ?? '', argv.slice(1), { cwd, env, stdio, detached: true })
  // A command is free to exit without reading its input.
  child.stdin?.on('error', () => undefined).end(stdin)
  return child
}

export async function failedStart(child: ChildProcess): Promise<never> {
  const [error] = (await once(child, 'error')) as unknown[]
  if (codeOf(error) !== 'ENOENT') throw error
  const problem = `The program ${child.spawnfile} was not found on the computer.`
  throw new GangwayError('PROGRAM_MISSING', problem, 'Install it, or put it on PATH.')
}

function render(out: Capture, err: Capture, budget: number, encoding: ExecOptions['encoding']) {
  if (encoding === 'base64') {
    const head = out.head()
    const { text, omittedBytes } = err.cut(budget)
    const omitted = omittedBytes + out.total - head.length
    return { stdout: head.toString('base64'), stderr: text, omittedBytes: omitted }
  }
  return cutBoth(out, err, budget)
}
