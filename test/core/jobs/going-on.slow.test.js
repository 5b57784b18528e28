import { readdirSync, symlinkSync } from 'node:fs'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { gate, impatient, jobsOn, readAll, toldOf } from '#fixtures/jobs.js'
import { asOwner } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'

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
  await until(() => toldOf(gateway, fromCli.job).needs.length === 1)
  t.has(await get(fromCli.job), { state: 'lost' }, 'the other ended with the link')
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
