import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { isAlive, run, scratchFolder, until } from '#fixtures/processes.js'
import { makeKey } from '#fixtures/sshd.js'
import { startBehindProxy } from './behind-proxy.js'

const { gateway, proxy, sh, firstCheck } = await startBehindProxy(t)
const link = join(gateway.home, '.gangway/link')
const machineId = readFileSync(gateway.idFile)

t.test('a chatty .bashrc leaves output and file reads exact', async (t) => {
  t.has(await sh('echo exact | tee file'), { stdout: 'exact\n', stderr: '' })
  t.has(await gateway.call('read_file', { path: 'file' }), { content: 'exact\n' })
})

t.test('nothing of ours on the computer listens beyond loopback', async (t) => {
  const { stdout } = await run(['ss', '-Hltnp'])
  const pids = gateway.keeperProcesses().map(({ pid }) => `pid=${pid},`)
  const ours = stdout.split('\n').filter((line) => pids.some((pid) => line.includes(pid)))
  t.match(ours, [/ 127\.0\.0\.1:\d+ .*sshd/])
  t.equal(ours.length, 1)
})

t.test('ensure leaves a healthy link alone', async (t) => {
  const before = (await sh('echo $PPID')).stdout
  t.match(await gateway.keeper('ensure'), { status: 0, stdout: /Linked/ })
  t.match(await gateway.keeper('status'), { status: 0, stdout: /linked/ })
  t.equal((await sh('echo $PPID')).stdout, before)
})

t.test(
  'the enrolled key can do nothing but hold a tunnel, and no other key can do that',
  async (t) => {
    const ssh = (key, ...args) => {
      const options = [
        'BatchMode=yes',
        'HostKeyAlias=gateway',
        'UserKnownHostsFile=known_hosts',
        'ExitOnForwardFailure=yes',
        'IdentitiesOnly=yes',
      ]
      const base = [
        '-F',
        '/dev/null',
        '-i',
        key,
        '-p',
        gateway.tunnelPort,
        ...options.flatMap((each) => ['-o', each]),
      ]
      return run(['ssh', ...base, ...args], { cwd: link })
    }
    const refused = { status: 255, stderr: /open failed|prohibited|failed/ }
    t.match(await ssh('link_key', 'bots@127.0.0.1', 'id'), refused, 'no command')
    t.match(await ssh('link_key', '-s', 'bots@127.0.0.1', 'sftp'), refused, 'no sftp')
    t.match(
      await ssh('link_key', '-W', `127.0.0.1:${gateway.port}`, 'bots@127.0.0.1'),
      refused,
      'no forward',
    )
    t.match(
      await ssh('link_key', 'enrol@127.0.0.1', 'id'),
      { status: 255, stdout: /^$/ },
      'nor as an applicant',
    )
    const stranger = await makeKey(join(scratchFolder(t), 'key'))
    t.match(await ssh(stranger.file, '-N', 'bots@127.0.0.1'), {
      status: 255,
      stderr: /Permission denied/,
    })
    t.has(await sh('echo still here'), { stdout: 'still here\n' })
  },
)

t.test('every request checks the machine id, and an empty one is only temporary', async (t) => {
  for (const [id, said] of [
    ['another\n', /not the pinned one/],
    ['', /empty/],
  ]) {
    writeFileSync(gateway.idFile, id)
    const refusal = await gateway.fail('run_command', { command: 'touch ran' })
    t.match(refusal, /^WRONG_MACHINE/)
    t.match(refusal, said)
    t.match(await gateway.fail('read_file', { path: 'file' }), /^WRONG_MACHINE/)
    t.match(await firstCheck(), {
      name: 'identity',
      ok: false,
      fix: id ? /enroll bots --reset/ : /early in a boot/,
    })
  }
  writeFileSync(gateway.idFile, machineId)
  t.has(await sh('test -e ran'), { exitCode: 1 })
})

t.test(
  'when the old connection is frozen and the computer dials again, the new one takes over',
  async (t) => {
    proxy.freeze()
    t.match(await gateway.keeper('ensure'), { status: 0 })
    t.has(await sh('echo new'), { stdout: 'new\n' })
  },
)

t.test('a sleeping computer is reported with when it was seen and how to wake it', async (t) => {
  const processes = gateway.keeperProcesses()
  process.kill(processes[0].pid, 'SIGKILL')
  await until(() => !processes.some(({ pid }) => isAlive(pid)), 'all under the keeper to end')
  await gateway.untilOnline(false)
  const fix = new RegExp(`run \`${gateway.keeperPath} ensure\`.*paste this to an agent`)
  t.match(await firstCheck(), { name: 'tunnel', ok: false, fix })
  t.match(
    await gateway.fail('run_command', { command: 'true' }),
    /^COMPUTER_OFFLINE: .*last seen 20\d\d-/,
  )
  t.match(await gateway.keeper('status'), { status: 1, stdout: /Stopped/ })
})

t.test('a tunnel started on the wrong machine is refused, and nothing runs', async (t) => {
  writeFileSync(gateway.idFile, 'another\n')
  await run(['setsid', '-f', 'sh', '-c', `exec sh ${gateway.keeperPath} run >/dev/null 2>&1`], {
    env: { HOME: gateway.home },
  })
  await until(async () => (await firstCheck()).name === 'identity')
  t.match(await gateway.fail('run_command', { command: 'touch ran' }), /^WRONG_MACHINE/)
  t.notOk(existsSync(join(gateway.home, 'ran')))
  writeFileSync(gateway.idFile, machineId)
  await gateway.untilOnline()
})

t.test(
  'a newcomer with the right tunnel key and another host key cannot evict the computer',
  async (t) => {
    const helper = (await sh('echo $PPID')).stdout
    const copy = scratchFolder(t)
    await run([
      'sh',
      '-c',
      `cp -a ${gateway.home}/.gangway ${copy}/ && rm ${copy}/.gangway/link/host_key*`,
    ])
    await makeKey(join(copy, '.gangway/link/host_key'))
    const keeper = join(copy, '.gangway/bin/keeper')
    t.teardown(() => run([keeper, 'stop']))
    await run(['setsid', '-f', 'sh', '-c', `exec sh ${keeper} run >/dev/null 2>&1`], {
      env: { HOME: copy },
    })
    await until(() => gateway.log.includes('HOST_KEY_CHANGED'))
    t.equal((await sh('echo $PPID')).stdout, helper)

    await gateway.keeper('stop')
    await until(async () => (await firstCheck()).name === 'host key')
    t.match(await gateway.fail('run_command', { command: 'true' }), /^HOST_KEY_CHANGED: .*--reset/)
  },
)

t.test('status names Node as the hop that is down', async (t) => {
  const broken = await startGateway(t, { computer: { node: '/no/such/node' }, enrol: false })
  const { checks } = (await broken.call('status')).computers[0]
  t.match(checks[0], {
    name: 'node',
    ok: false,
    detail: /\/no\/such\/node/,
    fix: /nodejs.org/,
  })
})
