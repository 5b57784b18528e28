import type { Static } from 'typebox'
import { AuditLog } from '../audit/log.js'
import { OWNER } from '../auth/caller.js'
import { loadConfig, type Config } from '../config/config.js'
import { JobRecords } from '../jobs/records.js'
import { AGENTS_CARRY_ON, PauseRecord } from '../oversight/pause-record.js'
import type { Paused } from '../oversight/pause.js'
import { codeOf } from '../../protocol/errors.js'
import { withStore, type Store } from '../store/store.js'
import { callIfRunning, callTool } from './control-client.js'
import { printEndedJobs, printJson, type CommonOptions } from './output.js'

type Result = Static<typeof Paused>

export async function pause(options: CommonOptions & { cancel: boolean }): Promise<void> {
  const { result, running } = await pauseAny(loadConfig(options.config), options.cancel)
  if (options.json) {
    printJson(result)
    return
  }

  const { note, calls, jobs } = result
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

/** It loads no plugin, so no trouble with one, or with its options, keeps the owner from pausing. */
async function pauseAny(config: Config, cancel: boolean) {
  const answer = await callIfRunning(config, 'pause', { cancel })
  if (answer) return { result: answer as Result, running: true }
  try {
    const result = withStore(config.dataDir, (store) => pauseStopped(store, cancel), { lock: true })
    return { result, running: false }
  } catch (error) {
    if (codeOf(error) !== 'CANNOT_LISTEN') throw error
    // A gateway has started meanwhile, and may have read that there is no pause.
    const { result } = await callTool(config, 'pause', { cancel })
    return { result: result as Result, running: true }
  }
}

function pauseStopped(store: Store, cancel: boolean): Result {
  new PauseRecord(store).begin('owner')
  const { id: grantId, account, client } = OWNER
  const entry = { grantId, account, client, tool: 'pause', arguments: { cancel } }
  new AuditLog(store).record({ ...entry, outcome: 'ok' })
  const paused = { paused: true, note: AGENTS_CARRY_ON }
  if (!cancel) return paused
  const jobs = new JobRecords(store)
  jobs.markForCancelling()
  const pending = jobs.toCancel().map(({ id }) => id)
  return { ...paused, calls: 0, jobs: { cancelled: [], pending } }
}

export async function resume(options: CommonOptions): Promise<void> {
  const { result } = await callTool(loadConfig(options.config), 'resume')
  if (options.json) printJson(result)
  else console.log('Resumed. Queued work is now delivered.')
}
