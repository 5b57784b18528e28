import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeBot, writeTeam } from '#fixtures/bots.js'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { freePort, scratchFolder, until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const KEY = 'key-of-the-routine'
const home = scratchFolder(t)
const [ops, research, inbox, , , builder, billing] = writeTeam(home)
const twin = writeBot(home, 20, 'Twin')
writeBot(home, 21, 'Twin')
const [bell, notify] = [await startWebhook(t), await startWebhook(t)]
const doorbell = { url: bell.url, key: '${BELL_KEY}' }
const settings = {
  mailDir: '~/mail',
  doorbells: {
    ...Object.fromEntries(
      ['ops', research.id, 'Builder', 'Billing', 'Twin'].map((name) => [name, doorbell]),
    ),
    Inbox: { url: `http://127.0.0.1:${await freePort()}/` },
  },
  notify: { url: notify.url },
}
const gateway = await startGateway(t, {
  home,
  env: { BELL_KEY: KEY },
  plugins: { 'tools-agents': settings },
})
const { call } = gateway
await call('agent_mail_setup')
const place = ({ id }, ...path) => join(home, 'mail', id, ...path)
const send = ({ id }, taskId) => call('send_task', { agent: id, task: 'Go.', taskId })
const ringsFor = (taskId) => bell.requests.filter(({ body }) => JSON.parse(body).taskId === taskId)
const noticesOf = (taskId) => notify.requests.filter(({ body }) => body.includes(taskId))
const reply = (taskId, content) => fs.writeFileSync(place(ops, 'outbox', `${taskId}.md`), content)
const allSent = () =>
  until(() => gateway.withStore(({ db }) => !db.prepare('SELECT 1 FROM outbox').get()))
const OK = () => [200, { success: true }]

t.beforeEach(() => {
  bell.answer = notify.answer = OK
})

t.test('the doorbell rings once, with its key, when the task is in the inbox', async (t) => {
  bell.answer = () => [fs.existsSync(place(ops, 'inbox/first.md')) ? 200 : 500]
  t.has(await send(ops, 'first'), { status: 'pending', doorbell: 'rung' })
  t.has(await send(ops, 'first'), { duplicate: true, doorbell: 'rung' })
  t.match(ringsFor('first'), { length: 1, 0: { headers: { authorization: `Bearer ${KEY}` } } })
})

t.test('a ring that failed says why, hides the key, and can be repeated', async (t) => {
  const answers = {
    'HTTP 401: bad key [hidden]': [401, { success: false, error: `bad key ${KEY}` }],
    'HTTP 200: is the routine enabled?': [200, { success: false }],
    'HTTP 307': [307, {}, { location: notify.url }],
  }
  for (const [note, answer] of Object.entries(answers)) {
    bell.answer = () => answer
    t.match(await send(research, 'retried'), { status: 'pending', doorbell: 'failed', note })
  }
  bell.answer = OK
  t.has(await send(research, 'retried'), { doorbell: 'rung' })
  t.match(await send(inbox, 'refused'), { doorbell: 'failed', note: /ECONNREFUSED/ })
  t.same(notify.requests, [], 'the key follows no redirect')
  t.notMatch(gateway.log + JSON.stringify(gateway.audit()), KEY)
})

t.test('a ring whose outcome is unknown is not repeated', async (t) => {
  bell.answer = () => 'drop'
  t.has(await send(ops, 'dropped'), { doorbell: 'unknown' })
  t.has(await send(ops, 'dropped'), { doorbell: 'unknown' })
  t.equal(ringsFor('dropped').length, 1)

  bell.answer = () => gateway.stop('SIGKILL').then(OK)
  await t.rejects(
    call('send_task', { agent: 'Ops', task: 'Go.', taskId: 'killed' }, { timeout: 3000 }),
  )
  bell.answer = OK
  await gateway.restart()
  t.has(await send({ id: 'OPS' }, 'killed'), { duplicate: true, doorbell: 'unknown' })
  t.equal(ringsFor('killed').length, 1)
})

t.test('a routine that says it is rate limited is left alone for a while', async (t) => {
  bell.answer = () => [400, { success: false, error: 'Rate limit exceeded' }]
  t.match(await send(builder, 'limited'), { doorbell: 'failed', note: /Rate limit exceeded/ })
  t.match(await send(builder, 'held'), {
    status: 'pending',
    doorbell: 'failed',
    note: /rate limit/,
  })
  t.same(ringsFor('held'), [])
})

t.test('no routine is rung more than 200 times an hour', async (t) => {
  bell.requests.length = 0
  const sent = []
  for (let count = 0; count < 202; count++) sent.push(await send(billing, `many-${count}`))
  t.same([bell.requests.length, sent[199].doorbell, sent[200].doorbell], [200, 'rung', 'failed'])
})

t.test('a restart does not forget the rings of the last hour', async (t) => {
  await gateway.restart('SIGKILL')
  await gateway.untilOnline()
  t.match(await send(billing, 'many-200'), { doorbell: 'failed', note: /at its rate limit/ })
})

t.test(
  'all routines together are rung 300 times an hour, and older rings do not count',
  async (t) => {
    const change = (sql) => gateway.withStore(({ db }) => db.exec(sql))
    change("INSERT INTO agents_rings SELECT 'another', time FROM agents_rings")
    t.match(await send(ops, 'crowded'), { doorbell: 'failed', note: /at its rate limit/ })
    change('UPDATE agents_rings SET time = time - 3600000')
    t.has(await send(ops, 'crowded'), { doorbell: 'rung' })
  },
)

t.test('a name that two agents share rings for neither, and status says so', async (t) => {
  t.match(await send(twin, 'twin'), { doorbell: 'none', note: new RegExp(`by id: ${twin.id}`) })
  t.match((await call('status')).checks, [{ name: 'doorbells', ok: false, detail: /"Twin"/ }])
})

t.test('each reply gets one notice, even if its file is touched or grows', async (t) => {
  await send(ops, 'noticed')
  reply('noticed', 'status: question\nWhich?')
  const { body, headers } = await until(() => noticesOf('noticed')[0])
  const about = { taskId: 'noticed', agent: 'Ops', computer: 'bots', status: 'question' }
  t.has(JSON.parse(body), { ...about, id: headers['idempotency-key'], reply: 'Which?' })

  reply('noticed', 'status: question\nWhich? Or both?')
  await until(async () =>
    /both/.test((await call('agent_replies', { taskId: 'noticed' })).tasks[0].reply),
  )
  fs.utimesSync(place(ops, 'outbox/noticed.md'), 1, 1)
  await gateway.restart()
  await gateway.untilOnline()
  await call('agent_replies')
  await allSent()
  t.equal(noticesOf('noticed').length, 1)
})

t.test('a notice is retried under one id, across a restart, and status tells of it', async (t) => {
  notify.answer = () => [503]
  await send(ops, 'stubborn')
  reply('stubborn', 'Done.')
  await until(() => noticesOf('stubborn').length >= 2)
  const check = (await call('status')).checks.find(({ name }) => name === 'notices')
  t.match(check, { ok: false, detail: /HTTP 503/ })
  await gateway.stop('SIGKILL')
  notify.answer = OK
  await gateway.start()
  await allSent()
  t.ok(noticesOf('stubborn').length >= 3)
  t.equal(new Set(noticesOf('stubborn').map(({ body }) => JSON.parse(body).id)).size, 1)
})

t.test('a reply written while the gateway was down is noticed, here as text', async (t) => {
  await send(ops, 'overnight')
  await gateway.stop()
  reply('overnight', `status: failed\nÇa ne marche pas. ${'测'.repeat(9000)}`)
  const url = notify.url.replace('//', '//me:p%40ss%@')
  await gateway.configure({
    plugins: { 'tools-agents': { ...settings, notify: { url, format: 'text' } } },
  })
  await gateway.start()
  const { body, headers } = await until(() => noticesOf('overnight')[0])
  t.match(body, /^Ops: failed \(overnight\)\n\nÇa ne marche pas\./)
  t.ok(Buffer.byteLength(body) < 4096)
  t.match(headers, { 'content-type': /^text\/plain/, authorization: `Basic ${btoa('me:p@ss%')}` })
})

t.test('a notice that the first release left waiting is sent under its own id', async (t) => {
  await gateway.stop()
  const notice = { id: 'left-waiting', event: 'reply', taskId: 'old', agent: 'Ops', status: 'done' }
  gateway.withStore(({ db }) =>
    db
      .prepare('INSERT INTO agents_notices VALUES (?, ?, ?, ?, 3, NULL)')
      .run(notice.id, JSON.stringify(notice), Date.now(), Date.now()),
  )
  await gateway.configure({ plugins: { 'tools-agents': settings } })
  await gateway.start()
  const { body, headers } = await until(() => noticesOf('left-waiting')[0])
  t.same([JSON.parse(body), headers['idempotency-key']], [notice, notice.id])
})

t.test('a wrong URL or computer in the config is named, and no secret is shown', async (t) => {
  const mistakes = [
    [{ notify: { url: 'http://[topic-secret' } }, /notify\.url is not a valid URL/],
    [{ doorbells: { Ops: { url: 'topic-secret' } } }, /doorbells\.Ops\.url/],
    [{ mailboxes: { Scout: {}, scout: {} } }, /"scout" is too like another/],
    [{ mailboxes: { Scout: { computer: 'bot' } } }, /Did you mean "bots"/],
  ]
  const broken = new TestGateway(t)
  for (const [options, message] of mistakes) {
    await broken.configure({ plugins: { 'tools-agents': options } })
    const { status, stderr } = await broken.cli('serve')
    t.match({ status, stderr }, { status: 2, stderr: message })
    t.notMatch(stderr, 'topic-secret')
  }
})
