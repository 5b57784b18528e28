import { existsSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { gate, impatient, jobsOn, readAll, toldOf } from '#fixtures/jobs.js'
import { alteredBuild } from '#fixtures/keepers.js'
import { asOwner } from '#fixtures/owner.js'
import { isAlive, until } from '#fixtures/processes.js'

t.test('with the real wait, through a tunnel and with every slot taken', async (t) => {
  const plugins = { 'tools-shell': null, 'tools-agents': null }
  const gateway = await startGateway(t, { via: 'tunnel', plugins })
  const { start, finish, open, folderOf, linesOf, get } = jobsOn(gateway)
  const filler = await start('sleep 300', { timeoutMs: 300_000 })
  gateway.withStore(({ db }) => {
    const copy = db.prepare(
      `INSERT INTO jobs (id, tool, computer, label, data, startedAt, callerId, announced)
       SELECT ?, tool, computer, '', '{}', startedAt, callerId, 1 FROM jobs WHERE id = ?`,
    )
    for (let index = 0; index < 60; index++) {
      symlinkSync(folderOf(filler), folderOf(`job_copy${index}`))
      copy.run(`job_copy${index}`, filler)
    }
  })
  t.match(await gateway.fail('run_command', { command: 'true', background: true }), /^RATE_LIMITED/)

  const command = `echo ran >> ledger; echo migrating; ${gate('go')}; echo migrated`
  const [reply, fromCli] = await Promise.all([
    gateway.call('run_command', { command }),
    gateway.cliJson('call', 'run_command', '{"command": "sleep 300"}'),
  ])
  t.has(reply, { state: 'running', exitCode: null, progress: 'migrating\n' })
  t.has(fromCli, { state: 'running', exitCode: null })
  await gateway.call('cancel_job', { job: filler })
  await gateway.call('status')
  const { jobs } = await gateway.call('overview')
  t.same(jobs.map(({ job }) => job).sort(), [reply.job, fromCli.job].sort())
  open('go')
  t.has(await finish(reply.job), { state: 'done', result: { stdout: 'migrating\nmigrated\n' } })
  t.same(linesOf('ledger'), ['ran'])

  await gateway.keeper('stop')
  await gateway.keeper('ensure')
  await until(() => toldOf(gateway, fromCli.job).events.length === 1)
  t.has(await get(fromCli.job), { state: 'lost' }, 'the other ended with the link')
})

t.test('while its computer is away it is not said to run, and the owner is told', async (t) => {
  const plugins = { [impatient]: null, 'tools-agents': null }
  const gateway = await startGateway(t, { via: 'relay', plugins })
  const { start, listed, runnerOf, folderOf } = jobsOn(gateway)
  const { id, token } = gateway.mint({ name: 'leaver' })
  const leaver = await gateway.connect({ token })
  const run = async (command) => (await leaver.call('run_command', { command })).job
  const [cut, finished] = await Promise.all([run('sleep 100'), run('sleep 101')])
  const detached = await start('sleep 100')
  const idsOf = (list) => list.map(({ job }) => job).sort()
  const needs = async () => (await gateway.call('overview')).needs

  // As if it had finished after the link went, and before the helper noticed.
  const helper = runnerOf(finished)
  await gateway.keeper('stop')
  await until(() => !isAlive(helper))
  rmSync(join(folderOf(finished), 'ending'), { force: true })
  symlinkSync('["done",0,5000,0]', join(folderOf(finished), 'ending'))

  await gateway.untilOnline(false)
  t.same(idsOf(await listed()), [detached])
  t.same(idsOf((await gateway.call('overview')).jobs), [detached])
  t.same(idsOf(await needs()), [cut, finished].sort())
  t.match(await needs(), [{ summary: /cut off with the link/ }])
  t.same((await gateway.cliJson('token', 'revoke', id)).running, [])

  await gateway.keeper('ensure')
  await until(() => [cut, finished].every((job) => toldOf(gateway, job).events.length === 1))
  t.same(idsOf(await needs()), [cut])
  t.match(await needs(), [{ summary: /was lost/ }])
  await gateway.call('cancel_job', { job: detached })
})

t.test('nor is it after the gateway was killed', async (t) => {
  const gateway = await startGateway(t, { via: 'relay', plugins: { [impatient]: null } })
  const { id, token } = gateway.mint({ name: 'leaver' })
  const leaver = await gateway.connect({ token })
  const { job } = await leaver.call('run_command', { command: 'sleep 100' })
  await gateway.stop('SIGKILL')
  await gateway.keeper('stop')
  t.same((await gateway.cliJson('token', 'revoke', id)).running, [])
  await gateway.start()
  t.same(await jobsOn(gateway).listed(), [])
  t.match(toldOf(gateway, job).needs, [{ summary: /cut off with the link/ }])
})

t.test('the logs of running commands share a limit, and get their room back', async (t) => {
  const command = alteredBuild(t, {
    'dist/helper/main.program.cjs': (text) =>
      text.replace('MAX_LOGGED_BYTES = 512 *', 'MAX_LOGGED_BYTES = 1 *'),
  })
  const gateway = await startGateway(t, { command })
  const { at, open, folderOf } = jobsOn(gateway)
  const print = (then) =>
    gateway.call('run_command', { command: `yes | head -c 600000; ${then}`, timeoutMs: 50_000 })
  const first = print(gate('go'))
  await until(() => existsSync(at('.gangway/jobs/v1')) && readdirSync(folderOf('')).length > 0)
  const [holder] = readdirSync(folderOf(''))
  const log = join(folderOf(holder), 'stdout.0')
  await until(() => statSync(log, { throwIfNoEntry: false })?.size === 600_000)

  const crowded = await print('echo end')
  t.match(crowded, { exitCode: 0, stdout: /^y\n.*end\n$/s, note: /no room/ })
  t.notOk(crowded.job)
  t.same(readdirSync(folderOf('')), [holder])
  open('go')
  for (const { job } of [await first, await print('true')])
    t.equal((await readAll(gateway, job)).length, 600_000)
})

t.test('one caller’s commands cannot fill a computer', async (t) => {
  const gateway = await startGateway(t, { plugins: { [impatient]: null } })
  const sleep = (_, index) => gateway.call('run_command', { command: `sleep 100 # ${index}` })
  for (let round = 0; round < 4; round++) await Promise.all(Array.from({ length: 25 }, sleep))
  t.match(await gateway.fail('run_command', { command: 'true' }), /^RATE_LIMITED: 100 of your/)
  const other = await gateway.connect(gateway.mint({ name: 'other' }))
  t.has(await other.call('run_command', { command: 'true', background: true }), {
    state: 'running',
  })
  t.ok((await asOwner(gateway, 'pause', { cancel: true })).jobs.cancelled.length >= 100)
})

t.test('only the last 100 long outputs are kept, and they crowd out no job', async (t) => {
  const gateway = await startGateway(t)
  const { start, finish, folderOf, get } = jobsOn(gateway)
  const job = await start('true')
  await finish(job)
  const outputs = []
  for (let index = 0; index < 205; index++)
    outputs.push((await gateway.call('run_command', { command: 'seq 10000' })).job)
  await until(() => readdirSync(folderOf('')).length === 101)
  t.same(readdirSync(folderOf('')).sort(), [job, ...outputs.slice(-100)].sort())
  t.match(await gateway.fail('get_job', { job: outputs[0] }), /^NOT_FOUND: .*100 long outputs/)
  t.has(await get(job), { state: 'done' })
  t.match(await readAll(gateway, outputs.at(-100)), /^1\n2\n.*\n5000\n.*\n10000\n$/s)
})
