// The gateway replaces the keepers that earlier releases really installed.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { Activity } from '#core/computer/activity.js'
import { Hold } from '#core/computer/hold.js'
import { isNewer } from '#protocol/keeper.js'
import { KEEPER_PROGRAM, keeperOf, LINK_PROGRAMS, releasedGateway } from '#fixtures/keepers.js'
import { until } from '#fixtures/processes.js'

const built = (path) => readFileSync(join(import.meta.dirname, '../../..', path), 'utf8')

t.jobs = 2
for (const version of ['0.1.0', '0.2.0']) {
  for (const via of ['tunnel', 'relay']) {
    t.test(`the keeper of ${version} is replaced, through the ${via}`, async (t) => {
      const gateway = await releasedGateway(t, version, via)
      const keeper = keeperOf(gateway)
      const before = keeper.files()
      await gateway.start()
      t.match(await gateway.keeper('ensure'), { status: 0, stdout: /Linked/ })
      await keeper.untilOutcome('ok')

      const { 'link/keeper-version': stamp, ...files } = keeper.files()
      const programs = {
        'bin/keeper': built('dist/core/enrolment/keeper.sh'),
        'bin/keeper.cjs': built(KEEPER_PROGRAM),
        'link/link': built(LINK_PROGRAMS[via]),
      }
      const expected = { ...before, ...programs }
      const differing = Object.keys({ ...files, ...expected }).filter(
        (path) => files[path] !== expected[path],
      )
      t.same(differing, [], 'the programs are new, and the keys and settings are as they were')
      t.match(stamp, `${JSON.parse(built('package.json')).version} `)
      t.notOk(existsSync(keeper.at('upgrade')))
      t.equal(await keeper.check(), undefined)
      t.has(await gateway.call('run_command', { command: 'echo hi' }), { stdout: 'hi\n' })
      t.match(await gateway.keeper('status'), { status: 0 })
      t.equal(keeper.keepers().length, 1)

      await gateway.restart()
      await gateway.untilOnline()
      t.equal(keeper.attempts().length, 1, 'it redials, and is not replaced again')
      await gateway.keeper('stop')
      await t.resolves(until(() => keeper.processes().length === 0, 'all of it to end'))
    })
  }
}

t.test('reads that never let up do not put it off, and none of them fails', async (t) => {
  const gateway = await releasedGateway(t, '0.2.0', 'relay')
  const plugin = join(import.meta.dirname, '../../fixtures/slow-read-plugin.js')
  await gateway.configure({ plugins: { [plugin]: null } })
  const keeper = keeperOf(gateway)
  await gateway.start()
  await gateway.cliJson('pause')
  await gateway.keeper('ensure')
  let isReplaced = false
  const poll = async (seconds) => {
    while (!isReplaced) await gateway.call('read_slowly', { seconds })
  }
  const polling = Promise.all([0.23, 0.31, 0.41, 0.53].map(poll))
  await gateway.cliJson('resume')
  await Promise.race([polling, keeper.untilOutcome('ok')]).finally(() => (isReplaced = true))
  await t.resolves(polling)
})

t.test('a drain waits for a brief request, and gives way to one that lasts', async (t) => {
  const activity = new Activity()
  const terms = { name: 'exec', acts: true, deadlineMs: 60_000 }
  let hasEnded = false
  activity.follow(
    sleep(1).then(() => (hasEnded = true)),
    terms,
  )
  activity.follow(new Promise(() => {}), { name: 'watch', acts: false, deadlineMs: Infinity })
  t.ok((await activity.drain()) && hasEnded)
  activity.follow(new Promise(() => {}), terms)
  t.notOk(await activity.drain())
  t.ok(activity.isWorking())
})

t.test('releases are compared by their numbers', async (t) => {
  t.ok(isNewer('0.10.0', '0.9.1') && isNewer('1.0.0', '0.30.0') && isNewer('0.4.0-rc.1', '0.3.9'))
  t.notOk(isNewer('0.3.0', '0.3.0') || isNewer('0.3.0-rc.1', '0.3.0') || isNewer('0.2.9', '0.3.0'))
})

t.test('a hold makes requests wait, then refuses them, and ends by itself', async (t) => {
  const hold = new Hold()
  const error = new Error('Held.')
  hold.begin({ waitMs: 60_000, longestMs: 60_000, error })
  const waiting = hold.wait()
  hold.release()
  await t.resolves(waiting)
  hold.begin({ waitMs: 0, longestMs: 50, error })
  await t.rejects(hold.wait(), error)
  await t.resolves(until(() => !hold.isOn))
})
