import type { FastifyInstance } from 'fastify'
import { listed, type KnownAgent, type May } from 'gangway-mcp/agents'
import type { Check, Static, ToolContext } from 'gangway-mcp/plugin'
import { agentReplies } from './agent-replies.js'
import { cancelTask } from './cancel-task.js'
import { agentMailSetup } from './mail-setup.js'
import { checkComputers, type MailOptions } from './options.js'
import { Mail } from './mail.js'
import { TaskNeeds } from './needs.js'
import { knownToLook } from './reach.js'
import { sendTask } from './send-task.js'
import { MIGRATIONS } from './tables.js'
import type { OpenCount } from './tasks.js'

/** What a caller can do with each of some agents: steer it, or send it tasks. */
export type MayOf = (
  agents: readonly KnownAgent[],
  viewer: Pick<ToolContext, 'mayCall'>,
) => (agent: KnownAgent) => Static<typeof May>

/** Registers the mail's checks and background work. Its tools come back with its tasks and their needs. */
export function addMail(app: FastifyInstance, options: MailOptions) {
  const { gangway } = app
  const db = gangway.migrate('tools-agents/mail', MIGRATIONS)
  const mail = new Mail(app, options, db)
  const needs = new TaskNeeds(app, mail.tasks, options.overdueMs)

  gangway.onConnect((computer) => mail.deliver(computer))
  gangway.whileLinked((computer, linked) => mail.serve(computer, linked))
  gangway.addCheck(({ name, online }) =>
    checkTasks(mail, name, online && !gangway.paused, options.overdueMs),
  )
  gangway.addGatewayCheck(() => [...checkDoorbells(mail), ...checkRings(mail)])
  gangway.addOfflineAdvice((computer) => adviseWaking(mail, computer))
  app.addHook('onReady', async () => checkComputers(gangway, options.mailboxes))

  const tools = [
    sendTask(mail, gangway),
    cancelTask(mail),
    agentReplies(mail),
    agentMailSetup(mail),
  ]
  const may: MayOf = (agents, viewer) => {
    const withMail = new Set(viewer.mayCall('send_task') ? knownToLook(mail, agents) : [])
    return (agent) => [
      ...app.agents.may(agent, viewer),
      ...(withMail.has(agent) ? (['task'] as const) : []),
    ]
  }
  return { tools, tasks: mail.tasks, needs, may }
}

/** It reads only the database, so it also reports while the computer is away. */
function checkTasks(
  { tasks }: Mail,
  computer: string,
  isDelivering: boolean,
  overdueMs: number,
): Check[] {
  const name = 'tasks'
  const open = tasks.countOpen(computer)
  const blocked = open.find(({ status, problem }) => isDelivering && status === 'queued' && problem)
  if (blocked) {
    const detail = `Tasks for ${blocked.agent} cannot be delivered. ${blocked.problem ?? ''}`
    const fix = 'Free some space, or mend the folder or its mode. Delivery is retried by itself.'
    return [{ name, ok: false, detail, fix }]
  }
  const waitedMs = ({ sentAt }: OpenCount) => Date.now() - Date.parse(sentAt ?? '')
  const overdue = open
    .filter(({ status }) => status !== 'question' && status !== 'unclear')
    .filter((each) => waitedMs(each) > overdueMs)
    .map((each) => {
      const hours = Math.floor(waitedMs(each) / 3_600_000)
      return `${each.taskId} for ${each.agent} (${each.status}, sent ${hours} h ago)`
    })
  if (overdue.length === 0) return []
  const fix =
    'Check that the agent has the instruction from agent_mail_setup and a doorbell, or ask it in its app to look in its inbox.'
  return [{ name, ok: false, optional: true, detail: `Waiting long: ${listed(overdue)}.`, fix }]
}

function checkDoorbells({ doorbells, agents }: Mail): Check[] {
  if (agents.listed().length === 0) return []
  return doorbells.unmatched().map(({ label, agents }) => ({
    name: 'doorbells',
    ok: false,
    // Its agent may be on a computer that has not connected yet.
    optional: agents.length === 0,
    detail: `The doorbell "${label}" is never rung: ${agents.length || 'no'} agents have that name.`,
    fix: 'Under doorbells in the config, use the agent’s id from list_agents.',
  }))
}

/** One line for each agent whose unanswered tasks have had no sure ring. */
function checkRings({ tasks, rings }: Mail): Check[] {
  const troubled = tasks
    .unrung()
    .map((task) => ({ ...task, ...rings.lastOutcome(task) }))
    .filter(({ doorbell }) => doorbell !== null)
  const newest = new Map(troubled.map((task) => [task.agentId, task]))
  return [...newest.values()].map(({ agentId, agent, doorbell, ringNote }) => {
    const waiting = troubled.filter((task) => task.agentId === agentId).map(({ taskId }) => taskId)
    const mayHaveRung = doorbell === 'unknown'
    return {
      name: 'doorbells',
      ok: false,
      optional: mayHaveRung,
      detail: `${agent} may not know of ${listed(waiting)}. ${ringNote ?? ''}`,
      fix: mayHaveRung
        ? 'If it does not answer, ask it in its app to look in its inbox.'
        : 'Check its routine, and its url and key under doorbells in the config. It is tried again by itself.',
    }
  })
}

function adviseWaking({ doorbells, agents }: Mail, computer: string): string | undefined {
  const wakeable = doorbells.among(agents.listed(computer)).map(({ name, id }) => name ?? id)
  if (wakeable.length === 0) return undefined
  return `Sending a task with send_task to a Bot that has a doorbell wakes the computer: ${listed(wakeable)}.`
}
