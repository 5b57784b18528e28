// A running gateway whose wall clock jumps.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { BareClient } from '#fixtures/bare-client.js'
import { TestGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'
import { shiftableClock, YEAR_MS } from '#fixtures/shifted-clock.js'

async function start(t) {
  const events = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
  const gateway = new TestGateway(t, { plugins: { 'tools-shell': null, [events]: null } })
  const shiftClock = shiftableClock(gateway)
  await gateway.configure()
  await gateway.start()
  const column = (query) => gateway.withStore(({ db }) => db.prepare(query).pluck().all())
  const emit = (type) => gateway.call('emit', { all: [{ type, summary: type }] })
  const emitted = () => column("SELECT type FROM events WHERE type LIKE 'test.%' ORDER BY id")
  return { gateway, shiftClock, column, emit, emitted }
}

t.test('a clock that is behind between two prunings deletes nothing', async (t) => {
  const { gateway, shiftClock, column, emit, emitted } = await start(t)
  await shiftClock(-YEAR_MS)
  await emit('test.behind')
  const spans = () => column('SELECT toMs FROM clock_spans')
  await until(() => Math.min(...spans()) < Date.now() - YEAR_MS / 2, 'a record of the jump', 30_000)
  await shiftClock(0)
  await gateway.restart('SIGKILL')
  t.same(emitted(), ['test.behind'])
})

t.test('an event with a wrong, old time does not take those before it along', async (t) => {
  const { gateway, emit, emitted } = await start(t)
  const date = (condition, ms) =>
    gateway.withStore(({ db }) =>
      db.prepare(`UPDATE events SET time = ? WHERE ${condition}`).run(new Date(ms).toISOString()),
    )
  for (const type of ['ahead', 'old', 'young', 'behind']) await emit(`test.${type}`)
  date("id <= (SELECT id FROM events WHERE type = 'test.old')", Date.now() - YEAR_MS)
  date("type = 'test.ahead'", Date.now() + YEAR_MS)
  date("type = 'test.behind'", Date.now() - YEAR_MS)
  await gateway.restart()
  t.same(emitted(), ['test.young', 'test.behind'])
})

for (const [name, calledAtMs, startedAtMs] of [
  ['ahead', 0, YEAR_MS],
  ['set back', YEAR_MS, 0],
]) {
  t.test(`a call that is sent again runs once, after a start with the clock ${name}`, async (t) => {
    const { gateway, shiftClock } = await start(t)
    const client = new BareClient(gateway)
    t.teardown(() => client.close())
    const runs = join(gateway.home, 'runs')
    const input = { command: 'echo ran >> runs; [ $(wc -l < runs) -gt 1 ] || sleep 100' }
    await shiftClock(calledAtMs)
    client.send('run_command', input)
    await until(() => existsSync(runs))
    await shiftClock(startedAtMs)
    await gateway.restart('SIGKILL')
    t.match(await client.call('run_command', input), { code: 'OUTCOME_UNKNOWN' })
    t.equal(readFileSync(runs, 'utf8'), 'ran\n')
  })
}

for (const [when, prepare] of [
  ['a start', () => undefined],
  ['the first start after an upgrade', ({ db }) => db.exec('DELETE FROM clock_spans')],
]) {
  t.test(`${when} with the clock a year ahead deletes nothing`, async (t) => {
    const { gateway, shiftClock, column, emit, emitted } = await start(t)
    const expiresAt = new Date(Date.now() + 86_400_000).toISOString()
    await gateway.call('raise', { key: 'a', summary: 'Failed', expiresAt })
    await emit('test.before')
    await gateway.stop()
    const entries = column('SELECT id FROM audit')
    gateway.withStore(prepare)
    shiftClock.beforeStart(YEAR_MS)
    await gateway.start()
    await shiftClock(0)
    await gateway.restart()
    t.same(column('SELECT id FROM audit').slice(0, entries.length), entries)
    t.same(emitted(), ['test.before'])
    t.match((await gateway.call('look')).needs, { length: 1 })
  })
}
