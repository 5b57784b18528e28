import '#fixtures/small-disks.js'
import t from 'tap'
import { soak } from '../../bench/soak/soak.js'

t.setTimeout(900_000)

t.test(
  'under every fault, nothing runs twice, is lost, goes unrecorded, hangs or leaks',
  async (t) => {
    const { violations, outcomes, resent } = await soak(t, { calls: 1500, rounds: 1, seed: 7 })
    t.same(violations, [])
    t.ok(outcomes.ok > 1000, JSON.stringify(outcomes))
    t.ok(resent > 0, 'some calls were sent twice')
  },
)
