import { EventEmitter } from 'node:events'
import { RECENT_MS } from 'gangway-mcp/agents'
import type { Gangway } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import type { Database } from './tables.js'
import { ago, isRingOwed, isUnreadBy, wasSentBy } from './task.js'
import type { Address, NewTask, Status, Task, TaskSummary } from './task.js'

export interface Filter {
  computers: readonly string[]
  agentId?: string
  taskId?: string
  open?: boolean
  /** With `open`, also the tasks whose replies this caller has not been shown. */
  orUnreadBy?: string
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
/** The open tasks, and those of which `isUnreadBy` holds. */
const OPEN_OR_UNREAD = `SELECT id FROM agents_tasks WHERE isOpen
  UNION ALL SELECT id FROM agents_tasks WHERE unread
  UNION ALL SELECT id FROM agents_tasks WHERE seenBy IS NOT NULL AND repliedAt > @dayAgo
    AND @caller NOT IN (SELECT value FROM json_each(seenBy))`

/**
 * Every task and its reply. Each query goes by an index, so finished tasks cost nothing. It emits
 * `change`, with the computers' names, once some writes have been committed.
 */
export class Tasks extends EventEmitter<{ change: [computers: string[]] }> {
  readonly #changed = new Set<string>()

  constructor(private readonly db: Database) {
    super()
    this.setMaxListeners(0)
  }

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
    this.#announce(task.computer)
    return this.reload({ id: Number(lastInsertRowid) })
  }

  update({ id, computer }: TaskSummary, changes: Partial<Task>, { isNews = false } = {}): void {
    const settings = Object.keys(changes).map((column) => `${column} = @${column}`)
    if (isNews) settings.push(`changed = ${NEXT_CHANGE}`)
    this.db
      .prepare(`UPDATE agents_tasks SET ${settings.join()} WHERE id = @id`)
      .run({ ...changes, id })
    this.#announce(computer)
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

  /** Those to deliver or withdraw, the oldest first. Only ids, since a queue may hold much text. */
  queued(computer: string): Pick<Task, 'id' | 'agentId' | 'withdrawing'>[] {
    return this.db
      .prepare<[string], Task>(
        `SELECT id, agentId, withdrawing FROM agents_tasks
         WHERE isOpen AND computer = ? AND (status = 'queued' OR withdrawing) ORDER BY id`,
      )
      .all(computer)
  }

  /** The computers for which `queued` has something. */
  computersWithQueue(): string[] {
    const query = `SELECT DISTINCT computer FROM agents_tasks INDEXED BY agents_tasks_open
      WHERE isOpen AND (status = 'queued' OR withdrawing)`
    return this.db.prepare<[], string>(query).pluck().all()
  }

  /** What a caller sent that its agent has said nothing about. */
  unansweredFrom(callerId: string): Task[] {
    const where = `INDEXED BY agents_tasks_open
      WHERE isOpen AND status IN ('queued', 'pending') AND reply IS NULL AND instr(sender, ?)`
    return this.#select(where, callerId).filter((task) => wasSentBy(task, callerId))
  }

  /** The tasks of which `isUnanswered` holds, and whose doorbell has not surely rung. The oldest first. */
  unrung(): TaskSummary[] {
    return this.db
      .prepare<[], TaskSummary>(
        `SELECT id, computer, agentId, agent, taskId, status, doorbell, ringNote
         FROM agents_tasks INDEXED BY agents_tasks_open
         WHERE isOpen AND status IN ('queued', 'pending')
           AND (doorbell IS NULL OR doorbell IN ('failed', 'unknown'))
           AND repliedAt IS NULL AND NOT withdrawing ORDER BY id`,
      )
      .all()
  }

  /** The newest first. */
  list({ computers, agentId, taskId, open, orUnreadBy, before, limit }: Filter): Task[] {
    const conditions = [
      'computer IN (SELECT value FROM json_each(@computers))',
      agentId !== undefined && 'agentId = @agentId',
      taskId !== undefined && 'taskId = @taskId',
      before !== undefined && 'changed < @before',
      open && (orUnreadBy ? `id IN (${OPEN_OR_UNREAD})` : 'isOpen'),
    ]
    // A unary plus stops SQLite from walking every task in order when a filter leaves few.
    const order = open || taskId !== undefined ? '+changed' : 'changed'
    return this.#select(
      `WHERE ${conditions.filter(Boolean).join(' AND ')} ORDER BY ${order} DESC LIMIT @limit`,
      {
        computers: JSON.stringify(computers),
        agentId,
        taskId,
        before,
        limit,
        caller: orUnreadBy,
        dayAgo: ago(DAY_MS),
      },
    )
  }

