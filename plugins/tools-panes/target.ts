// Finds the pane that a call means, by whichever id or name it was given.
import { GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { parseId } from './ids.js'
import type { Terminal, Terminals } from './terminals.js'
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
export async function findTarget(
  terminals: Terminals,
  { agent, paneId }: Target,
  context: ToolContext,
  { exact }: { exact: boolean },
): Promise<Terminal> {
  const named = agent === undefined ? paneId : await paneOf(terminals, agent, context, exact)
  if (named === undefined)
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      'Neither agent nor paneId is given.',
      'Give one, from list_panes.',
    )
  if (paneId !== undefined && paneId !== named)
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      `That agent is not in the pane ${paneId}.`,
      'Give either agent or paneId.',
    )
  return terminals.find(named, context)
}

/** The pane whose open question has this id. */
export async function findQuestion(
  terminals: Terminals,
  questionId: string,
  context: ToolContext,
): Promise<Terminal> {
  const look = () =>
    context.computers
      .flatMap(({ name }) => terminals.registry.inPanes(name, context))
      .find((agent) => agent.questionId === questionId)?.paneId
  const paneId = look() ?? (await terminals.list(undefined, context).then(look))
  if (paneId === undefined) throw questionChanged()
  return terminals.find(paneId, context)
}

async function paneOf(
  terminals: Terminals,
  agent: string,
  context: ToolContext,
  exact: boolean,
): Promise<string> {
  if (parseId(agent.trim(), 'pane')) return agent.trim()
  const find = () => terminals.registry.find(agent, { ...context, exact, wantsPane: true })
  // The copy may be a second old, and another program may have the pane by now.
  const { computer } = await find()
  await terminals.watcher(computer.name).refresh(computer)
  const { name, state, paneId } = await find()
  if (paneId !== undefined) return paneId
  const problem = `${name} ${state === 'ended' ? 'has ended' : 'is not in a terminal pane that Gangway follows'}, so nothing was done.`
  throw new GangwayError(
    'NO_AGENT',
    problem,
    'Read it with agent_transcript. Call list_panes for the agents that have a pane.',
  )
}
