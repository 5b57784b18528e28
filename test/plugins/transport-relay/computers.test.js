import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { isAlive, until } from '#fixtures/processes.js'
import { gatewayCheck, RELAY_KEY, startGatewayBehind, startRelay } from '#fixtures/relay.js'

const say = async (gateway) => (await gateway.call('run_command', { command: 'echo hi' })).stdout

/** Waits for `status` to blame this hop, and returns what it says. */
function untilBlamed(gateway, hop, detail = /./) {
  return until(async () => {
    const [check] = (await gateway.call('status')).computers[0].checks
    return !check.ok && check.name === hop && detail.test(check.detail) && check
  }, `status to blame the ${hop}`)
}

t.test('a computer moves from the tunnel to the relay by enrolling again', async (t) => {
  const gateway = await startGateway(t, { via: 'tunnel' })
  await gateway.configure({ via: 'relay' })
  await gateway.restart()
  t.match(await gateway.fail('run_command', { command: 'true' }), /gangway enroll bots/)
  await gateway.enrol()
  t.equal(await say(gateway), 'hi\n')

  await gateway.restart('SIGKILL')
  await gateway.untilOnline()
  t.equal(await say(gateway), 'hi\n', 'and it returns to a restarted gateway')

  await gateway.cliJson('enroll', 'bots', '--reset')
  const log = join(gateway.home, '.gangway/run/keeper.log')
  await until(() => readFileSync(log, 'utf8').includes('does not know this computer'))
  await untilBlamed(gateway, 'enrolment')
})

t.test('a computer left at the gateway’s old address is told to enrol again', async (t) => {
  const gateway = await startGateway(t, { via: 'relay' })
  await gateway.configure({ plugins: { 'transport-relay': { url: 'http://127.0.0.1:1' } } })
  await gateway.restart()
  const log = join(gateway.home, '.gangway/run/keeper.log')
  await t.resolves(until(() => readFileSync(log, 'utf8').includes('must be enrolled again')))
})

t.test('through a separate relay', async (t) => {
  const relay = await startRelay(t)
  // Nothing listens at this publicUrl, so the computer has no way to the gateway but the relay.
  const config = { publicUrl: 'http://127.0.0.1:1' }
  const gateway = await startGatewayBehind(t, relay.url, { config, enrol: false })
  const { command } = await gateway.cliJson('enroll', 'bots')

  await t.test(
    'one command enrols, once, and neither it nor its download has the key',
    async (t) => {
      const [download] = /http:\S+\/v1\/download\/\w+\/\w+/.exec(command)
      const installer = await (await fetch(download)).text()
      for (const secret of [RELAY_KEY, `:${gateway.port}`]) t.notMatch(command, secret)
      t.notMatch(installer, /GANGWAY_SECRET=(\S+)/.exec(command)[1])
      t.equal((await fetch(download.replace(/\w+$/, '0'.repeat(64)))).status, 404)

      t.match(await gateway.onComputer(command), { status: 0, stdout: /Linked/ })
      t.match(await gateway.onComputer(command), { status: 1, stderr: /used already/ })
      t.equal(await say(gateway), 'hi\n')
      t.equal((await gateway.call('status')).ok, true)
    },
  )

  await t.test('a gateway that is not published cannot be called through it', async (t) => {
    const [, id] = /gateway-id=(\w+)/.exec(command)
    const reply = await fetch(`${relay.url}/v1/mcp/${id}`, { method: 'POST' })
    t.match((await reply.json()).error.message, /^GATEWAY_OFFLINE/)
  })

  await t.test(
    'what a command leaves running outlives the daemon, and the helper ends',
    async (t) => {
      const line = 'setsid sleep 300 >/dev/null 2>&1 & echo $! $PPID'
      const { stdout } = await gateway.call('run_command', { command: line })
      const [detached, helper] = stdout.split(' ').map(Number)
      t.teardown(() => process.kill(detached))
      await gateway.keeper('stop')
      await until(() => !isAlive(helper))
      t.ok(isAlive(detached))
    },
  )

  await t.test('status tells an absent computer from an unreachable relay', async (t) => {
    t.match(await untilBlamed(gateway, 'computer'), {
      detail: /not connected/,
      fix: /keeper ensure/,
    })
    t.has(await gatewayCheck(gateway, 'relay'), { ok: true })
    await relay.stop()
    t.match(await untilBlamed(gateway, 'relay', /ECONNREFUSED/), { detail: /unreachable/ })
    t.has(await gatewayCheck(gateway, 'relay'), { ok: false })
    t.match(
      await gateway.fail('run_command', { command: 'true' }),
      /^COMPUTER_OFFLINE.*unreachable/,
    )
    await relay.start()
    t.has(await gateway.keeper('ensure'), { status: 0 })
  })

  await t.test('a relay killed under a call leaves it unknown, and both ends return', async (t) => {
    const ran = join(gateway.home, 'ran')
    const waiting = 'until [ -e ~/go ]; do sleep 0.1; done; echo survived'
    const { job } = await gateway.call('run_command', { command: waiting, background: true })
    const call = gateway.fail('run_command', { command: 'echo once >> ~/ran; sleep 40' })
    await until(() => existsSync(ran))
    await relay.stop('SIGKILL')
    t.match(await call, /^OUTCOME_UNKNOWN/)
    await relay.start()
    await gateway.untilOnline()
    t.equal((await gateway.call('read_file', { path: ran })).content, 'once\n')
    await gateway.call('write_file', { path: '~/go', content: '' })
    const { result } = await gateway.call('get_job', { job, waitMs: 50_000 })
    t.has(result, { stdout: 'survived\n' }, 'and a background job carries on')
  })

  await t.test('status says when the relay refuses the key, and shows no key', async (t) => {
    await relay.stop()
    writeFileSync(join(relay.folder, 'relay.key'), 'another')
    await relay.start()
    const check = await untilBlamed(gateway, 'relay', /refused this gateway’s key/)
    t.match(check.fix, /--key-file/)
    t.notMatch(JSON.stringify(check) + gateway.log, RELAY_KEY)
  })
})

t.test('a config that cannot work stops start-up, and says why', async (t) => {
  const cases = [
    [{ publish: true }, /`publish` needs the `url`/],
    [{ url: 'relay.example.com' }, /such as https:/],
  ]
  for (const [options, stderr] of cases) {
    const gateway = new TestGateway(t, { via: 'relay', plugins: { 'transport-relay': options } })
    await gateway.configure()
    t.match(await gateway.cli('serve'), { status: 2, stderr })
  }
})
