// Which agents the overview shows, and how much of their text.
import { dialogFields, excerpt, oneLine, type KnownAgent } from 'gangway-mcp/agents'
import { seenAt, type Overview, type ShownAgent } from './result.js'

/** The agents' last messages and actions share this many characters, within these bounds for each. */
const EXCERPTS = { total: 1000, shortest: 60, longest: 300 }

/** A dialog is given once: with its need, unless that has been dismissed. */
export function toShown(
  agent: KnownAgent,
  may: ShownAgent['may'],
  needs: Overview['needs'],
): ShownAgent {
  const { id, name, source, computer, state, lastActiveAt = null } = agent
  const { lastMessage, lastAction, paneId, program, folder, question } = agent
  const isUntold = question && !needs.some(({ questionId }) => questionId === question.questionId)
  const where = { computer: computer.name, seenAt: seenAt(computer) }
  return {
    id,
    name,
    source,
    ...where,
    state,
    lastActiveAt,
    lastMessage,
    lastAction,
    paneId,
    program,
    folder,
    may,
    ...(isUntold && { question: question.asks, ...dialogFields(question) }),
  }
}

/** Those that are blocked or have a need, then those at work, then the most recently active. */
export function chooseAgents(
  all: KnownAgent[],
  needs: Overview['needs'],
  since: string,
): KnownAgent[] {
  const inNeed = new Set(needs.map(({ computer, agentId = '' }) => `${computer}/${agentId}`))
  const rank = ({ state, computer, id }: KnownAgent) =>
    state === 'blocked' || inNeed.has(`${computer.name}/${id}`) ? 2 : state === 'working' ? 1 : 0
  const place = (agent: KnownAgent) => `${rank(agent)} ${agent.lastActiveAt ?? ''} ${agent.id}`
  return all
    .filter((agent) => rank(agent) > 0 || (agent.lastActiveAt ?? '') >= since)
    .map((agent) => ({ agent, place: place(agent) }))
    .sort((a, b) => (a.place < b.place ? 1 : -1))
    .map(({ agent }) => agent)
}

/** Shortens the agents' texts. A last action gives way to a last message that it repeats or crowds. */
export function withExcerpts(agents: ShownAgent[]): ShownAgent[] {
  const isCrowded = agents.length * 2 * EXCERPTS.shortest > EXCERPTS.total
  const distinct = agents.map((agent) => {
    const start = oneLine(agent.lastMessage ?? '', Infinity)
      .slice(0, 40)
      .trimEnd()
    const givesWay =
      start && (agent.lastAction?.includes(start) || (isCrowded && agent.state !== 'working'))
    return givesWay ? { ...agent, lastAction: undefined } : agent
  })
  const texts = distinct.flatMap((each) => [each.lastMessage, each.lastAction]).filter(Boolean)
  const share = Math.floor(EXCERPTS.total / texts.length)
  const room = Math.min(Math.max(share, EXCERPTS.shortest), EXCERPTS.longest)
  return distinct.map((agent) => ({
    ...agent,
    lastMessage: agent.lastMessage && excerpt(agent.lastMessage, room),
    lastAction: agent.lastAction && excerpt(agent.lastAction, room),
  }))
}
