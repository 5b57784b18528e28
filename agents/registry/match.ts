import { GangwayError, nearest, toolAdvice } from 'gangway-mcp/plugin'
import { oneLine } from '../logs/cuts.js'

const MAX_LISTED = 12

interface Candidate {
  id: string
  /** Masked, and undefined if it has none but its id. */
  name: string | undefined
  computer: { name: string }
}

/** A name as it is compared: letter case, spacing and the way that accents are encoded do not count. */
export function normalise(name: string): string {
  return name.normalize('NFC').replace(/\s+/g, ' ').trim().toLowerCase()
}

export function matchName<Each extends Candidate>(wanted: string, all: readonly Each[]): Each[] {
  const typed = normalise(wanted)
  return all.filter(({ name }) => name && normalise(name) === typed)
}

export function matchStart<Each extends Candidate>(wanted: string, all: readonly Each[]): Each[] {
  const typed = normalise(wanted)
  const starts = (text = '') => typed !== '' && normalise(text).startsWith(typed)
  return all.filter(({ id, name }) => starts(id) || starts(name))
}

export function ambiguous(wanted: string, matches: readonly Candidate[]): GangwayError {
  const choices = matches.map(
    ({ id, name, computer }) => `${name ?? 'a session'} (${id}, on ${computer.name})`,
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
  const names = all.flatMap(({ name }) => name ?? [])
  const starting = matchStart(wanted, all).map(({ id, name }) => name ?? id)
  const near = [...new Set([...starting, ...nearest(wanted, names, 5)])]
  const hint =
    near.length > 0
      ? `Did you mean ${listed(near.map((name) => `"${name}"`))}?`
      : names.length > 0 && `There are: ${listed(names)}.`
  const problem = [`There is no agent "${oneLine(wanted, 100)}".`, ...unreachable].join(' ')
  return new GangwayError('NOT_FOUND', problem, [
    hint || '',
    toolAdvice('list_agents', 'See list_agents.', 'See list_panes.'),
  ])
}

export function listed(items: readonly string[]): string {
  const more = items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : ''
  return `${items.slice(0, MAX_LISTED).join(', ')}${more}`
}
