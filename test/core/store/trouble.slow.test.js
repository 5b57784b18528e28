import { smallDisk } from '#fixtures/small-disks.js'
import { closeSync, existsSync, openSync, statSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import t from 'tap'
import { TestGateway } from '#fixtures/gateway.js'
import { descendants, until } from '#fixtures/processes.js'

const gateway = new TestGateway(t)
const disk = smallDisk(t, gateway.dataDir, 8)
const file = join(gateway.dataDir, 'gangway.db')
await gateway.configure()
await gateway.start()
await gateway.untilOnline()
const victim = gateway.mint({ name: 'victim' })

const failing = async () => (await gateway.call('status')).checks.filter(({ ok }) => !ok)
const isAudited = (text) => gateway.audit().some((entry) => entry.arguments.includes(text))
const ONE_LINE = /^STORE_FAILED: [^\n]+\n$/

async function reconnect() {
  const [helper] = descendants(gateway.process.pid)
  process.kill(helper.pid, 'SIGKILL')
  await until(() => descendants(gateway.process.pid).some(({ pid }) => pid !== helper.pid))
  await gateway.untilOnline()
}

t.test('while another process holds the write lock, reads go on and acting fails', async (t) => {
  const running = gateway.call('run_command', { command: 'until [ -e go ]; do sleep 0.05; done' })
  await until(() => isAudited('until'))
  const other = new Sqlite(file).exec('BEGIN IMMEDIATE')
  t.teardown(() => other.close())
  closeSync(openSync(join(gateway.home, 'go'), 'w'))
  t.has(await running, { state: 'done' }, 'a call that had started ends as it would have')

  // If each of these waited for the lock, the link would go silent and drop.
  const reads = Array.from({ length: 100 }, () => gateway.call('list_dir', { path: '~/.' }))
  const refusal = await gateway.fail('run_command', { command: 'touch locked' })
  t.match(refusal, /^AUDIT_FAILED: .*did not run\. Another process holds a write lock/)
  await t.resolves(Promise.all(reads))
  t.notOk(existsSync(join(gateway.home, 'locked')))
  t.match(await failing(), [{ name: 'database', detail: /write lock/ }])
  await reconnect()

  other.exec('ROLLBACK')
  await until(async () => (await failing()).length === 0)
  await until(() => isAudited('touch locked'))
  t.equal(gateway.audit().filter(({ tool }) => tool === 'list_dir').length, 100, 'none is lost')
  t.has(
    gateway.audit().find((entry) => entry.arguments.includes('until')),
    { outcome: 'ok' },
  )
  t.has(await gateway.call('run_command', { command: 'true' }), { exitCode: 0 })
})

t.test('a full disk is named, reading goes on, and all heals once there is room', async (t) => {
  gateway.withStore(({ db }) => db.pragma('wal_checkpoint(TRUNCATE)'))
  disk.fill()
  t.match(await gateway.fail('run_command', { command: 'true' }), /^AUDIT_FAILED: .*disk is full/)
  await gateway.call('list_dir', { path: '~/./.' })
  const { ok, checks } = await gateway.call('status')
  t.equal(ok, false)
  t.match(
    checks.find(({ name }) => name === 'disk'),
    { ok: false, detail: gateway.dataDir },
  )
  await reconnect()
  t.match(await gateway.cli('token', 'revoke', victim.id), { status: 1, stderr: ONE_LINE })

  disk.empty()
  await until(async () => (await failing()).length === 0)
  await until(() => isAudited('~/./.'))
  t.has(await gateway.call('run_command', { command: 'true' }), { exitCode: 0 })
})

t.test('a damaged database gives advice and no stack', async (t) => {
  await gateway.stop()
  const damage = (from) => {
    const descriptor = openSync(file, 'r+')
    writeSync(descriptor, Buffer.alloc(statSync(file).size - from, 7), { position: from })
    closeSync(descriptor)
  }
  // First its tables, and then its header too.
  for (const [from, command] of [
    [4096, ['serve']],
    [0, ['token', 'list']],
  ]) {
    damage(from)
    const { status, stderr } = await gateway.cli(...command)
    t.equal(status, 1)
    t.match(stderr, ONE_LINE)
    t.match(stderr, /damaged.*backup/)
  }
})
