import {
  escapeGlob,
  GangwayError,
  toolAdvice,
  type Computer,
  type LogRecord,
} from 'gangway-mcp/plugin'
import { fieldAt, textAt, toTime } from '../../logs/fields.js'
import type { Entry, Page, Recent } from '../../logs/source.js'
import { decodeAudit } from './audit.js'
import { toLastAction } from './last-actions.js'
import { logPaths } from './origins.js'
import type { Bot } from './profiles.js'
import { toEvent } from './transcript.js'

const TAIL = { maxTextChars: 1000, maxScanBytes: 256 * 1024 }
const AUDIT_RECORDS = 100
/** How long after a turn's end its last action may reach the audit log. */
const AUDIT_LAG_MS = 5000

/** How a Bot is doing, from the end of its conversation and of its logs. */
export async function readRecent(
  { computer, dir, bot }: { computer: Computer; dir: string; bot: Bot },
  conversation: Promise<Page<Entry>>,
): Promise<Recent> {
  const paths = logPaths(dir, bot)
  const readEnd = (path: string, limit: number) =>
    computer.files.scan([escapeGlob(path)], { tail: { ...TAIL, limit }, guarded: 'secrets' })
  const [page, [audit], [transcript]] = await Promise.all([
    conversation,
    readEnd(paths['audit-log'], AUDIT_RECORDS),
    readEnd(paths.transcript, 1),
  ])
  // While the index cannot be read, a frozen log would bring back an old question.
  if (bot.isRemote && page.origin !== 'search-index' && page.note)
    throw new GangwayError('FAILED', page.note, toolAdvice('status', 'Call status.'))

  const messages = page.items
    .map(({ item }) => item)
    .filter(({ role }) => role === 'user' || role === 'assistant')
  const records = audit?.records ?? []
  const action = decodeAudit(records).findLast(({ item }) => item.time)?.item
  const message = messages.findLast(({ time }) => time)
  const isActing = (action?.time ?? '') > (message?.time ?? '')
  const last = isActing ? action : message && toEvent(message)

  const hasEnded =
    page.origin === 'transcript' &&
    textAt(transcript?.records?.[0]?.value, 'type') === 'turn_ended' &&
    !(Date.parse(action?.time ?? '') > Date.parse(transcript?.modifiedAt ?? '') + AUDIT_LAG_MS)
  const isOpen = isActing || messages.at(-1)?.role === 'user'
  const isNewest = (last?.time ?? '') >= (bot.lastActiveAt ?? '')
  return {
    messages,
    turn: hasEnded ? 'closed' : isOpen ? 'open' : undefined,
    commands: audit?.records?.flatMap(toCommand),
    ...(last && isNewest ? { lastActiveAt: last.time, lastAction: toLastAction(last) } : {}),
  }
}

/** Older audit logs have no exit codes, and so show no failures. */
function toCommand({ value }: LogRecord): NonNullable<Recent['commands']> {
  const [command, exitCode] = [textAt(value, 'command'), fieldAt(value, 'exitCode')]
  if (textAt(value, 'type') !== 'shell_command' || !command || typeof exitCode !== 'number')
    return []
  return [{ command, failed: exitCode !== 0, time: toTime(fieldAt(value, 'ts')) }]
}
