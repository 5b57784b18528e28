import { endsInQuestion, shorten, type Agent, type Recent } from 'gangway-mcp/agents'
import type { Gangway } from 'gangway-mcp/plugin'
import type { LiveAgent } from '../public.js'

export const STATES = ['working', 'blocked', 'idle', 'ended', 'unknown'] as const
export type State = (typeof STATES)[number]

export const MESSAGES_KEPT = 5
const MESSAGE_CHARS = 1000
const FAILURES_IN_A_ROW = 5
/** A log that is silent for longer may be a slow command, a dialog or a crash. */
const WORKING_MS = 2 * 60_000

const MIGRATIONS = [
  `CREATE TABLE agents_statuses (
    computer TEXT NOT NULL, source TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL,
    PRIMARY KEY (computer, source, id)) STRICT`,
]

/** What the gateway keeps of how one agent is doing. */
export interface Status extends Omit<Recent, 'commands'>, Pick<Agent, 'name' | 'folder'> {
  /** Whether its program is alive, where that is certain. */
  running?: boolean
  /** The end of its last message, if that asks something. */
  question?: { text: string; time: string }
  /** The command that it keeps running, and that keeps failing. */
  failing?: { command: string; count: number; since?: string; time?: string }
}

export function toStatus(agent: Agent, recent: Recent, earlier: Status | undefined): Status {
  const { commands = [], messages, lastActiveAt = agent.lastActiveAt, ...rest } = recent
  const question = agent.standing ? questionIn(messages) : undefined
  // A log may have no clock, or a fast one, so a question is never dated after it was first seen.
  const now = new Date().toISOString()
  const isKnown =
    earlier?.question?.text === question && earlier?.messages.at(-1)?.time === messages.at(-1)?.time
  const written = messages.at(-1)?.time ?? lastActiveAt ?? now
  const askedAt = (isKnown && earlier?.question?.time) || (written < now ? written : now)
  return {
    name: agent.name,
    folder: agent.folder,
    ...rest,
    lastAction: rest.lastAction ?? agent.lastAction,
    lastActiveAt,
    messages: messages
      .slice(-MESSAGES_KEPT)
      .map((entry) => ({ ...entry, text: shorten(entry.text, MESSAGE_CHARS) })),
    question: question === undefined ? undefined : { text: question, time: askedAt },
    failing: failureStreak(commands),
    running: earlier?.running,
  }
}

/** A pane is the best evidence, then whether the program is alive, then the log. */
export function stateOf(status: Status | undefined, pane: LiveAgent | undefined): State {
  if (pane) return pane.state
  if (status?.running === false) return 'ended'
  if (status?.turn === 'closed') return 'idle'
  const silentMs = Date.now() - Date.parse(status?.lastActiveAt ?? '')
  return status?.turn === 'open' && silentMs < WORKING_MS ? 'working' : 'unknown'
}

export function lastMessageOf(status: Status | undefined): string | undefined {
  return status?.messages.findLast(({ role }) => role === 'assistant')?.text
}

function questionIn(messages: Recent['messages']): string | undefined {
  const last = messages.at(-1)
  if (last?.role !== 'assistant' || last.text.startsWith('[not delivered]')) return undefined
  const text = last.text.trim()
  const end =
    text.length > 500 ? `…${text.slice(-500).replace(/^\S{0,30}\s|^[\uDC00-\uDFFF]/, '')}` : text
  return endsInQuestion(end) ? end : undefined
}

function failureStreak(commands: NonNullable<Recent['commands']>): Status['failing'] {
  const last = commands.at(-1)
  const streak = commands.slice(
    commands.findLastIndex(({ command, failed }) => !failed || command !== last?.command) + 1,
  )
  if (!last || streak.length < FAILURES_IN_A_ROW) return undefined
  return { command: last.command, count: streak.length, since: streak[0]?.time, time: last.time }
}

/** The statuses of the most recently active agents. They outlast the link, and a restart. */
export class Statuses {
  readonly #db
  readonly #kept = new Map<string, Map<string, Status>>()

  constructor(gangway: Gangway) {
    this.#db = gangway.migrate('tools-agents/statuses', MIGRATIONS)
    const rows = this.#db
      .prepare<[], Record<'computer' | 'source' | 'id' | 'status', string>>(
        'SELECT * FROM agents_statuses',
      )
      .all()
    for (const { computer, source, id, status } of rows)
      this.#of(computer, source).set(id, JSON.parse(status) as Status)
  }

  /** By agent id. */
  of(computer: string, source: string): ReadonlyMap<string, Status> {
    return this.#of(computer, source)
  }

  /** Undefined forgets an agent. Memory changes first, so that a full disk does not hide the news. */
  update(computer: string, source: string, changes: ReadonlyMap<string, Status | undefined>): void {
    const kept = this.#of(computer, source)
    const changed = [...changes].filter(([id, status]) => gist(status) !== gist(kept.get(id)))
    for (const [id, status] of changes) {
      if (status) kept.set(id, status)
      else kept.delete(id)
    }
    if (changed.length === 0) return
    const save = this.#db.prepare('INSERT OR REPLACE INTO agents_statuses VALUES (?, ?, ?, ?)')
    const remove = this.#db.prepare(
      'DELETE FROM agents_statuses WHERE computer = ? AND source = ? AND id = ?',
    )
    this.#db.transaction(() => {
      for (const [id, status] of changed) {
        if (status) save.run(computer, source, id, JSON.stringify(status))
        else remove.run(computer, source, id)
      }
    })()
  }

  #of(computer: string, source: string): Map<string, Status> {
    const key = `${computer}/${source}`
    const kept = this.#kept.get(key) ?? new Map<string, Status>()
    this.#kept.set(key, kept)
    return kept
  }
}

/** What is worth a write. A busy agent's last action changes every second, so it counts by the minute. */
function gist(status: Status | undefined): string {
  const minute = status?.lastActiveAt?.slice(0, 16)
  return JSON.stringify(
    (status && { ...status, lastAction: undefined, lastActiveAt: minute }) || null,
  )
}
