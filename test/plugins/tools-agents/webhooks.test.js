import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeBot, writeTeam } from '#fixtures/bots.js'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'
import { freePort, scratchFolder, until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const KEY = 'key-of-the-routine'
const home = scratchFolder(t)
const [ops, research, inbox, , , builder, billing] = writeTeam(home)
const twin = writeBot(home, 20, 'Twin')
writeBot(home, 21, 'Twin')
const [bell, phone] = [await startWebhook(t), await startWebhook(t)]
const doorbell = { url: bell.url, key: '${BELL_KEY}' }
const settings = {
  mailDir: '~/mail',
  doorbells: {
    ...Object.fromEntries(
      ['ops', research.id, 'Builder', 'Billing', 'Twin'].map((name) => [name, doorbell]),
    ),
    Inbox: { url: `http://127.0.0.1:${await freePort()}/` },
  },
}
const telling = (format) => ({
  'tools-agents': settings,
  notices: { to: [{ url: phone.url, format, events: ['task.replied'] }] },
  board: null,
})
const gateway = await startGateway(t, {
  home,
  env: { BELL_KEY: KEY },
  plugins: telling('json'),
})
const { call } = gateway
await call('agent_mail_setup')
const place = ({ id }, ...path) => join(home, 'mail', id, ...path)
const send = ({ id }, taskId) => call('send_task', { agent: id, task: 'Go.', taskId })
const ringsFor = (taskId) => bell.requests.filter(({ body }) => JSON.parse(body).taskId === taskId)
const noticesOf = (taskId) => phone.requests.filter(({ body }) => body.includes(taskId))
const reply = (taskId, content) => fs.writeFileSync(place(ops, 'outbox', `${taskId}.md`), content)
const allSent = () =>
  until(() => gateway.withStore(({ db }) => !db.prepare('SELECT 1 FROM outbox').get()))
const look = async (taskId) => (await call('agent_replies', { taskId })).tasks[0]
const doorbellCheck = async (taskId) =>
  (await call('status')).checks.find(({ detail }) => detail.includes(taskId))
const stored = (taskId) =>
  gateway.withStore(({ db }) =>
    db.prepare('SELECT * FROM agents_tasks WHERE taskId = ?').get(taskId),
  )
const untilRing = (taskId, doorbell) =>
  until(() => stored(taskId).doorbell === doorbell, `the ring to be ${doorbell}`)
const change = (sql) => gateway.withStore(({ db }) => db.exec(sql))
const UNAVAILABLE = () => [503, { error: 'Try later' }]
const OK = () => [200, { success: true }]

t.beforeEach(() => {
  bell.answer = OK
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
    'HTTP 307': [307, {}, { location: phone.url }],
  }
  for (const [note, answer] of Object.entries(answers)) {
    bell.answer = () => answer
    t.match(await send(research, 'retried'), { status: 'pending', doorbell: 'failed', note })
  }
  bell.answer = OK
  t.has(await send(research, 'retried'), { doorbell: 'rung' })
  t.match(await send(inbox, 'refused'), { doorbell: 'failed', note: /ECONNREFUSED/ })
  t.same(phone.requests, [], 'the key follows no redirect')
  t.notMatch(gateway.log + JSON.stringify(gateway.audit()), KEY)
})

