import Type from 'typebox'
import { OWNER } from '../auth/caller.js'
import type { Events } from '../events/events.js'
import { fromNow, parsePeriod } from '../times.js'
import { defineTool } from '../tools/tool.js'
import type { AuditLog } from '../audit/log.js'

/** Entries are whole, so a thousand could be too much for one reply. `omitted` counts the rest. */
const MAX_CHARS = 16_000_000

const Filter = (description: string) => Type.Optional(Type.String({ minLength: 1, description }))

const TextOrNull = Type.Union([Type.String(), Type.Null()])

const Entry = Type.Object({
  id: Type.Integer(),
  time: Type.String(),
  account: TextOrNull,
  grantId: TextOrNull,
  client: TextOrNull,
  tool: TextOrNull,
  computer: TextOrNull,
  arguments: Type.Unknown(),
  details: Type.Optional(Type.Unknown()),
  durationMs: Type.Union([Type.Number(), Type.Null()]),
  outcome: Type.String(),
})

export const auditTool = (audit: AuditLog) =>
  defineTool({
    name: 'read_audit',
    title: 'Read the audit log',
    description:
      'Gives the newest entries that match, oldest first. Name a computer to see only its entries.',
    effect: 'read',
    ownerOnly: true,
    allComputers: true,
    input: Type.Object({
      since: Filter('An age such as 12h, or an ISO time.'),
      until: Filter('The same. A date includes that whole day.'),
      timeZone: Filter('For times with no zone, such as Europe/Paris. Default: UTC.'),
      tool: Filter('A tool, or an event such as sign-in.'),
      account: Filter('A token’s name or id, or an address.'),
      limit: Type.Integer({ minimum: 1, maximum: 1000, default: 50 }),
    }),
    output: Type.Object({
      entries: Type.Array(Entry),
      omitted: Type.Integer({ description: 'How many older entries also match.' }),
    }),
    // The query includes `computer`, which core adds to every tool's input.
    run: (query) => audit.read({ ...query, ...parsePeriod(query), maxChars: MAX_CHARS }),
  })

/** Once a day, an event that a notice can carry off this machine, where it shows a later cut. */
export function announceHead({ audit, events }: { audit: AuditLog; events: Events }): void {
  const today = fromNow().slice(0, 10)
  if (!audit.hasEntryBefore(today)) return
  const { head } = audit
  events.emit({
    type: 'audit.head',
    key: `core/audit.head/${today}`,
    summary: `The audit log’s head is ${head}`,
    audience: { callerId: OWNER.id },
    head,
  })
}
