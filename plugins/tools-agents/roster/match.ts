import { oneLine, type Agent } from 'gangway-mcp/agents'
import { GangwayError, nearest } from 'gangway-mcp/plugin'

const MAX_LISTED = 12

interface Candidate {
  agent: Agent
  computer: { name: string }
}

/** A name as it is compared: letter case, spacing and the way that accents are encoded do not count. */
export function normalise(name: string): string {
  return name.normalize('NFC').replace(/\s+/g, ' ').trim().toLowerCase()
}

/** Those with this id, or else those with this name. */
export function matchWhole<Each extends Candidate>(wanted: string, all: readonly Each[]): Each[] {
  const typed = normalise(wanted)
  const byId = all.filter(({ agent }) => agent.id.toLowerCase() === typed)
  return byId.length > 0
    ? byId
    : all.filter(({ agent }) => agent.name && normalise(agent.name) === typed)
}

export function matchStart<Each extends Candidate>(wanted: string, all: readonly Each[]): Each[] {
  const typed = normalise(wanted)
  const starts = (text = '') => typed !== '' && normalise(text).startsWith(typed)
  return all.filter(({ agent }) => starts(agent.id) || starts(agent.name))
}

export function ambiguous(wanted: string, matches: readonly Candidate[]): GangwayError {
  const choices = matches.map(
    ({ agent, computer }) => `${agent.name ?? 'a session'} (${agent.id}, on ${computer.name})`,
  )
  return new GangwayError(
    'AGENT_AMBIGUOUS',
    `"${oneLine(wanted, 100)}" could mean ${listed(choices)}.`,
    'Give the id, and computer if need be.',
  )
}

/** `unreachable` says where agents could not be looked for. */
export function notFound(
  wanted: string,
  all: readonly Candidate[],
  unreachable: string[],
): GangwayError {
  const names = all.flatMap(({ agent }) => agent.name ?? [])
  const starting = matchStart(wanted, all).map(({ agent }) => agent.name ?? agent.id)
  const near = [...new Set([...starting, ...nearest(wanted, names, 5)])]
  const hint =
    near.length > 0
      ? `Did you mean ${listed(near.map((name) => `"${name}"`))}?`
      : names.length > 0 && `There are: ${listed(names)}.`
  const problem = [`There is no agent "${oneLine(wanted, 100)}".`, ...unreachable].join(' ')
  return new GangwayError('NOT_FOUND', problem, `${hint || ''} See list_agents.`.trim())
}

export function listed(items: readonly string[]): string {
  const more = items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : ''
  return `${items.slice(0, MAX_LISTED).join(', ')}${more}`
}
