import { spawn, type ChildProcessByStdio } from 'node:child_process'
import { rm } from 'node:fs/promises'
import type { Readable, Writable } from 'node:stream'
import { GangwayError } from '../../protocol/errors.js'
import type { StartRequest, Work } from '../../protocol/jobs.js'
import { onLines } from '../../protocol/wire.js'
import type { Prepared } from '../commands/supervise.js'
import type { RequestContext } from '../machine.js'
import { JobFolder } from './folder.js'

/** What a runner reads from its standard input. */
export interface RunnerOrders extends Prepared {
  gangwayHome: string
  id: string
  timeoutMs: number
  work: Work
}

/** What a runner prints, once: nothing is wrong, or why the program did not start. */
export interface RunnerReport {
  error?: Pick<GangwayError, 'code' | 'problem' | 'fix'>
}

/** Resolves once the job has begun. A job whose id has been claimed is not started again. */
export async function startJob(request: StartRequest, { machine }: RequestContext): Promise<void> {
  const { id, timeoutMs, work } = request
  const { gangwayHome } = machine
  const folder = new JobFolder(gangwayHome, id)
  if (folder.read('runner') !== undefined) return
  const orders = { ...machine.prepare(request), gangwayHome, id, timeoutMs, work }

  const error = await runRunner(request.runner, orders, folder)
  if (!error) {
    keepSpareRunner(request.runner)
    return
  }
  await rm(folder.path, { recursive: true, force: true })
  throw new GangwayError(error.code, error.problem, error.fix)
}

async function runRunner(program: string, orders: RunnerOrders, folder: JobFolder) {
  const waiting = takeSpareRunner(program)
  let report = waiting ? await giveOrders(waiting, orders) : ''
  // A spare may have been dying as it was taken.
  if (report === '' && folder.read('runner') === undefined)
    report = await giveOrders(startRunner(program), orders)
  if (report !== '') return (JSON.parse(report) as RunnerReport).error
  // If it died after its claim the command may have begun, and the job will read as lost.
  if (folder.read('runner') !== undefined) return undefined
  const problem = 'The job’s runner ended at once, so nothing ran.'
  return { code: 'FAILED', problem, fix: 'Check the computer’s free memory, then try again.' }
}

/** Resolves to the runner's report, which is empty if it ended without one. */
async function giveOrders(runner: Runner, orders: RunnerOrders): Promise<string> {
  runner.stdin.end(JSON.stringify(orders))
  const report = await new Promise<string>((resolve) => {
    onLines(runner.stdout, resolve)
    runner.stdout.on('error', () => undefined).on('close', () => resolve(''))
  })
  runner.stdout.destroy()
  return report
}

// Starting Node is most of a job's start-up time, and jobs come in bursts. So after each job a spare
// runner is started. It waits for its orders, and exits if its input ends without any.
const SPARE_MS = 5 * 60_000

type Runner = ChildProcessByStdio<Writable, Readable, null>

let spare: { program: string; runner: Runner; timer: NodeJS.Timeout } | undefined

function takeSpareRunner(program: string): Runner | undefined {
  if (spare?.program !== program) return undefined
  const { runner, timer } = spare
  spare = undefined
  clearTimeout(timer)
  return runner
}

/** It never throws, for a job has just begun, and must not be reported as failed. */
function keepSpareRunner(program: string): void {
  if (spare) return
  let runner: Runner
  try {
    runner = startRunner(program)
  } catch {
    return
  }
  const dismiss = () => {
    if (spare?.runner !== runner) return
    clearTimeout(spare.timer)
    spare = undefined
    runner.stdin.end()
  }
  spare = { program, runner, timer: setTimeout(dismiss, SPARE_MS) }
  runner.on('exit', dismiss).on('error', dismiss)
}

function startRunner(program: string): Runner {
  // The user's environment is for the command: NODE_OPTIONS, say, must not reach the runner.
  const { PATH, TMPDIR, LD_LIBRARY_PATH } = process.env
  // Any V8 flag would void Node's cache of its own modules, which costs 20 ms.
  const runner = spawn(process.execPath, [program], {
    cwd: '/',
    env: { PATH, TMPDIR, LD_LIBRARY_PATH },
    stdio: ['pipe', 'pipe', 'ignore'],
    detached: true,
  })
  runner.on('error', () => undefined).unref()
  runner.stdin.on('error', () => undefined)
  return runner
}
