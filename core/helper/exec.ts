import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { statSync } from 'node:fs'
import { constants } from 'node:os'
import { setImmediate as nextPoll } from 'node:timers/promises'
import pTimeout from 'p-timeout'
import type { ExecOptions, ExecResult } from '../computer/computer.js'
import { codeOf, GangwayError } from '../protocol/errors.js'
import { Capture, cutBoth } from './capture.js'
import type { Machine } from './machine.js'
import type { RequestContext } from './operations.js'
import { Output, type Sink } from './output.js'
import { endTree, TREE_VARIABLE } from './process-tree.js'

const DEFAULT_MAX_OUTPUT = 8 * 1024 * 1024
const MAX_RUNNING = 500
/** How long output may still come after a command exits, if a background child holds its pipes. */
const LINGER_MS = 150

export type Command = Pick<ExecOptions, 'cwd' | 'env' | 'stdin'> & { argv: readonly string[] }
type ExecRequest = Omit<ExecOptions, 'signal'> & Command & { timeoutMs: number }
export type Exit = Pick<ExecResult, 'state' | 'exitCode' | 'durationMs'>

export interface Supervision {
  argv: readonly string[]
  cwd: string
  env: NodeJS.ProcessEnv
  stdin?: string
  timeoutMs: number
  /** Its value of `TREE_VARIABLE`. */
  mark: string
  signal?: AbortSignal
  onStart?: (pid: number) => void
}

let running = 0

export async function exec(request: ExecRequest, { machine, signal }: RequestContext) {
  if (running >= MAX_RUNNING) {
    const problem = `${MAX_RUNNING} commands are already running, so this one did not start.`
    throw new GangwayError('RATE_LIMITED', problem, 'Try again when some have ended.')
  }
  running++
  try {
    return await runProcess({ ...request, ...prepare(request, machine), signal })
  } finally {
    running--
  }
}

/** Gives a command its full paths and its whole environment. */
export function prepare({ argv: [program = '', ...args], ...command }: Command, machine: Machine) {
  const cwd = machine.resolve(command.cwd ?? '~')
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new GangwayError('NOT_FOUND', `The folder ${cwd} does not exist.`, 'Choose another cwd.')
  }
  // Node would pass "A=B": "c" on as A, with the value "B=c"; node-pty would cut a value at a NUL.
  for (const [name, value] of Object.entries(command.env ?? {})) {
    if (/^[^=\0]+$/.test(name) && !value.includes('\0')) continue
    const problem = `The variable ${JSON.stringify(name.slice(0, 100))} cannot be set.`
    const fix = 'A name cannot be empty or hold "=", and neither name nor value can hold a NUL.'
    throw new GangwayError('INVALID_ARGUMENTS', problem, fix)
  }
  const argv = [program.startsWith('~/') ? machine.resolve(program) : program, ...args]
  return { argv, cwd, env: { ...machine.env, ...command.env }, stdin: command.stdin }
}

/** Runs a program to its end, and keeps its output in memory. */
export async function runProcess(
  options: Omit<Supervision, 'mark'> & Pick<ExecOptions, 'maxOutput' | 'encoding'>,
): Promise<ExecResult> {
  const { maxOutput = DEFAULT_MAX_OUTPUT } = options
  const [out, err] = [new Capture(maxOutput), new Capture(maxOutput)]
  const exit = await supervise({ ...options, mark: crypto.randomUUID() }, [
    (chunk) => out.add(chunk),
    (chunk) => err.add(chunk),
  ])
  return { ...exit, ...render(out, err, maxOutput, options.encoding) }
}

/** Runs a program to its end, and hands its stdout and stderr to two sinks. */
export async function supervise(options: Supervision, sinks: [Sink, Sink]): Promise<Exit> {
  const outputs = [await Output.open(sinks[0]), await Output.open(sinks[1])] as const
  const { child, pid, drained } = await launch(options, outputs)
  options.onStart?.(pid)
  const exited = new Promise((resolve) => child.once('exit', resolve))
  const ending = await awaitExit(pid, exited, options)

  // On a busy machine the timer can fire before the last output has been polled for.
  await pTimeout(Promise.all([drained, exited]), {
    milliseconds: LINGER_MS,
    fallback: () => nextPoll(),
  })
  for (const output of outputs) output.release()
  child.stdin?.destroy()
  const exitCode = child.exitCode ?? 128 + constants.signals[child.signalCode ?? 'SIGKILL']
  return { ...ending, exitCode }
}

/** Waits for a program that has just started. At its time limit, or on a cancel, it ends the tree. */
export async function awaitExit(
  pid: number,
  exited: Promise<unknown>,
  { mark, signal, timeoutMs }: Supervision,
): Promise<Omit<Exit, 'exitCode'>> {
  const started = performance.now()
  const cancelled = new Promise<'cancelled'>((resolve) => {
    if (signal?.aborted) resolve('cancelled')
    signal?.addEventListener('abort', () => resolve('cancelled'))
  })
  const ended = Promise.race([exited.then(() => 'done' as const), cancelled])
  const state = await pTimeout(ended, {
    milliseconds: timeoutMs,
    fallback: () => 'timed_out' as const,
  })
  if (state !== 'done') await endTree({ pid, mark })
  return { state, durationMs: Math.round(performance.now() - started) }
}

async function launch(options: Supervision, outputs: readonly [Output, Output]) {
  const [program = '', ...args] = options.argv
  const [stdout, stderr] = outputs
  let child: ChildProcess | undefined
  let drained
  try {
    try {
      child = spawn(program, args, {
        cwd: options.cwd,
        env: { ...options.env, [TREE_VARIABLE]: options.mark },
        stdio: [options.stdin === undefined ? 'ignore' : 'pipe', stdout.stdio, stderr.stdio],
        detached: true,
      })
    } finally {
      drained = Promise.all([stdout.collect(child?.stdout), stderr.collect(child?.stderr)])
    }
    if (child.pid === undefined) throw (await once(child, 'error'))[0]
  } catch (error) {
    throw explainLaunch(error, program)
  }
  // A command is free to exit without reading its input.
  child.stdin?.on('error', () => undefined).end(options.stdin)
  return { child, pid: child.pid, drained }
}

export function explainLaunch(error: unknown, program: string): unknown {
  if (codeOf(error) === 'ENOENT') {
    const problem = `The program ${program} was not found on the computer.`
    return new GangwayError('PROGRAM_MISSING', problem, 'Install it, or put it on PATH.')
  }
  if (codeOf(error) === 'E2BIG') {
    const problem = 'An argument or variable is over the system’s limit of 128 kB.'
    return new GangwayError('INVALID_ARGUMENTS', problem, 'Send long text through stdin.')
  }
  return error
}

function render(out: Capture, err: Capture, budget: number, encoding: ExecOptions['encoding']) {
  if (encoding === 'base64') {
    const head = out.head()
    const { text, omittedBytes } = err.cut(budget)
    const omitted = omittedBytes + out.total - head.length
    return { stdout: head.toString('base64'), stderr: text, omittedBytes: omitted }
  }
  const [stdout, stderr] = cutBoth(out, err, budget)
  const omittedBytes = stdout.omittedBytes + stderr.omittedBytes
  return { stdout: stdout.text, stderr: stderr.text, omittedBytes }
}
