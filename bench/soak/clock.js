// A fault: the gateway's wall clock jumps, and is set right again.
import { setTimeout as sleep } from 'node:timers/promises'

const HOLD_MS = 2000
/** A table with a limit on its size need keep only its `newest` rows. */
const TABLES = [
  { what: 'audit entries', query: 'SELECT id FROM audit WHERE NOT stranger' },
  { what: 'events', query: 'SELECT id FROM events ORDER BY id DESC', newest: 10_000 },
  { what: 'jobs', query: 'SELECT id FROM jobs WHERE confirmed ORDER BY rowid DESC', newest: 100 },
  { what: 'tasks', query: 'SELECT id FROM agents_tasks' },
  { what: 'file links', query: 'SELECT hash FROM file_links' },
]

/** What was stored before the jump, or while the clock was wrong, must still be there afterwards. */
export async function jumpClock(rig, shiftMs) {
  const violations = []
  await useEveryTable(rig)
  for (const [fromMs, toMs] of [
    [0, shiftMs],
    [shiftMs, 0],
  ]) {
    const before = readIds(rig)
    await rig.shiftClock(toMs)
    await sleep(HOLD_MS)
    // A jump forward is what makes records look old, and a start prunes without a minute's wait.
    if (toMs > fromMs) await rig.gateway.restart('SIGTERM').then(rig.healed)
    await useEveryTable(rig)
    violations.push(...losses(before, readIds(rig)))
  }
  return violations
}

/** Some tables are pruned only when a row is added. */
async function useEveryTable({ gateway, computers }) {
  for (const computer of Object.keys(computers)) {
    const call = (tool, input) => gateway.call(tool, { computer, ...input })
    const { job } = await call('run_command', { command: 'true', background: true })
    await call('get_job', { job, waitMs: 30_000 })
    await call('send_task', { agent: 'Ops', task: 'Tell the time.' })
    await call('share_file', { path: 'id' })
  }
}

function readIds({ gateway }) {
  return gateway.withStore(({ db }) => TABLES.map(({ query }) => db.prepare(query).pluck().all()))
}

function losses(before, after) {
  return TABLES.flatMap(({ what, newest }, index) => {
    const [ids, kept] = [before[index].slice(0, newest), new Set(after[index])]
    const lost = ids.filter((id) => !kept.has(id)).length
    return lost > 0 ? [`a jump of the clock deleted ${lost} of ${ids.length} ${what}`] : []
  })
}
