import type { KnownAgent } from 'gangway-mcp/agents'
import { defineTool, GangwayError, Type } from 'gangway-mcp/plugin'
import type { Caller, Gangway, Need } from 'gangway-mcp/plugin'
import { AgentName } from '../arguments.js'
import { Cancellation, describeCancellation, requireOwnTask } from './cancel-task.js'
import { newTaskId, requireFolderName, TaskId } from './mailbox.js'
import type { Mail } from './mail.js'
import { doubtsAbout, requireMailbox, whyNoDoorbell } from './reach.js'
import { isUnanswered, RINGS, senderLine, STATUSES, type Address, type Task } from './task.js'

const MAX_TASK_CHARS = 200_000
const MAX_QUEUED = 2000

interface Request {
  task: string
  taskId: string
  replyTo?: string
  replaces?: string
}

export function sendTask(mail: Mail, gangway: Gangway) {
  return defineTool({
    name: 'send_task',
    title: 'Send an agent a task',
    description:
      'Puts a task in an agent’s inbox and rings its doorbell, which wakes a sleeping computer. ' +
      'If the computer is away the task is queued, never lost. Hear back with agent_replies. ' +
      'Each agent gets a taskId only once, so reuse it to retry. To answer a question, set replyTo to its taskId or its need’s id. ' +
      'To correct a task, set replaces, which withdraws it first.',
    effect: 'message',
    allComputers: true,
    input: Type.Object({
      agent: AgentName,
      task: Type.String({ minLength: 1, maxLength: MAX_TASK_CHARS }),
      taskId: Type.Optional(TaskId),
      replyTo: Type.Optional(TaskId),
      replaces: Type.Optional(TaskId),
    }),
    output: Type.Object({
      taskId: Type.String(),
      status: Type.Enum(STATUSES),
      doorbell: Type.Enum(RINGS),
      agent: Type.String(),
      agentId: Type.String(),
      computer: Type.String(),
      duplicate: Type.Optional(Type.Boolean({ description: 'It had been sent already.' })),
      replaced: Type.Optional(Cancellation),
      note: Type.Optional(Type.String()),
    }),
    async run({ agent, taskId = newTaskId(), ...request }, context) {
      const { caller } = context
      const found = await mail.agents.find(agent, { ...context, exact: true })
      const { computer } = found
      requireFolderName(found.id)
      if (request.task.trim() === '')
        throw invalid('task is blank.', 'Say what the agent should do.')
      // A repeat is answered, though its task may be from before such agents were refused.
      if (!mail.tasks.find(addressOf(found), taskId)) await requireMailbox(mail, found)
      const openNeeds = () => gangway.needs.list(caller)
      const accepted = mail.tasks.transaction(() =>
        accept(mail, found, { ...request, taskId }, caller, openNeeds),
      )

      const isAway = found.seenAt !== undefined
      const delivered = await mail.deliverNow(computer, isAway ? 1 : undefined)
      await mail.rings.ringNow(mail.tasks.reload(accepted.task), { isStranded: !delivered })
      const task = mail.tasks.reload(accepted.task)
      if (task.folder !== null) mail.expectReplies(computer, task.folder)

      const { doorbell } = mail.rings.lastOutcome(task)
      const notes = [
        accepted.duplicate && 'This taskId had been sent already, and is not delivered again.',
        task.status === 'queued' && whyQueued(task),
        doorbell === null &&
          isUnanswered(task) &&
          'The doorbell will be rung as soon as it can be.',
        doorbell === 'none' && !mail.doorbells.has(task.agentId) && whyNoDoorbell(mail, found),
        mail.rings.noteOn(task),
        doubtsAbout(mail, task, context),
      ]
      const replaced = task.replaces === null ? undefined : mail.tasks.find(task, task.replaces)
      return {
        taskId: task.taskId,
        status: task.status,
        doorbell: doorbell ?? 'none',
        agent: task.agent,
        agentId: task.agentId,
        computer: computer.name,
        duplicate: accepted.duplicate,
        replaced: replaced && describeCancellation(replaced),
        note: notes.filter(Boolean).join(' ') || undefined,
      }
    },
  })
}

