import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { FastifyBaseLogger } from 'fastify'
import { maskedExcerpt, oneLine, shorten } from 'gangway-mcp/agents'
import { Loop } from 'gangway-mcp/loop'
import type { Gangway, Mask, NewNeed } from 'gangway-mcp/plugin'
import type { Address, Task } from '../mail/task.js'
import type { Tasks } from '../mail/tasks.js'
import { nameOf, type Roster } from '../roster/roster.js'
import type { Status } from '../roster/statuses.js'
import { DAY_MS, RECENT_MS } from '../times.js'

/** Changes come in bursts, as when a hundred tasks are sent. */
const GATHER_MS = 100
/** Some needs open or close only because time has passed. */
const RECHECK_MS = 30_000
export const MAX_TASK_NEEDS = 1000
/** A Bot may put one question both in its chat and in a reply, up to this far apart. */
const REPEAT_MS = 10 * 60_000
const SUMMARY_CHARS = 140
const QUESTION_CHARS = 1000

/**
 * Raises the needs of agents and tasks. They are worked out afresh from what is stored, under keys that
 * name their causes, so neither a crash nor a reconnect can lose one or raise it twice. One that is left
 * out is forgotten, along with its dismissal, so ages go by `cutoff`.
 */
export class AgentNeeds {
  /** The computers on which more replies wait than may be needs. */
  readonly crowded = new Set<string>()
  readonly #pending = new Set<string>()
  readonly #gathering = new Loop({
    run: async (signal) => {
      await sleep(GATHER_MS, undefined, { signal })
      this.#syncPending()
    },
    onError: (error) => this.#report(error),
  })
  readonly #rechecking = new Loop({
    run: () => {
      for (const computer of this.roster.computersSeen()) this.recheck(computer)
      return Math.min(RECHECK_MS, this.overdueMs)
    },
  })

  constructor(
    private readonly gangway: Gangway,
    private readonly roster: Roster,
    private readonly tasks: Tasks,
    private readonly overdueMs: number,
    private readonly log: FastifyBaseLogger,
  ) {}

  start(): void {
    this.tasks.on('change', (computers) => computers.forEach((each) => this.recheck(each)))
    void this.#gathering.start()
    void this.#rechecking.start()
  }

  async stop(): Promise<void> {
    await Promise.all([this.#gathering.stop(), this.#rechecking.stop()])
  }

  recheck(computer: string): void {
    this.#pending.add(computer)
    this.#gathering.wake()
  }

  /** Does at once what `recheck` has put off. */
  flush(): void {
    try {
      this.#syncPending()
    } catch (error) {
      this.#report(error)
    }
  }

  #syncPending(): void {
    for (const computer of this.#pending) {
      const needs = [...this.#ofTasks(computer), ...this.#ofAgents(computer)]
      this.gangway.needs.sync(computer, '', needs)
      this.#pending.delete(computer)
    }
  }

  #report(error: unknown): void {
    this.log.warn({ err: error }, 'needs could not be stored')
  }

  #ofTasks(computer: string): NewNeed[] {
    const silent = this.tasks.silentSince(
      computer,
      later(new Date().toISOString(), -this.overdueMs),
    )
    const replied = this.tasks.troubledReplies(computer, MAX_TASK_NEEDS + 1, this.gangway)
    if (replied.length > MAX_TASK_NEEDS) this.crowded.add(computer)
    else this.crowded.delete(computer)
    const { mask } = this.gangway
    return [
      ...replied.slice(0, MAX_TASK_NEEDS).map((task) => ofReply(task, mask)),
      ...silent.map((task) => ofSilence(task, mask)),
    ]
  }

  #ofAgents(computer: string): NewNeed[] {
    return this.roster.sources.flatMap((source) =>
      [...this.roster.statuses.of(computer, source.name)].flatMap(([id, status]) => {
        const { question } = status
        const isCovered = question && this.#isCovered({ computer, agentId: id }, question)
        const agent = nameOf({ id, name: status.name })
        const about = { computer, agent, agentId: id, audience: { tool: 'agent_transcript' } }
        const shown = isCovered ? { ...status, question: undefined } : status
        return ofStatus(agent, shown, this.gangway).map((need) => ({
          ...need,
          ...about,
          key: `agent/${source.name}/${id}/${need.key}`,
        }))
      }),
    )
  }

  /** Whether a task answers a Bot's question, or a task's reply asks it too and so has the need. */
  #isCovered(bot: Address, { text, time }: NonNullable<Status['question']>): boolean {
    if (this.tasks.answers(bot, time)) return true
    const asked = askingSentence(text)
    return this.tasks
      .questionsBetween(bot, later(time, -REPEAT_MS), later(time, REPEAT_MS))
      .some(({ reply }) => askingSentence(reply ?? '') === asked)
  }
}

