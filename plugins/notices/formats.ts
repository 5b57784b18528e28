import { cutText, type GangwayEvent, type Need } from 'gangway-mcp/plugin'

export const FORMATS = ['json', 'ntfy', 'text'] as const
export type Format = (typeof FORMATS)[number]

/** ntfy turns a message of over 4,096 bytes into an attachment. */
const BODY_CHARS = 1200
const TITLE_CHARS = 80
const FOLDED_LINES = 10
const FOLDED_LINE_CHARS = 100

/** An event, or several that were folded into one. */
export interface Notice extends GangwayEvent {
  need?: Need
  /** Of a reply. Its summary has only the start. */
  text?: string
  url?: string
  folded?: { count: number; lines: string[]; urgent: boolean }
}

export function fold(notices: Notice[]): Notice {
  const parts = notices.map(
    (notice) =>
      notice.folded ?? {
        count: 1,
        lines: [cutText(notice.summary, FOLDED_LINE_CHARS)],
        urgent: isUrgent(notice),
      },
  )
  // What needs the owner must not be the part that is left out.
  parts.sort((a, b) => Number(b.urgent) - Number(a.urgent))
  const count = parts.reduce((sum, part) => sum + part.count, 0)
  const lines = parts.flatMap((part) => part.lines).slice(0, FOLDED_LINES)
  const rest = count > lines.length ? [`… and ${count - lines.length} more.`] : []
  const { id = 0, time = '' } = notices.at(-1) ?? {}
  const folded = { count, lines, urgent: parts.some((part) => part.urgent) }
  return { id, time, type: 'notices.folded', summary: [...lines, ...rest].join('\n'), folded }
}

/** The body and headers of the request that carries a notice. */
export function toRequest(format: Format, notice: Notice, id: string) {
  const headers: Record<string, string> = { 'idempotency-key': id }
  if (format === 'json') {
    headers['content-type'] = 'application/json'
    return { body: JSON.stringify(notice), headers }
  }
  headers['content-type'] = 'text/plain; charset=utf-8'
  const url = notice.need?.url ?? notice.url
  if (format === 'text')
    return { body: [titleOf(notice), bodyOf(notice), url].filter(Boolean).join('\n\n'), headers }

  headers.title = headerText(titleOf(notice))
  headers.priority = isUrgent(notice) ? 'high' : 'default'
  // On the phone, a repeat of a notice then replaces the first.
  headers['x-sequence-id'] = id
  if (url !== undefined) headers.click = url
  return { body: bodyOf(notice), headers }
}

function isUrgent({ type, folded }: Notice): boolean {
  return folded?.urgent ?? type === 'need.opened'
}

function titleOf({ type, need, folded, computer }: Notice): string {
  if (folded) return `${folded.count} things happened`
  if (type !== 'need.opened') return computer === undefined ? 'Gangway' : `Gangway: ${computer}`
  return `${need?.agent?.slice(0, TITLE_CHARS) ?? computer ?? 'Gangway'} needs you`
}

function bodyOf({ type, summary, need, agent, status, taskId, text }: Notice): string {
  if (type === 'task.replied' && text) {
    const head = `${String(agent)}: ${String(status)} (${String(taskId)}).`
    return cutText(`${head} ${text}`, BODY_CHARS)
  }
  const { question = '', options = [] } = type === 'need.opened' && need ? need : {}
  const choices = options.map(({ label }) => label)
  const parts = [summary, summary.includes(question) ? '' : question, choices.join(' / ')]
  return cutText(parts.filter(Boolean).join('\n\n'), BODY_CHARS)
}

/** Anything but plain words is encoded as in RFC 2047, which ntfy reads. */
function headerText(text: string): string {
  const line = text.replace(/[\p{Cc}\s]+/gu, ' ')
  return /^[\w .,:-]*$/.test(line) ? line : `=?UTF-8?B?${Buffer.from(line).toString('base64')}?=`
}
