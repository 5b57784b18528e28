import { randomBytes } from 'node:crypto'
import { basename, dirname, join } from 'node:path'
import { escapeGlob, GangwayError, type Computer } from 'gangway-mcp/plugin'
import { mailboxAt, makeMailbox, type MailDirs } from './mailbox.js'
import { taskFile } from './instructions.js'
import type { Task } from './task.js'
import type { Tasks } from './tasks.js'

const STAGING = '.staging'
const CANCELLED = 'cancelled'
const EXCHANGES_QUOTED = 10
const PAUSED = 'The owner has paused the gateway.'

/**
 * Moves queued tasks into inboxes, each exactly once. A task is written to a staging file, that file's
 * name is committed, and the file is renamed into the inbox. After a crash only the rename is tried
 * again, and it can succeed only once, whatever the agent has done with the task since. Only one
 * call may run at a time for a computer.
 */
export class Delivery {
  constructor(
    private readonly tasks: Tasks,
    private readonly dirs: MailDirs,
    private readonly isPaused: () => boolean,
  ) {}

  /**
   * Delivers and withdraws all that waits for a computer. What fails goes on waiting, with why.
   * Resolves to whether anything but a pause was in the way.
   */
  async deliver(computer: Computer): Promise<{ isBlocked: boolean }> {
    // An agent's tasks keep their order, but one agent's broken folder holds up no other's.
    const obstacles = new Map<string, string>()
    let away: string | undefined
    let isBlocked = false
    for (const queued of this.tasks.queued(computer.name)) {
      // A withdrawal is tried whatever held up the task before it.
      const obstacle = queued.withdrawing ? undefined : obstacles.get(queued.agentId)
      const problem = away ?? obstacle ?? (await this.#attempt(computer, queued))
      if (problem === undefined) continue
      obstacles.set(queued.agentId, problem)
      isBlocked ||= problem !== PAUSED
      if (!computer.online) away = problem
      const task = this.tasks.reload(queued)
      if ((task.status === 'queued' || task.withdrawing) && task.problem !== problem)
        this.tasks.update(task, { problem })
    }
    return { isBlocked }
  }

  /** Removes staging files that a crash left before their names were committed. */
  async clearLeftovers(computer: Computer): Promise<void> {
    const dir = await this.dirs.on(computer)
    for (const { path } of await computer.files.scan([`${escapeGlob(dir)}/*/${STAGING}/*`])) {
      const address = { computer: computer.name, agentId: basename(dirname(dirname(path))) }
      const task = this.tasks.find(address, basename(path).replace(/\.\w+$/, ''))
      if (task && task.staged !== path) await computer.files.remove(path)
    }
  }

  /** Resolves to what went wrong, if anything did. */
  async #attempt(computer: Computer, queued: Pick<Task, 'id'>): Promise<string | undefined> {
    try {
      const task = this.tasks.reload(queued)
      if (task.withdrawing) await this.#withdraw(computer, task)
      if (task.withdrawing || task.status !== 'queued') return undefined
      if (this.isPaused()) return PAUSED
      const { folder, staged } = task.staged === null ? await this.#stage(computer, task) : task
      if (folder === null || staged === null) return undefined
      await move(computer, staged, join(mailboxAt(folder).inbox, `${task.taskId}.md`))
      // A quick reply may have been stored already.
      if (this.tasks.reload(task).status === 'queued')
        this.tasks.update(task, { status: 'pending', problem: null })
      return undefined
    } catch (error) {
      if (error instanceof GangwayError) return error.problem
      throw error
    }
  }

  /**
   * Renames a task's file into `cancelled`, from wherever it is. Only one of that rename, a late
   * delivery and the agent's own move can succeed, and the file there shows which after a crash.
   */
  async #withdraw(computer: Computer, task: Task): Promise<void> {
    const { folder, staged, taskId } = task
    if (folder === null || staged === null) return
    const target = join(folder, CANCELLED, `${taskId}.md`)
    const wasStaged = task.status === 'queued' && (await move(computer, staged, target))
    const isWithdrawn =
      wasStaged ||
      (await move(computer, join(mailboxAt(folder).inbox, `${taskId}.md`), target)) ||
      (await exists(computer, target))
    // A reply that came meanwhile says more than this does.
    if (!this.tasks.reload(task).withdrawing) return
    if (isWithdrawn) this.tasks.markCancelled(task, { staged: wasStaged ? null : staged })
    else this.tasks.markTaken(task)
  }

  /** Resolves to the task as it then is: with no `staged` if it was cancelled meanwhile. */
  async #stage(computer: Computer, task: Task): Promise<Task> {
    const folder = join(await this.dirs.on(computer), task.agentId)
    // A new name each time: a late write from a dead link must not recreate a file already delivered.
    const staged = join(folder, STAGING, `${task.taskId}.${randomBytes(6).toString('hex')}`)
    await makeMailbox(computer, folder)
    await computer.files.write(staged, taskFile(task, this.#exchangeBefore(task), folder))
    if (this.tasks.reload(task).status === 'queued') this.tasks.update(task, { folder, staged })
    return this.tasks.reload(task)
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

/** False if there is no such file, as when an earlier try went through. */
async function move(computer: Computer, from: string, to: string): Promise<boolean> {
  const rename = () =>
    computer.files.rename(from, to).then(
      () => true,
      (error: unknown) => {
        if (error instanceof GangwayError && error.code === 'NOT_FOUND') return false
        throw error
      },
    )
  if (await rename()) return true
  if (!(await exists(computer, from))) return false
  await computer.files.makeFolder(dirname(to))
  if (await rename()) return true
  if (!(await exists(computer, from))) return false
  throw new GangwayError('FAILED', `${dirname(to)} could not be made.`, 'Check the folder.')
}

async function exists({ files }: Computer, path: string): Promise<boolean> {
  return (await files.scan([escapeGlob(path)])).length > 0
}
