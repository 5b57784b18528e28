import fc from 'fast-check'
import t from 'tap'
import { Clock } from '#core/store/clock.js'
import { Store } from '#core/store/store.js'
import { scratchFolder } from '#fixtures/processes.js'

const DAY = 86_400_000
const store = new Store(scratchFolder(t))
t.teardown(() => store.close())

/** A machine whose clock is right, and on which the gateway has just started for the first time. */
function newMachine() {
  const now = { wallMs: 20_000 * DAY, uptimeMs: DAY }
  const start = () => new Clock(store, () => now)
  start()
  store.db.exec('DELETE FROM clock_spans')
  let clock = start()
  clock.save()
  return {
    now,
    /** How many days ago the cutoff for that many days is. */
    daysBack: (days) => (now.wallMs - clock.cutoff(days * DAY)) / DAY,
    cutoff: (ms) => clock.cutoff(ms),
    run(ms) {
      now.wallMs += ms
      now.uptimeMs += ms
      clock.save()
    },
    jump(ms) {
      now.wallMs += ms
      clock.save()
    },
    reboot(offMs) {
      now.wallMs += offMs
      now.uptimeMs = 0
      clock = start()
    },
  }
}

t.test('with a steady clock, age is what the clock says', async (t) => {
  const machine = newMachine()
  t.equal(machine.daysBack(90), 90)
  machine.run(200 * DAY)
  t.equal(machine.daysBack(90), 90)
})

t.test(
  'a jump or a time switched off counts for nothing, until it is itself that old',
  async (t) => {
    const machine = newMachine()
    machine.run(10 * DAY)
    machine.reboot(365 * DAY)
    t.equal(machine.daysBack(7), 372)
    machine.run(6 * DAY)
    t.equal(machine.daysBack(7), 372)
    machine.run(2 * DAY)
    t.equal(machine.daysBack(7), 7)
  },
)

t.test('a clock that was ahead for a while does not stop the pruning', async (t) => {
  const machine = newMachine()
  machine.jump(365 * DAY)
  machine.run(DAY)
  machine.jump(-365 * DAY)
  t.equal(machine.daysBack(7), 7)
})

t.test('however the clock jumps, nothing goes before its time', async (t) => {
  const step = fc.tuple(
    fc.constantFrom('run', 'jump', 'reboot'),
    fc.integer({ min: -400, max: 400 }),
  )
  const holds = (steps, days) => {
    const machine = newMachine()
    const records = []
    let trueMs = 0
    for (const [kind, size] of steps) {
      records.push({ stamp: machine.now.wallMs, trueMs })
      const ms = (kind === 'run' ? Math.abs(size) / 10 : size) * DAY
      machine[kind](Math.round(ms))
      machine.run(60_000)
      trueMs += 60_000 + (kind === 'run' ? Math.round(ms) : 0)
    }
    const pruned = records.filter(({ stamp }) => stamp < machine.cutoff(days * DAY))
    return pruned.every((record) => trueMs - record.trueMs >= days * DAY)
  }
  const property = fc.property(fc.array(step), fc.integer({ min: 1, max: 90 }), holds)
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 200 }))
})
