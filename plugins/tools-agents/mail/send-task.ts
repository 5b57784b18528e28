import {
  defineTool,
  GangwayError,
  Type,
  type Caller,
  type Tool,
  type ToolContext,
} from 'gangway-mcp/plugin'
import { AgentName } from '../arguments.js'
import { normalise } from '../roster/match.js'
import { nameOf, type Located } from '../roster/roster.js'
import { Cancellation, describeCancellation, requireOwnTask } from './cancel-task.js'
import type { RingOutcome } from './doorbells.js'
import { newTaskId, requireFolderName, TaskId } from './mailbox.js'
import type { Mail } from './mail.js'
import { RINGS, senderLine, STATUSES, type Task } from './tasks.js'

const MAX_TASK_CHARS = 200_000
const MAX_QUEUED = 2000

interface Request {
  task: string
  taskId?: string
  replyTo?: string
  replaces?: string
}

export function sendTask(mail: Mail): Tool {
  return defineTool({
    name: 'send_task',
    title: 'Send an agent a task',
    description:
      'Puts a task in an agent’s inbox and rings its doorbell, which wakes a sleeping computer. ' +
      'If the computer is away the task is queued, never lost. Hear back with agent_replies. ' +
      'Each agent gets a taskId only once, so reuse it to retry. To answer a question, set replyTo to its taskId. ' +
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
    async run({ agent, ...request }, context) {
      const { computers, caller } = context
      const found = await mail.roster.find(agent, { computers, exact: true })
      const { computer } = found
      const accepted = mail.tasks.transaction(() => accept(mail, found, request, caller))

      const isAway = found.seenAt !== undefined
      const delivered = await mail.deliverNow(computer, isAway ? 1 : undefined)
      const rang = await ring(mail, accepted.task, delivered && computer.online)
      const task = mail.tasks.reload(accepted.task)
      if (task.folder !== null) mail.expectReplies(computer, task.folder)

      const notes = [
        accepted.duplicate && 'This taskId had been sent already, and is not delivered again.',
        task.status === 'queued' && whyQueued(task),
        rang.note ?? (rang.doorbell === 'none' && noDoorbell(mail, found)),
        !isSetUp(mail, task) && notSetUp(found, context),
      ]
      const replaced = task.replaces === null ? undefined : mail.tasks.find(task, task.replaces)
      return {
        taskId: task.taskId,
        status: task.status,
        doorbell: rang.doorbell,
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
  { agent, computer }: Located,
  { task: text, taskId = newTaskId(), replyTo, replaces }: Request,
  caller: Caller,
): { task: Task; duplicate?: true } {
  const { tasks, doorbells } = mail
  requireFolderName(agent.id)
  if (text.trim() === '') throw invalid('task is blank.', 'Say what the agent should do.')
  const address = { computer: computer.name, agentId: agent.id }
  const doorbell = doorbells.has(agent.id) ? null : 'none'

  const earlier = tasks.find(address, taskId)
  if (earlier) {
    // The database keeps text as UTF-8, which has no half characters.
    if (earlier.text === null || !Buffer.from(earlier.text).equals(Buffer.from(text))) {
      const problem = `taskId "${taskId}" already stands for something else, so this was not sent.`
      throw invalid(problem, 'Choose another, or leave it out.')
    }
    const isWaiting = earlier.status === 'queued' || earlier.status === 'pending'
    const neverRang = earlier.doorbell === 'failed' || earlier.doorbell === 'none'
    if (isWaiting && neverRang) tasks.update(earlier, { doorbell, ringNote: null })
    return { task: earlier, duplicate: true }
  }

  if (tasks.queued(computer.name).length >= MAX_QUEUED) {
    const problem = `${MAX_QUEUED} tasks are already queued for "${computer.name}", so this one was not.`
    throw new GangwayError('RATE_LIMITED', problem, 'Call status to see what holds them up.')
  }
  const named = (key: string, id: string | null | undefined) => {
    const task = id ? tasks.find(address, id) : undefined
    if (task || !id) return task
    const problem = `${key} names no task of ${nameOf(agent)}'s, so nothing was sent.`
    throw new GangwayError('NOT_FOUND', problem, 'Take the taskId from agent_replies.')
  }
  const replaced = named('replaces', replaces)
  if (replaced) {
    requireOwnTask(replaced, caller)
    mail.cancel(replaced)
  }
  // The correction of an answer answers the same question.
  const answered = named('replyTo', replyTo ?? replaced?.replyTo)
  for (const each of [answered, replaced]) if (each) tasks.update(each, { followUp: taskId })
  const content = {
    text,
    sender: senderLine(caller),
    sentAt: new Date().toISOString(),
    replyTo: answered?.taskId ?? null,
    replaces: replaced?.taskId ?? null,
  }
  const to = { ...address, agent: nameOf(agent) }
  return { task: tasks.add({ ...to, ...content, taskId, status: 'queued', doorbell }) }
}

/** A run spends the owner's usage, so there is no ring while an awake agent would find nothing. */
async function ring(
  { tasks, doorbells }: Mail,
  task: Task,
  isAwake: boolean,
): Promise<RingOutcome> {
  const { status, doorbell } = tasks.reload(task)
  if (!isAwake || status !== 'queued' || doorbell !== null) return doorbells.ring(task)
  return { doorbell: 'none', note: 'The doorbell will be rung then.' }
}

function noDoorbell({ doorbells }: Mail, { agent }: Located): string {
  const isShared = doorbells
    .unmatched()
    .some(({ label }) => normalise(label) === normalise(nameOf(agent)))
  return isShared
    ? `Several agents have this name, so its doorbell was not rung. In the config, name it by id: ${agent.id}.`
    : 'It has no doorbell, so it will see the task only when it next looks in its inbox.'
}

function notSetUp({ agent }: Located, context: ToolContext): string {
  const isSession = !agent.standing && !agent.members
  const problem = isSession
    ? `${nameOf(agent)} is a terminal session with no mailbox set up, so it will not see this task.`
    : `${nameOf(agent)} has not been set up for this mailbox, so it may never look.`
  if (isSession && context.mayCall('send_message'))
    return `${problem} Use send_message with its paneId from overview.`
  return context.mayCall('agent_mail_setup') ? `${problem} Call agent_mail_setup.` : problem
}

function isSetUp({ tasks }: Mail, task: Task): boolean {
  const folder = tasks.setUpFolder(task)
  return folder !== undefined && folder === (task.folder ?? folder)
}

function invalid(problem: string, fix: string): GangwayError {
  return new GangwayError('INVALID_ARGUMENTS', problem, fix)
}
