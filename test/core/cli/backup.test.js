import { once } from 'node:events'
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'
import { gate, jobsOn } from '#fixtures/jobs.js'
import { asOwner } from '#fixtures/owner.js'
import { isAlive, PATH, scratchFolder, spawnClean, until } from '#fixtures/processes.js'

const gateway = await startGateway(t, { via: 'tunnel' })
const { start, open, finish } = jobsOn(gateway)
const archive = join(gateway.folder, 'backup.tar.gz')
const job = await start(`${gate('job')}; echo survived`)

const hiddenIn = (folder) => readdirSync(folder).filter((name) => name.startsWith('.'))

/** Runs a command with a `tar` that never ends, and gives a way to signal it once that has begun. */
async function stalledAtTar(t, ...args) {
  const bin = scratchFolder(t)
  const script = `#!/bin/sh\necho $$ >${bin}/draft && mv ${bin}/draft ${bin}/pid\nexec sleep 120\n`
  writeFileSync(join(bin, 'tar'), script, { mode: 0o755 })
  const env = { ...gateway.env, PATH: `${bin}:${PATH}` }
  const child = spawnClean([...GANGWAY, ...args], { env })
  await until(() => existsSync(join(bin, 'pid')))
  const tar = Number(readFileSync(join(bin, 'pid'), 'utf8'))
  return async (signal) => {
    const exited = once(child, 'exit')
    child.kill(signal)
    t.same(await exited, [null, signal])
    if (signal === 'SIGKILL') process.kill(tar)
    await until(() => !isAlive(tar))
  }
}

t.test('a backup that is interrupted leaves no copy, at the latest after a start', async (t) => {
  const folder = join(gateway.folder, 'backups')
  mkdirSync(folder)
  const stall = () => stalledAtTar(t, 'backup', join(folder, 'cut.tar.gz'))
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    const end = await stall()
    await end(signal)
    t.same([readdirSync(folder), hiddenIn(gateway.dataDir)], [[], []], signal)
  }

  const end = await stall()
  await gateway.restart()
  t.equal(hiddenIn(folder).length, 1, 'the copy of a backup that still runs is left alone')
  await end('SIGKILL')
  await gateway.restart()
  t.same([readdirSync(folder), hiddenIn(gateway.dataDir)], [[], []])
  await gateway.untilOnline()
})

t.test('a backup is made while the gateway writes, and only its owner can read it', async (t) => {
  let isDone = false
  const made = gateway.cliJson('backup', archive).finally(() => (isDone = true))
  while (!isDone) await gateway.call('run_command', { command: 'true' })
  t.same(await made, { file: archive, bytes: statSync(archive).size })
  t.equal(statSync(archive).mode & 0o777, 0o600)
})

t.test('neither command overwrites anything', async (t) => {
  const before = readFileSync(archive)
  t.match(await gateway.cli('backup', archive), { status: 1, stderr: /already exists/ })
  t.ok(before.equals(readFileSync(archive)))
  t.match((await gateway.cli('backup', 'data/inside.tar.gz')).stderr, /inside the data folder/)
  t.match((await gateway.cli('backup', 'no/such/folder')).stderr, /could not be written/)
  t.match(await gateway.cli('restore', archive), { status: 1, stderr: /is not empty/ })
  t.match((await gateway.cli('restore', 'missing')).stderr, /^NOT_FOUND: There is no missing/)
})

t.test('a cut archive restores nothing', async (t) => {
  await gateway.stop()
  rmSync(gateway.dataDir, { recursive: true })
  const cut = join(gateway.folder, 'cut.tar.gz')
  writeFileSync(cut, readFileSync(archive).subarray(0, -100))
  t.match(await gateway.cli('restore', cut), { status: 1, stderr: /could not be restored/ })
  t.same(readdirSync(gateway.dataDir), [])
})

t.test('a restore that is interrupted does not stand in the way of the next', async (t) => {
  const interrupt = await stalledAtTar(t, 'restore', archive)
  await interrupt('SIGINT')
  t.same(readdirSync(gateway.dataDir), [])
  const kill = await stalledAtTar(t, 'restore', archive)
  await kill('SIGKILL')
  t.match(await gateway.cli('restore', archive), { status: 0, stdout: /will start paused/ })
  t.same(hiddenIn(gateway.dataDir), [])
  rmSync(gateway.dataDir, { recursive: true })
})

t.test(
  'a restore brings back the tokens, the enrolled computer, its job and the log',
  async (t) => {
    await gateway.cliJson('restore', archive)
    t.equal(statSync(join(gateway.dataDir, 'ssh_key')).mode & 0o777, 0o600)
    t.notOk(existsSync(join(gateway.dataDir, 'control.sock')))
    await gateway.start()
    await gateway.untilOnline()
    open('job')
    t.match(await finish(job), { state: 'done', result: { stdout: 'survived\n' } })
    t.ok(gateway.audit().some((entry) => entry.arguments.includes('echo survived')))
    t.has(await gateway.cliJson('audit', '--verify'), { ok: true })
  },
)

t.test('a restored gateway is paused, and says why until it is resumed', async (t) => {
  const why = /restored from a backup.*gangway token list.*gangway resume/s
  t.match(gateway.log, why)
  t.match(await gateway.fail('run_command', { command: 'echo restored' }), why)
  await gateway.cliJson('pause')
  t.match((await gateway.cli('status')).stdout, why)
  await asOwner(gateway, 'resume')
  t.has(await gateway.call('run_command', { command: 'echo restored' }), { exitCode: 0 })
  await asOwner(gateway, 'pause')
  t.match(
    await gateway.fail('run_command', { command: 'echo restored' }),
    /^PAUSED: The owner has paused/,
  )
})

t.test('the command that a restore advises shows the tasks that are queued again', async (t) => {
  const home = scratchFolder(t)
  const [bot] = writeTeam(home, 1)
  const gateway = await startGateway(t, { via: 'relay', home, plugins: { 'tools-agents': null } })
  await gateway.call('agent_mail_setup')
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  await gateway.call('send_task', { agent: bot.id, task: 'Pay it.', taskId: 'old' })
  await gateway.cliJson('backup', 'queued.tar.gz')
  await gateway.stop()
  rmSync(gateway.dataDir, { recursive: true })

  const { stdout } = await gateway.cli('restore', 'queued.tar.gz')
  await gateway.start()
  const { tasks } = await gateway.cliJson(
    'call',
    .../`gangway call (\w+) '(.*?)'`/.exec(stdout).slice(1),
  )
  t.has(tasks, [{ taskId: 'old', status: 'queued' }])
})
