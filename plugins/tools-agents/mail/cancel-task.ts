import { listed } from 'gangway-mcp/agents'
import { defineTool, GangwayError, Type, type Caller } from 'gangway-mcp/plugin'
import { AgentName } from '../arguments.js'
import type { Mail } from './mail.js'
import { TaskId } from './mailbox.js'
import { STATUSES, wasSentBy, type Task } from './task.js'

export const Cancellation = Type.Object({
  taskId: Type.String(),
  status: Type.Enum(STATUSES),
  mayHaveStarted: Type.Boolean({ description: 'False only if it never reached the inbox.' }),
  note: Type.Optional(Type.String()),
})

export function cancelTask(mail: Mail) {
  return defineTool({
    name: 'cancel_task',
    title: 'Withdraw a task',
    description:
      'Withdraws a task that is queued or still in the inbox. It cannot stop work that has begun. ' +
      'To correct a task, use send_task with replaces.',
    effect: 'message',
    allComputers: true,
    whilePaused: () => true,
    input: Type.Object({ taskId: TaskId, agent: Type.Optional(AgentName) }),
    output: Type.Object({
      ...Cancellation.properties,
      agent: Type.String(),
      computer: Type.String(),
    }),
    async run({ taskId, agent }, { computers: allowed, caller, mayCall }) {
      const found =
        agent === undefined
          ? undefined
          : await mail.agents.find(agent, { computers: allowed, mayCall, exact: true })
      const computers = found ? [found.computer] : allowed
      const names = computers.map(({ name }) => name)
      const matches = mail.tasks.list({
        computers: names,
        agentId: found?.id,
        taskId,
        limit: 100,
      })
      const task = theOnly(taskId, matches)
      requireOwnTask(task, caller)

      mail.cancel(task)
      const computer = computers.find(({ name }) => name === task.computer)
      if (computer && mail.tasks.reload(task).withdrawing) await mail.deliverNow(computer)
      const outcome = describeCancellation(mail.tasks.reload(task))
      return { ...outcome, agent: task.agent, computer: task.computer }
    },
  })
}

export function requireOwnTask(task: Task, caller: Caller): void {
  if (caller.scope === 'control' || wasSentBy(task, caller.id)) return
  const problem = `"${task.taskId}" was sent by another caller, so nothing was done.`
  throw new GangwayError('FORBIDDEN', problem, 'Withdrawing it takes the control scope.')
}

export function describeCancellation(task: Task) {
  const { taskId, status, staged } = task
  const mayHaveStarted = status !== 'cancelled' || staged !== null
  return { taskId, status, mayHaveStarted, note: mayHaveStarted ? whyStarted(task) : undefined }
}

export function whyNotWithdrawn({ problem }: Task): string {
  const reason = problem ?? 'Its computer has not answered.'
  return `${reason} The task will be withdrawn as soon as it can be, if it is still in the inbox.`
}

function whyStarted(task: Task): string {
  if (task.status === 'cancelled') return 'It had been delivered, so the agent may have read it.'
  if (task.withdrawing) return whyNotWithdrawn(task)
  return task.status === 'pending'
    ? 'It was not withdrawn: the agent has taken it from the inbox.'
    : 'It was not withdrawn: the agent has replied. See agent_replies.'
}

function theOnly(taskId: string, matches: readonly Task[]): Task {
  const sent = matches.filter(({ sentAt }) => sentAt !== null)
  const [task, other] = sent
  if (!task) {
    const fix = 'Take the taskId from agent_replies.'
    throw new GangwayError('NOT_FOUND', `There is no task "${taskId}".`, fix)
  }
  if (!other) return task
  const agents = sent.map(({ agent, computer }) => `${agent} on ${computer}`)
  const problem = `"${taskId}" was sent to ${listed(agents)}, so nothing was done.`
  throw new GangwayError('AGENT_AMBIGUOUS', problem, 'Give agent, and computer if need be.')
}
