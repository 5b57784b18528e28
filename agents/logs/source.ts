// The contract for an agent's logs: where they are and what they mean. The registry does the rest: it covers
// several computers, finds agents by name, and keeps up with changes. Most kinds page with `readLog`.

import { Type, type Check, type Computer, type Static } from 'gangway-mcp/plugin'
import { cutDown, withMark } from './cuts.js'

/** The small form of a kind of agent, which has only logs. */
export interface AgentSource<Own extends Agent = Agent> extends Logs<Own> {
  /** As in the config and in results, such as `grok-bot`. */
  readonly name: string
  /** Globs that `read_file` must refuse. */
  readonly secretPaths?: readonly string[]
  /** Globs of its logs. Below `control`, `read_file` refuses these too, since it masks nothing. */
  readonly logPaths?: readonly string[]
}

export interface Logs<Own extends Agent = Agent> {
  /**
   * Every agent on a computer, in any order; none if this kind is not installed. There may be
   * thousands, so leave whatever is costly to `describe`. With `namesOnly`, times go unused.
   */
  list(computer: Computer, options: { namesOnly: boolean }): Promise<Own[]>
  /** The same agents in the same order, with what `list` left out. It is given one page at a time. */
  describe?(computer: Computer, agents: readonly Own[]): Promise<Own[]>

  /** In these two and in `recent`, a `NOT_FOUND` error means that the agent has no log yet. */
  activity(computer: Computer, agent: Own, query: ActivityQuery): Promise<Page<ActivityEvent>>
  transcript(computer: Computer, agent: Own, query: TranscriptQuery): Promise<Page<Entry>>

  /** Globs of the files whose change means news. Without them the list is read every 30 s. */
  watch?(computer: Computer): Promise<string[]>
  /** How an agent is doing, asked whenever it has changed. Without this, only its transcript is read. */
  recent?(computer: Computer, agent: Own): Promise<Recent>
  /** By id, whether each agent's program is alive. Leave out any for which that is not certain. */
  running?(computer: Computer, agents: readonly Own[]): Promise<Map<string, Running>>

  /** Lines for `status`. Mark them `optional` where a computer may simply have no such agents. */
  check?(computer: Computer): Promise<Check[]>
}

/** `headless`: it is alive, but runs without its interface, so nobody would see it fail. */
export type Running = boolean | 'headless'

/** A source may add fields of its own, such as a log's path. It gets them back; callers never see them. */
export interface Agent {
  id: string
  /** Leave it out if only `describe` can tell. */
  name?: string
  /** ISO 8601 in UTC, as are all times here. */
  lastActiveAt?: string
  /** One short line. */
  lastAction?: string
  description?: string
  /** The folder that it works in. */
  folder?: string
  /** The names of a group chat's members. */
  members?: string[]
  /** It lasts, as a Bot does and a session does not, so `agent_mail_setup` covers it unasked, and a last message that ends in a question counts as a need. */
  standing?: boolean
  /** Why its details may be out of date. The list shows each warning once. */
  warning?: string
}

/**
 * What the end of an agent's logs shows. Leave out whatever they give no evidence of. While a log cannot be
 * read, give only `{ messages: [] }`, which leaves what was known as it is.
 */
export interface Recent extends Pick<Agent, 'lastActiveAt' | 'lastAction'> {
  /** Its last few `user` and `assistant` entries, oldest first. */
  messages: Entry[]
  /** Whether it is in the middle of a turn. */
  turn?: 'open' | 'closed'
  /** Its last turn stopped on an API error or a usage limit, and nothing has happened since. */
  error?: { text: string; time?: string }
  /** Its last finished shell commands, oldest first. */
  commands?: { command: string; failed: boolean; time?: string }[]
}

export interface ActivityQuery {
  limit: number
  /** A cursor that this source made. A caller may have garbled it: throw `badCursor()`. */
  cursor?: string
  /** Leave out what is older. */
  since?: string
}

export interface TranscriptQuery {
  limit: number
  cursor?: string
  since?: string
  /** Keep only entries that hold this text, in any letter case. */
  query?: string
  /** False leaves out the roles `tool` and `scratch`. */
  includeTools: boolean
  /** Cut longer texts, and give their entries `cut` and `omitted`. `files.tail`'s own cut will do too. */
  maxTextChars: number
}

export interface Page<Item> {
  /** Oldest first, and at most `limit`. Each has the cursor for all that came before it. */
  items: { item: Item; cursor: string }[]
  /** Absent once there is nothing older. */
  nextCursor?: string
  /** Which of the agent's records answered, such as `transcript`; `none` if it has none. */
  origin: string
  /** The file that answered. */
  path?: string
  /** The time of the newest thing in that record, whichever page this is. */
  newestAt?: string
  /** What a reader must know so as not to be misled. */
  note?: string
}

export const ActivityEvent = Type.Object({
  time: Type.Optional(Type.String({ description: 'Absent where the log has no clock.' })),
  type: Type.String(),
  summary: Type.String(),
  durationMs: Type.Optional(Type.Number()),
})
export type ActivityEvent = Static<typeof ActivityEvent>

export const Entry = Type.Object({
  time: Type.Optional(Type.String()),
  role: Type.Enum(['user', 'assistant', 'system', 'scratch', 'tool', 'unknown']),
  text: Type.String(),
  cut: Type.Optional(Type.Boolean({ description: 'The text is only its start.' })),
  undelivered: Type.Optional(Type.Boolean({ description: 'It never reached the owner.' })),
})
/** Its text has no marks until it is shown. `omitted` is how many characters were cut from its end. */
export type Entry = Static<typeof Entry> & { omitted?: number }

/** An entry as callers see it. */
export function showEntry({ omitted, ...entry }: Entry): Static<typeof Entry> {
  return { ...entry, text: withMark({ text: labelled(entry).text, omitted }) }
}

/** With what a reader must know before its text. */
export function labelled(entry: Entry): Entry {
  return entry.undelivered ? { ...entry, text: `[not delivered] ${entry.text}` } : entry
}

export function mapPage<From, To>(page: Page<From>, change: (item: From) => To): Page<To> {
  return { ...page, items: page.items.map(({ item, cursor }) => ({ item: change(item), cursor })) }
}

/** Cuts the texts of a page. Records are cut on the computer, but a message may be made of many. */
export function cutPage(page: Page<Entry>, limit: number): Page<Entry> {
  return mapPage(page, (entry) => cutDown(entry, limit))
}

export const NO_LOGS: Page<never> = { items: [], origin: 'none' }
