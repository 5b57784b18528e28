import { SingleBar } from 'cli-progress'
import { AuditLog, type AuditQuery } from '../audit/log.js'
import { loadConfig } from '../config/config.js'
import { GangwayError } from '../../protocol/errors.js'
import { cutText } from '../../protocol/text.js'
import { isRecord } from '../schema/json-schema.js'
import { requireDatabase, withStore } from '../store/store.js'
import { parsePeriod } from '../times.js'
import { printJson, printTable, shortTime, type CommonOptions } from './output.js'

const ARGUMENTS_SHOWN = 80

export interface AuditOptions extends AuditQuery {
  verify?: boolean
  head?: string
}

export function audit(options: AuditOptions & CommonOptions): void {
  const { dataDir } = loadConfig(options.config)
  const show = options.verify || options.head !== undefined ? verify : list
  // Opening a store makes one, and an empty log would pass.
  if (show === verify) requireDatabase(dataDir)
  withStore(dataDir, (store) => show(new AuditLog(store), options))
}

function list(log: AuditLog, options: AuditQuery & CommonOptions): void {
  const period = parsePeriod({ ...options, timeZone: 'local' }, '--')
  const { entries, omitted } = log.read({ ...options, ...period })
  if (options.json) for (const entry of entries) printJson(entry)
  else printEntries(entries)
  if (omitted > 0)
    console.error(
      `Left out: ${omitted} older, of ${entries.length + omitted} that match. To see all, add --limit ${entries.length + omitted}.`,
    )
}

function printEntries(entries: ReturnType<AuditLog['read']>['entries']): void {
  if (entries.length === 0) return console.log('No entries match.')
  printTable(
    ['TIME', 'ACCOUNT', 'CLIENT', 'TOOL', 'COMPUTER', 'OUTCOME', 'MS', 'ARGUMENTS'],
    entries.map(({ time, account, client, tool, computer, outcome, durationMs, ...entry }) => {
      const { exitCode, ...details } = isRecord(entry.details) ? entry.details : { exitCode: null }
      const ending = typeof exitCode === 'number' ? `${outcome}, exit ${exitCode}` : outcome
      const said = describe(entry.arguments, details)
      return [shortTime(time), account, client, tool, computer, ending, durationMs, said]
    }),
  )
}

/** The arguments are shortened. Why something was refused, and who approved it, never are. */
function describe(given: unknown, details: object): string {
  const { reason, ...rest } = isRecord(given) ? given : { reason: undefined }
  const shown = cutText(JSON.stringify(isRecord(given) ? rest : given), ARGUMENTS_SHOWN)
  const notes = Object.entries({ reason, ...details }).filter(([, value]) => value !== undefined)
  return [shown, ...notes.map(([name, value]) => `${name}: ${JSON.stringify(value)}`)].join('  ')
}

function verify(log: AuditLog, options: AuditOptions & CommonOptions): void {
  const head = options.head?.trim().toLowerCase()
  if (head !== undefined && !/^[0-9a-f]{64}$/.test(head)) {
    const fix = 'Give all 64 characters of a head that `gangway audit --verify` printed.'
    throw new GangwayError('INVALID_ARGUMENTS', 'That is not a head.', fix)
  }
  const bar = new SingleBar({ format: 'Verifying {bar} {percentage}%', clearOnComplete: true })
  bar.start(1, 0)
  const result = log.verify(head, (done, total) => bar.update(done / total))
  bar.stop()

  if (!result.ok) process.exitCode = 1
  if (options.json) return printJson(result)
  if (result.problems)
    return console.log(
      ['The audit log has been tampered with, or is damaged:', ...result.problems].join('\n  '),
    )
  const since = result.since === null ? '' : `, since ${shortTime(result.since) ?? ''}`
  console.log(`The chain is whole: ${result.entries} entries${since}.`)
  if (head !== undefined)
    console.log('The head that you gave is in it, so what is kept from before then is unchanged.')
  console.log(
    `Its head is ${result.head}\nKeep that on another machine, and check it later with --head.`,
  )
}
