import { join } from 'node:path'
import { writeFileSync } from 'node:fs'
import t from 'tap'
import { AuditLog } from '#core/audit/log.js'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const HOUR_MS = 3_600_000

const hook = await startWebhook(t)
const gateway = await startGateway(t, {
  plugins: { 'tools-shell': null, notices: { to: [{ url: hook.url, events: ['audit.head'] }] } },
})
const record = (...events) =>
  gateway.withStore((store) => {
    const log = new AuditLog(store)
    for (const event of events) log.record({ outcome: 'ok', ...event })
  })
const sql = (statement) => gateway.withStore(({ db }) => db.exec(statement))

t.test('a list says how many it left out, and can be narrowed', async (t) => {
  const hoursAgo = (hours, computer) => ({ tool: 'old', computer, durationMs: hours * HOUR_MS })
  record(hoursAgo(30, 'bots,laptop'), hoursAgo(30, 'laptop2'))
  record(...Array.from({ length: 75 }, () => hoursAgo(2, 'laptop')))

  const { stdout, stderr } = await gateway.cli('audit', '--since', '24h', '--tool', 'old')
  t.equal(stdout.match(/ old /g).length, 50)
  t.match(stderr, /Left out: 25 older, of 75 .* --limit 75/)
  const one = await gateway.cliJson('audit', '--until', '24h', '--computer', 'laptop')
  t.has(one, { computer: 'bots,laptop' })
  const { entries } = await asOwner(gateway, 'read_audit', { until: '24h', computer: 'bots' })
  t.equal(entries.length, 1)
  const backwards = await gateway.cli('audit', '--since', '1h', '--until', '2h')
  t.match(backwards, { status: 2, stderr: /later than --until/ })
})

t.test('a command’s exit code shows, and a sign-in’s reason is whole', async (t) => {
  await gateway.call('run_command', { command: 'exit 3' })
  const reason = `${'This is a long reason. '.repeat(6)}The end.`
  record({ tool: 'sign-in', outcome: 'UNAUTHORIZED', arguments: { reason } })
  const { stdout } = await gateway.cli('audit', '--limit', '2')
  t.match(stdout, /run_command .* exit 3 /)
  t.ok(stdout.includes(reason))
})

t.test('headers, the contents of secret files and tokens in any place are masked', async (t) => {
  const { token } = gateway
  const env = { AUTHORIZATION: 'Basic hunter2' }
  await gateway.call('run_command', { command: 'true', env })
  await gateway.call('write_file', { path: 'app/.env', content: 'DB=hunter2' })
  const edits = [{ oldText: 'hunter2', newText: 'hunter22' }]
  await gateway.raw('edit_file', { path: 'app/.env', edits })
  await gateway.raw('run_command', { command: 'true', [token]: 1 })
  await gateway.raw(token, {}).catch(() => undefined)
  await gateway.raw('x'.repeat(70) + token, {}).catch(() => undefined)
  await gateway.call('write_file', { path: 'notes.txt', content: 'no secret' })

  const rows = gateway.audit().slice(-7)
  t.has(rows[0], { tool: 'run_command' }, 'each call has its entry')
  const stored = JSON.stringify(rows)
  t.notMatch(stored, 'hunter2')
  t.notMatch(stored, token.slice(12, 22))
  t.match(stored, 'no secret')
})

t.test('a day’s head leaves as one notice, and then exposes a cut tail', async (t) => {
  await gateway.cliJson('reload')
  await until(() => hook.requests.length > 0)
  const { type, head } = JSON.parse(hook.requests[0].body)
  t.equal(type, 'audit.head')
  t.has(await gateway.cliJson('audit', '--verify', '--head', head), { ok: true })

  await gateway.restart()
  const days = "SELECT count(*) = count(DISTINCT date(time)) FROM events WHERE type = 'audit.head'"
  t.ok(gateway.withStore(({ db }) => db.prepare(days).pluck().get()))

  sql('DELETE FROM audit WHERE id > 40; DELETE FROM audit_links WHERE entry > 40')
  t.match(await gateway.cli('audit', '--verify'), { status: 0, stdout: /is whole: 40 entries/ })
  const cut = await gateway.cli('audit', '--verify', '--head', head)
  t.match(cut, { status: 1, stdout: /head is not in the chain/ })
})

t.test('an edit exits 1 and names the entry, which can still be listed', async (t) => {
  sql("UPDATE audit SET arguments = 'not JSON' WHERE id = 20")
  const { status, stdout } = await gateway.cli('audit', '--verify', '--json')
  t.equal(status, 1)
  t.match(JSON.parse(stdout), { ok: false, entries: 40, problems: [/Entry 20 was changed/] })
  t.match((await gateway.cli('audit')).stdout, 'not JSON')
})

t.test('a check that cannot be made is refused, and does not pass', async (t) => {
  const short = await gateway.cli('audit', '--verify', '--head', 'abc')
  t.match(short, { status: 2, stderr: /not a head/ })
  const other = join(gateway.folder, 'other.yaml')
  writeFileSync(other, 'dataDir: ./elsewhere\n')
  const empty = await gateway.cli('audit', '--verify', '--config', other)
  t.match(empty, { status: 1, stderr: /has no database/ })
})