  /** Replies that wait for the owner: open questions, then recent failures, and then recent guesses. */
  troubledReplies(computer: string, limit: number, clock: Pick<Gangway, 'cutoff'>): Task[] {
    const surelyAgo = (ms: number) => new Date(clock.cutoff(ms)).toISOString()
    return this.#select(
      `WHERE id IN (
         SELECT id FROM agents_tasks WHERE isOpen AND computer = @computer
           AND ((status = 'question' AND (NOT guessed OR repliedAt > @weekAgo))
             OR (status = 'unclear' AND repliedAt > @dayAgo))
         UNION ALL SELECT id FROM agents_tasks WHERE status = 'failed' AND computer = @computer
           AND repliedAt > @dayAgo AND followUp IS NULL)
       ORDER BY guessed, status = 'question' DESC, changed DESC LIMIT @limit`,
      { computer, dayAgo: surelyAgo(DAY_MS), weekAgo: surelyAgo(RECENT_MS), limit },
    )
  }

  /** For each agent, the oldest task that it has said nothing about since `time`. */
  silentSince(computer: string, time: string): Task[] {
    return this.#select(
      `WHERE id IN (
         SELECT min(id) FROM agents_tasks INDEXED BY agents_tasks_open
         WHERE isOpen AND computer = ? AND status IN ('queued', 'pending', 'missing')
           AND followUp IS NULL AND NOT withdrawing AND coalesce(repliedAt, sentAt) < ?
         GROUP BY agentId)`,
      computer,
      time,
    )
  }

  /** Whether a task answers the question that a Bot asked in its own chat at that time. */
  answers({ computer, agentId }: Address, askedAt: string): boolean {
    const where = `INDEXED BY agents_tasks_answers
      WHERE agentId = ? AND askedAt = ? AND computer = ? AND status != 'cancelled' LIMIT 1`
    return this.#select(where, agentId, askedAt, computer).length > 0
  }

  /** The questions that an agent put in its replies between two times, answered or not. */
  questionsBetween({ computer, agentId }: Address, from: string, to: string): Task[] {
    const where = `INDEXED BY agents_tasks_questions
      WHERE status = 'question' AND agentId = ? AND repliedAt BETWEEN ? AND ? AND computer = ?`
    return this.#select(where, agentId, from, to, computer)
  }

  /** If the task answered a question, that question is open again. */
  markCancelled(task: Task, changes: Partial<Task> = {}): void {
    this.transaction(() => {
      const done = { withdrawing: 0, problem: null, doorbell: task.doorbell ?? 'none' }
      this.update(task, { ...changes, ...done, status: 'cancelled' }, { isNews: true })
      const answered = task.replyTo === null ? undefined : this.find(task, task.replyTo)
      if (answered?.followUp === task.taskId) this.update(answered, { followUp: null })
    })
  }

  /** The agent took it before it could be withdrawn. It is unwanted, so it is owed no ring. */
  markTaken(task: Task): void {
    const current = this.reload(task)
    const ring = isRingOwed(current) ? { doorbell: 'none' as const, ringNote: null } : {}
    this.update(task, { status: 'pending', withdrawing: 0, problem: null, ...ring })
  }

  markSeen(tasks: readonly Task[], callerId: string): void {
    const mark = this.db.prepare(
      `UPDATE agents_tasks SET unread = 0, seenBy = json_insert(seenBy, '$[#]', ?) WHERE id = ?`,
    )
    const unseen = tasks.filter((task) => isUnreadBy(task, callerId))
    if (unseen.length > 0) this.transaction(() => unseen.map(({ id }) => mark.run(callerId, id)))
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

  hasReplied({ computer, agentId }: Address): boolean {
    const where = `INDEXED BY agents_tasks_agent
      WHERE agentId = ? AND computer = ? AND repliedAt IS NOT NULL LIMIT 1`
    return this.#select(where, agentId, computer).length > 0
  }

  /** Those of these agents that have been told of their mailbox, or have replied from it. */
  acquainted(computer: string, agentIds: readonly string[]): string[] {
    return this.db
      .prepare<[object], string>(
        `SELECT value FROM json_each(@ids)
         WHERE EXISTS (SELECT 1 FROM agents_mailboxes WHERE computer = @computer AND agentId = value)
           OR EXISTS (SELECT 1 FROM agents_tasks INDEXED BY agents_tasks_agent
             WHERE agentId = value AND computer = @computer AND repliedAt IS NOT NULL)`,
      )
      .pluck()
      .all({ computer, ids: JSON.stringify(agentIds) })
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
      .prepare(
        'INSERT OR REPLACE INTO agents_mailboxes (computer, agentId, folder) VALUES (?, ?, ?)',
      )
      .run(computer, agentId, folder)
  }

  /** Transactions are synchronous, so a microtask runs after the commit. */
  #announce(computer: string): void {
    if (this.#changed.size === 0) {
      queueMicrotask(() => {
        const computers = [...this.#changed]
        this.#changed.clear()
        this.emit('change', computers)
      })
    }
    this.#changed.add(computer)
  }

  #select(clauses: string, ...values: unknown[]): Task[] {
    return this.db.prepare<unknown[], Task>(`SELECT * FROM agents_tasks ${clauses}`).all(...values)
  }
}
