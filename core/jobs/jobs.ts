import { randomBytes } from 'node:crypto'
import Type, { type Static, type TObject } from 'typebox'
import { printableName, type Principal } from '../auth/caller.js'
import type { Computer } from '../computer/computer.js'
import type { Masker } from '../masking/masker.js'
import { codeOf, GangwayError, toolAdvice } from '../../protocol/errors.js'
import { Checker } from '../schema/checker.js'
import { fromNow } from '../times.js'
import type { ToolRegistry } from '../tools/registry.js'
import type { ToolContext } from '../tools/tool.js'
import { AttachedCommands, WAIT_OR_CANCEL } from './attached.js'
import { Follower, KEPT, type FollowerParts } from './follower.js'
import { GatewayRunner, LOST } from './gateway-runner.js'
import { Job, type KnownKind } from './job.js'
import type { CommandReply, CommandRequest, JobKind, JobRequest, JobStarter } from './kind.js'
import { launch } from './launch.js'
import { JobRecords, type JobRecord, type NewJob } from './records.js'

const MAX_RUNNING = 50
/** Further places on a full computer, for callers that have fewer than `FEW_JOBS` there. */
const RESERVED = 10
const FEW_JOBS = 2
/** Far more than a label keeps, so that no key in it is cut before it is masked. */
const LABEL_MASKED_CHARS = 20_000

export const EndedJobs = Type.Object({
  cancelled: Type.Array(Type.String()),
  pending: Type.Array(Type.String(), {
    description: 'These could not be reached, and are ended when their computers are.',
  }),
})

/** The jobs of every kind, on every computer. */
export class Jobs {
  readonly #records: JobRecords
  readonly #follower: Follower
  readonly #inGateway: GatewayRunner
  readonly #kinds = new Map<string, KnownKind>()
  readonly #attached = new AttachedCommands()

