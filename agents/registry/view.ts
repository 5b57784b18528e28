import type { Computer } from 'gangway-mcp/plugin'
import { ACTIONS, type Action } from '../channels/contract.js'
import { toTime } from '../logs/fields.js'
import type { Agent } from '../logs/source.js'
import { PANE_SOURCE } from './kinds.js'
import { channelOf } from './state/channel.js'
import { derive, type Derived } from './state/derive.js'
import { lastMessageOf } from './state/log.js'
import {
  agentOf,
  type AgentRecord,
  type Appearance,
  type ChannelView,
  type LogReport,
} from './state/record.js'

/** An agent, as every tool shows it. */
export interface KnownAgent extends Omit<Derived, 'causes'> {
  id: string
  /** The name of its kind, or `pane` while its log is not known. */
  source: string
  /** The name of its kind, always. */
  kind: string
  computer: Computer
  /** What its pane or its channel allows. See `Agents.may` for what a caller can do. */
  actions: readonly Action[]
  channel?: Pick<ChannelView, 'id' | 'may' | 'isPeer' | 'changedAt'>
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
  if (!record) return false
  const { state, ask } = channelOf(record) ?? {}
  return Boolean(record.listed ?? record.terminal ?? ask ?? (state && state !== 'ended'))
}

export function viewOf(record: AgentRecord, computer: Computer, now = Date.now()): KnownAgent {
  const { id, source, terminal, pane, lostAt } = record
  const listed = agentOf(record)
  const { name, state, evidence, question, questionId, failure } = derive(record, now)
  const channel = channelOf(record)
  const since = terminal?.since ?? pane?.since ?? channel?.at
  const log = listed && lostAt === undefined ? record.log : undefined
  const latest = log && (log.lastActiveAt ?? '') >= (listed?.lastActiveAt ?? '') ? log : listed
  return {
    id,
    name,
    source: listed || !terminal ? source : PANE_SOURCE,
    kind: source,
    computer,
    actions: terminal && !terminal.isHeadless ? ACTIONS : (channel?.may ?? []),
    channel,
    state,
    evidence,
    question,
    questionId,
    failure,
    folder: listed?.folder ?? terminal?.folder ?? channel?.folder,
    lastActiveAt: latest ? latest.lastActiveAt : toTime(since),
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
