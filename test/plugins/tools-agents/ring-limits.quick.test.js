import t from 'tap'
import { Clock } from '#core/store/clock.js'
import { Store } from '#core/store/store.js'
import { scratchFolder } from '#fixtures/processes.js'
import { RingLimits } from '#plugins/tools-agents/mail/ring-limits.js'

const MINUTE_MS = 60_000
const YEAR_MS = 365 * 24 * 60 * MINUTE_MS

/** Limits on a machine whose clock can jump, while its uptime only passes. */
function setUp(t) {
  const store = new Store(scratchFolder(t))
  t.teardown(() => store.close())
  store.db.exec(`CREATE TABLE agents_rings (doorbell TEXT, time INTEGER);
    CREATE TABLE agents_doorbell_rests (doorbell TEXT PRIMARY KEY, endsAt INTEGER, lengthMs INTEGER)`)
  const time = { wallMs: Date.UTC(2027, 0), uptimeMs: 600 * MINUTE_MS }
  t.intercept(Date, 'now', { value: () => time.wallMs })
  const clock = new Clock(store, () => ({ ...time }))
  clock.save()
  return {
    start: () => new RingLimits(store.db, clock),
    jump: (ms) => (time.wallMs += ms),
    pass: (ms) => Object.assign(time, { wallMs: time.wallMs + ms, uptimeMs: time.uptimeMs + ms }),
  }
}

for (const [direction, jumpMs] of Object.entries({ ahead: YEAR_MS, back: -YEAR_MS })) {
  t.test(`rings count for an hour, though the clock jumps a year ${direction}`, async (t) => {
    const { start, jump, pass } = setUp(t)
    const limits = start()
    for (let count = 0; count < 200; count++) limits.count('Ops')
    jump(jumpMs)
    t.ok(limits.waitMs('Ops') > 0, 'none is forgotten')
    t.ok(limits.waitMs('Ops') <= MINUTE_MS, 'and it soon looks again')
    t.equal(limits.waitMs('Research'), 0)
    pass(59 * MINUTE_MS)
    t.ok(start().waitMs('Ops') > 0)
    pass(2 * MINUTE_MS)
    t.equal(start().waitMs('Ops'), 0)
  })
}

t.test('a rest outlasts a restart, but a clock that was ahead does not lengthen it', async (t) => {
  const { start, jump, pass } = setUp(t)
  const minutesLeft = () => Math.round(start().waitMs('Ops') / MINUTE_MS)
  start().rest('Ops', 10 * MINUTE_MS)
  pass(4 * MINUTE_MS)
  t.equal(minutesLeft(), 6)
  jump(-YEAR_MS)
  t.equal(minutesLeft(), 10)
  start().rest('Ops', YEAR_MS)
  t.equal(minutesLeft(), 24 * 60, 'and none is longer than a day')
})
