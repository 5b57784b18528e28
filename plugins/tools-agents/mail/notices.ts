import type { FastifyInstance } from 'fastify'
import { cutText, type Gangway } from 'gangway-mcp/plugin'
import { oneLine, textAt } from '../sources/fields.js'
import type { MailOptions } from './options.js'
import type { Database } from './tables.js'
import { isTroubled, type Task } from './tasks.js'

const JSON_REPLY_CHARS = 8000
/** ntfy turns a message of over 4,096 bytes into an attachment. */
const TEXT_CHARS = 1200

/** Returns what to call with each reply, in the transaction that stores it. */
export function announceReplies(app: FastifyInstance, db: Database, notify: MailOptions['notify']) {
  const { gangway } = app
  const outbox = notify && openOutbox(gangway, notify)
  if (outbox) app.addHook('onReady', async () => moveOldNotices(db, outbox))
  return (task: Task): void => {
    const { taskId, agent, agentId, computer, status, repliedAt, reply } = task
    const about = { taskId, agent, agentId, computer, status }
    gangway.events.emit({
      ...about,
      type: 'task.replied',
      summary: `${agent}: ${status} (${taskId}). ${oneLine(reply ?? '', 200)}`.trim(),
      audience: { tool: 'agent_replies' },
      raisesNeed: isTroubled(task),
    })
    outbox?.add({
      event: 'reply',
      ...about,
      repliedAt,
      reply: cutText(reply ?? '', JSON_REPLY_CHARS),
    })
  }
}

/** The `notify` option: one webhook that is told of every reply. */
function openOutbox(gangway: Gangway, { url, format }: NonNullable<MailOptions['notify']>) {
  const webhook = gangway.webhook('notify.url', url)
  const type = format === 'json' ? 'application/json' : 'text/plain; charset=utf-8'
  const outbox = gangway.outbox<object>('notify', async (notice, { id, signal }) => {
    const body = format === 'json' ? JSON.stringify({ id, ...notice }) : asText(notice)
    await webhook.deliver(body, { 'content-type': type, 'idempotency-key': id }, signal)
  })
  gangway.addGatewayCheck(() => {
    const failing = outbox.failing()
    if (!failing) return []
    const detail = `Notices waiting to be accepted: ${failing.count} (${failing.problem}).`
    const fix = 'Check notify.url under tools-agents. They are retried for a week.'
    return [{ name: 'notices', ok: false, detail, fix }]
  })
  return outbox
}

/** Version 0.1.0 had an outbox of its own. What still waits there keeps its id. */
function moveOldNotices(db: Database, outbox: ReturnType<typeof openOutbox>): void {
  const waiting = db
    .prepare<[], { id: string; body: string }>(
      'SELECT id, body FROM agents_notices ORDER BY createdAt',
    )
    .all()
  if (waiting.length === 0) return
  db.transaction(() => {
    for (const { id, body } of waiting) outbox.add(JSON.parse(body) as object, id)
    db.exec('DELETE FROM agents_notices')
  })()
}

/** The agent's words stay in the body: in a header, ntfy would take them for settings. */
function asText(notice: object): string {
  const field = (key: string) => textAt(notice, key) ?? ''
  const title = `${field('agent')}: ${field('status')} (${field('taskId')})`
  return cutText(`${title}\n\n${field('reply')}`, TEXT_CHARS)
}
