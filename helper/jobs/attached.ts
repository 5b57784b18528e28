// A command that the helper runs itself, and that can become a job: when it outlasts its call, or prints
// more than a result holds. Until then it has no folder, and costs no more than any other command.
import { lutimesSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import type { ExecResult } from '../../protocol/commands.js'
import type { Ending, Keeping, Position } from '../../protocol/jobs.js'
import { Capture, cutBoth } from '../commands/capture.js'
import { nameProcess } from '../commands/process-tree.js'
import { supervise, type Exit, type Supervision } from '../commands/supervise.js'
import type { Machine } from '../machine.js'
import { JobFolder } from './folder.js'
import { MAX_LOG_BYTES } from './log.js'

/** The most disk that the logs of all running commands may take. */
const MAX_LOGGED_BYTES = 512 * 1024 * 1024
const STREAMS = ['stdout', 'stderr'] as const

/** Those that are running, and the ended jobs whose folders do not tell all, as on a full disk. */
export const attached = new Map<string, AttachedCommand>()
let loggedBytes = 0

export class AttachedCommand {
  /** Set once it has ended, if it went on as a job. */
  ending: Ending | undefined
  readonly #folder: JobFolder
  readonly #ends: Record<keyof Position, Capture>
  readonly #stopping = new AbortController()
  readonly #started = performance.now()
  /** A log that has missed a byte stays `broken`, so that it never has a hidden gap. */
  #log: 'unopened' | 'whole' | 'broken' = 'unopened'
  #loggedBytes = 0
  #isJob = false
  #pid: number | undefined

  constructor(
    private readonly keeping: Keeping,
    private readonly machine: Machine,
  ) {
    const { id, maxOutput } = keeping
    this.#folder = new JobFolder(machine.gangwayHome, id)
    this.#ends = { stdout: new Capture(maxOutput), stderr: new Capture(maxOutput) }
  }

  /** Runs it to its end. The request stays open as long, so the helper ends it when the link goes. */
  async run(options: Omit<Supervision, 'mark'>, request: AbortSignal) {
    const { id, maxOutput } = this.keeping
    const stop = () => this.#stopping.abort(this.#isJob ? 'lost' : 'cancelled')
    if (request.aborted) stop()
    request.addEventListener('abort', stop)
    attached.set(id, this)
    try {
      const onStart = (pid: number) => (this.#pid = pid)
      const exit = await supervise(
        { ...options, mark: id, signal: this.#stopping.signal, onStart },
        [(chunk) => this.#take('stdout', chunk), (chunk) => this.#take('stderr', chunk)],
      )
      const result: ExecResult = { ...exit, ...this.output(maxOutput) }
      if (this.#isJob) this.#endJob(exit)
      return { ...result, isKept: !this.#isJob && result.omittedBytes > 0 && this.#keep(exit) }
    } finally {
      loggedBytes -= this.#loggedBytes
      for (const name of STREAMS) this.#folder[name].close()
      if (!this.ending || this.#isAllStored()) attached.delete(id)
    }
  }

  /** Makes it a job. False if it has not begun, or is being ended. */
  goOn(): boolean {
    if (this.#pid === undefined || this.#stopping.signal.aborted) return false
    this.#isJob = true
    this.#openLog()
    return true
  }

  cancel(): void {
    this.#stopping.abort('cancelled')
  }

  output(budget: number) {
    return cutBoth(this.#ends.stdout, this.#ends.stderr, Math.min(budget, this.keeping.maxOutput))
  }

  #take(name: keyof Position, chunk: Buffer): void {
    const ends = this.#ends[name]
    if (ends.total + chunk.length > this.keeping.maxOutput) this.#openLog()
    this.#append(name, chunk, ends.total)
    ends.add(chunk)
  }

  /** It must be called while all of the output is still in memory. */
  #openLog(): void {
    if (this.#log !== 'unopened') return
    const folder = this.#folder
    try {
      folder.claim(nameProcess(process.pid), this.machine.linkId)
      // The age of this link tells how long a lost job ran.
      const began = new Date(Date.now() - (performance.now() - this.#started))
      lutimesSync(join(folder.path, 'runner'), began, began)
      if (this.#pid !== undefined) folder.settle('command', nameProcess(this.#pid))
      this.#log = 'whole'
    } catch {
      this.#log = 'broken'
    }
    for (const name of STREAMS) this.#append(name, this.#ends[name].head(), 0)
  }

  #append(name: keyof Position, chunk: Buffer, offset: number): void {
    if (this.#log !== 'whole') return
    const growth = Math.max(0, Math.min(chunk.length, MAX_LOG_BYTES - offset))
    this.#loggedBytes += growth
    loggedBytes += growth
    const hasRoom = growth === 0 || loggedBytes <= MAX_LOGGED_BYTES
    if (!hasRoom || !this.#folder[name].append(chunk)) this.#log = 'broken'
  }

  #endJob(exit: Exit): void {
    const isLost = exit.state === 'cancelled' && this.#stopping.signal.reason === 'lost'
    this.ending = this.#folder.end({
      state: isLost ? 'lost' : exit.state,
      exitCode: exit.state === 'done' ? exit.exitCode : undefined,
      durationMs: exit.durationMs,
      unsavedBytes: this.#unsavedBytes(),
    })
  }

  /** Stores the output of a command that ended within its call. If not all of it can be, none is. */
  #keep({ state, exitCode, durationMs }: Exit): boolean {
    try {
      this.#openLog()
      this.#folder.end({ state, exitCode: state === 'done' ? exitCode : undefined, durationMs })
      if (this.#isAllStored()) return true
      rmSync(this.#folder.path, { recursive: true, force: true })
    } catch {
      // The command has run, so its result matters more than its log.
    }
    return false
  }

  #isAllStored(): boolean {
    return this.#log === 'whole' && this.#unsavedBytes() === 0 && !!this.#folder.ending()
  }

  #unsavedBytes(): number {
    const saved = this.#folder.size()
    return STREAMS.reduce((sum, name) => sum + this.#ends[name].total - saved[name], 0)
  }
}
