import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { gate, jobsOn } from '#fixtures/jobs.js'

const gateway = await startGateway(t, { via: 'tunnel' })
const { start, open, finish } = jobsOn(gateway)
const archive = join(gateway.folder, 'backup.tar.gz')
const job = await start(`${gate('job')}; echo survived`)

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
