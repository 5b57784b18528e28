import type { Computer } from 'gangway-mcp/plugin'
import type { Agent } from '../logs/source.js'
import { PANE_SOURCE } from './kinds.js'
import { derive, type Derived } from './state/derive.js'
import { lastMessageOf } from './state/log.js'
import { agentOf, type AgentRecord, type Appearance, type LogReport } from './state/record.js'

/** An agent, as every tool shows it. */
export interface KnownAgent extends Omit<Derived, 'causes'> {
  id: string
  /** The name of its kind, or `pane` while its log is not known. */
  source: string
  computer: Computer
  folder?: string
  lastActiveAt?: string
  lastAction?: string
  lastMessage?: string
  /** As its kind lists and describes it, and as its kind's `Logs` take it. */
  listed?: Agent
  log?: LogReport
  paneId?: string
  program?: string
  /** Of its dialog. */
  appearance?: Pick<Appearance, 'since' | 'answers'>
  /** Set if its computer did not answer, and this is how it was then. */
  seenAt?: string
}

/** Whether there is anything to show. A log that has gone is only remembered for its needs. */
export function isPresent(record: AgentRecord | undefined): record is AgentRecord {
  return (record?.listed ?? record?.terminal) !== undefined
}

export function viewOf(record: AgentRecord, computer: Computer, now = Date.now()): KnownAgent {
  const { id, source, terminal, pane, lostAt } = record
  const listed = agentOf(record)
  const { name, state, evidence, questionId, failure } = derive(record, now)
  const log = listed && lostAt === undefined ? record.log : undefined
  const latest = log && (log.lastActiveAt ?? '') >= (listed?.lastActiveAt ?? '') ? log : listed
  return {
    id,
    name,
    source: listed ? source : PANE_SOURCE,
    computer,
    state,
    evidence,
    questionId,
    failure,
    folder: listed?.folder ?? terminal?.folder,
    lastActiveAt: latest
      ? latest.lastActiveAt
      : pane && new Date(terminal?.since ?? pane.since).toISOString(),
    lastAction: latest?.lastAction,
    lastMessage: lastMessageOf(log),
    listed,
    log,
    paneId: terminal?.paneId,
    program: terminal?.program,
    appearance: pane?.appearance,
  }
}

/** An agent's place in the list. It sorts as text, the newest last. */
export function placeOf({ lastActiveAt, computer, source, id }: KnownAgent): string {
  return `${lastActiveAt ?? '0'} ${computer.name} ${source} ${id}`
}
