// Whether an agent would ever see a task. What cannot arrive is refused.

import { join } from 'node:path'
import { escapeGlob, GangwayError, type ToolContext } from 'gangway-mcp/plugin'
import { normalise } from '../roster/match.js'
import { nameOf, type Located } from '../roster/roster.js'
import { mailboxAt } from './mailbox.js'
import type { Mail } from './mail.js'
import { MAILBOX_SOURCE } from './options.js'
import type { Task } from './task.js'

/** Throws `NO_MAILBOX` unless there is a sign that the agent looks in its inbox. */
export async function requireMailbox(
  mail: Mail,
  found: Located,
  context: ToolContext,
): Promise<void> {
  const { agent, source, computer } = found
  const address = { computer: computer.name, agentId: agent.id }
  const isKnownToLook =
    mail.tasks.setUpFolder(address) !== undefined ||
    source.name === MAILBOX_SOURCE ||
    mail.doorbells.has(agent.id) ||
    mail.tasks.hasReplied(address)
  if (isKnownToLook || (await learnFromFolders(mail, found))) return
  const isSession = !agent.standing && !agent.members
  throw isSession ? refuseSession(mail, found, context) : refuseBot(mail, found)
}

/** Why a task that was accepted may still go unseen. */
export function doubtsAbout({ tasks }: Mail, task: Task, context: ToolContext): string | undefined {
  const folder = tasks.setUpFolder(task)
  const isSetUp = folder === undefined ? tasks.hasReplied(task) : folder === (task.folder ?? folder)
  if (isSetUp) return undefined
  const doubt = `${task.agent} has not been set up for this mailbox, so it may never look.`
  return context.mayCall('agent_mail_setup') ? `${doubt} Call agent_mail_setup.` : doubt
}

export function whyNoDoorbell(mail: Mail, found: Located): string {
  return (
    sharedDoorbell(mail, found) ??
    'It has no doorbell, so it will see the task only when it next looks in its inbox.'
  )
}

/**
 * An agent may have been told of its mailbox by hand, or by a gateway with another database. Only it
 * puts files in `done` and `outbox`. That is recorded, so that it is known while the computer sleeps.
 */
async function learnFromFolders({ dirs, tasks }: Mail, { agent, computer, seenAt }: Located) {
  if (seenAt !== undefined) return false
  const folder = join(await dirs.on(computer), agent.id)
  const { done, outbox } = mailboxAt(folder)
  const files = await computer.files.scan([done, outbox].map((each) => `${escapeGlob(each)}/*`))
  if (files.length === 0) return false
  tasks.recordSetUp({ computer: computer.name, agentId: agent.id }, folder)
  return true
}

function refuseSession({ roster }: Mail, { agent, computer }: Located, context: ToolContext) {
  const pane = roster.panes(computer.name, context).bySession.get(agent.id)
  const problem = `${nameOf(agent)} is a terminal session, which does not look for tasks, so nothing was sent.`
  const fix = pane
    ? `Use send_message with the paneId ${pane.paneId}.`
    : 'The owner can type in its own terminal. If it is in tmux, use send_message with its paneId from overview.'
  return new GangwayError('NO_MAILBOX', problem, fix)
}

function refuseBot(mail: Mail, found: Located) {
  const problem = `${nameOf(found.agent)} has no mailbox set up, so it would never see this task, and nothing was sent.`
  const fixes = [
    'The owner can write to it in its own app.',
    'To send it tasks, call agent_mail_setup and give it the instruction that comes back.',
    sharedDoorbell(mail, found),
  ]
  return new GangwayError('NO_MAILBOX', problem, fixes.filter(Boolean).join(' '))
}

function sharedDoorbell({ doorbells }: Mail, { agent }: Located): string | undefined {
  const name = normalise(nameOf(agent))
  if (!doorbells.unmatched().some(({ label }) => normalise(label) === name)) return undefined
  return `Several agents have this name, so its doorbell was not rung. In the config, name it by id: ${agent.id}.`
}
