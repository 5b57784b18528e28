import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { Mutex } from 'async-mutex'
import { GangwayError } from '../../protocol/errors.js'
import type { InputOf } from '../../protocol/operations.js'
import { attached, AttachedCommand } from '../jobs/attached.js'
import type { Machine, RequestContext } from '../machine.js'
import { findNamed, nameProcess } from './process-tree.js'
import { failedStart, runProcess, startProcess } from './supervise.js'

/** More than the gateway lets busy tokens hold between them, so that others still have room. */
const MAX_RUNNING = 1200

let running = 0
const starting = new Mutex()

export async function exec(request: InputOf<'exec'>, { machine, signal }: RequestContext) {
  const command = machine.prepare(request)
  return inTurn(() => runProcess({ ...request, ...command, signal }))
}

/** Like `exec`, for a command that may become a job. */
export async function execAttached(request: InputOf<'execAttached'>, context: RequestContext) {
  const { machine, signal } = context
  const options = { ...machine.prepare(request), timeoutMs: request.timeoutMs }
  return inTurn(() => new AttachedCommand(request, machine).run(options, signal))
}

export function goOnAsJob({ id }: { id: string }): boolean {
  return attached.get(id)?.goOn() ?? false
}

async function inTurn<Result>(run: () => Promise<Result>): Promise<Result> {
  if (running >= MAX_RUNNING) {
    const problem = `${MAX_RUNNING} commands are already running, so this one did not start.`
    throw new GangwayError('RATE_LIMITED', problem, 'Try again when some have ended.')
  }
  running++
  // Starting a process blocks for milliseconds, so in a burst other requests get a turn in between.
  if (running > 1) await starting.runExclusive(() => nextTurn())
  return run().finally(() => running--)
}

/** The pid of the program that was last started under a name, or null if it is not alive. */
export function findDetached({ name }: { name: string }, { machine }: RequestContext) {
  const record = recordOf(name, machine)
  if (!fs.lstatSync(record, { throwIfNoEntry: false })) return null
  return findNamed(fs.readlinkSync(record)) ?? null
}

/** Nothing is awaited between the check and the record, so two requests cannot both start it. */
export async function detach(request: InputOf<'detach'>, context: RequestContext) {
  const { machine } = context
  const alive = findDetached(request, context)
  if (alive !== null) return { pid: alive, started: false }

  const record = recordOf(request.name, machine)
  fs.mkdirSync(dirname(record), { recursive: true, mode: 0o700 })
  const command = machine.prepare(request)
  const log = fs.openSync(machine.resolve(request.log ?? '/dev/null'), 'w', 0o600)
  let child
  try {
    child = startProcess(command, log, log)
    const pid = child.pid ?? (await failedStart(child))
    fs.rmSync(record, { force: true })
    fs.symlinkSync(nameProcess(pid), record)
    return { pid, started: true }
  } catch (error) {
    if (child?.pid) child.kill('SIGKILL') // Unrecorded, it would be started twice.
    throw error
  } finally {
    fs.closeSync(log)
  }
}

function recordOf(name: string, { gangwayHome }: Machine): string {
  return join(gangwayHome, 'run', `detached-${encodeURIComponent(name)}`)
}
