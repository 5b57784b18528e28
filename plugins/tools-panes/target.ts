// Finds the pane or the agent that a call means, by whichever id or name it was given.
import type { Action, KnownAgent } from 'gangway-mcp/agents'
import { GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { parseId } from './ids.js'
import { Terminal, type Seat, type Terminals } from './terminals.js'
import { questionChanged } from './typing/answer.js'

export const PaneId = Type.String({ maxLength: 200 })
export const AgentName = Type.String({ minLength: 1, maxLength: 500 })
export const TARGET_FIELDS = {
  agent: Type.Optional(Type.String({ ...AgentName, description: 'Name or id; or give paneId.' })),
  paneId: Type.Optional(PaneId),
}

export interface Target {
  agent?: string
  paneId?: string
}

/** `exact` is for tools that act: they do not take the start of a name. */
export async function findSeat(
  terminals: Terminals,
  { agent, paneId }: Target,
  context: ToolContext,
  { exact }: { exact: boolean },
): Promise<Seat> {
  const named = agent ?? paneId
  if (named === undefined)
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      'Neither agent nor paneId is given.',
      'Give one, from list_panes.',
    )
  const seat =
    agent === undefined || parseId(agent.trim(), 'pane')
      ? terminals.find(agent?.trim() ?? named, context)
      : await seatOf(terminals, agent, context, exact)
  if (paneId !== undefined && paneId !== seat.address)
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      `That agent is not in the pane ${paneId}.`,
      'Give either agent or paneId.',
    )
  return seat
}

/** For a tool that needs a screen. */
export async function findTerminal(terminals: Terminals, target: Target, context: ToolContext) {
  const seat = await findSeat(terminals, target, context, { exact: false })
  if (seat instanceof Terminal) return seat
  throw withoutPane(seat.agent(context))
}

/** The agent whose open question has this id. */
export async function findQuestion(
  terminals: Terminals,
  questionId: string,
  context: ToolContext,
): Promise<Seat> {
  const look = () =>
    terminals.registry.followed(context).find((agent) => agent.questionId === questionId)
  const agent = look() ?? (await terminals.list(undefined, context).then(look))
  if (!agent) throw questionChanged()
  const seat = terminals.seatOf(agent)
  if (seat) return seat
  throw withoutPane(agent)
}

/** For an agent that has no pane, and no channel that would do in its place. */
export function withoutPane(agent: KnownAgent | undefined, action?: Action): GangwayError {
  const { name = 'The agent', state = 'ended' } = agent ?? {}
  const lack = action ? `, and takes no ${action} outside one` : ''
  const why =
    state === 'ended' ? 'has ended' : `is not in a terminal pane that Gangway follows${lack}`
  return new GangwayError(
    'NO_AGENT',
    `${name} ${why}, so nothing was done.`,
    'Read it with agent_transcript. Call list_panes for the agents that can be steered.',
  )
}

async function seatOf(
  terminals: Terminals,
  agent: string,
  context: ToolContext,
  exact: boolean,
): Promise<Seat> {
  const find = () => terminals.registry.find(agent, { ...context, exact, wantsPane: true })
  let found = await find()
  // The copy of a pane may be a second old, and another program may have it by now. A channel's is current.
  if (found.question?.by !== 'channel') {
    await terminals.watcher(found.computer.name).refresh(found.computer)
    found = await find()
  }
  const seat = terminals.seatOf(found)
  if (seat) return seat
  throw withoutPane(found)
}
