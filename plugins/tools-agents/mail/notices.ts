import { randomUUID } from 'node:crypto'
import type { FastifyBaseLogger } from 'fastify'
import { cutText, type Check } from 'gangway-mcp/plugin'
import { createTimeout } from 'retry'
import { parseJson, textAt } from '../sources/fields.js'
import type { MailOptions } from './options.js'
import { Endpoint } from './post.js'
import type { Database } from './tables.js'
import type { Task } from './tasks.js'

const LONGEST_RETRY_MS = 15 * 60_000
const BACK_OFF = { minTimeout: 1000, maxTimeout: LONGEST_RETRY_MS, factor: 2 }
const GIVE_UP_MS = 7 * 86_400_000
const JSON_REPLY_CHARS = 8000
/** ntfy turns a message of over 4,096 bytes into an attachment. */
const TEXT_CHARS = 1200

interface Notice {
  id: string
  body: string
  createdAt: number
  dueAt: number
  attempts: number
}

/** Tells the owner of each reply. A notice is stored with its reply, and sent until it is accepted. */
export class Notices {
  readonly #endpoint: Endpoint
  readonly #stop = new AbortController()
  #timer: NodeJS.Timeout | undefined
  #sending: Promise<void> | undefined

  constructor(
    private readonly options: NonNullable<MailOptions['notify']>,
    private readonly db: Database,
    private readonly log: FastifyBaseLogger,
  ) {
    this.#endpoint = new Endpoint('notify.url', options.url)
  }

  /** Call it in the transaction that stores the reply. */
  add({ taskId, agentId, computer, status, repliedAt, reply }: Task, agent: string): void {
    const id = randomUUID()
    const about = { taskId, agent, agentId, computer, status, repliedAt }
    const body = { id, event: 'reply', ...about, reply: cutText(reply ?? '', JSON_REPLY_CHARS) }
    this.db
      .prepare('INSERT INTO agents_notices (id, body, createdAt, dueAt) VALUES (?, ?, ?, ?)')
      .run(id, JSON.stringify(body), Date.now(), Date.now())
    this.sendIn(0)
  }

  sendIn(ms: number): void {
    clearTimeout(this.#timer)
    if (this.#stop.signal.aborted) return
    this.#timer = setTimeout(() => {
      this.#sending ??= this.#sendDue()
        .catch((error: unknown) => {
          this.log.error({ err: error }, 'notices could not be sent')
          this.sendIn(LONGEST_RETRY_MS)
        })
        .finally(() => (this.#sending = undefined))
    }, ms)
  }

  check(): Check[] {
    const stuck = this.db
      .prepare<[], { count: number; problem: string | null }>(
        'SELECT count(*) AS count, max(problem) AS problem FROM agents_notices WHERE attempts > 0',
      )
      .get()
    if (!stuck?.problem) return []
    const detail = `Notices waiting to be accepted: ${stuck.count} (${stuck.problem}).`
    const fix = 'Check notify.url under tools-agents. They are retried for a week.'
    return [{ name: 'notices', ok: false, detail, fix }]
  }

  /** One that is in flight gets a moment to land, or the next start would send it again. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.#stop.abort(), 2000)
    await this.#sending
    this.#stop.abort()
    clearTimeout(timer)
    clearTimeout(this.#timer)
  }

  async #sendDue(): Promise<void> {
    const next = this.db.prepare<[], Notice>('SELECT * FROM agents_notices ORDER BY dueAt LIMIT 1')
    for (let notice = next.get(); notice && !this.#stop.signal.aborted; notice = next.get()) {
      const waitMs = notice.dueAt - Date.now()
      if (waitMs > 0) {
        this.sendIn(Math.min(waitMs, LONGEST_RETRY_MS))
        return
      }
      await this.#send(notice)
    }
  }

  async #send({ id, body, createdAt, attempts }: Notice): Promise<void> {
    const isJson = this.options.format === 'json'
    const type = isJson ? 'application/json' : 'text/plain; charset=utf-8'
    const headers = { 'content-type': type, 'idempotency-key': id }
    const posted = await this.#endpoint.post(
      isJson ? body : asText(body),
      headers,
      this.#stop.signal,
    )
    const isAccepted = posted.answered && posted.status < 300
    const problem = posted.answered ? `HTTP ${posted.status}` : posted.cause
    if (isAccepted || Date.now() - createdAt > GIVE_UP_MS) {
      if (!isAccepted) this.log.warn({ id, problem }, 'a notice was given up')
      this.db.prepare('DELETE FROM agents_notices WHERE id = ?').run(id)
      return
    }
    const asked = (posted.answered && posted.retryAfterMs) || 0
    const waitMs = Math.min(Math.max(createTimeout(attempts, BACK_OFF), asked), LONGEST_RETRY_MS)
    this.db
      .prepare('UPDATE agents_notices SET attempts = ?, dueAt = ?, problem = ? WHERE id = ?')
      .run(attempts + 1, Date.now() + Math.ceil(waitMs), problem, id)
  }
}

/** The agent's words stay in the body: in a header, ntfy would take them for settings. */
function asText(body: string): string {
  const notice = parseJson(body)
  const field = (key: string) => textAt(notice, key) ?? ''
  const title = `${field('agent')}: ${field('status')} (${field('taskId')})`
  return cutText(`${title}\n\n${field('reply')}`, TEXT_CHARS)
}
