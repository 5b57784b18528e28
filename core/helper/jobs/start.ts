import { mkdirSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { GangwayError } from '../../protocol/errors.js'
import { prepare, type Command } from '../exec.js'
import type { RequestContext } from '../operations.js'
import { onLines } from '../protocol.js'
import { JobFolder } from './folder.js'
import { keepSpareRunner, takeRunner } from './runners.js'

/** How the runner does a job. `path` is an uploaded file for it to load. */
export type Work =
  | { kind: 'program' }
  | { kind: 'script'; path: string }
  | { kind: 'terminal'; path: string; pty: PtyPlaces }

/** Where node-pty may be, and what to advise if it is not. */
export interface PtyPlaces {
  paths: string[]
  fix: string
}

interface StartRequest extends Command {
  id: string
  timeoutMs: number
  /** The path of the uploaded runner. */
  runner: string
  work: Work
}

/** What a runner reads from its standard input. */
export interface RunnerOrders extends ReturnType<typeof prepare> {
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
  const orders = { ...prepare(request, machine), gangwayHome, id, timeoutMs, work }
  mkdirSync(folder.path, { recursive: true, mode: 0o700 })

  const error = await runRunner(request.runner, orders, folder)
  if (!error) {
    keepSpareRunner(request.runner)
    return
  }
  await rm(folder.path, { recursive: true, force: true })
  throw new GangwayError(error.code, error.problem, error.fix)
}

async function runRunner(program: string, orders: RunnerOrders, folder: JobFolder) {
  const runner = takeRunner(program)
  runner.stdin.end(JSON.stringify(orders))
  const report = await new Promise<string>((resolve) => {
    onLines(runner.stdout, resolve)
    runner.stdout.on('error', () => undefined).on('close', () => resolve(''))
  })
  runner.stdout.destroy()
  if (report !== '') return (JSON.parse(report) as RunnerReport).error
  // If it died after its claim the command may have begun, and the job will read as lost.
  if (folder.read('runner') !== undefined) return undefined
  const problem = 'The job’s runner ended at once, so nothing ran.'
  return { code: 'FAILED', problem, fix: 'Check the computer’s free memory, then try again.' }
}
