import type { Static } from 'typebox'
import { loadConfig } from '../config/config.js'
import type { Paused } from '../oversight/pause.js'
import { toError } from '../tools/outcome.js'
import { askAny, callTool } from './control-client.js'
import { printEndedJobs, printJson, type CommonOptions } from './output.js'

export async function pause(options: CommonOptions & { cancel: boolean }): Promise<void> {
  const request = { name: 'pause', arguments: { cancel: options.cancel } }
  const { result: outcome, running } = await askAny(loadConfig(options.config), 'call', request)
  if (!outcome.ok) throw toError(outcome)
  if (options.json) {
    printJson(outcome.result)
    return
  }

  const { note, calls, jobs } = outcome.result as Static<typeof Paused>
  if (!running) console.log('The gateway is not running. It will start paused.')
  console.log(
    'Paused. Calls that act are refused, and queued work is held, until `gangway resume`.',
  )
  if (jobs) {
    console.log(`Calls cancelled: ${calls ?? 0}.`)
    printEndedJobs(jobs)
  } else console.log('Running calls and jobs go on. `gangway pause --cancel` ends them.')
  console.log(note)
}

export async function resume(options: CommonOptions): Promise<void> {
  const { result } = await callTool(loadConfig(options.config), 'resume')
  if (options.json) printJson(result)
  else console.log('Resumed. Queued work is now delivered.')
}
