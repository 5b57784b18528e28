import { randomBytes } from 'node:crypto'
import { basename, dirname, join } from 'node:path'
import AsyncLock from 'async-lock'
import { escapeGlob, GangwayError, type Computer } from 'gangway-mcp/plugin'
import { mailboxAt, makeMailbox, type MailDirs } from './mailbox.js'
import { taskFile } from './instructions.js'
import type { Task, Tasks } from './tasks.js'

const STAGING = '.staging'
const EXCHANGES_QUOTED = 10

/**
 * Moves queued tasks into inboxes, each exactly once. A task is written to a staging file, that file's
 * name is committed, and the file is renamed into the inbox. After a crash only the rename is tried
 * again, and it can succeed only once, whatever the agent has done with the task since.
 */
export class Delivery {
  /** By computer. */
  readonly #lock = new AsyncLock({ maxPending: Infinity })

  constructor(
    private readonly tasks: Tasks,
    private readonly dirs: MailDirs,
  ) {}

  /** Delivers all that is queued for a computer. What cannot be delivered stays queued, with why. */
  deliver(computer: Computer): Promise<void> {
    return this.#lock.acquire(computer.name, async () => {
      // An agent's tasks keep their order, but one agent's broken folder holds up no other's.
      const obstacles = new Map<string, string>()
      let away: string | undefined
      for (const queued of this.tasks.queued(computer.name)) {
        const problem =
          away ?? obstacles.get(queued.agentId) ?? (await this.#attempt(computer, queued))
        if (problem === undefined) continue
        obstacles.set(queued.agentId, problem)
        if (!computer.online) away = problem
        const task = this.tasks.reload(queued)
        if (task.status === 'queued' && task.problem !== problem)
          this.tasks.update(task, { problem })
      }
    })
  }

  /** Removes staging files that a crash left before their names were committed. */
  clearLeftovers(computer: Computer): Promise<void> {
    return this.#lock.acquire(computer.name, async () => {
      const dir = await this.dirs.on(computer)
      for (const { path } of await computer.files.scan([`${escapeGlob(dir)}/*/${STAGING}/*`])) {
        const address = { computer: computer.name, agentId: basename(dirname(dirname(path))) }
        const task = this.tasks.find(address, basename(path).replace(/\.\w+$/, ''))
        if (task && task.staged !== path) await computer.files.remove(path)
      }
    })
  }

  /** Resolves to what went wrong, if anything did. */
  async #attempt(computer: Computer, queued: Pick<Task, 'id'>): Promise<string | undefined> {
    try {
      const task = this.tasks.reload(queued)
      if (task.status !== 'queued') return undefined
      const { folder, staged } =
        task.staged !== null && task.folder !== null
          ? { folder: task.folder, staged: task.staged }
          : await this.#stage(computer, task)
      await moveIn(computer, staged, join(mailboxAt(folder).inbox, `${task.taskId}.md`))
      // A quick reply may have been stored already.
      if (this.tasks.reload(task).status === 'queued')
        this.tasks.update(task, { status: 'pending', problem: null })
      return undefined
    } catch (error) {
      if (error instanceof GangwayError) return error.problem
      throw error
    }
  }

  async #stage(computer: Computer, task: Task) {
    const folder = join(await this.dirs.on(computer), task.agentId)
    // A new name each time: a late write from a dead link must not recreate a file already delivered.
    const staged = join(folder, STAGING, `${task.taskId}.${randomBytes(6).toString('hex')}`)
    await makeMailbox(computer, folder)
    await computer.files.write(staged, taskFile(task, this.#exchangeBefore(task), folder))
    this.tasks.update(task, { folder, staged })
    return { folder, staged }
  }

  #exchangeBefore(task: Task): Task[] {
    const earlier: Task[] = []
    for (let id = task.replyTo; id !== null && earlier.length < EXCHANGES_QUOTED;) {
      const previous = this.tasks.find(task, id)
      if (previous) earlier.unshift(previous)
      id = previous?.replyTo ?? null
    }
    return earlier
  }
}

async function moveIn({ files }: Computer, staged: string, target: string): Promise<void> {
  try {
    await files.rename(staged, target)
  } catch (error) {
    if (!(error instanceof GangwayError) || error.code !== 'NOT_FOUND') throw error
    // Either an earlier rename went through, or it is the inbox that has gone.
    if ((await files.scan([escapeGlob(staged)])).length === 0) return
    await files.makeFolder(dirname(target))
    await files.rename(staged, target)
  }
}
