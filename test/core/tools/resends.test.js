import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { signalProcess } from '#helper/commands/process-tree.js'
import { ResendGuard } from '#core/tools/resend-guard.js'
import { BareClient } from '#fixtures/bare-client.js'
import { startGateway } from '#fixtures/gateway.js'
import { isAlive, until } from '#fixtures/processes.js'

const gateway = await startGateway(t)
const at = (name) => join(gateway.home, name)
const runs = (name) => (existsSync(at(name)) ? readFileSync(at(name), 'utf8').match(/\d+/g) : null)
const started = async (name) => Number(await until(() => runs(name)))
/** The first time, it runs until the file `name.go` exists. */
const slowOnce = (name) => ({
  command: `echo begun; echo $$ >> ${name}; [ $(wc -l < ${name}) -gt 1 ] || until [ -e ${name}.go ]; do sleep 0.05; done`,
})
const bare = (options) => {
  const client = new BareClient(gateway, options)
  t.teardown(() => client.close())
  return client
}

/** Starts a call, and has the client time out or cancel once the command runs. */
async function abandon(client, name) {
  const timeout = new AbortController()
  const first = client.call('run_command', slowOnce(name), { signal: timeout.signal })
  const pid = await started(name)
  timeout.abort()
  await first.catch(() => {})
  return pid
}

for (const era of ['2025', '2026']) {
  t.test(`a ${era} client that times out and repeats a call gets its outcome, once`, async (t) => {
    const client = await gateway.connect({ era })
    const pid = await abandon(client, era)
    const repeat = () => client.call('run_command', slowOnce(era))
    await until(() => !isAlive(pid))
    t.match(await repeat(), { state: 'cancelled', stdout: 'begun', replayed: /Nothing ran again/ })
    t.equal(runs(era).length, 1)
    t.match(await repeat(), { state: 'done', replayed: undefined })
  })
}

t.test('a cancellation that crosses the reply still makes the repeat a replay', async (t) => {
  const client = await bare({ era: '2025' }).initialize()
  const input = { command: 'echo 1 >> crossed' }
  const first = client.send('run_command', input)
  await first.reply
  await first.giveUp()
  t.match(await client.call('run_command', input), { result: { state: 'done', replayed: String } })
  t.equal(runs('crossed').length, 1)
})

t.test(
  'a call whose cancellation has overtaken it does not run, and its repeat does',
  async (t) => {
    const client = await bare({ era: '2025' }).initialize()
    const input = { command: 'echo 1 >> overtaken' }
    await client.cancel(99)
    t.match(await client.send('run_command', input, { id: 99 }).reply, { code: 'CANCELLED' })
    t.match(await client.call('run_command', input), { result: { replayed: undefined } })
    t.equal(runs('overtaken').length, 1)

    await bare({ era: '2025' }).cancel(99)
    const { reply } = bare({ era: '2025' }).send('run_command', input, { id: 99 })
    t.match(await reply, { result: { state: 'done' } }, 'with no session, it may be another’s id')
  },
)

t.test('only the same token’s same call is a repeat', async (t) => {
  const pid = await abandon(gateway, 'mine')
  await until(() => !isAlive(pid))
  const fresh = { state: 'done', replayed: undefined }
  const other = await gateway.connect(gateway.mint())
  t.match(await other.call('run_command', slowOnce('mine')), fresh, 'another token')
  const varied = { ...slowOnce('mine'), env: { A: '1' } }
  t.match(await gateway.call('run_command', varied), fresh, 'other arguments')
  t.match(await gateway.call('run_command', slowOnce('mine')), { replayed: String })

  const { fingerprint } = ResendGuard
  t.equal(fingerprint('a', 'x', { p: 1, q: 2 }), fingerprint('a', 'x', { q: 2, p: 1 }))
  t.not(fingerprint('a', 'x', {}), fingerprint('a', 'y', {}))
})

for (const keepsSession of [true, false]) {
  const how = keepsSession ? 'with' : 'without'
  t.test(`${how} sessions, a late cancellation spares another client’s call`, async (t) => {
    const [first, second] = [bare({ era: '2025' }), bare({ era: '2025' })]
    if (keepsSession) await Promise.all([first.initialize(), second.initialize()])
    await first.send('list_dir', { path: '.' }, { id: 7 }).reply
    const { reply } = second.send('run_command', slowOnce(how), { id: 7 })
    await started(how)
    await first.cancel(7)
    writeFileSync(at(`${how}.go`), '')
    t.match(await reply, { result: { state: 'done' } })
  })
}