t.test('a ring whose outcome is unknown is not repeated', async (t) => {
  bell.answer = () => 'drop'
  t.has(await send(ops, 'dropped'), { doorbell: 'unknown' })
  t.has(await send(ops, 'dropped'), { doorbell: 'unknown' })
  t.match(await doorbellCheck('dropped'), { ok: false, optional: true, detail: /may or may not/ })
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

t.test('a ring that certainly failed backs off and rings, and status tells of it', async (t) => {
  bell.answer = UNAVAILABLE
  t.match(await send(research, 'patient'), { doorbell: 'failed', note: /tried again by itself/ })
  await until(() => ringsFor('patient').length === 2, 'a second try')
  t.match(await doorbellCheck('patient'), { ok: false, detail: /^Research .*HTTP 503: Try later/ })
  bell.answer = OK
  await untilRing('patient', 'rung')
  t.notOk((await look('patient')).note)
  t.notOk(await doorbellCheck('patient'))
})

t.test('after ten failures and a crash, one ring serves all the tasks that wait', async (t) => {
  const counted = () =>
    gateway.withStore(({ db }) => db.prepare('SELECT count(*) FROM agents_rings').pluck().get())
  const before = counted()
  bell.answer = UNAVAILABLE
  for (let count = 0; count < 10; count++) await send(research, `tenth-${count}`)
  t.equal(counted(), before, 'a ring that was refused uses up no limit')
  await gateway.stop('SIGKILL')
  bell.answer = OK
  bell.requests.length = 0
  await gateway.start()
  await untilRing('tenth-0', 'rung')
  t.same([bell.requests.length, stored('tenth-9').doorbell], [1, 'rung'])
})

t.test('a retry whose answer is lost is the last', async (t) => {
  bell.answer = () => (ringsFor('lost').length === 1 ? UNAVAILABLE() : 'drop')
  await send(research, 'lost')
  await until(async () => /may or may not/.test((await look('lost')).note))
  await gateway.restart()
  t.has(await send(research, 'lost'), { doorbell: 'unknown' })
  t.equal(ringsFor('lost').length, 2)
})

t.test('no ring is retried in a pause, or for a task that was withdrawn', async (t) => {
  bell.answer = UNAVAILABLE
  for (const taskId of ['withdrawn', 'taken']) await send(research, taskId)
  await send(billing, 'kept')
  await asOwner(gateway, 'pause')
  await call('cancel_task', { taskId: 'withdrawn' })
  fs.renameSync(place(research, 'inbox/taken.md'), place(research, 'done/taken.md'))
  await call('cancel_task', { taskId: 'taken' })
  t.notMatch((await look('withdrawn')).note, 'tried again')

  await gateway.restart()
  bell.answer = OK
  bell.requests.length = 0
  await gateway.untilOnline()
  t.match(await look('kept'), { note: /did not ring/ })
  t.same(bell.requests, [], 'in the pause')
  await asOwner(gateway, 'resume')
  await untilRing('kept', 'rung')
  t.same(bell.requests, ringsFor('kept'))
})

t.test('no ring is retried for a task that was answered while the gateway was down', async (t) => {
  bell.answer = UNAVAILABLE
  // So many failures that no retry is on its way when the gateway stops.
  for (let count = 0; count < 8; count++)
    await Promise.all([send(research, 'answered'), send(billing, 'unanswered')])
  await gateway.stop()
  fs.writeFileSync(place(research, 'outbox/answered.md'), 'status: still working')
  bell.answer = OK
  bell.requests.length = 0
  await gateway.start()
  await untilRing('unanswered', 'rung')
  t.has(await send(research, 'answered'), { status: 'pending', doorbell: 'failed' })
  t.same(bell.requests, ringsFor('unanswered'))
})

t.test('Retry-After is waited for, and then the doorbell rings by itself', async (t) => {
  const times = []
  bell.answer = () => (times.push(Date.now()) === 1 ? [429, {}, { 'retry-after': '3' }] : OK())
  await send(research, 'later')
  await send(research, 'later')
  await untilRing('later', 'rung')
  t.equal(times.length, 2)
  t.ok(times[1] - times[0] >= 3000)
})

t.test('a routine that says it is rate limited is left alone for a while', async (t) => {
  bell.answer = () => [400, { success: false, error: 'Rate limit exceeded' }]
  t.match(await send(builder, 'limited'), { doorbell: 'failed', note: /Rate limit exceeded/ })
  t.match(await send(builder, 'held'), {
    status: 'pending',
    doorbell: 'failed',
    note: /rate limit/,
  })
  // A gateway that died before it had noted that reply would take the repeat below for a resend.
  await call('status')
  await gateway.restart('SIGKILL')
  await gateway.untilOnline()
  t.has(await send(builder, 'held'), { doorbell: 'failed' }, 'also after a restart')
  t.same(ringsFor('held'), [])
  for (const taskId of ['limited', 'held']) await call('cancel_task', { taskId })
})

t.test('no routine is rung more than 200 times an hour', async (t) => {
  change('DELETE FROM agents_rings')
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
  const { body } = await until(() => noticesOf('noticed')[0])
  const about = { taskId: 'noticed', agent: 'Ops', computer: 'bots', status: 'question' }
  const url = `${gateway.origin}/#/agent/bots/${ops.id}/tasks`
  t.has(JSON.parse(body), { ...about, type: 'task.replied', text: 'Which?', url })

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

t.test('a reply written while the gateway was down is noticed, here as text', async (t) => {
  await send(ops, 'overnight')
  await gateway.configure({ plugins: telling('text') })
  await gateway.stop()
  reply('overnight', `status: failed\nÇa ne marche pas. ${'测'.repeat(9000)}`)
  await gateway.start()
  const { body } = await until(() => noticesOf('overnight')[0])
  t.match(body, /\n\nOps: failed \(overnight\)\. Ça ne marche pas\. 测{1000}[^]*\/tasks$/)
  t.ok(Buffer.byteLength(body) < 4096)
})

t.test('a wrong URL or computer in the config is named, and no secret is shown', async (t) => {
  const mistakes = [
    [{ doorbells: { Ops: { url: 'http://[topic-secret' } } }, /Ops\.url is not a valid URL/],
    [
      { notify: { url: 'http://topic-secret' } },
      /notify is gone[^]*\n {2}notices:[^]*task\.replied/,
    ],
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
