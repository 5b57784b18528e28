import { fileURLToPath } from 'node:url'
import t from 'tap'
import { fold, toRequest } from '#plugins/notices/formats.js'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const plugin = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
const [hook, topic, jobsOnly] = await Promise.all([t, t, t].map(startWebhook))
const gateway = await startGateway(t, { plugins: { [plugin]: null } })
const sent = ({ requests }) => requests.map(({ body }) => JSON.parse(body))
const arrived = (where, count) => until(() => where.requests.length >= count, `${count} notices`)

t.test('what is already waiting at the first start is announced, and nothing older', async (t) => {
  t.match(await gateway.cli('notices', 'test'), { status: 2, stderr: /no destination/ })
  const options = [{ label: 'Yes' }, { label: 'No' }]
  const need = { agent: 'Ops\r\nActions: view 💥', question: 'Pay the bill?', options }
  await gateway.call('raise', { key: 'a', summary: 'Ops asks', ...need })
  await gateway.call('emit', { all: [{ type: 'job.ended', summary: 'Long ago' }] })
  const to = [
    { url: hook.url, format: 'json' },
    { url: topic.url, format: 'ntfy', key: 'the key' },
    { url: jobsOnly.url, events: ['job.ended'] },
  ]
  await gateway.configure({ plugins: { [plugin]: null, notices: { to } } })
  await gateway.restart()
  await Promise.all([arrived(hook, 1), arrived(topic, 1)])
  t.match(sent(hook), [
    { type: 'need.opened', computer: 'bots', need: { kind: 'question', ...need } },
  ])

  const [{ headers, body }] = topic.requests
  t.equal(body, 'Ops asks\n\nPay the bill?\n\nYes / No')
  t.match(headers, { priority: 'high', click: '/#need_', authorization: 'Bearer the key' })
  t.equal(headers.actions, undefined)
  t.equal(
    Buffer.from(headers.title.slice(10, -2), 'base64').toString(),
    'Ops Actions: view 💥 needs you',
  )
})

t.test('one cause makes one notice, and a quiet event none', async (t) => {
  await gateway.call('raise', { key: 'job', kind: 'failed', summary: 'The backup failed' })
  const all = [
    { type: 'job.ended', summary: 'Exit 1', raisesNeed: true },
    { type: 'agent.finished', summary: 'Brief', quiet: true },
    { type: 'file.received', summary: 'Not asked for' },
    { type: 'job.ended', summary: 'Last' },
  ]
  await gateway.call('emit', { all })
  await Promise.all([arrived(hook, 3), arrived(jobsOnly, 2)])
  const summaries = (where) => sent(where).map(({ summary }) => summary)
  t.same(summaries(hook), ['Ops asks', 'The backup failed', 'Last'])
  t.same(summaries(jobsOnly), ['Exit 1', 'Last'])
})

t.test('a failed delivery shows in status, outlives a crash, and keeps its id', async (t) => {
  hook.requests.length = 0
  hook.answer = () => [503]
  await gateway.call('raise', { key: 'b', summary: 'Again' })
  const failing = async () =>
    (await gateway.call('status')).checks.find(({ name }) => name === 'notices')
  await until(failing, 'status to show it')
  t.match(
    (await failing()).detail,
    /^Notices that to.0 \(json, 127.0.0.1:\d+\) has not accepted: 1 \(HTTP 503\)/,
  )
  await gateway.stop('SIGKILL')
  hook.answer = () => [200]
  await gateway.start()
  await until(async () => !(await failing()), 'the delivery')
  t.ok(hook.requests.length >= 2)
  t.equal(new Set(hook.requests.map(({ headers }) => headers['idempotency-key'])).size, 1)
})

t.test('a 429 makes one request for 31 notices, and status quotes its reason', async (t) => {
  const limited = await startWebhook(t)
  const url = `${limited.url}/secret-topic-name`
  const error = `limit reached:\n daily message quota for ${url} and secret-topic-name`
  limited.answer = () => [429, { code: 42908, error }, { 'retry-after': '120' }]
  const notices = { to: [{ url }, { url: hook.url }] }
  const other = await startGateway(t, { plugins: { [plugin]: null, notices } })
  hook.requests.length = 0
  await other.call('emit', { all: Array(31).fill({ type: 'job.ended', summary: 'Done' }) })
  await arrived(hook, 31)
  const failing = async () =>
    (await other.call('status')).checks.find(({ name }) => name === 'notices')
  t.match(await until(failing), {
    detail: '31 (HTTP 429: limit reached: daily message quota for [hidden] and [hidden])',
  })
  t.equal(limited.requests.length, 1)
})

t.test('notices test says how each destination answered', async (t) => {
  jobsOnly.answer = () => [404]
  const { status, stdout } = await gateway.cli('notices', 'test')
  t.equal(status, 1)
  t.match(stdout, /to.0 .* ok .*\n.*to.1 .* ok .*\n.*to.2 .* FAIL .*HTTP 404/)
  t.notMatch(stdout + gateway.log, '/hook')
  const { destinations } = await asOwner(gateway, 'test_notices')
  t.same(
    destinations.map(({ ok }) => ok),
    [true, true, false],
  )
})

t.test('json notices are never folded, and the others wait past five a minute', async (t) => {
  await gateway.restart()
  hook.requests.length = topic.requests.length = 0
  const all = Array.from({ length: 30 }, (_, at) => ({
    type: 'task.replied',
    summary: `Reply ${at}`,
  }))
  await gateway.call('emit', { all })
  await Promise.all([arrived(hook, 30), arrived(topic, 5)])
  t.equal(topic.requests.length, 5)
})

t.test('a folded notice counts all, and puts needs first', async (t) => {
  const replies = Array.from({ length: 12 }, (_, id) => ({
    id,
    type: 'task.replied',
    summary: `R${id}`,
  }))
  const notice = fold([fold(replies), { id: 12, type: 'need.opened', summary: 'Pay?' }])
  const { body, headers } = toRequest('ntfy', notice, 'id')
  t.match(headers, { title: '13 things happened', priority: 'high' })
  t.match(body, /^Pay\?\nR0\n[^]*R8\n… and 3 more\.$/)
})

t.test(
  'a destination that was gone for over a week starts afresh, with the open needs',
  async (t) => {
    const reconfigure = async (to) => {
      await gateway.configure({ plugins: { [plugin]: null, notices: { to } } })
      await gateway.restart()
    }
    await gateway.call('sync', { prefix: '', all: [] })
    await reconfigure([])
    await gateway.call('raise', { key: 'c', summary: 'Meanwhile' })
    gateway.withStore(({ db }) => db.exec("UPDATE events SET time = '2020'; DELETE FROM outbox"))
    await gateway.restart()
    hook.requests.length = 0
    await reconfigure([{ url: hook.url, events: ['need.opened', 'audit.head', 'job.end'] }])
    await arrived(hook, 1)
    t.match(sent(hook), [{ summary: 'Meanwhile' }])
  },
)

t.test('a misspelt type and a repeated destination are named', async (t) => {
  t.match((await gateway.cli('notices', 'test')).stdout, /makes no job\.end event/)
  const to = [{ url: hook.url }, { url: hook.url, events: ['computer.offline'] }]
  await gateway.configure({ plugins: { notices: { to } } })
  await t.rejects(gateway.restart(), /notices\.to\.1 has the url and format of an earlier one/)
})
