import { setTimeout as sleep } from 'node:timers/promises'
import type { FastifyInstance } from 'fastify'
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import type { Roster } from '../roster/roster.js'
import { OutboxWatcher } from './outbox-watcher.js'
import { Delivery } from './delivery.js'
import { Doorbells } from './doorbells.js'
import { MailDirs, mailboxAt } from './mailbox.js'
import { announceReplies } from './notices.js'
import type { MailOptions } from './options.js'
import { Replies } from './replies.js'
import type { Database } from './tables.js'
import { Tasks, type Task } from './tasks.js'

/** The link to a computer that has just gone to sleep looks alive, and a call must not wait on it. */
const DELIVERY_WAIT_MS = 8000
const RETRY_MS = 3000
/** A watch can lose reports when the system is swamped, so every outbox is also read this often. */
const SWEEP_MS = 5 * 60_000

/** The parts of the mail, and the work that goes on with no client connected. */
export class Mail {
  readonly tasks: Tasks
  readonly dirs: MailDirs
  readonly doorbells: Doorbells
  readonly replies: Replies
  readonly #delivery: Delivery
  readonly #links = new Map<string, AbortSignal>()
  readonly #watchers = new Map<string, Promise<OutboxWatcher>>()

  constructor(
    private readonly app: FastifyInstance,
    options: MailOptions,
    db: Database,
    readonly roster: Roster,
  ) {
    this.tasks = new Tasks(db)
    this.dirs = new MailDirs(options.mailDir)
    this.doorbells = new Doorbells(app.gangway, options.doorbells, roster, this.tasks, db)
    this.replies = new Replies(db, this.tasks, roster, announceReplies(app, db, options.notify))
    this.#delivery = new Delivery(this.tasks, this.dirs, () => app.gangway.paused)
  }

  /** A queued task's computer may be asleep, and only a ring will wake it. */
  wakeComputers(): void {
    const isDue = ({ status, computer }: Task) =>
      status === 'queued' && (this.#links.get(computer)?.aborted ?? true)
    this.#inBackground(this.doorbells.ringOwed(isDue))
  }

  async close(): Promise<void> {
    await this.doorbells.close()
  }

  /** Delivers what is queued, and rings for any task whose ring was waiting on that. */
  async deliver(computer: Computer): Promise<void> {
    await this.#delivery.deliver(computer)
    const isDue = (task: Task) => task.computer === computer.name && task.status === 'pending'
    this.#inBackground(this.doorbells.ringOwed(isDue))
  }

  /** Whether a round of deliveries ended in time for a caller. If not, it goes on. */
  deliverNow(computer: Computer, milliseconds = DELIVERY_WAIT_MS): Promise<boolean> {
    const delivered = this.deliver(computer).then(() => true)
    return pTimeout(delivered, { milliseconds, fallback: () => false })
  }

  /** Cancels a task that the agent cannot see. Any other is left for the next delivery to withdraw. */
  cancel(task: Task): void {
    const isWaiting = task.status === 'queued' || task.status === 'pending'
    if (task.status === 'missing' || (isWaiting && task.staged === null))
      this.tasks.markCancelled(task)
    else if (isWaiting) this.tasks.update(task, { withdrawing: 1 })
  }

  cancelAllFrom(callerId: string): void {
    this.tasks.transaction(() =>
      this.tasks.unansweredFrom(callerId).forEach((task) => this.cancel(task)),
    )
  }

  /** Collects replies and retries deliveries until `linked` aborts. */
  async serve(computer: Computer, linked: AbortSignal): Promise<void> {
    this.#links.set(computer.name, linked)
    const onError = (error: unknown) => linked.aborted || this.#report(error)
    const repeat = async (pauseMs: number, work: () => Promise<unknown>) => {
      for (;;) {
        await work().catch(onError)
        await sleep(pauseMs, undefined, { signal: linked })
      }
    }
    // A watch ends early if the computer refuses it, as it does while it has no machine id.
    const collect = async () => {
      const starting = this.dirs
        .on(computer)
        .then((dir) => new OutboxWatcher(computer, dir, this.replies, linked, onError))
      this.#watchers.set(computer.name, starting)
      await (await starting).watch()
    }
    const sweep = async () => {
      await this.#delivery.clearLeftovers(computer)
      await (await this.#watchers.get(computer.name))?.catchUp({ thorough: true })
    }
    await Promise.all([
      repeat(RETRY_MS, collect),
      repeat(RETRY_MS, () => this.deliver(computer)),
      repeat(SWEEP_MS, sweep),
    ])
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
    const watcher = this.#watchers.get(name)
    if (watcher) this.#inBackground(watcher.then((each) => each.expect(mailboxAt(folder).outbox)))
  }

  /** Brings the store up to date with a computer, if it is there. `shown` are the tasks that matter. */
  async refresh(computer: Computer, shown: () => readonly Task[]): Promise<void> {
    if (!computer.online) return
    try {
      await (await this.#watchers.get(computer.name))?.catchUp()
      await this.replies.findMissing(computer, shown())
    } catch (error) {
      if (!(error instanceof GangwayError)) this.#report(error)
    }
  }

  #inBackground(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.#report(error))
  }

  #report(error: unknown): void {
    this.app.log.warn({ err: error }, 'mail could not be handled')
  }
}
