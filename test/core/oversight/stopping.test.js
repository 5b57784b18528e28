import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner, untilAsked } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'

const plugin = fileURLToPath(new URL('hooks-plugin.js', import.meta.url))
const gateway = await startGateway(t, {
  via: 'tunnel',
  plugins: { 'tools-shell': null, [plugin]: null },
})
const startJob = async (client) =>
  (await client.call('run_command', { command: 'sleep 120', background: true })).job
const stateOf = async (job, waitMs = 0) =>
  (await asOwner(gateway, 'get_job', { job, waitMs })).state

t.test(
  'a pause refuses acting, also after a restart, while reading and cancelling go on',
  async (t) => {
    const job = await startJob(gateway)
    t.match((await gateway.cli('pause')).stdout, /agents themselves carry on/)
    t.match(await gateway.fail('run_command', { command: 'touch ran' }), /^PAUSED/)
    await t.rejects(asOwner(gateway, 'act'), { code: 'PAUSED' }, 'it holds for the owner too')
    t.equal(await stateOf(job), 'running')

    await gateway.restart('SIGKILL')
    await gateway.untilOnline()
    t.match(await gateway.fail('write_file', { path: 'ran', content: '' }), /^PAUSED/)
    t.notOk(existsSync(join(gateway.home, 'ran')))
    t.match(await gateway.call('status'), { paused: true, checks: [{ name: 'paused' }] })
    t.has(await gateway.call('heard'), { paused: true, resumed: 0 })
    t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })

    t.equal((await gateway.cli('resume')).status, 0)
    t.has(await gateway.call('heard'), { paused: false, resumed: 1 })
    t.has(await gateway.call('act'), { count: 1 })
  },
)

t.test(
  'a call that is approved during a pause waits for its end, and keeps its approval',
  async (t) => {
    const waiting = gateway.fail('act', { hook: 'ask' })
    const [{ id }] = await untilAsked(gateway)
    await asOwner(gateway, 'pause')
    await asOwner(gateway, 'approve', { id })
    t.match(await waiting, /^PAUSED/)
    await asOwner(gateway, 'resume')
    t.has(await gateway.call('act', { hook: 'ask' }), { count: 2 })
  },
)

t.test('pause --cancel ends running calls and jobs', async (t) => {
  const job = await startJob(gateway)
  const call = gateway.raw('run_command', { command: 'touch began; sleep 40' })
  await until(() => existsSync(join(gateway.home, 'began')))
  t.has(await gateway.cliJson('pause', '--cancel'), { calls: 1, jobs: { cancelled: [job] } })
  t.match((await call).content[0].text, /cancelled|PAUSED/)
  t.equal(await stateOf(job), 'cancelled')
  await asOwner(gateway, 'resume')
})

t.test('revoking by name with --cancel-work ends that token’s jobs, and no others', async (t) => {
  const { id, token } = gateway.mint({ name: 'Leaked' })
  const [theirs, ours] = [await startJob(await gateway.connect({ token })), await startJob(gateway)]
  t.same(await gateway.cliJson('token', 'revoke', 'leaked', '--cancel-work'), {
    id,
    revoked: true,
    jobs: { cancelled: [theirs], pending: [] },
  })
  t.same([await stateOf(theirs), await stateOf(ours)], ['cancelled', 'running'])
  t.same((await gateway.call('heard')).withdrawn, [id])
  await t.rejects(gateway.connect({ token }))
  await gateway.call('cancel_job', { job: ours })
})

t.test('a plain revoke withdraws what was queued, and lists the jobs that go on', async (t) => {
  const { id, token } = gateway.mint({ name: 'plain' })
  const job = await startJob(await gateway.connect({ token }))
  const { stdout } = await gateway.cli('token', 'revoke', 'plain')
  t.match(stdout, new RegExp(`is withdrawn[^]*--cancel-work[^]*${job} +bots .* sleep 120`))
  t.ok((await gateway.call('heard')).withdrawn.includes(id))
  t.equal(await stateOf(job), 'running')
  t.has(await gateway.cliJson('token', 'revoke', id, '--cancel-work'), {
    jobs: { cancelled: [job] },
  })
})

t.test('a withdrawal that fails says so, and is not forgotten', async (t) => {
  const { id } = gateway.mint()
  await gateway.call('fail_withdrawals', { times: 1000 })
  t.match(await gateway.cli('token', 'revoke', id), { status: 1, stdout: /not withdrawn yet/ })
  for (let attempt = 2; attempt <= 10; attempt++)
    t.has(await asOwner(gateway, 'revoke_token', { token: id }), { failed: [plugin] })
  await gateway.restart()
  t.same((await gateway.call('heard')).withdrawn, [id])
  await gateway.untilOnline()
})

t.test(
  'a name that two tokens share revokes neither, and the token itself names one',
  async (t) => {
    const [first, second] = [gateway.mint({ name: 'twin' }), gateway.mint({ name: 'twin' })]
    await t.rejects(asOwner(gateway, 'revoke_token', { token: 'twin' }), {
      message: new RegExp(first.id),
    })
    await t.rejects(asOwner(gateway, 'revoke_token', { token: 'nobody' }), { code: 'NOT_FOUND' })
    t.has(await asOwner(gateway, 'revoke_token', { token: second.token }), { id: second.id })
    const { tokens } = await asOwner(gateway, 'list_tokens')
    t.same(
      tokens.filter(({ name }) => name === 'twin').map(({ id }) => id),
      [first.id],
    )
    t.notMatch(JSON.stringify(gateway.audit()), second.token)
  },
)

t.test('work that cannot be reached now is ended once it can be', async (t) => {
  const [away, stopped] = [gateway.mint({ name: 'away' }), gateway.mint({ name: 'stopped' })]
  const jobs = [
    await startJob(await gateway.connect(away)),
    await startJob(await gateway.connect(stopped)),
  ]
  const plain = gateway.mint()
  const spared = await startJob(await gateway.connect(plain))
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  t.has(await asOwner(gateway, 'revoke_token', { token: 'away', cancelWork: true }), {
    jobs: { pending: [jobs[0]] },
  })

  await gateway.stop()
  t.match(
    (await gateway.cli('token', 'revoke', 'stopped', '--cancel-work')).stdout,
    /when that starts/,
  )
  t.has(await gateway.cliJson('token', 'revoke', plain.id), { running: [{ job: spared }] })
  t.match((await gateway.cli('pause')).stdout, /will start paused/)
  await gateway.start()
  await gateway.keeper('ensure')
  for (const job of jobs) t.equal(await stateOf(job, 30_000), 'cancelled')
  t.has(await asOwner(gateway, 'heard'), { withdrawn: [stopped.id, plain.id], paused: true })
  t.equal(await stateOf(spared), 'running')

  await gateway.stop()
  t.has(await gateway.cliJson('pause', '--cancel'), { jobs: { pending: [spared] } })
  await gateway.start()
  await gateway.keeper('ensure')
  t.equal(await stateOf(spared, 30_000), 'cancelled')
})