type NeedOfAgent = Pick<
  NewNeed,
  'key' | 'kind' | 'summary' | 'since' | 'expiresAt' | 'question' | 'guessed'
> & {
  /** Names a Bot's question. `send_task` records it, when `replyTo` is the need's id. */
  askedAt?: string
}

function ofStatus(
  agent: string,
  { question, error, failing, lastActiveAt, running }: Status,
  gangway: Gangway,
) {
  const { mask } = gangway
  const needs: NeedOfAgent[] = []
  const isWithin = (ms: number, time = lastActiveAt) => Date.parse(time ?? '') > gangway.cutoff(ms)
  if (question && isWithin(RECENT_MS, question.time)) {
    needs.push({
      key: `question/${digest(question.text)}`,
      kind: 'question',
      summary: `${agent} asks: ${lastSentence(question.text, mask)}`,
      since: question.time,
      expiresAt: later(question.time, RECENT_MS),
      question: question.text,
      guessed: true,
      askedAt: question.time,
    })
  }
  if (error && isWithin(DAY_MS, error.time)) {
    const since = error.time ?? lastActiveAt
    needs.push({
      key: `error/${digest(`${error.time ?? ''} ${error.text}`)}`,
      kind: 'failed',
      summary: `${agent} stopped: ${maskedExcerpt(error.text, SUMMARY_CHARS, mask)}`,
      since,
      expiresAt: since && later(since, DAY_MS),
    })
  }
  if (failing && running !== false && isWithin(DAY_MS, failing.time)) {
    const command = maskedExcerpt(failing.command, SUMMARY_CHARS, mask)
    needs.push({
      key: `failing/${digest(failing.command)}`,
      kind: 'stuck',
      summary: `${agent} has had one command fail at least ${failing.count} times in a row: ${command}`,
      since: failing.since,
    })
  }
  return needs
}

function ofReply(task: Task, mask: Mask): NewNeed {
  const { agent, taskId, status, replyNumber } = task
  const [reply, since] = [task.reply ?? '', task.repliedAt ?? undefined]
  const said = maskedExcerpt(reply, SUMMARY_CHARS, mask)
  const need = { ...aboutTask(task, `${status}/${replyNumber}`), since }
  if (status === 'question') {
    const question = shorten(reply, QUESTION_CHARS)
    const summary = `${agent} asks: ${lastSentence(reply, mask)}`
    const guess = { guessed: true, expiresAt: since && later(since, RECENT_MS) }
    return { ...need, kind: 'question', summary, question, ...(task.guessed ? guess : {}) }
  }
  const what = status === 'failed' ? 'failed' : 'gave no clear status for'
  const summary = `${agent} ${what} the task ${taskId}${said && `: ${said}`}`
  return { ...need, kind: 'failed', summary, expiresAt: since && later(since, DAY_MS) }
}

function ofSilence(task: Task, mask: Mask): NewNeed {
  const { agent, status, text, sentAt, repliedAt } = task
  const what = status === 'queued' ? 'has not received' : 'has not answered'
  const summary = `${agent} ${what} the task ${task.taskId}: ${maskedExcerpt(text ?? '', SUMMARY_CHARS, mask)}`
  const since = repliedAt ?? sentAt ?? undefined
  return { ...aboutTask(task, 'overdue'), kind: 'stuck', summary, since }
}

function aboutTask({ id, computer, agent, agentId, taskId }: Task, cause: string) {
  const audience = { tool: 'agent_replies' }
  return { key: `task/${id}/${cause}`, computer, agent, agentId, taskId, audience }
}

/** The whole of a short message. Of a long one, the last sentence that asks something. */
function lastSentence(text: string, mask: Mask): string {
  const line = oneLine(text, Infinity)
  return line.length <= SUMMARY_CHARS
    ? line
    : maskedExcerpt(askingSentence(line), SUMMARY_CHARS, mask)
}

function askingSentence(text: string): string {
  const line = oneLine(text, Infinity)
  return line.split(/(?<=[.!?]) /).findLast((sentence) => /[?？؟]/.test(sentence)) ?? line
}

function later(time: string, ms: number): string {
  return new Date(Date.parse(time) + ms).toISOString()
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 16)
}
