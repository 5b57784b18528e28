import type { FastifyBaseLogger } from 'fastify'
import type { Computer } from '../computer/computer.js'
import { helperOf } from '../computer/handle.js'
import type { Ending } from '../../protocol/jobs.js'
import { Loop } from '../../protocol/loop.js'
import { DAY_MS, MINUTE_MS } from '../../protocol/time-units.js'
import type { Clock } from '../store/clock.js'
import { Announcer, type AnnouncerParts } from './announcer.js'
import type { AskRunner, GatewayRunner } from './gateway-runner.js'
import type { JobRecord, JobRecords } from './records.js'

export const KEPT = { jobs: 200, outputs: 100, days: 7 }
const ROUND_MS = 60 * MINUTE_MS
const BACK_OFF = { firstMs: 1000, longestMs: 10 * MINUTE_MS }

export interface FollowerParts extends AnnouncerParts {
  clock: Clock
  log: FastifyBaseLogger
}

interface Linked {
  computer: Computer
  /** Aborts when the link ends. */
  signal: AbortSignal
  rounds: Loop
  watched: Set<string>
}

/** Looks after jobs while no call does: it tells of their ends, cancels marked ones and removes old ones. */
export class Follower {
  readonly announcer: Announcer
  /** Asking the helper about a job that has not begun prevents it from beginning, so these are skipped. */
  readonly starting = new Map<string, Promise<unknown>>()
  readonly #linked = new Map<string, Linked>()

  constructor(
    private readonly parts: FollowerParts,
    private readonly records: JobRecords,
    private readonly inGateway: GatewayRunner,
  ) {
    this.announcer = new Announcer(parts, records)
  }

  /** Follows a computer's jobs for as long as it is connected. */
  async follow(computer: Computer, signal: AbortSignal): Promise<void> {
    const { name } = computer
    const rounds = new Loop({
      run: () => this.#round(computer),
      everyMs: ROUND_MS,
      backOff: BACK_OFF,
      onError: (err) => this.parts.log.warn({ err, computer: name }, 'jobs could not be tidied'),
    })
    this.#linked.set(name, { computer, signal, rounds, watched: new Set() })
    signal.addEventListener('abort', () => this.#linked.delete(name))
    await rounds.start(signal)
  }

  /** There is something to remove or to cancel on this computer. */
  wake(computer: string): void {
    this.#linked.get(computer)?.rounds.wake()
  }

  /**
   * Keeps one request open until the job ends, and then tells of it. It begins in a later turn, by when
   * the call that started the job has begun its own wait.
   */
  watch(record: JobRecord): void {
    const { id } = record
    const ask = this.#runnerOf(record)
    const linked = this.#linked.get(record.computer)
    if (!ask || linked?.watched.has(id) || this.starting.has(id)) return
    linked?.watched.add(id)
    const loop: Loop = new Loop({
      run: async () => this.#onEnding(id, await ask('watchJob', { id }, { deadlineMs: Infinity })),
      backOff: BACK_OFF,
      onError: (err) => {
        this.parts.log.warn({ err, job: id }, 'a job could not be watched')
        // Only a link is worth asking again, and only a link's end would stop this loop.
        if (record.outcome !== null) void loop.stop()
      },
      onIdle: () => void loop.stop(),
    })
    const until = record.outcome === null ? linked?.signal : undefined
    void loop.start(until).then(() => linked?.watched.delete(id))
  }

  /** Learns which of a computer's jobs have ended. */
  async refresh(computer: Computer): Promise<void> {
    const ids: string[] = []
    for (const { id, outcome } of this.records.open(computer.name)) {
      if (outcome === null && !this.starting.has(id)) ids.push(id)
      if (outcome !== null && !this.inGateway.isRunning(id)) this.records.markEnded(id)
    }
    if (ids.length === 0) return
    for (const id of await helperOf(computer)('endedJobs', { ids })) this.records.markEnded(id)
  }

  /** Removes old jobs, from the computer first, so that none is left there unknown. */
  async sweep(computer: Computer): Promise<void> {
    await this.refresh(computer)
    const before = this.parts.clock.cutoffTime(KEPT.days * DAY_MS)
    const ids = this.records.expired(computer.name, before, KEPT).map(({ id }) => id)
    if (ids.length === 0) return
    await helperOf(computer)('removeJobs', { ids })
    for (const id of ids) this.records.remove(id)
  }

  /** Returns those that this ended. One that cannot be reached stays marked, and is tried again. */
  async cancelMarked(): Promise<string[]> {
    const cancel = (record: JobRecord) =>
      this.#cancel(record).catch(() => {
        this.wake(record.computer)
        return []
      })
    return (await Promise.all(this.records.toCancel().map(cancel))).flat()
  }

  async #round(computer: Computer): Promise<void> {
    const { name } = computer
    for (const record of this.records.unannounced(name)) this.watch(record)
    const marked = this.records.toCancel().filter((record) => record.computer === name)
    await Promise.all(marked.map((record) => this.#cancel(record)))
    await this.sweep(computer)
    await helperOf(computer)('removeStrayJobs', { known: this.records.ids(name) })
  }

  async #cancel(record: JobRecord): Promise<string[]> {
    const { id } = record
    await this.starting.get(id)
    const ask = this.#runnerOf(record)
    if (!ask) return []
    const { state } = await ask('cancelJob', { id }, { acts: true })
    this.records.markEnded(id)
    return state === 'cancelled' ? [id] : []
  }

  async #onEnding(id: string, ending: Ending | null): Promise<void> {
    if (!ending) throw new Error('The helper stopped watching it.')
    this.records.markEnded(id)
    await this.announcer.announce(id, ending)
  }

  /** Undefined while the job's computer is away. */
  #runnerOf({ computer: name, outcome }: JobRecord): AskRunner | undefined {
    const computer = this.#linked.get(name)?.computer
    return outcome === null ? computer && helperOf(computer) : this.inGateway.ask
  }
}
