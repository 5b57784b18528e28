import { createHash } from 'node:crypto'
import type { FastifyBaseLogger } from 'fastify'
import type { Gangway, NewNeed } from 'gangway-mcp/plugin'
import type { Task, Tasks } from '../mail/tasks.js'
import { nameOf, type Roster } from '../roster/roster.js'
import type { Status } from '../roster/statuses.js'
import { excerpt, oneLine, shorten } from '../sources/fields.js'
import { DAY_MS, RECENT_MS } from '../times.js'

/** Changes come in bursts, as when a hundred tasks are sent. */
const GATHER_MS = 100
/** Some needs open or close only because time has passed. */
const RECHECK_MS = 30_000
const MAX_TASK_NEEDS = 100
const SUMMARY_CHARS = 140
const QUESTION_CHARS = 1000

/**
 * Raises the needs of agents and tasks. They are worked out afresh from what is stored, under keys that
 * name their causes, so neither a crash nor a reconnect can lose one or raise it twice.
 */
export class AgentNeeds {
  readonly #pending = new Set<string>()
  #gathering: NodeJS.Timeout | undefined
  #rechecking: NodeJS.Timeout | undefined

  constructor(
    private readonly gangway: Gangway,
    private readonly roster: Roster,
    private readonly tasks: Tasks,
    private readonly overdueMs: number,
    private readonly log: FastifyBaseLogger,
  ) {}

  start(): void {
    const recheck = () => this.roster.computersSeen().forEach((each) => this.recheck(each))
    this.#rechecking = setInterval(recheck, Math.min(RECHECK_MS, this.overdueMs))
    this.tasks.on('change', (computers) => computers.forEach((each) => this.recheck(each)))
    recheck()
  }

  stop(): void {
    clearInterval(this.#rechecking)
    clearTimeout(this.#gathering)
    this.#rechecking = undefined
  }

  recheck(computer: string): void {
    if (!this.#rechecking) return
    this.#pending.add(computer)
    this.#gathering ??= setTimeout(() => this.flush(), GATHER_MS)
  }

  /** Does at once what `recheck` has put off. */
  flush(): void {
    clearTimeout(this.#gathering)
    this.#gathering = undefined
    for (const computer of this.#pending) {
      this.#pending.delete(computer)
      try {
        this.gangway.needs.sync(computer, '', [
          ...this.#ofTasks(computer),
          ...this.#ofAgents(computer),
        ])
      } catch (error) {
        this.log.warn({ err: error, computer }, 'needs could not be stored')
      }
    }
  }

  #ofTasks(computer: string): NewNeed[] {
    const silent = this.tasks.silentSince(
      computer,
      later(new Date().toISOString(), -this.overdueMs),
    )
    const replied = this.tasks.troubledReplies(computer, MAX_TASK_NEEDS)
    return [...replied.map(ofReply), ...silent.map(ofSilence)]
  }

  #ofAgents(computer: string): NewNeed[] {
    return this.roster.sources.flatMap((source) =>
      [...this.roster.statuses.of(computer, source.name)].flatMap(([id, status]) => {
        const { question } = status
        // A task sent since then is the answer. A task's own question is the same question, said twice.
        const isAnswered =
          question && this.tasks.isInTouch({ computer, agentId: id }, question.time)
        const agent = nameOf({ id, name: status.name })
        const about = { computer, agent, agentId: id, audience: { tool: 'agent_transcript' } }
        return ofStatus(agent, isAnswered ? { ...status, question: undefined } : status).map(
          (need) => ({ ...need, ...about, key: `agent/${source.name}/${id}/${need.key}` }),
        )
      }),
    )
  }
}

function ofStatus(agent: string, { question, error, failing, lastActiveAt, running }: Status) {
  const needs: Pick<
    NewNeed,
    'key' | 'kind' | 'summary' | 'since' | 'expiresAt' | 'question' | 'guessed'
  >[] = []
  const isWithin = (ms: number, time = lastActiveAt) => Date.now() - Date.parse(time ?? '') < ms
  if (question && isWithin(RECENT_MS, question.time)) {
    needs.push({
      key: `question/${digest(question.text)}`,
      kind: 'question',
      summary: `${agent} asks: ${lastSentence(question.text)}`,
      since: question.time,
      expiresAt: later(question.time, RECENT_MS),
      question: question.text,
      guessed: true,
    })
  }
  if (error && isWithin(DAY_MS, error.time)) {
    const since = error.time ?? lastActiveAt
    needs.push({
      key: `error/${digest(`${error.time ?? ''} ${error.text}`)}`,
      kind: 'failed',
      summary: `${agent} stopped: ${excerpt(error.text, SUMMARY_CHARS)}`,
      since,
      expiresAt: since && later(since, DAY_MS),
    })
  }
  if (failing && running !== false && isWithin(DAY_MS, failing.time)) {
    const command = excerpt(failing.command, SUMMARY_CHARS)
    needs.push({
      key: `failing/${digest(failing.command)}`,
      kind: 'stuck',
      summary: `${agent} has had one command fail at least ${failing.count} times in a row: ${command}`,
      since: failing.since,
    })
  }
  return needs
}

function ofReply(task: Task): NewNeed {
  const { agent, taskId, status, replyNumber } = task
  const [reply, since] = [task.reply ?? '', task.repliedAt ?? undefined]
  const said = excerpt(reply, SUMMARY_CHARS)
  const need = { ...aboutTask(task, `${status}/${replyNumber}`), since }
  if (status === 'question') {
    const question = shorten(reply, QUESTION_CHARS)
    return { ...need, kind: 'question', summary: `${agent} asks: ${lastSentence(reply)}`, question }
  }
  const what = status === 'failed' ? 'failed' : 'gave no clear status for'
  const summary = `${agent} ${what} the task ${taskId}${said && `: ${said}`}`
  return { ...need, kind: 'failed', summary, expiresAt: since && later(since, DAY_MS) }
}

function ofSilence(task: Task): NewNeed {
  const { agent, status, text, sentAt, repliedAt } = task
  const what = status === 'queued' ? 'has not received' : 'has not answered'
  const summary = `${agent} ${what} the task ${task.taskId}: ${excerpt(text ?? '', SUMMARY_CHARS)}`
  const since = repliedAt ?? sentAt ?? undefined
  return { ...aboutTask(task, 'overdue'), kind: 'stuck', summary, since }
}

function aboutTask({ id, computer, agent, agentId, taskId }: Task, cause: string) {
  const audience = { tool: 'agent_replies' }
  return { key: `task/${id}/${cause}`, computer, agent, agentId, taskId, audience }
}

/** The whole of a short message. Of a long one, the last sentence that asks something. */
function lastSentence(text: string): string {
  const line = oneLine(text, Infinity)
  if (line.length <= SUMMARY_CHARS) return line
  const asking = line.split(/(?<=[.!?]) /).findLast((sentence) => /[?？؟]/.test(sentence))
  return excerpt(asking ?? line, SUMMARY_CHARS)
}

function later(time: string, ms: number): string {
  return new Date(Date.parse(time) + ms).toISOString()
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 16)
}
