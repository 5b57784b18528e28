import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import Type, { type Static, type TObject } from 'typebox'
import { redact } from '../audit/summarise.js'
import { printableName, type Principal } from '../auth/caller.js'
import type { Computer } from '../computer/computer.js'
import { helperOf } from '../computer/handle.js'
import { codeOf, GangwayError } from '../protocol/errors.js'
import type { Ending } from '../protocol/jobs.js'
import { MAX_WAIT_MS } from '../limits.js'
import { Checker } from '../schema/checker.js'
import type { ToolRegistry } from '../tools/registry.js'
import type { ToolContext } from '../tools/tool.js'
import { Announcer, type AnnouncerParts } from './announcer.js'
import { GatewayRunner, LOST, type AskRunner } from './gateway-runner.js'
import { Job, START, type KnownKind } from './job.js'
import type { JobKind, JobReply, JobRequest, JobStarter } from './kind.js'
import { launch } from './launch.js'
import { JobRecords, type JobRecord } from './records.js'

const MAX_RUNNING = 50
/** Further places on a full computer, for callers that have fewer than `FEW_JOBS` there. */
const RESERVED = 10
const FEW_JOBS = 2
const KEPT_JOBS = 200
const KEPT_DAYS = 7
const SWEEP_INTERVAL_MS = 3_600_000

/** These say that a computer could not be asked, and nothing of how a job fared. */
const UNREACHED = new Set(['COMPUTER_OFFLINE', 'OUTCOME_UNKNOWN', 'WRONG_MACHINE', 'CANCELLED'])
export const isUnreached = (error: unknown) => UNREACHED.has(codeOf(error) ?? '')

export const EndedJobs = Type.Object({
  cancelled: Type.Array(Type.String()),
  pending: Type.Array(Type.String(), {
    description: 'These could not be reached, and are ended when their computers are.',
  }),
})

/** The jobs of every kind, on every computer. */
export class Jobs {
  readonly #records: JobRecords
  readonly #announcer: Announcer
  readonly #inGateway: GatewayRunner
  readonly #kinds = new Map<string, KnownKind>()
  /** Asking the helper about a job that has not begun prevents it from beginning, so these are skipped. */
  readonly #starting = new Map<string, Promise<unknown>>()
  readonly #linked = new Map<string, { computer: Computer; watched: Set<string> }>()

  constructor(
    parts: AnnouncerParts,
    private readonly tools: ToolRegistry,
    private readonly secrets: readonly string[],
  ) {
    this.#records = new JobRecords(parts.store)
    this.#announcer = new Announcer(parts, this.#records)
    this.#inGateway = new GatewayRunner(this.#records)
  }

