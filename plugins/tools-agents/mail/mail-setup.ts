import { join } from 'node:path'
import { badCursor } from 'gangway-mcp/agents'
import { defineTool, takeWhatFits, Type, type Computer } from 'gangway-mcp/plugin'
import { AgentName, Cursor } from '../arguments.js'
import { nameOf, type Located, type Roster } from '../roster/roster.js'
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
    async run({ agent, cursor = '0' }, { computers }) {
      if (!/^\d{1,9}$/.test(cursor)) throw badCursor()
      const start = Number(cursor)
      const { chosen, computer, note } = await choose(mail.roster, agent, computers)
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

async function choose(roster: Roster, agent: string | undefined, computers: readonly Computer[]) {
  if (agent !== undefined) {
    const found = await roster.find(agent, { computers, exact: true })
    return { chosen: [found], computer: found.computer.name }
  }
  const { agents, unreachable } = await roster.list(computers, { namesOnly: true })
  const isThere = ({ computer }: Located) =>
    !unreachable.some((each) => each.computer === computer.name)
  const order = ({ agent: { id }, computer }: Located) => `${computer.name} ${id}`
  const chosen = agents
    .filter((each) => each.agent.standing && isThere(each))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1))
  if (chosen.length === 0 && unreachable[0]) throw unreachable[0].error
  const remarks = unreachable.map(({ error }) => `${error.problem} Its agents were not set up.`)
  if (chosen.length === 0)
    remarks.push('There are no Bots. Name an agent, or add one under mailboxes in the config.')
  return { chosen, note: remarks.join(' ') || undefined }
}

async function plan({ dirs, doorbells }: Mail, { agent, computer }: Located) {
  requireFolderName(agent.id)
  const folder = join(await dirs.on(computer), agent.id)
  const { keeper } = await computer.facts()
  const shown = {
    id: agent.id,
    name: nameOf(agent),
    computer: computer.name,
    ...mailboxAt(folder),
    instruction: standingInstruction(folder, keeper),
    hasDoorbell: doorbells.has(agent.id),
  }
  return { shown, computer, folder }
}
