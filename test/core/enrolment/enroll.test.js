import { existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { PATH, run, scratchFolder } from '#fixtures/processes.js'
import { makeKey } from '#fixtures/sshd.js'

const gateway = await startGateway(t, { via: 'tunnel', enrol: false })
const invite = async (...flags) => (await gateway.cliJson('enroll', 'bots', ...flags)).command
const works = async () =>
  (await gateway.call('run_command', { command: 'echo hi' })).stdout === 'hi\n'
const machineId = readFileSync(gateway.idFile)

t.test('an account with no login shell is told so, before the secret is spent', async (t) => {
  const bin = scratchFolder(t)
  const entry = '#!/bin/sh\necho bot:x:1000:1000::/home/bot:/usr/sbin/nologin\n'
  writeFileSync(join(bin, 'getent'), entry, { mode: 0o755 })
  const result = await gateway.onComputer(await invite(), { PATH: `${bin}:${PATH}` })
  t.match(result, { status: 1, stderr: /is \/usr\/sbin\/nologin.*usermod/ })
  t.notOk(gateway.audit().some(({ tool }) => tool === 'enroll'))
  t.has(
    gateway.audit().findLast(({ tool }) => tool === 'enroll-invite'),
    { computer: 'bots' },
  )
})

t.test('a tunnel given as a port alone cannot enrol a computer elsewhere', async (t) => {
  const plugins = { 'transport-ssh': { tunnel: 7422 } }
  const config = { publicUrl: 'https://gangway.example.com' }
  const unstarted = new TestGateway(t, { via: 'tunnel', plugins, config })
  await unstarted.configure()
  t.match(await unstarted.cli('enroll', 'bots'), { status: 2, stderr: 'tunnel: 0.0.0.0:7422' })
})

t.test('before enrolment, status says to enrol', async (t) => {
  const { status, stdout } = await gateway.cli('status')
  t.equal(status, 1)
  t.match(stdout, /FAIL +enrolment .*never been enrolled[^]*gangway enroll bots/)
})

t.test(
  'the command works once, and only with the right download, gateway and machine id',
  async (t) => {
    const printed = await gateway.cli('enroll', 'bots')
    t.match(printed.stderr, /loopback/)
    const command = printed.stdout.trim().split('\n').at(-1)
    const [, secret] = /GANGWAY_SECRET=(\S+)/.exec(command)
    const installer = await (await fetch(/http:\S+/.exec(command)[0])).text()
    t.notMatch(installer, secret, 'the download holds no secret')

    const otherHash = command.replace(/echo "\w{64}/, `echo "${'0'.repeat(64)}`)
    t.match(await gateway.onComputer(otherHash), { status: 1, stdout: /FAILED/ })
    const otherKey = (await makeKey(join(scratchFolder(t), 'key'))).publicKey.split(' ')[1]
    const posing = await gateway.onComputer(command.replace(/(?<=ssh-ed25519 )[^']+/, otherKey))
    t.match(posing, { status: 1, stderr: /Host key verification failed/ })
    writeFileSync(gateway.idFile, '')
    t.match(await gateway.onComputer(command), { status: 1, stderr: /WRONG_MACHINE.*empty/ })
    writeFileSync(gateway.idFile, machineId)

    t.match(
      await gateway.onComputer(command),
      { status: 0, stdout: /Linked/ },
      'none of those spent it',
    )
    t.match(await gateway.onComputer(command), { status: 1, stderr: /used already/ })
    t.ok(await works(), 'a failed second try leaves the link as it was')
    t.notMatch(JSON.stringify(gateway.audit()) + gateway.log, secret)
  },
)

t.test('a keeper started with another HOME keeps the home that it was enrolled in', async (t) => {
  await gateway.keeper('stop')
  await run([gateway.keeperPath, 'ensure'], { env: { HOME: scratchFolder(t) } })
  t.has(await gateway.call('run_command', { command: 'echo ~' }), { stdout: `${gateway.home}\n` })
})

t.test('an sshd that wants another empty folder, as /var/empty, gets it', async (t) => {
  const bin = scratchFolder(t)
  const empty = join(bin, 'var/empty')
  const complain = `printf 'Missing privilege separation directory: %s\\r\\n' ${empty} >&2`
  const sshd = `#!/bin/sh\n[ -d ${empty} ] || { ${complain}; exit 255; }\nexec /usr/sbin/sshd "$@"\n`
  writeFileSync(join(bin, 'sshd'), sshd, { mode: 0o755 })
  await gateway.keeper('stop')
  const ensure = `umask 002; ${gateway.keeperPath} ensure`
  t.match(await gateway.onComputer(ensure, { PATH: `${bin}:${PATH}` }), { stdout: /Linked/ })
  t.equal(statSync(empty).mode & 0o777, 0o755, 'sshd refuses one that a group can write')
})

t.test('an expired command is refused', async (t) => {
  const command = await invite()
  gateway.withStore(({ db }) => db.exec("UPDATE invitations SET expiresAt = '2020'"))
  t.match(await gateway.onComputer(command), { status: 1, stderr: /expired/ })
})

t.test('another machine can take the name only with --reset', async (t) => {
  writeFileSync(gateway.idFile, 'a-fresh-computer\n')
  t.match(await gateway.onComputer(await invite()), { status: 1, stderr: /WRONG_MACHINE.*--reset/ })
  await gateway.enrol('--reset')
  t.ok(await works())
})

t.test('it installs in cli-config, reinstalls OpenSSH, and runs no npm', async (t) => {
  await gateway.keeper('stop')
  const home = scratchFolder(t)
  const bin = join(home, 'bin')
  for (const folder of [bin, join(home, 'cli-config')]) mkdirSync(folder)
  // A PATH with all but the ssh client, and stand-ins for the two package managers and sudo.
  await run([
    'sh',
    '-c',
    `ln -s /usr/bin/* ${bin}/ && cd ${bin} && rm -f ssh apt-get npm sudo node`,
  ])
  symlinkSync(process.execPath, join(bin, 'node'))
  const script = (name, text) =>
    writeFileSync(join(bin, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 })
  script(
    'apt-get',
    `echo "$@" >> ${home}/apt.log; case "$*" in *install*) ln -s /usr/bin/ssh ${bin}/ ;; esac`,
  )
  script('npm', `echo "$@" > ${home}/npm.log`)
  script('sudo', 'shift; exec "$@"')
  const keeper = join(home, 'cli-config/gangway/bin/keeper')
  t.teardown(() => run([keeper, 'stop'], { env: { PATH } }))

  const result = await gateway.onComputer(await invite(), {
    HOME: home,
    PATH: bin,
  })
  t.match(result, { status: 0, stdout: keeper })
  t.match(readFileSync(join(home, 'apt.log'), 'utf8'), /install .*openssh-server/)
  t.match(await gateway.call('run_command', { command: 'tty', tty: true }), { stdout: '/dev/pts' })
  t.notOk(existsSync(join(home, 'npm.log')))
  t.ok(await works())
})

t.test('where the config cannot enrol, enroll says what to add', async (t) => {
  const idle = new TestGateway(t, { via: 'tunnel' })
  const enroll = async (changes, name = 'bots') => {
    await idle.configure(changes)
    return idle.cli('enroll', name)
  }
  t.match(await enroll({}), { status: 0, stderr: /not running/, stdout: /GANGWAY_SECRET/ })
  t.match(await enroll({}, 'spare'), {
    status: 2,
    stderr: /spare: \{ transport: ssh \}[^]*port 7422/,
  })
  const plain = await enroll({ config: { publicUrl: 'http://gangway.example.com' } })
  t.match(plain, { status: 2, stderr: /plain HTTP/, stdout: /^$/ })
  const portless = await enroll({ config: {}, plugins: { 'transport-ssh': null } })
  t.match(portless, { status: 2, stderr: /tunnel: 0.0.0.0:7422[^]*port 7422/ })
})
