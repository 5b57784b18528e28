import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const home = scratchFolder(t)
const [ops, research] = writeTeam(home, 2)
const bell = await startWebhook(t)
const plugins = {
  'tools-agents': { mailDir: '~/mail', doorbells: { Research: { url: bell.url } } },
}
const gateway = await startGateway(t, { via: 'tunnel', home, plugins })
const { call, fail } = gateway
await call('agent_mail_setup')
const place = ({ id }, ...path) => join(home, 'mail', id, ...path)
const isIn = (bot, folder, taskId) => fs.existsSync(place(bot, folder, `${taskId}.md`))
const take = (bot, taskId) =>
  fs.renameSync(place(bot, 'inbox', `${taskId}.md`), place(bot, 'done', `${taskId}.md`))
const send = ({ id }, taskId, more) =>
  call('send_task', { agent: id, task: 'Go.', taskId, ...more })
const cancel = (taskId, more) => call('cancel_task', { taskId, ...more })
const look = async (taskId, waitMs) => (await call('agent_replies', { taskId, waitMs })).tasks[0]

t.test('a task in the inbox is taken back, and may have been read', async (t) => {
  await send(ops, 'wrong')
  const waiting = look('wrong', 50_000)
  const outcome = { taskId: 'wrong', status: 'cancelled', mayHaveStarted: true }
  t.has(await cancel('wrong'), outcome)
  t.notOk(isIn(ops, 'inbox', 'wrong'))
  t.has(await waiting, { status: 'cancelled' })
  t.has(await cancel('wrong'), outcome, 'it can be repeated')
  t.has(await send(ops, 'wrong'), { duplicate: true, status: 'cancelled' })
  t.notOk(isIn(ops, 'inbox', 'wrong'))

  fs.writeFileSync(place(ops, 'outbox/wrong.md'), 'status: done\nI had begun.')
  t.has(await look('wrong'), { status: 'done' }, 'a reply says what really happened')
})

t.test('a task that the agent has taken is not called cancelled', async (t) => {
  await send(ops, 'taken')
  take(ops, 'taken')
  t.match(await cancel('taken'), { status: 'pending', mayHaveStarted: true, note: /not withdrawn/ })
})

t.test('when the agent and a withdrawal race, exactly one gets the task', async (t) => {
  for (let round = 0; round < 12; round++) {
    const taskId = `race-${round}`
    await send(ops, taskId)
    const taking = new Promise((resolve) => setTimeout(resolve, round * 2))
      .then(() => take(ops, taskId))
      .then(
        () => 'pending',
        () => 'cancelled',
      )
    t.equal((await cancel(taskId)).status, await taking)
  }
})

t.test('without control, a caller withdraws only its own', async (t) => {
  const other = await gateway.connect({ token: gateway.mint({ scope: 'message' }).token })
  await send(ops, 'theirs')
  t.match(await other.fail('cancel_task', { taskId: 'theirs' }), /^FORBIDDEN/)
  const correction = { agent: 'Ops', task: 'No.', taskId: 'hijack', replaces: 'theirs' }
  t.match(await other.fail('send_task', correction), /^FORBIDDEN/)
  t.same([isIn(ops, 'inbox', 'theirs'), isIn(ops, 'inbox', 'hijack')], [true, false])
  for (const [taskId, client] of [
    ['own', other],
    ['overruled', gateway],
  ]) {
    await other.call('send_task', { agent: 'Ops', task: 'Go.', taskId })
    t.has(await client.call('cancel_task', { taskId }), { status: 'cancelled' })
  }
})

t.test(
  'an id that went to two agents needs the agent, and an unknown one is refused',
  async (t) => {
    await Promise.all([send(ops, 'both'), send(research, 'both')])
    t.match(await fail('cancel_task', { taskId: 'both' }), /^AGENT_AMBIGUOUS/)
    t.has(await cancel('both', { agent: 'Research' }), { status: 'cancelled', agent: 'Research' })
    t.ok(isIn(ops, 'inbox', 'both'))
    t.match(await fail('cancel_task', { taskId: 'nope' }), /^NOT_FOUND/)
    t.match(
      await fail('send_task', { agent: 'Ops', task: 'x', replaces: 'nope' }),
      /^NOT_FOUND: replaces/,
    )
  },
)

