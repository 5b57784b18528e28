import { randomBytes } from 'node:crypto'
import type { Gangway } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import { Answer, parseFile, type Letter } from './mailbox.js'

export const ANSWERS_KEPT_DAYS = 30

const MIGRATIONS = [
  `CREATE TABLE coordinator_conversations (
     id TEXT PRIMARY KEY,
     computer TEXT NOT NULL,
     project TEXT NOT NULL,
     folder TEXT NOT NULL,
     briefing TEXT NOT NULL,
     UNIQUE (computer, project)) STRICT;
   CREATE TABLE coordinator_messages (
     sequence INTEGER PRIMARY KEY AUTOINCREMENT,
     handle TEXT NOT NULL UNIQUE,
     conversation TEXT NOT NULL REFERENCES coordinator_conversations,
     caller TEXT NOT NULL,
     sender TEXT NOT NULL,
     asked_at TEXT NOT NULL,
     answered_at TEXT,
     unposted_text TEXT,
     answer TEXT) STRICT;
   CREATE INDEX coordinator_by_caller ON coordinator_messages (caller, sequence);
   CREATE INDEX coordinator_by_age ON coordinator_messages (answered_at, conversation)`,
  'ALTER TABLE coordinator_messages ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0',
]

export interface Conversation {
  /** Names its mailbox. It is random, so that two gateways on one computer never share a mailbox. */
  id: string
  computer: string
  folder: string
  briefing: string
}

export interface NewMessage extends Pick<Conversation, 'computer' | 'folder' | 'briefing'> {
  /** `all`, or a tab’s id. */
  project: string
  caller: string
  sender: string
  text: string
}

export interface Message {
  handle: string
  conversation: string
  computer: string
  answer: Answer | undefined
}

interface Unanswered {
  handle: string
  posted: 0 | 1
  withdrawn: 0 | 1
}

export interface RecentMessage {
  handle: string
  project: string
  askedAt: string
  answered: 0 | 1
}

/** Every accepted message, from before it leaves the gateway until its answer is old. */
export class MessageStore {
  readonly #db: ReturnType<Gangway['migrate']>

  constructor(private readonly gangway: Gangway) {
    this.#db = gangway.migrate('tools-coordinator', MIGRATIONS)
  }

