// When a computer dials again: by a fake clock, and then for real on both transports.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { redialling } from '#helper/keeper/redial.js'
import { fakeClock, gaps } from '#fixtures/fake-clock.js'
import { startGateway } from '#fixtures/gateway.js'
import { run, until } from '#fixtures/processes.js'
import { keepDialling } from '#plugins/transport-relay/wire/redial.js'

const lasting = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/** The seconds from each dial to the next, if the links end as `outcomes` say. */
async function waitsAfter(t, outcomes) {
  const clock = fakeClock(t)
  const dials = []
  const loop = redialling(async () => {
    const outcome = outcomes[dials.push(clock.elapsedMs / 1000) - 1]
    return outcome === 'a minute' ? lasting(60_000).then(() => 255) : outcome
  })
  void loop.start()
  await clock.pass(1_200_000)
  return gaps(dials).slice(0, outcomes.length)
}

t.test('with the gateway away it waits 1, 2, 4, 8 and 10 s, afresh after a link', async (t) => {
  const waits = await waitsAfter(t, [...Array(10).fill(255), 'a minute', null])
  t.same(waits, [1, 2, 4, 8, ...Array(6).fill(10), 61, 2])
})

t.test('an unknown computer waits minutes, until the gateway is merely away', async (t) => {
  const waits = await waitsAfter(t, [...Array(7).fill(77), 255, 77])
  t.same(waits, [15, 30, 60, 120, 240, 300, 300, 10, 15])
})

t.test('the relay is dialled eagerly after a loss, and later within 10 s', async (t) => {
  const clock = fakeClock(t)
  const dials = []
  const connect = async () => {
    if (dials.push(clock.elapsedMs) === 400) await lasting(60_000)
  }
  void keepDialling(connect, new AbortController().signal)
  await clock.pass(2_600_000)
  const waits = gaps(dials)
  t.ok(waits[0] <= 200)
  t.ok(waits.slice(4, 120).every((ms) => ms >= 750 && ms <= 1500))
  t.ok(waits.slice(250, 399).every((ms) => ms >= 5000 && ms <= 10_000))
  t.ok(new Set(waits.slice(250, 399)).size > 100, 'with jitter')
  t.ok(waits[399] <= 60_200 && waits[401] <= 800, 'and eagerly again after a lasting connection')
})

for (const via of ['tunnel', 'relay']) {
  t.test(`a computer that left the config is told so, through the ${via}`, async (t) => {
    const gateway = await startGateway(t, { via })
    const folder = join(gateway.home, '.gangway')
    const log = () => readFileSync(join(folder, 'run/keeper.log'), 'utf8')
    const other = { transport: via === 'tunnel' ? 'ssh' : 'relay' }
    await gateway.configure({ config: { computers: { other } } })
    await gateway.restart()
    await until(() => /Permission denied|does not know this computer/.test(log()), 'the refusal')
    t.notMatch(gateway.log, 'was refused', 'the gateway spends no helper and no log on it')

    // What the link program leaves running gets the same signal as from the keeper.
    const link = ['sh', '-c', './link run; status=$?; trap "" TERM; kill 0; exit $status']
    const env = { HOME: gateway.home, GANGWAY_HOME: folder }
    t.has(await run(link, { cwd: join(folder, 'link'), env, detached: true }), { status: 77 })

    await gateway.configure({ config: {} })
    await gateway.restart()
    const [keeper] = gateway.keeperProcesses()
    t.match(await gateway.keeper('ensure'), { status: 0, stdout: /Linked/ })
    t.equal(gateway.keeperProcesses()[0].pid, keeper.pid, '`ensure` cuts the same keeper’s wait')
  })
}
