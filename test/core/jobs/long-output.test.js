import { smallDisk } from '#fixtures/small-disks.js'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { gate, impatient, jobsOn, readAll, toldOf } from '#fixtures/jobs.js'

const gateway = await startGateway(t, { plugins: { [impatient]: null } })
const { at, folderOf, get, finish, open, listed, start } = jobsOn(gateway)
const disk = smallDisk(t, at('.gangway/jobs'), 32)
const run = (command) => gateway.call('run_command', { command, timeoutMs: 50_000 })
const numbers = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join('')

t.test('get_job pages through all that a result left out, as the result says', async (t) => {
  const { job, ...result } = await run('seq 100000; exit 2')
  t.match(result, { state: 'done', exitCode: 2, note: /get_job .* after: "0"/, cut: undefined })
  t.ok((await readAll(gateway, job)) === numbers(100_000))
  t.has(await get(job), { state: 'done', progress: '', result: { exitCode: 2 } })
  t.has(await get(job, { after: '0' }), { more: true, result: { exitCode: 2 } })
  t.same(await listed(), [])
  t.same(toldOf(gateway, job), { events: [], needs: [] }, 'its own call told how it ended')
})

t.test('output that is too long only as JSON, or only with stderr, is kept too', async (t) => {
  const escaped = await run('head -c 20000 /dev/zero')
  t.ok((await readAll(gateway, escaped.job)) === '\0'.repeat(20_000))
  const both = await run('yes o | head -c 20000; yes e | head -c 20000 >&2')
  const all = await readAll(gateway, both.job)
  t.same([all.split('o').length, all.split('e').length], [10_001, 10_001])
})

t.test('so is that of a command that ran out of time', async (t) => {
  const input = { command: 'seq 20000; sleep 100', timeoutMs: 1500 }
  const { job, state } = await gateway.call('run_command', input)
  t.same([state, (await get(job)).state], ['timed_out', 'timed_out'])
  t.ok((await readAll(gateway, job)) === numbers(20_000))
})

t.test('a flood takes 6 MiB of disk at most, and the gap is named', async (t) => {
  const { job } = await run('yes | head -c 50000000')
  const names = readdirSync(folderOf(job)).filter((name) => name.startsWith('stdout'))
  const bytes = names.reduce((sum, name) => sum + statSync(join(folderOf(job), name)).size, 0)
  t.ok(bytes <= 6 * 2 ** 20)
  t.match((await get(job, { after: '3000000' })).progress, /^\[… \d+ bytes were not kept/)
})

t.test('a jump of the gateway’s clock removes no job, and ends none', async (t) => {
  const [{ job }, running] = [await run('seq 20000'), await start(gate('jumped'))]
  for (const aheadMs of [365 * 86_400_000, -365 * 86_400_000, 0]) {
    await gateway.call('set_clock', { aheadMs })
    await finish(await start('true'))
    t.same([(await get(job)).state, (await get(running)).state], ['done', 'running'])
  }
  open('jumped')
  await finish(running)
})

t.test('with a full disk', async (t) => {
  disk.fill()
  t.teardown(() => disk.empty())

  await t.test('a command still gives its result, and says that no more is kept', async (t) => {
    const before = readdirSync(folderOf(''))
    const result = await run('seq 100000; exit 2')
    t.match(result, { exitCode: 2, stdout: /^1\n.*\n100000\n$/s, note: /no room/ })
    t.notOk(result.job)
    t.same(readdirSync(folderOf('')), before)
  })

  await t.test('a command still goes on as a job, and gives its result', async (t) => {
    const command = `echo one; ${gate('full')}; echo two`
    const { job } = await gateway.call('run_command', { command })
    t.has(await get(job), { state: 'running' })
    open('full')
    t.has(await finish(job), { result: { exitCode: 0, stdout: 'one\ntwo\n', omittedBytes: 0 } })
    t.match(await readAll(gateway, job), '8 bytes of the output could not be saved')
  })
})