  /** Once this returns, the message is on disk and will be delivered. */
  accept(message: NewMessage): Message {
    const handle = `ask_${randomBytes(10).toString('hex')}`
    const oldest = new Date(this.gangway.cutoff(ANSWERS_KEPT_DAYS * DAY_MS)).toISOString()
    const insert = this.#db.transaction(() => {
      this.#db.prepare('DELETE FROM coordinator_messages WHERE answered_at < ?').run(oldest)
      const id: unknown = this.#db
        .prepare(
          `INSERT INTO coordinator_conversations (id, computer, project, folder, briefing)
           VALUES (:id, :computer, :project, :folder, :briefing)
           ON CONFLICT (computer, project) DO UPDATE SET folder = :folder, briefing = :briefing
           RETURNING id`,
        )
        .pluck()
        .get({ ...message, id: randomBytes(8).toString('hex') })
      this.#db
        .prepare(
          `INSERT INTO coordinator_messages
             (handle, conversation, caller, sender, asked_at, unposted_text)
           VALUES (:handle, :id, :caller, :sender, :now, :text)`,
        )
        .run({ ...message, handle, id, now: new Date().toISOString() })
      return String(id)
    })
    return { handle, conversation: insert(), computer: message.computer, answer: undefined }
  }

  /** Finds a message only for the caller that sent it. */
  find(handle: string, caller: string): Message | undefined {
    const row = this.#db
      .prepare<[string, string], Omit<Message, 'answer'> & { answer: string | null }>(
        `SELECT handle, conversation, computer, answer
         FROM coordinator_messages JOIN coordinator_conversations ON id = conversation
         WHERE handle = ? AND caller = ?`,
      )
      .get(handle, caller)
    if (!row) return undefined
    return { ...row, answer: row.answer === null ? undefined : parseFile(Answer, row.answer) }
  }

  /** Oldest first. */
  recent(caller: string, computers: readonly string[], limit: number): RecentMessage[] {
    return this.#db
      .prepare<[string, string, number], RecentMessage>(
        `SELECT handle, project, asked_at AS askedAt, answered_at IS NOT NULL AS answered
         FROM coordinator_messages JOIN coordinator_conversations ON id = conversation
         WHERE caller = ? AND computer IN (SELECT value FROM json_each(?))
         ORDER BY sequence DESC LIMIT ?`,
      )
      .all(caller, JSON.stringify(computers), limit)
      .reverse()
  }

  /** When a caller sent its nth latest message, in milliseconds since 1970. */
  timeOfNthLatest(caller: string, nth: number): number | undefined {
    const askedAt = this.#db
      .prepare<[string, number], string>(
        `SELECT asked_at FROM coordinator_messages
         WHERE caller = ? ORDER BY sequence DESC LIMIT 1 OFFSET ?`,
      )
      .pluck()
      .get(caller, nth - 1)
    return askedAt === undefined ? undefined : Date.parse(askedAt)
  }

  conversation(id: string): Conversation {
    const conversation = this.#db
      .prepare<[string], Conversation>('SELECT * FROM coordinator_conversations WHERE id = ?')
      .get(id)
    if (!conversation) throw new Error(`There is no conversation ${id}`)
    return conversation
  }

  /** The ids of the conversations that owe an answer, on one computer or on all. */
  busyConversations(computer?: string): string[] {
    return this.#db
      .prepare<[string | undefined], string>(
        `SELECT DISTINCT id FROM coordinator_messages JOIN coordinator_conversations ON id = conversation
         WHERE answered_at IS NULL AND computer = ifnull(?, computer)`,
      )
      .pluck()
      .all(computer)
  }

  countUnanswered(computer: string, project: string): number {
    const count = this.#db.prepare(
      `SELECT count(*) FROM coordinator_messages JOIN coordinator_conversations ON id = conversation
       WHERE answered_at IS NULL AND computer = ? AND project = ?`,
    )
    return Number(count.pluck().get(computer, project))
  }

  /** The messages that are not known to be in the mailbox yet, oldest first. */
  unposted(conversation: string): Letter[] {
    return this.#db
      .prepare<[string], Letter>(
        `SELECT handle, sequence, sender, unposted_text AS text FROM coordinator_messages
         WHERE answered_at IS NULL AND conversation = ? AND unposted_text IS NOT NULL AND NOT withdrawn
         ORDER BY sequence`,
      )
      .all(conversation)
  }

  unanswered(conversation: string): Unanswered[] {
    return this.#db
      .prepare<[string], Unanswered>(
        `SELECT handle, unposted_text IS NULL AS posted, withdrawn FROM coordinator_messages
         WHERE answered_at IS NULL AND conversation = ?`,
      )
      .all(conversation)
  }

  /** Who sent the messages of a turn, in order. Nobody, once all of them have been answered. */
  askersOf(conversation: string, handles: readonly string[]): string[] {
    const messages = this.#db
      .prepare<[string, string], { caller: string; isOpen: 0 | 1 }>(
        `SELECT caller, answered_at IS NULL AS isOpen FROM coordinator_messages
         WHERE conversation = ? AND handle IN (SELECT value FROM json_each(?)) ORDER BY sequence`,
      )
      .all(conversation, JSON.stringify(handles))
    if (!messages.some(({ isOpen }) => isOpen)) return []
    return [...new Set(messages.map(({ caller }) => caller))]
  }

  /** The next sync takes the caller's messages back, which may be long after, if the computer is away. */
  withdraw(caller: string): void {
    this.#db
      .prepare(
        'UPDATE coordinator_messages SET withdrawn = 1 WHERE caller = ? AND answered_at IS NULL',
      )
      .run(caller)
  }

  markPosted(handle: string): void {
    this.#db
      .prepare('UPDATE coordinator_messages SET unposted_text = NULL WHERE handle = ?')
      .run(handle)
  }

  saveAnswer(handle: string, answer: Answer): void {
    this.#db
      .prepare(
        `UPDATE coordinator_messages SET answer = ?, answered_at = ?, unposted_text = NULL
         WHERE handle = ?`,
      )
      .run(JSON.stringify(answer), new Date().toISOString(), handle)
  }
}