  constructor(
    parts: FollowerParts,
    private readonly tools: ToolRegistry,
    private readonly masker: Masker,
  ) {
    this.#records = new JobRecords(parts.store)
    this.#inGateway = new GatewayRunner(this.#records)
    this.#follower = new Follower(parts, this.#records, this.#inGateway)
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
      exec: (request, context) =>
        this.#exec(tool, request, context, (id) => open(id, context).leave()),
      wait: async (id, waitMs, context) => {
        const reply = open(id, context).waitOrLeave(waitMs)
        // It rejects only with the kind's verdict on a job that has ended.
        const hasEnded = reply.then(
          ({ state }) => state !== 'running',
          () => true,
        )
        this.#follower.announcer.deferTo(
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
    await this.#follower.starting.get(id)?.catch(() => undefined)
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
      .filter((record) => permitted.has(record.tool) && this.#mayRun(record))
      .map(({ id, tool, label, startedAt }) => ({ job: id, tool, label, startedAt }))
  }

  /** One caller's jobs that are running, as far as is known, and are not being cancelled. */
  goingOn(callerId: string) {
    return this.#records.goingOn(callerId, (record) => this.#mayRun(record))
  }

  /** At start-up: the last gateway's links have ended, and it may have had no time to say so. */
  tellOfCutOff(computers: string[]): void {
    for (const { id, attached } of computers.flatMap((name) => this.#records.open(name)))
      if (attached) this.#follower.announcer.tellOfCutOff(id)
  }

  /** Learns which of a computer's jobs have ended. */
  refresh(computer: Computer): Promise<void> {
    return this.#follower.refresh(computer)
  }

  /** Looks after a computer's jobs for as long as it is connected. */
  follow(computer: Computer, signal: AbortSignal): Promise<void> {
    return this.#follower.follow(computer, signal)
  }

  /** The jobs that would be lost if the gateway stopped now. */
  endingWithGateway(computers: string[]): string[] {
    const open = computers.flatMap((name) => this.#records.open(name)).map(({ id }) => id)
    return open.filter((id) => this.#inGateway.isRunning(id) || this.#attached.goingOn.has(id))
  }

  /** Cancels every running job, or one caller's. */
  async cancelAll(callerId?: string): Promise<Static<typeof EndedJobs>> {
    this.markForCancelling(callerId)
    const cancelled = await this.#follower.cancelMarked()
    return { cancelled, pending: this.#records.toCancel().map(({ id }) => id) }
  }

  /** They are cancelled when their computers next connect. */
  markForCancelling(callerId?: string): void {
    this.#records.markForCancelling(callerId)
  }

  async #start(tool: string, request: JobRequest<unknown>, context: ToolContext): Promise<string> {
    const { computer } = context
    const { starting } = this.#follower
    // Trouble with old jobs must not stop a new one. If the computer is away, launching says so.
    await this.#follower.sweep(computer).catch(() => undefined)
    this.#requireSlot(context)
    const id = newId()
    const outcome = 'work' in request ? LOST : null
    this.#records.add({
      ...this.#describe(tool, request, context),
      id,
      startedAt: fromNow(),
      outcome,
    })
    try {
      if ('work' in request) this.#inGateway.start(id, request.work, request.timeoutMs)
      else starting.set(id, launch(computer, id, request))
      await starting.get(id)
      this.#records.confirm(id)
      return id
    } catch (error) {
      if (codeOf(error) !== 'OUTCOME_UNKNOWN') this.#records.remove(id)
      throw error
    } finally {
      starting.delete(id)
      const record = this.#records.get(id)
      if (record) this.#follower.watch(record)
    }
  }

  async #exec(
    tool: string,
    request: CommandRequest<unknown>,
    context: ToolContext,
    leave: (id: string) => Promise<CommandReply>,
  ): Promise<CommandReply> {
    const id = newId()
    const startedAt = fromNow()
    const record = (onlyOutput: boolean) => {
      const job = { ...this.#describe(tool, request, context), id, startedAt, outcome: null }
      return this.#records.addBegun(job, { onlyOutput })
    }
    const ended = await this.#attached.run(id, request, context)
    if ('request' in ended) {
      this.#follower.watch(record(false))
      ended.request.catch(() => this.#follower.announcer.tellOfCutOff(id))
      return leave(id)
    }
    const { isKept, ...result } = ended
    if (!isKept) return result
    record(true)
    this.#follower.wake(context.computer.name)
    return { ...result, job: id }
  }

  #mayRun({ id, attached }: JobRecord): boolean {
    return !attached || this.#attached.goingOn.has(id)
  }

  /** Slots are for runners, so the commands that went on as jobs take none. */
  #requireSlot({ computer, caller }: ToolContext): void {
    const running = this.#records.open(computer.name).filter(({ attached }) => !attached)
    const hasFew = running.filter(({ callerId }) => callerId === caller.id).length < FEW_JOBS
    if (running.length < MAX_RUNNING + (hasFew ? RESERVED : 0)) return
    const problem = `${running.length} jobs are already running on "${computer.name}", so this one did not start.`
    throw new GangwayError('RATE_LIMITED', problem, WAIT_OR_CANCEL)
  }

  #describe(
    tool: string,
    { label, data }: { label: string; data: unknown },
    { computer, caller }: ToolContext,
  ): Omit<NewJob, 'id' | 'startedAt' | 'outcome'> {
    return {
      tool,
      computer: computer.name,
      callerId: caller.id,
      label: printableName(this.masker.maskInput(label.slice(0, LABEL_MASKED_CHARS))),
      data: JSON.stringify(data),
    }
  }

  #record(id: string): JobRecord {
    const record = this.#records.get(id)
    if (record) return record
    throw new GangwayError('NOT_FOUND', `There is no job "${printableName(id)}".`, [
      toolAdvice('status', 'status lists the running ones.'),
      `A computer’s last ${KEPT.jobs} jobs and ${KEPT.outputs} long outputs are kept, for ${KEPT.days} days.`,
    ])
  }
}

const newId = () => `job_${randomBytes(8).toString('hex')}`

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
