import type { Database } from './tables.js'

export const STATUSES = ['queued', 'pending', 'done', 'question', 'failed', 'missing'] as const
export const RINGS = ['rung', 'failed', 'unknown', 'none'] as const

export type Status = (typeof STATUSES)[number]
export type Ring = (typeof RINGS)[number]

export interface Address {
  computer: string
  agentId: string
}

export interface Task extends Address {
  id: number
  /** The agent's name at the time. */
  agent: string
  taskId: string
  status: Status
  /** A sequence number, renewed when the task is sent or answered. Lists are sorted by it. */
  changed: number
  /** These three are null for a file that answers no task. */
  sender: string | null
  sentAt: string | null
  text: string | null
  replyTo: string | null
  /** The task that answered this one's reply. */
  followUp: string | null
  /** The agent's mail folder, and the file in it that is waiting to be renamed into the inbox. */
  folder: string | null
  staged: string | null
  /** Why it is still queued, or why its reply could not be read. */
  problem: string | null
  /** Null while a ring is owed. */
  doorbell: Ring | null
  /** What went wrong with the ring. */
  ringNote: string | null
  reply: string | null
  repliedAt: string | null
  replyPath: string | null
  /** The size of the file, if `reply` is only its start. */
  replyBytes: number | null
  /** 1 until `agent_replies` has shown the reply. */
  unread: number
}

export type NewTask = Pick<Task, 'computer' | 'agentId' | 'agent' | 'taskId' | 'status'> &
  Partial<Pick<Task, 'sender' | 'sentAt' | 'text' | 'replyTo' | 'doorbell'>>

export interface Filter {
  computers: readonly string[]
  agentId?: string
  taskId?: string
  open?: boolean
  /** With `open`, also the tasks whose replies have not been shown. */
  orUnread?: boolean
  /** A value of `changed`. */
  before?: number
  limit: number
}

export interface OpenCount {
  agentId: string
  agent: string
  status: Status
  count: number
  /** Of the oldest. */
  taskId: string
  sentAt: string | null
  problem: string | null
}

const NEXT_CHANGE = '(SELECT coalesce(max(changed), 0) + 1 FROM agents_tasks)'
const OPEN_OR_UNREAD =
  'SELECT id FROM agents_tasks WHERE isOpen UNION ALL SELECT id FROM agents_tasks WHERE unread'

/** Every task and its reply. Each query goes by an index, so finished tasks cost nothing. */
export class Tasks {
  constructor(private readonly db: Database) {}

  /** One commit for all that `work` stores. */
  transaction<Result>(work: () => Result): Result {
    return this.db.transaction(work).immediate()
  }

  add(task: NewTask): Task {
    const columns = Object.keys(task)
    const { lastInsertRowid } = this.db
      .prepare(
        `INSERT INTO agents_tasks (changed, ${columns.join()})
         VALUES (${NEXT_CHANGE}, ${columns.map((column) => `@${column}`).join()})`,
      )
      .run(task)
    return this.reload({ id: Number(lastInsertRowid) })
  }

  update({ id }: Task, changes: Partial<Task>, { isNews = false } = {}): void {
    const settings = Object.keys(changes).map((column) => `${column} = @${column}`)
    if (isNews) settings.push(`changed = ${NEXT_CHANGE}`)
    this.db
      .prepare(`UPDATE agents_tasks SET ${settings.join()} WHERE id = @id`)
      .run({ ...changes, id })
  }

  reload({ id }: Pick<Task, 'id'>): Task {
    const [task] = this.#select('WHERE id = ?', id)
    if (!task) throw new Error(`Task ${id} has gone from the database`)
    return task
  }

  find({ computer, agentId }: Address, taskId: string): Task | undefined {
    const where = 'WHERE taskId = ? AND computer = ? AND agentId = ?'
    return this.#select(where, taskId, computer, agentId)[0]
  }

  /** The oldest first. They are only ids, for a queue may hold much text. */
  queued(computer: string): Pick<Task, 'id' | 'agentId'>[] {
    return this.db
      .prepare<[string], Task>(
        `SELECT id, agentId FROM agents_tasks
         WHERE isOpen AND computer = ? AND status = 'queued' ORDER BY id`,
      )
      .all(computer)
  }

  owedRings(): Task[] {
    return this.#select(
      `INDEXED BY agents_tasks_open
       WHERE isOpen AND status IN ('queued', 'pending') AND doorbell IS NULL`,
    )
  }

  /** The newest first. */
  list({ computers, agentId, taskId, open, orUnread, before, limit }: Filter): Task[] {
    const conditions = [
      'computer IN (SELECT value FROM json_each(@computers))',
      agentId !== undefined && 'agentId = @agentId',
      taskId !== undefined && 'taskId = @taskId',
      before !== undefined && 'changed < @before',
      open && (orUnread ? `id IN (${OPEN_OR_UNREAD})` : 'isOpen'),
    ]
    // A unary plus stops SQLite from walking every task in order when a filter leaves few.
    const order = open || taskId !== undefined ? '+changed' : 'changed'
    return this.#select(
      `WHERE ${conditions.filter(Boolean).join(' AND ')} ORDER BY ${order} DESC LIMIT @limit`,
      { computers: JSON.stringify(computers), agentId, taskId, before, limit },
    )
  }

  countOpen(computer: string): OpenCount[] {
    // With min(), SQLite takes the other columns from the same row.
    return this.db
      .prepare<[string], OpenCount>(
        `SELECT agentId, agent, status, count(*) AS count, min(id), taskId, sentAt, problem
         FROM agents_tasks INDEXED BY agents_tasks_open
         WHERE isOpen AND computer = ? GROUP BY agentId, status`,
      )
      .all(computer)
  }

  /** The folder that `agent_mail_setup` last told an agent of. */
  setUpFolder({ computer, agentId }: Address): string | undefined {
    return this.db
      .prepare<[string, string], { folder: string }>(
        'SELECT folder FROM agents_mailboxes WHERE computer = ? AND agentId = ?',
      )
      .get(computer, agentId)?.folder
  }

  recordSetUp({ computer, agentId }: Address, folder: string): void {
    this.db
      .prepare('INSERT OR REPLACE INTO agents_mailboxes VALUES (?, ?, ?)')
      .run(computer, agentId, folder)
  }

  #select(clauses: string, ...values: unknown[]): Task[] {
    return this.db.prepare<unknown[], Task>(`SELECT * FROM agents_tasks ${clauses}`).all(...values)
  }
}
