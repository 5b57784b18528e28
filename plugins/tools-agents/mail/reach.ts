// Whether an agent would ever see a task. What cannot arrive is refused.

import { join } from 'node:path'
import { normalise, type KnownAgent } from 'gangway-mcp/agents'
import { escapeGlob, GangwayError, toolAdvice, type ToolContext } from 'gangway-mcp/plugin'
import { mailboxAt } from './mailbox.js'
import type { Mail } from './mail.js'
import { MAILBOX_SOURCE } from './options.js'
import type { Task } from './task.js'

/** Throws `NO_MAILBOX` unless there is a sign that the agent looks in its inbox. */
export async function requireMailbox(mail: Mail, found: KnownAgent): Promise<void> {
  if (knownToLook(mail, [found]).length > 0 || (await learnFromFolders(mail, found))) return
  const { listed } = found
  const isSession = !listed?.standing && !listed?.members
  throw isSession ? refuseSession(found) : refuseBot(mail, found)
}

/** Those of these agents that are known to look in their inboxes. */
export function knownToLook(
  { tasks, doorbells }: Mail,
  agents: readonly KnownAgent[],
): KnownAgent[] {
  const rung = new Set(doorbells.among(agents).map(({ id }) => id))
  return [...new Set(agents.map(({ computer }) => computer.name))].flatMap((computer) => {
    const its = agents.filter((each) => each.computer.name === computer)
    const acquainted = new Set(
      tasks.acquainted(
        computer,
        its.map(({ id }) => id),
      ),
    )
    return its.filter(
      ({ id, source }) => source === MAILBOX_SOURCE || rung.has(id) || acquainted.has(id),
    )
  })
}

/** Why a task that was accepted may still go unseen. */
export function doubtsAbout({ tasks }: Mail, task: Task, context: ToolContext): string | undefined {
  const folder = tasks.setUpFolder(task)
  const isSetUp = folder === undefined ? tasks.hasReplied(task) : folder === (task.folder ?? folder)
  if (isSetUp) return undefined
  const doubt = `${task.agent} has not been set up for this mailbox, so it may never look.`
  return context.mayCall('agent_mail_setup') ? `${doubt} Call agent_mail_setup.` : doubt
}

export function whyNoDoorbell(mail: Mail, found: KnownAgent): string {
  return (
    sharedDoorbell(mail, found) ??
    'It has no doorbell, so it will see the task only when it next looks in its inbox.'
  )
}

/**
 * An agent may have been told of its mailbox by hand, or by a gateway with another database. Only it
 * puts files in `done` and `outbox`. That is recorded, so that it is known while the computer sleeps.
 */
async function learnFromFolders({ dirs, tasks }: Mail, { id, computer, seenAt }: KnownAgent) {
  if (seenAt !== undefined) return false
  const folder = join(await dirs.on(computer), id)
  const { done, outbox } = mailboxAt(folder)
  const files = await computer.files.scan([done, outbox].map((each) => `${escapeGlob(each)}/*`))
  if (files.length === 0) return false
  tasks.recordSetUp({ computer: computer.name, agentId: id }, folder)
  return true
}

function refuseSession({ name, paneId, actions }: KnownAgent) {
  const problem = `${name} is a terminal session, which does not look for tasks, so nothing was sent.`
  const byHand = 'The owner can type in its own terminal.'
  const fix = paneId
    ? toolAdvice('send_message', `Use send_message with the paneId ${paneId}.`, byHand)
    : actions.includes('message')
      ? toolAdvice('send_message', 'Use send_message with its name.', byHand)
      : [byHand, toolAdvice('send_message', 'Once its may has message, use send_message.')]
  return new GangwayError('NO_MAILBOX', problem, fix)
}

function refuseBot(mail: Mail, found: KnownAgent) {
  const problem = `${found.name} has no mailbox set up, so it would never see this task, and nothing was sent.`
  const fixes = [
    'The owner can write to it in its own app.',
    toolAdvice(
      'agent_mail_setup',
      'To send it tasks, call agent_mail_setup and give it the instruction that comes back.',
    ),
    sharedDoorbell(mail, found) ?? '',
  ]
  return new GangwayError('NO_MAILBOX', problem, fixes)
}

function sharedDoorbell({ doorbells }: Mail, agent: KnownAgent): string | undefined {
  const name = normalise(agent.name)
  if (!doorbells.unmatched().some(({ label }) => normalise(label) === name)) return undefined
  return `Several agents have this name, so its doorbell was not rung. In the config, name it by id: ${agent.id}.`
}