t.test('withdrawing an answer opens its question again, and correcting one does not', async (t) => {
  const questions = async () =>
    (await call('list_agents')).agents.find(({ id }) => id === research.id).unansweredQuestions
  await send(research, 'asks')
  fs.writeFileSync(place(research, 'outbox/asks.md'), 'status: question\nWhich?')
  await look('asks', 50_000)
  await send(research, 'red', { replyTo: 'asks' })
  const { replaced } = await send(research, 'blue', { replaces: 'red' })
  t.has(replaced, { taskId: 'red', status: 'cancelled' })
  t.match(
    fs.readFileSync(place(research, 'inbox/blue.md'), 'utf8'),
    /replaces the task red[^]*> Which\?/,
  )
  t.equal(await questions(), 0)
  await cancel('blue')
  t.equal(await questions(), 1)
})

t.test(
  'while the computer sleeps, a correction still keeps the wrong task from the agent',
  async (t) => {
    await send(ops, 'delivered')
    await gateway.keeper('stop')
    await gateway.untilOnline(false)
    await send(ops, 'queued')
    t.has(await cancel('queued'), { status: 'cancelled', mayHaveStarted: false })
    const { replaced } = await send(ops, 'corrected', { replaces: 'delivered' })
    t.match(replaced, { status: 'pending', mayHaveStarted: true, note: /will be withdrawn/ })

    await gateway.restart('SIGKILL')
    await gateway.keeper('ensure')
    t.same(
      ['queued', 'delivered', 'corrected'].map((id) => isIn(ops, 'inbox', id)),
      [false, false, true],
    )
    t.has(await look('delivered'), { status: 'cancelled', followUp: 'corrected' })
  },
)

t.test('a pause holds queued tasks and their rings, but not a withdrawal', async (t) => {
  await send(research, 'regretted')
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  await send(research, 'held')
  // As if the gateway had died just before it rang.
  gateway.withStore(({ db }) =>
    db.exec("UPDATE agents_tasks SET doorbell = NULL WHERE taskId = 'held'"),
  )
  await asOwner(gateway, 'pause')
  bell.requests.length = 0
  await gateway.restart()
  await gateway.keeper('ensure')
  t.match(await look('held'), { status: 'queued', note: /paused/ })
  t.has(await call('overview'), { paused: true })
  t.has(await cancel('regretted'), { status: 'cancelled' })
  t.same([isIn(research, 'inbox', 'held'), bell.requests], [false, []])

  await asOwner(gateway, 'resume')
  await until(() => bell.requests.length > 0)
  t.ok(isIn(research, 'inbox', 'held'))
})

t.test('during a pause, a revoked token’s task still leaves the inbox', async (t) => {
  const { id, token } = gateway.mint({ scope: 'message' })
  const revoked = await gateway.connect({ token })
  await revoked.call('send_task', { agent: 'Ops', task: 'Go.', taskId: 'paused' })
  await asOwner(gateway, 'pause')
  await gateway.cliJson('token', 'revoke', id)
  t.ok(isIn(ops, 'cancelled', 'paused'), 'by the time that the command ends')
  await asOwner(gateway, 'resume')
})

t.test('while the computer sleeps, only a Bot that is known to look gets a task', async (t) => {
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  const sql = (statement) => gateway.withStore(({ db }) => db.exec(statement))
  sql('DELETE FROM agents_mailboxes')
  const sent = await send(ops, 'asleep')
  t.has(sent, { status: 'queued' }, 'it has replied before')
  t.notMatch(sent.note, 'set up')
  sql("DELETE FROM agents_tasks WHERE agent = 'Ops' AND repliedAt IS NOT NULL")
  t.match(await fail('send_task', { agent: 'Ops', task: 'Go.' }), /^NO_MAILBOX/)
  t.has(await send(ops, 'asleep'), { duplicate: true }, 'a repeat is still answered')
  await gateway.keeper('ensure')
  await call('agent_mail_setup')
})

t.test('revoking a token withdraws its tasks, and no others', async (t) => {
  const { id, token } = gateway.mint({ scope: 'message' })
  const revoked = await gateway.connect({ token })
  await revoked.call('send_task', { agent: 'Ops', task: 'Go.', taskId: 'in-inbox' })
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  await revoked.call('send_task', { agent: 'Ops', task: 'Go.', taskId: 'undelivered' })
  await send(ops, 'kept')
  await gateway.cliJson('token', 'revoke', id)
  await gateway.keeper('ensure')
  t.same(
    ['in-inbox', 'undelivered', 'kept'].map((each) => isIn(ops, 'inbox', each)),
    [false, false, true],
  )
})