  addKind<Data extends TObject, Result extends object>(
    declared: JobKind<Data, Result>,
  ): JobStarter<Static<Data>, Result> {
    const { tool } = declared
    if (typeof tool !== 'string' || typeof declared.result !== 'function')
      throw new Error('its job kind needs a tool’s name and a result function')
    if (this.#kinds.has(tool)) throw new Error(`there is already a job kind for "${tool}"`)
    const kind = { declared, data: new Checker(declared.data) }
    this.#kinds.set(tool, { declared, data: new Checker<TObject>(declared.data) })
    const open = (id: string, context: ToolContext) => {
      const record = this.#record(id)
      return new Job(record, kind, this.#records, onComputerOf(record, context), this.#inGateway)
    }
    return {
      start: (request, context) => this.#start(tool, request, context),
      wait: async (id, waitMs, context) => {
        const reply = waitOrLeave(open(id, context), waitMs)
        // It rejects only with the kind's verdict on a job that has ended.
        const hasEnded = reply.then(
          ({ state }) => state !== 'running',
          () => true,
        )
        this.#announcer.deferTo(
          id,
          hasEnded.then((ended) => ended && !context.signal.aborted),
        )
        return reply
      },
      async cancel(id, context) {
        const job = open(id, context)
        return job.result(await job.cancel())
      },
    }
  }

  /** A job of any kind, for a caller who could have started it. */
  async find(id: string, context: ToolContext): Promise<Job> {
    await this.#starting.get(id)?.catch(() => undefined)
    const record = this.#record(id)
    const kind = this.#kinds.get(record.tool)
    if (!kind) {
      const problem = `${id} was started by ${record.tool}, whose plugin is no longer loaded.`
      throw new GangwayError('NOT_FOUND', problem, 'Put the plugin back in the config.')
    }
    this.tools.authorise(record.tool, context.caller)
    return new Job(record, kind, this.#records, onComputerOf(record, context), this.#inGateway)
  }

  /** The jobs that are running on a computer, as far as is known, and that the caller may see. */
  running(computer: string, caller: Principal) {
    const permitted = new Set(this.tools.permitted(caller).map(({ tool }) => tool.name))
    return this.#records
      .open(computer)
      .filter(({ tool }) => permitted.has(tool))
      .map(({ id, tool, label, startedAt }) => ({ job: id, tool, label, startedAt }))
  }

  /** Learns which of a computer's jobs have ended. */
  async refresh(computer: Computer): Promise<void> {
    const ids: string[] = []
    for (const { id, outcome } of this.#records.open(computer.name)) {
      if (outcome === null && !this.#starting.has(id)) ids.push(id)
      if (outcome !== null && !this.#inGateway.isRunning(id)) this.#records.markEnded(id)
    }
    if (ids.length === 0) return
    for (const id of await helperOf(computer)('endedJobs', { ids })) this.#records.markEnded(id)
  }

  /** The jobs that would be lost if the gateway stopped now. */
  runningInGateway(computers: string[]): string[] {
    const open = computers.flatMap((name) => this.#records.open(name))
    return open.map(({ id }) => id).filter((id) => this.#inGateway.isRunning(id))
  }

  /** Cancels every running job, or one caller's. */
  async cancelAll(callerId?: string): Promise<Static<typeof EndedJobs>> {
    this.markForCancelling(callerId)
    const cancelled = await this.#cancelMarked()
    return { cancelled, pending: this.#records.toCancel().map(({ id }) => id) }
  }

  /** They are cancelled when their computers next connect. */
  markForCancelling(callerId?: string): void {
    this.#records.markForCancelling(callerId)
  }

  /** Returns those that this ended. One that cannot be reached stays marked. */
  async #cancelMarked(): Promise<string[]> {
    const cancel = async (record: JobRecord) => {
      const { id } = record
      await this.#starting.get(id)
      const ask = this.#runnerOf(record)
      if (!ask) return []
      const { state } = await ask('cancelJob', { id }, { acts: true })
      this.#records.markEnded(id)
      return state === 'cancelled' ? [id] : []
    }
    const marked = this.#records.toCancel()
    return (await Promise.all(marked.map((job) => cancel(job).catch(() => [])))).flat()
  }

  /** Looks after a computer's jobs for as long as it is connected. */
  async follow(computer: Computer, signal: AbortSignal): Promise<void> {
    this.#linked.set(computer.name, { computer, watched: new Set() })
    signal.addEventListener('abort', () => this.#linked.delete(computer.name))
    await this.#cancelMarked()
    for (;;) {
      for (const record of this.#records.unannounced(computer.name)) this.#watch(record)
      // Trouble with old jobs is met again at the next start or status, which can report it.
      await this.#sweep(computer).catch(() => undefined)
      await sleep(SWEEP_INTERVAL_MS, undefined, { signal })
    }
  }

  /** Keeps one request open until the job ends. If that fails, `follow` watches it again later. */
  #watch(record: JobRecord): void {
    const { id } = record
    const ask = this.#runnerOf(record)
    const watched = this.#linked.get(record.computer)?.watched
    if (!ask || watched?.has(id) || this.#starting.has(id)) return
    watched?.add(id)
    void ask('watchJob', { id }, { deadlineMs: Infinity })
      .then((ending) => {
        if (!ending) return
        this.#records.markEnded(id)
        return this.#announcer.announce(id, ending)
      })
      .catch(() => undefined)
      .finally(() => watched?.delete(id))
  }

  /** Undefined while the job's computer is away. */
  #runnerOf({ computer: name, outcome }: JobRecord): AskRunner | undefined {
    const computer = this.#linked.get(name)?.computer
    return outcome === null ? computer && helperOf(computer) : this.#inGateway.ask
  }

  /** Removes old jobs, from the computer first, so that none is left there unknown. */
  async #sweep(computer: Computer): Promise<void> {
    await this.refresh(computer)
    const before = new Date(Date.now() - KEPT_DAYS * 86_400_000)
    const ids = this.#records.expired(computer.name, before, KEPT_JOBS).map(({ id }) => id)
    if (ids.length === 0) return
    await helperOf(computer)('removeJobs', { ids })
    for (const id of ids) this.#records.remove(id)
  }

  async #start(
    tool: string,
    request: JobRequest<unknown>,
    { computer, caller }: ToolContext,
  ): Promise<string> {
    const { label, data } = request
    // Trouble with old jobs must not stop a new one. If the computer is away, launching says so.
    await this.#sweep(computer).catch(() => undefined)
    const running = this.#records.open(computer.name)
    const hasFew = running.filter(({ callerId }) => callerId === caller.id).length < FEW_JOBS
    if (running.length >= MAX_RUNNING + (hasFew ? RESERVED : 0)) {
      const problem = `${running.length} jobs are already running on "${computer.name}", so this one did not start.`
      throw new GangwayError('RATE_LIMITED', problem, 'status lists them. Wait, or use cancel_job.')
    }
    const id = `job_${randomBytes(8).toString('hex')}`
    this.#records.add({
      id,
      tool,
      computer: computer.name,
      callerId: caller.id,
      label: printableName(redact(label, this.secrets)),
      data: JSON.stringify(data),
      startedAt: new Date().toISOString(),
      outcome: 'work' in request ? LOST : null,
    })
    try {
      if ('work' in request) this.#inGateway.start(id, request.work, request.timeoutMs)
      else this.#starting.set(id, launch(computer, id, request))
      await this.#starting.get(id)
      this.#records.confirm(id)
      return id
    } catch (error) {
      if (codeOf(error) !== 'OUTCOME_UNKNOWN') this.#records.remove(id)
      throw error
    } finally {
      this.#starting.delete(id)
      // In the next turn, by when the call that started it has begun its own wait.
      const record = this.#records.get(id)
      if (record) setImmediate(() => this.#watch(record))
    }
  }

  #record(id: string): JobRecord {
    const record = this.#records.get(id)
    if (record) return record
    throw new GangwayError(
      'NOT_FOUND',
      `There is no job "${printableName(id)}".`,
      `status lists the running ones. A computer’s last ${KEPT_JOBS} are kept, for ${KEPT_DAYS} days.`,
    )
  }
}

function onComputerOf({ id, computer: name }: JobRecord, context: ToolContext): ToolContext {
  const computer = context.computers.find((each) => each.name === name)
  if (computer) return { ...context, computer }
  const caller: Principal = context.caller
  if (caller.computers?.includes(name) === false) {
    const problem = `${id} is on a computer that this token may not use.`
    throw new GangwayError('FORBIDDEN', problem, 'Ask the owner for a wider one.')
  }
  const fix = 'Leave computer out, and check that it is still in the config.'
  throw new GangwayError('NOT_FOUND', `${id} is on "${name}".`, fix)
}

/** Even if the wait fails, the caller must learn the id of the job that it has started. */
async function waitOrLeave<Data extends TObject, Result extends object>(
  job: Job<Data, Result>,
  waitMs: number,
): Promise<JobReply<Result>> {
  const running = (progress: string) => ({ job: job.id, state: 'running' as const, progress })
  if (waitMs <= 0) return running('')
  let ending: Ending | undefined
  try {
    ending = await job.wait(Math.min(waitMs, MAX_WAIT_MS))
    if (ending) return await job.result(ending)
    return running((await job.progress(START, { newest: true })).text)
  } catch (error) {
    // Only the kind's verdict on an ended job fails the call. get_job will report any other fault.
    if (ending && !isUnreached(error)) throw error
    return running('The wait was cut short, which does not stop the job. Call get_job.')
  }
}
