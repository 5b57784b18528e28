import '#fixtures/small-disks.js'
import t from 'tap'
import { soak } from '../../bench/soak/soak.js'

t.setTimeout(900_000)

t.test(
  'under every fault, nothing runs twice, is lost, goes unrecorded or untold, hangs, spins or leaks',
  async (t) => {
    // Other tests share the machine, so only `npm run soak` holds small reads to a time.
    const settings = { calls: 1500, rounds: 1, seed: 7, smallReadMs: Infinity }
    const { violations, outcomes, resent, failedJobs, notices } = await soak(t, settings)
    t.same(violations, [])
    t.ok(outcomes.ok > 1000, JSON.stringify(outcomes))
    t.ok(resent > 0, 'some calls were sent twice')
    t.ok(failedJobs > 20, 'needs were raised')
    for (const name of ['failing', 'hanging', 'limiting'])
      t.ok(notices[name].refused > 0, `the ${name} destination did misbehave`)
  },
)
