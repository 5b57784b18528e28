import type { Rest } from 'gangway-mcp/loop'
import type { Computer, Gangway, Queue } from 'gangway-mcp/plugin'
import { failed, press, unknown, type Bell, type Doorbells } from './doorbells.js'
import type { RingOutcome } from './doorbells.js'
import type { RingLimits } from './ring-limits.js'
import { isRingOwed, isUnanswered, type Task, type TaskSummary } from './task.js'
import type { Tasks } from './tasks.js'

const BACK_OFF = { firstMs: 1000, longestMs: 15 * 60_000 }
/** By this long after the gateway's start, a computer that is awake has dialled in. */
const LINKING_MS = 15_000

/** The doorbell certainly did not ring, so its lane backs off. The tasks record why. */
class NotRung extends Error {
  constructor(readonly retryAfterMs: number | undefined) {
    super('The doorbell did not ring.')
  }
}

interface Parts {
  gangway: Gangway
  tasks: Tasks
  doorbells: Doorbells
  limits: RingLimits
  /** The names of those in the config. */
  computers: () => readonly string[]
  /** Stores the replies that are in a computer's outboxes by now, if it is there. */
  collectReplies: (computer: Computer) => Promise<unknown>
  onError: (error: unknown) => void
}

/**
 * The rings that tasks are owed, in one lane for each agent. A run spends the owner's usage, so a task
 * gets at most one: only a ring that certainly failed is tried again. One ring serves all that wait.
 */
export class Rings {
  readonly #queue: Queue
  readonly #startedAt = performance.now()
  /** The tasks whose request is on its way, as they were before it. They are stored as `unknown`. */
  readonly #ringing = new Map<number, TaskSummary>()
  /** The tasks that callers are sending now. A stranded one's computer looks linked, but has not answered. */
  readonly #sending = new Map<number, { isStranded: boolean }>()

  constructor(private readonly parts: Parts) {
    this.#queue = parts.gangway.addQueue({
      lanes: () => this.#owed().map(({ agentId }) => agentId),
      run: (agentId, signal) => this.#round(agentId, signal),
      // The deliveries' queue withdraws the tasks, and they are then owed nothing.
      withdraw: () => undefined,
      backOff: BACK_OFF,
      onError(error) {
        if (!(error instanceof NotRung)) parts.onError(error)
      },
    })
  }

  /** For when a computer's tasks have been delivered, or it has come or gone. */
  wake(computer: string): void {
    const owed = this.#owed().filter((task) => task.computer === computer)
    for (const { agentId } of owed) this.#queue.lane(agentId).wake()
  }

  /** Tries a ring that a task is owed without waiting for a back-off, and resolves once it has been. */
  async ringNow(task: Task, { isStranded }: { isStranded: boolean }): Promise<void> {
    if (this.#ringing.has(task.id)) return this.#queue.lane(task.agentId).nextRound()
    if (!isRingOwed(task) || !isUnanswered(task)) return
    this.#sending.set(task.id, { isStranded })
    await this.#queue.lane(task.agentId).runNow()
    this.#sending.delete(task.id)
  }

  /** How a task's last ring went. One that is on its way has no outcome yet. */
  lastOutcome(task: TaskSummary): Pick<Task, 'doorbell' | 'ringNote'> {
    return this.#ringing.get(task.id) ?? task
  }

  /** What is amiss with a task's ring, and what happens next. */
  noteOn(task: Task): string | undefined {
    const { doorbell, ringNote } = this.lastOutcome(task)
    if (ringNote === null) return undefined
    const isRetried = doorbell === 'failed' && isUnanswered(task)
    return isRetried ? `${ringNote} It is tried again by itself.` : ringNote
  }

  async #round(agentId: string, signal: AbortSignal): Promise<Rest> {
    const { gangway, doorbells, limits, collectReplies } = this.parts
    // An agent that looked in its inbox unrung may have answered, also while the gateway was down.
    const delivered = this.#due(agentId).filter((task) => this.#mayBeAnswered(task))
    const computers = [...new Set(delivered.map(({ computer }) => computer))]
    await Promise.all(computers.map((name) => collectReplies(gangway.computer(name))))
    if (gangway.paused || signal.aborted) return undefined

    const due = this.#due(agentId)
    const newest = due.at(-1)
    if (!newest) return undefined
    const linkingMs = this.#startedAt + LINKING_MS - performance.now()
    const isUnheardFrom = (task: TaskSummary) => task.status === 'pending' && this.#isAway(task)
    if (linkingMs > 0 && due.every(isUnheardFrom)) return linkingMs

    const bell = doorbells.of(agentId)
    if (!bell) {
      this.#record(due, { doorbell: 'none' })
      return undefined
    }
    const waitMs = limits.waitMs(bell.label)
    if (waitMs > 0) {
      const untried = due.filter(({ doorbell }) => doorbell === null)
      this.#record(untried, failed('it is at its rate limit'))
      return waitMs
    }
    const { doorbell, retryAfterMs } = await this.#ring(bell, newest.taskId, due, signal)
    if (doorbell === 'failed') throw new NotRung(retryAfterMs)
    return undefined
  }

  async #ring(bell: Bell, taskId: string, served: TaskSummary[], signal: AbortSignal) {
    const { tasks, limits } = this.parts
    // Recorded as unknown before the request, so that a crash during it does not cause a second ring.
    tasks.transaction(() => {
      limits.count(bell.label)
      this.#record(served, unknown('the gateway stopped'))
    })
    for (const task of served) this.#ringing.set(task.id, task)
    const outcome = await press(bell, taskId, signal)
    for (const task of served) this.#ringing.delete(task.id)
    tasks.transaction(() => {
      this.#record(served, outcome)
      if (outcome.doorbell === 'failed') limits.refund(bell.label)
      if (outcome.retryAfterMs !== undefined) limits.rest(bell.label, outcome.retryAfterMs)
    })
    return outcome
  }

  #record(served: readonly TaskSummary[], { doorbell, note }: RingOutcome): void {
    const { tasks } = this.parts
    if (served.length === 0) return
    tasks.transaction(() => {
      for (const task of served) tasks.update(task, { doorbell, ringNote: note ?? null })
    })
  }

  #owed(): TaskSummary[] {
    const { tasks, computers } = this.parts
    return tasks.unrung().filter((task) => isRingOwed(task) && computers().includes(task.computer))
  }

  #isAway({ computer }: TaskSummary): boolean {
    return !this.parts.gangway.computer(computer).online
  }

  /** There is no ring while an agent that is awake would find nothing. */
  #due(agentId: string): TaskSummary[] {
    const isDue = (task: TaskSummary) =>
      task.status === 'pending' || this.#isAway(task) || this.#sending.get(task.id)?.isStranded
    return this.#owed().filter((task) => task.agentId === agentId && isDue(task))
  }

  /** All but a task that a caller is sending now, whose ring must be quick. */
  #mayBeAnswered({ id, status, doorbell }: TaskSummary): boolean {
    return status === 'pending' && (doorbell !== null || !this.#sending.has(id))
  }
}
