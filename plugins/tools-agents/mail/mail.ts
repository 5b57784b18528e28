import type { FastifyInstance } from 'fastify'
import type { Agents } from 'gangway-mcp/agents'
import { GangwayError, type Computer, type Queue } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { OutboxWatcher } from './outbox-watcher.js'
import { Delivery } from './delivery.js'
import { Doorbells } from './doorbells.js'
import { MailDirs, mailboxAt } from './mailbox.js'
import { announceReply } from './notices.js'
import type { MailOptions } from './options.js'
import { Replies } from './replies.js'
import { RingLimits } from './ring-limits.js'
import { Rings } from './rings.js'
import type { Database } from './tables.js'
import type { Task } from './task.js'
import { Tasks } from './tasks.js'

/** The link to a computer that has just gone to sleep looks alive, and a call must not wait on it. */
const DELIVERY_WAIT_MS = 8000
/** A computer that hangs, or an agent that never stops writing, must hold up no caller and no ring. */
export const REFRESH_WAIT_MS = 3000
const BACK_OFF = { firstMs: 1000, longestMs: 10_000 }

/** Something on a computer is in the way of a delivery, so its lane backs off. The tasks record what. */
class Blocked extends Error {}

/** The parts of the mail, and the work that goes on with no client connected. */
export class Mail {
  readonly tasks: Tasks
  readonly dirs: MailDirs
  readonly agents: Agents
  readonly doorbells: Doorbells
  readonly rings: Rings
  readonly replies: Replies
  readonly #delivery: Delivery
  /** One lane for each computer. */
  readonly #deliveries: Queue
  readonly #watchers = new Map<string, OutboxWatcher>()
  /** The computers that have linked anew, and so may hold a staging file from a lost link. */
  readonly #untidy = new Set<string>()
  #computers: readonly string[] = []

  constructor(
    private readonly app: FastifyInstance,
    options: MailOptions,
    db: Database,
  ) {
    const { gangway } = app
    gangway.onLoaded(({ computers }) => {
      this.#computers = computers
    })
    this.tasks = new Tasks(db)
    this.dirs = new MailDirs(options.mailDir)
    this.agents = app.agents
    this.doorbells = new Doorbells(gangway, options.doorbells, app.agents)
    this.replies = new Replies(db, this.tasks, app.agents, (task) => announceReply(app, task))
    this.#delivery = new Delivery(this.tasks, this.dirs, () => gangway.paused)
    this.#deliveries = gangway.addQueue({
      lanes: () => this.tasks.computersWithQueue().filter((name) => this.#computers.includes(name)),
      run: (name) => this.#deliverTo(gangway.computer(name)),
      // A pause may begin during a round, so `Delivery` heeds it for each task, and goes on withdrawing.
      whilePaused: (name) => this.#deliverTo(gangway.computer(name)),
      withdraw: (callerId) => this.#withdrawAllFrom(callerId),
      backOff: BACK_OFF,
      onError: (error) => {
        if (!(error instanceof Blocked)) this.#report(error)
      },
    })
    this.rings = new Rings({
      gangway,
      tasks: this.tasks,
      doorbells: this.doorbells,
      limits: new RingLimits(db, gangway),
      computers: () => this.#computers,
      collectReplies: (computer) => finishesWithin(REFRESH_WAIT_MS, this.refresh(computer)),
      onError: (error) => this.#report(error),
    })
  }

  /** Resolves once a round of deliveries and withdrawals has ended. */
  deliver({ name }: Computer): Promise<void> {
    return this.#deliveries.lane(name).runNow()
  }

  /** Whether a round of deliveries ended in time for a caller. If not, it goes on. */
  deliverNow(computer: Computer, milliseconds = DELIVERY_WAIT_MS): Promise<boolean> {
    return finishesWithin(milliseconds, this.deliver(computer))
  }

  /** Cancels a task that the agent cannot see. Any other is left for the next delivery to withdraw. */
  cancel(task: Task): void {
    const isWaiting = task.status === 'queued' || task.status === 'pending'
    if (task.status === 'missing' || (isWaiting && task.staged === null))
      this.tasks.markCancelled(task)
    else if (isWaiting) this.tasks.update(task, { withdrawing: 1 })
  }

  /** Collects replies until `linked` aborts. */
  async serve(computer: Computer, linked: AbortSignal): Promise<void> {
    const onError = (error: unknown) => linked.aborted || this.#report(error)
    const watcher = new OutboxWatcher(computer, this.dirs, this.replies, linked, onError)
    this.#watchers.set(computer.name, watcher)
    this.#untidy.add(computer.name)
    await watcher.run()
  }

  /** Replies can still be read while the database cannot be written. They then stay unread. */
  markSeen(tasks: readonly Task[], callerId: string): void {
    try {
      this.tasks.markSeen(tasks, callerId)
    } catch (error) {
      this.#report(error)
    }
  }

  /** Starts watching an agent's outbox as soon as its folders are made. */
  expectReplies({ name }: Computer, folder: string): void {
    this.#watchers.get(name)?.expect(mailboxAt(folder).outbox)
  }

  /** Brings the store up to date with a computer, if it is there. `shown` are the tasks that matter. */
  async refresh(computer: Computer, shown = (): readonly Task[] => []): Promise<void> {
    if (!computer.online) return
    try {
      await this.#watchers.get(computer.name)?.catchUp()
      await this.replies.findMissing(computer, shown())
    } catch (error) {
      if (!(error instanceof GangwayError)) this.#report(error)
    }
  }

  /** What waits for a computer that is away needs no retry: its next link brings a round. */
  async #deliverTo(computer: Computer): Promise<void> {
    const { isBlocked } = await this.#delivery.deliver(computer)
    if (computer.online && this.#untidy.delete(computer.name))
      await this.#delivery.clearLeftovers(computer).catch((error: unknown) => this.#report(error))
    this.rings.wake(computer.name)
    if (isBlocked && computer.online) throw new Blocked()
  }

  async #withdrawAllFrom(callerId: string): Promise<void> {
    const theirs = this.tasks.unansweredFrom(callerId)
    this.tasks.transaction(() => theirs.forEach((task) => this.cancel(task)))
    const reachable = this.#computers
      .filter((name) => theirs.some(({ computer }) => computer === name))
      .map((name) => this.app.gangway.computer(name))
      .filter(({ online }) => online)
    await Promise.all(reachable.map((computer) => this.deliverNow(computer)))
  }

  #report(error: unknown): void {
    this.app.log.warn({ err: error }, 'mail could not be handled')
  }
}

export function finishesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  const finished = work.then(() => true)
  return pTimeout(finished, { milliseconds: Math.max(ms, 1), fallback: () => false })
}