export function whyQueued({ problem }: Task): string {
  const reason = problem ?? 'Its computer has not answered.'
  return `${reason} The task is kept on the gateway, and will be delivered as soon as it can be.`
}

/** Stores a task, or finds it stored. From here on it cannot be lost. */
function accept(
  mail: Mail,
  found: KnownAgent,
  { task: text, taskId, replyTo, replaces }: Request,
  caller: Caller,
  openNeeds: () => Need[],
): { task: Task; duplicate?: true } {
  const { tasks, doorbells } = mail
  const address = addressOf(found)
  const doorbell = doorbells.has(address.agentId) ? null : 'none'

  const earlier = tasks.find(address, taskId)
  if (earlier) {
    // The database keeps text as UTF-8, which has no half characters.
    if (earlier.text === null || !Buffer.from(earlier.text).equals(Buffer.from(text))) {
      const problem = `taskId "${taskId}" already stands for something else, so this was not sent.`
      throw invalid(problem, 'Choose another, or leave it out.')
    }
    // The agent may have been given a doorbell since.
    if (isUnanswered(earlier) && earlier.doorbell === 'none') tasks.update(earlier, { doorbell })
    return { task: earlier, duplicate: true }
  }

  if (tasks.queued(address.computer).length >= MAX_QUEUED) {
    const problem = `${MAX_QUEUED} tasks are already queued for "${address.computer}", so this one was not.`
    throw new GangwayError('RATE_LIMITED', problem, 'Call status to see what holds them up.')
  }
  const replaced = replaces === undefined ? undefined : tasks.find(address, replaces)
  if (replaces !== undefined && !replaced) {
    const problem = `replaces names no task of ${found.name}'s, so nothing was sent.`
    throw new GangwayError('NOT_FOUND', problem, 'Take the taskId from agent_replies.')
  }
  if (replaced) {
    requireOwnTask(replaced, caller)
    mail.cancel(replaced)
  }
  // The correction of an answer answers the same question.
  const subject = replyTo === undefined ? replaced : subjectOf(mail, found, replyTo, openNeeds)
  const answered = subject?.replyTo ? tasks.find(address, subject.replyTo) : undefined
  for (const each of [answered, replaced]) if (each) tasks.update(each, { followUp: taskId })
  const content = {
    text,
    sender: senderLine(caller),
    sentAt: new Date().toISOString(),
    replyTo: answered?.taskId ?? null,
    askedAt: subject?.askedAt ?? null,
    question: subject?.question ?? null,
    replaces: replaced?.taskId ?? null,
  }
  const to = { ...address, agent: found.name }
  return { task: tasks.add({ ...to, ...content, taskId, status: 'queued', doorbell }) }
}

/** What `replyTo` names: one of the agent's tasks, or an open need about a task or a question of its own. */
function subjectOf(
  { tasks }: Mail,
  found: KnownAgent,
  replyTo: string,
  openNeeds: () => Need[],
): Partial<Pick<Task, 'replyTo' | 'askedAt' | 'question'>> {
  const { computer, agentId } = addressOf(found)
  if (tasks.find({ computer, agentId }, replyTo)) return { replyTo }
  const need = openNeeds().find(
    (each) => each.id === replyTo && each.computer === computer && each.agentId === agentId,
  )
  if (need?.taskId !== undefined) return { replyTo: need.taskId }
  const asked = found.log?.question
  if (asked && need?.askedAt === asked.time) return { askedAt: asked.time, question: asked.text }
  throw new GangwayError(
    'NOT_FOUND',
    `replyTo names no task or open question of ${found.name}'s, so nothing was sent.`,
    'Take a taskId from agent_replies, or a need’s id from overview.',
  )
}

function addressOf({ id, computer }: KnownAgent): Address {
  return { computer: computer.name, agentId: id }
}

function invalid(problem: string, fix: string): GangwayError {
  return new GangwayError('INVALID_ARGUMENTS', problem, fix)
}
