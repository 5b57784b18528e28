import { join } from 'node:path'
import { badCursor, type Agents, type KnownAgent, type Reach } from 'gangway-mcp/agents'
import { defineTool, takeWhatFits, Type } from 'gangway-mcp/plugin'
import { AgentName, Cursor } from '../arguments.js'
import { mailboxAt, makeMailbox, requireFolderName } from './mailbox.js'
import { POLLING_FALLBACK, standingInstruction, WEBHOOK_STEPS } from './instructions.js'
import type { Mail } from './mail.js'

/** An upper bound on the work of one call. Fewer than this fit in a result. */
const MAX_AT_ONCE = 50

export function agentMailSetup(mail: Mail) {
  return defineTool({
    name: 'agent_mail_setup',
    title: 'Set up agents’ mail',
    description:
      'Makes the mail folders for one agent, or for all Bots, so that send_task works. Safe to repeat. ' +
      'Returns the instruction that the owner must paste to each agent, and the steps to give it a doorbell.',
    effect: 'control',
    allComputers: true,
    input: Type.Object({ agent: Type.Optional(AgentName), cursor: Cursor }),
    output: Type.Object({
      agents: Type.Array(
        Type.Object({
          id: Type.String(),
          name: Type.String(),
          computer: Type.String(),
          inbox: Type.String(),
          outbox: Type.String(),
          done: Type.String(),
          instruction: Type.String(),
          hasDoorbell: Type.Boolean(),
        }),
      ),
      webhookSteps: Type.Array(Type.String()),
      fallback: Type.String(),
      computer: Type.Optional(Type.String()),
      nextCursor: Type.Optional(Type.String({ description: 'To set up the rest.' })),
      note: Type.Optional(Type.String()),
    }),
    async run({ agent, cursor = '0' }, context) {
      if (!/^\d{1,9}$/.test(cursor)) throw badCursor()
      const start = Number(cursor)
      const { chosen, computer, note } = await choose(mail.agents, agent, context)
      const planned = await Promise.all(
        chosen.slice(start, start + MAX_AT_ONCE).map((each) => plan(mail, each)),
      )
      const agents = takeWhatFits(
        planned.map(({ shown }) => shown),
        4000,
      )
      const made = planned.slice(0, agents.length)
      await Promise.all(made.map((each) => makeMailbox(each.computer, each.folder)))
      mail.tasks.transaction(() => {
        for (const { shown, folder } of made)
          mail.tasks.recordSetUp({ computer: shown.computer, agentId: shown.id }, folder)
      })
      for (const each of made) mail.expectReplies(each.computer, each.folder)

      const next = start + agents.length
      const nextCursor = next < chosen.length ? String(next) : undefined
      const advice = { webhookSteps: WEBHOOK_STEPS, fallback: POLLING_FALLBACK }
      return { agents, ...advice, computer, nextCursor, note }
    },
  })
}

async function choose(registry: Agents, agent: string | undefined, reach: Reach) {
  if (agent !== undefined) {
    const found = await registry.find(agent, { ...reach, exact: true })
    return { chosen: [found], computer: found.computer.name }
  }
  const { agents, unlisted } = await registry.list(reach, { namesOnly: true })
  const isThere = ({ computer }: KnownAgent) => !unlisted.some((each) => each.computer === computer)
  const order = ({ id, computer }: KnownAgent) => `${computer.name} ${id}`
  const chosen = agents
    .filter((each) => each.listed?.standing && isThere(each))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1))
  if (chosen.length === 0 && unlisted[0]) throw unlisted[0].error
  const remarks = [
    ...new Set(unlisted.map(({ error }) => `${error.problem} Its agents were not set up.`)),
  ]
  if (chosen.length === 0)
    remarks.push('There are no Bots. Name an agent, or add one under mailboxes in the config.')
  return { chosen, note: remarks.join(' ') || undefined }
}

async function plan({ dirs, doorbells }: Mail, agent: KnownAgent) {
  const { computer } = agent
  requireFolderName(agent.id)
  const folder = join(await dirs.on(computer), agent.id)
  const { keeper } = await computer.facts()
  const shown = {
    id: agent.id,
    name: agent.name,
    computer: computer.name,
    ...mailboxAt(folder),
    instruction: standingInstruction(folder, keeper),
    hasDoorbell: doorbells.has(agent.id),
  }
  return { shown, computer, folder }
}
