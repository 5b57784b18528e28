import type { Static } from 'typebox'
import { loadConfig } from '../config/config.js'
import { callTool } from './control-client.js'
import type { Check } from '../status/check.js'
import type { Report } from '../status/status.js'
import { inert, printJson, shortTime, type CommonOptions } from './output.js'

export async function status(options: CommonOptions): Promise<void> {
  const outcome = await callTool(loadConfig(options.config), 'status')
  const report = outcome.result as Static<typeof Report>
  if (!report.ok) process.exitCode = 1
  if (options.json) {
    printJson(report)
    return
  }

  if (report.checks.length > 0) printSection('gateway', report.checks)
  for (const { name, transport, online, lastSeenAt, checks, jobs } of report.computers) {
    const state = online ? 'online' : `offline, last seen ${shortTime(lastSeenAt) ?? 'never'}`
    printSection(`${name} (${transport}): ${state}`, checks)
    for (const { job, tool, label, startedAt } of jobs) {
      console.log(inert(`  job   ${job}  ${tool} since ${shortTime(startedAt) ?? ''}: ${label}`))
    }
  }
}

function printSection(title: string, checks: Check[]): void {
  const width = Math.max(...checks.map(({ name }) => name.length))
  console.log(title)
  for (const { name, ok, optional, detail, fix } of checks) {
    const mark = ok ? 'ok  ' : optional ? 'note' : 'FAIL'
    console.log(inert(`  ${mark}  ${name.padEnd(width)}  ${detail}`))
    if (fix) console.log(inert(`${' '.repeat(width + 10)}Fix: ${fix}`))
  }
}