t.test('of two clients that use one id at once, a cancellation ends only its own', async (t) => {
  const calls = {}
  for (const name of ['leaves', 'stays']) {
    const client = await bare({ era: '2025' }).initialize()
    calls[name] = client.send('run_command', slowOnce(name), { id: 1 })
    await started(name)
  }
  await calls.leaves.giveUp()
  t.match(await calls.leaves.reply, { result: { state: 'cancelled' } })
  writeFileSync(at('stays.go'), '')
  t.match(await calls.stays.reply, { result: { state: 'done' } })
})

t.test('a call re-sent after the gateway was killed does not run again', async (t) => {
  const client = bare()
  client.send('run_command', slowOnce('killed'))
  await started('killed')
  t.equal(gateway.audit().at(-1).outcome, 'running', 'it was recorded before it ran')
  await gateway.restart('SIGKILL')
  t.equal(gateway.audit().at(-1).outcome, 'OUTCOME_UNKNOWN')
  t.match(await client.call('run_command', slowOnce('killed')), { code: 'OUTCOME_UNKNOWN' })
  t.equal(runs('killed').length, 1)
})

t.test('a shutdown says that it cut a command short, and so does its repeat', async (t) => {
  const call = gateway.call('run_command', slowOnce('shutdown'))
  const pid = await started('shutdown')
  t.equal(await gateway.stop(), 0)
  t.match(await call, { state: 'cancelled', interruption: /gateway stopped.*ran in part/ })
  t.notOk(isAlive(pid))

  await gateway.start()
  const repeat = await gateway.fail('run_command', slowOnce('shutdown'))
  t.match(repeat, /^OUTCOME_UNKNOWN: .*gateway stopped, and ran in part\. Nothing ran again/)
  t.equal(runs('shutdown').length, 1)
  t.match(await gateway.call('run_command', slowOnce('shutdown')), { state: 'done' })
})

t.test('after a restart, the repeat of a call that left a job names it', async (t) => {
  const input = { ...slowOnce('job'), timeoutMs: 120_000 }
  const first = bare().send('run_command', input)
  await started('job')
  await first.giveUp()
  const { job } = JSON.parse(await until(() => gateway.audit().at(-1).details))
  await gateway.restart()
  t.match(await gateway.fail('run_command', input), `get_job tells how ${job} fared`)
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
  t.equal(runs('job').length, 1)
})

t.test('a repeat of a call that ran is never told that nothing ran', async (t) => {
  const remote = await startGateway(t, { via: 'tunnel' })
  const client = new BareClient(remote)
  t.teardown(() => client.close())
  const input = (name) => ({ command: `echo 1 >> ${name}; sleep 30` })
  const begin = async (name) => {
    const sender = new BareClient(remote)
    const call = sender.send('run_command', input(name))
    await until(() => existsSync(join(remote.home, name)))
    return { ...call, sender }
  }
  const [overtaken, crossed] = [await begin('overtaken'), await begin('crossed')]

  // The repeat arrives while the first stream still looks open, and then the link dies.
  const sshd = remote.keeperProcesses().filter(({ command }) => /sshd/.test(command))
  remote.process.kill('SIGSTOP')
  const repeat = client.call('run_command', input('overtaken'))
  process.kill(remote.keeperProcesses()[0].pid, 'SIGKILL')
  // These may have ended with the keeper already.
  for (const { pid } of sshd.reverse()) signalProcess(pid, 'SIGKILL')
  remote.process.kill('SIGCONT')

  // This one's reply goes out just as its client hangs up, so the gateway takes it for delivered.
  await crossed.reply
  crossed.sender.close()
  t.match(await client.call('run_command', input('crossed')), { code: 'OUTCOME_UNKNOWN' })
  t.match(await repeat, { code: 'OUTCOME_UNKNOWN' })
  overtaken.sender.close()
  t.match(await client.call('run_command', input('new')), { code: 'COMPUTER_OFFLINE' })
})
