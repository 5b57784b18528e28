import { AuditLog, type AuditQuery } from '../audit/log.js'
import { loadConfig } from '../config/config.js'
import { Store } from '../store/store.js'
import { printJson, printTable, shortTime, type CommonOptions } from './output.js'

const ARGUMENTS_SHOWN = 80

export function audit(options: AuditQuery & CommonOptions): void {
  const store = new Store(loadConfig(options.config).dataDir)
  const { entries } = new AuditLog(store).read(options)
  store.close()

  if (options.json) return entries.forEach((entry) => printJson(entry))
  if (entries.length === 0) return console.log('No entries match.')
  printTable(
    ['TIME', 'ACCOUNT', 'CLIENT', 'TOOL', 'COMPUTER', 'OUTCOME', 'MS', 'ARGUMENTS'],
    entries.map(
      ({ time, account, client, tool, computer, outcome, durationMs, arguments: given }) => {
        const json = JSON.stringify(given)
        const shown = json.length > ARGUMENTS_SHOWN ? `${json.slice(0, ARGUMENTS_SHOWN)}…` : json
        return [shortTime(time), account, client, tool, computer, outcome, durationMs, shown]
      },
    ),
  )
}
