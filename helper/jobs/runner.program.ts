// A job's runner: a detached process that runs one command, keeps its time limit, and writes its output
// and ending to the job's folder. It needs nothing from the helper or the gateway once it has begun.
import { readFileSync, writeSync } from 'node:fs'
import { createRequire } from 'node:module'
import { messageOf } from '../../protocol/errors.js'
import type { Ending, JobScript, Work } from '../../protocol/jobs.js'
import { endTree, nameProcess } from '../commands/process-tree.js'
import { awaitExit, supervise, type Exit, type Supervision } from '../commands/supervise.js'
import { explain } from '../failures.js'
import { TREE_VARIABLE } from '../platform/platform.js'
import { JobFolder } from './folder.js'
import type { RunnerOrders, RunnerReport } from './start.js'
import type * as Terminal from './terminal.program.js'

const stopping = new AbortController()
let hasReported = false

function report(message: RunnerReport): void {
  if (hasReported) return
  hasReported = true
  try {
    writeSync(1, `${JSON.stringify(message)}\n`)
  } catch {
    // The helper has gone, and the job does not need it.
  }
}

async function run(orders: RunnerOrders, folder: JobFolder): Promise<Ending> {
  const onStart = (pid: number) => {
    report({})
    try {
      folder.settle('command', nameProcess(pid))
    } catch {
      // Should the runner die, the tree can still be found by its mark.
    }
  }
  const options = { ...orders, mark: orders.id, signal: stopping.signal, onStart }
  const { state, exitCode, durationMs } = await perform(orders.work, options, folder)
  return {
    state: state === 'cancelled' && stopping.signal.reason === 'lost' ? 'lost' : state,
    exitCode: state === 'done' ? exitCode : undefined,
    durationMs,
    unsavedBytes: folder.stdout.unsavedBytes() + folder.stderr.unsavedBytes(),
  }
}

function perform(work: Work, options: Supervision, folder: JobFolder): Promise<Exit> {
  if (work.kind === 'script') return superviseScript(options, work.path, folder)
  if (work.kind === 'terminal') {
    const terminal = createRequire(work.path)(work.path) as typeof Terminal
    return terminal.superviseInTerminal(options, work.pty, folder)
  }
  return supervise(options, [
    (chunk) => folder.stdout.append(chunk),
    (chunk) => folder.stderr.append(chunk),
  ])
}

/** Like `supervise`, but the runner itself becomes the program, which spares a second start of Node. */
async function superviseScript(
  options: Supervision,
  path: string,
  folder: JobFolder,
): Promise<Exit> {
  process.chdir(options.cwd)
  process.env = { ...options.env, [TREE_VARIABLE]: options.mark }
  const { run } = createRequire(path)(path) as { run: JobScript }
  const started = performance.now()
  options.onStart?.(process.pid)

  let exitCode = 0
  const print = (line: string) => folder.stdout.append(Buffer.from(`${line}\n`))
  // An error in one of the script's callbacks would end the runner, and the time limit with it.
  const crashed = new Promise((_, reject) => process.on('uncaughtException', reject))
  const ran = Promise.resolve().then(() => run(options.stdin ?? '', print))
  const finished = Promise.race([ran, crashed]).catch((error: unknown) => {
    folder.stderr.append(Buffer.from(`${messageOf(error)}\n`))
    exitCode = 1
    return endTree({ pid: process.pid, mark: options.mark })
  })
  const ending = await awaitExit({ pid: process.pid, started }, finished, options)
  return { ...ending, exitCode }
}

async function main(): Promise<void> {
  // The gateway that sent these orders also sent this code, so the two agree on their shape.
  const orders = JSON.parse(readFileSync(0, 'utf8')) as RunnerOrders
  // Only cancel_job sends SIGUSR2. Other signals come from elsewhere, so the job reads as lost.
  process.on('SIGUSR2', () => stopping.abort('cancelled'))
  for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT'])
    process.on(signal, () => stopping.abort('lost'))
  const folder = new JobFolder(orders.gangwayHome, orders.id)
  try {
    const name = nameProcess(process.pid)
    if (!folder.claim(name)) {
      report({})
      return
    }
    process.title = folder.runnerTitle
    const ending = await run(orders, folder)
    // Somebody may have deleted the folder meanwhile.
    if (folder.read('runner') === undefined) folder.claim(name)
    folder.end(ending)
  } catch (error) {
    if (!hasReported) folder.end({ state: 'failed', durationMs: 0 })
    const { code, problem, fix } = explain(error)
    report({ error: { code, problem, fix } })
  }
}

void main().finally(() => process.exit())
