import { setTimeout as sleep } from 'node:timers/promises'
import type { FastifyInstance } from 'fastify'
import {
  askingSentence,
  lastSentence,
  later,
  maskedExcerpt,
  RECENT_MS,
  SUMMARY_CHARS,
} from 'gangway-mcp/agents'
import { Loop } from 'gangway-mcp/loop'
import { cutText, type Mask, type NewNeed } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import type { Address, Task } from './task.js'
import type { Tasks } from './tasks.js'

/** Changes come in bursts, as when a hundred tasks are sent. */
const GATHER_MS = 100
/** Some needs open or close only because time has passed. */
const RECHECK_MS = 30_000
export const MAX_TASK_NEEDS = 1000
/** A Bot may put one question both in its chat and in a reply, up to this far apart. */
const REPEAT_MS = 10 * 60_000
const QUESTION_CHARS = 1000

/**
 * Raises the needs of tasks. They are worked out afresh from what is stored, under keys that
 * name their causes, so neither a crash nor a reconnect can lose one or raise it twice. One that is left
 * out is forgotten, along with its dismissal, so ages go by `cutoff`.
 */
export class TaskNeeds {
  /** The computers on which more replies wait than may be needs. */
  readonly crowded = new Set<string>()
  readonly #pending = new Set<string>()
  readonly #recheckAgents
  #computers: readonly string[] = []
  readonly #gathering = new Loop({
    run: async (signal) => {
      await sleep(GATHER_MS, undefined, { signal })
      this.#syncPending()
    },
    onError: (error) => this.#report(error),
  })
  readonly #rechecking = new Loop({
    run: () => {
      for (const computer of this.#computers) this.#recheck(computer)
      return Math.min(RECHECK_MS, this.overdueMs)
    },
  })

  constructor(
    private readonly app: FastifyInstance,
    private readonly tasks: Tasks,
    private readonly overdueMs: number,
  ) {
    this.#recheckAgents = app.agents.addAnswerer((bot, question) => this.#isCovered(bot, question))
    app.gangway.onLoaded(({ computers }) => (this.#computers = computers))
    app.addHook('onListen', async () => {
      tasks.on('change', (computers) => computers.forEach((each) => this.#recheck(each)))
      void this.#gathering.start()
      void this.#rechecking.start()
    })
    app.addHook('onClose', async () => {
      await Promise.all([this.#gathering.stop(), this.#rechecking.stop()])
    })
  }

  #recheck(computer: string): void {
    this.#pending.add(computer)
    this.#gathering.wake()
  }

  /** Does at once what has been put off. */
  flush(): void {
    try {
      this.#syncPending()
    } catch (error) {
      this.#report(error)
    }
  }

  #syncPending(): void {
    for (const computer of this.#pending) {
      this.#recheckAgents(computer)
      this.app.gangway.needs.sync(computer, '', this.#ofTasks(computer))
      this.#pending.delete(computer)
    }
  }

  #report(error: unknown): void {
    this.app.log.warn({ err: error }, 'needs could not be stored')
  }

  #ofTasks(computer: string): NewNeed[] {
    const silent = this.tasks.silentSince(
      computer,
      later(new Date().toISOString(), -this.overdueMs),
    )
    const replied = this.tasks.troubledReplies(computer, MAX_TASK_NEEDS + 1, this.app.gangway)
    if (replied.length > MAX_TASK_NEEDS) this.crowded.add(computer)
    else this.crowded.delete(computer)
    const { mask } = this.app.gangway
    return [
      ...replied.slice(0, MAX_TASK_NEEDS).map((task) => ofReply(task, mask)),
      ...silent.map((task) => ofSilence(task, mask)),
    ]
  }

  /** Whether a task answers a Bot's question, or a task's reply asks it too and so has the need. */
  #isCovered(bot: Address, { text, time }: { text: string; time: string }): boolean {
    if (this.tasks.answers(bot, time)) return true
    const asked = askingSentence(text)
    return this.tasks
      .questionsBetween(bot, later(time, -REPEAT_MS), later(time, REPEAT_MS))
      .some(({ reply }) => askingSentence(reply ?? '') === asked)
  }
}

function ofReply(task: Task, mask: Mask): NewNeed {
  const { agent, taskId, status, replyNumber } = task
  const [reply, since] = [task.reply ?? '', task.repliedAt ?? undefined]
  const said = maskedExcerpt(reply, SUMMARY_CHARS, mask)
  const need = { ...aboutTask(task, `${status}/${replyNumber}`), since }
  if (status === 'question') {
    const question = cutText(reply, QUESTION_CHARS)
    const cut = reply.length > QUESTION_CHARS || undefined
    const summary = `${agent} asks: ${lastSentence(reply, mask)}`
    const guess = { guessed: true, expiresAt: since && later(since, RECENT_MS) }
    return { ...need, kind: 'question', summary, question, cut, ...(task.guessed ? guess : {}) }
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
