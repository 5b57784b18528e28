import { readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { startScriptedBot } from '#fixtures/scripted-bot.js'

const home = scratchFolder(t)
const [ops] = writeTeam(home)
const bot = await startScriptedBot(t, home)
const gateway = await startGateway(t, {
  via: 'tunnel',
  home,
  plugins: { 'tools-agents': { mailDir: '~/mail', doorbells: { Ops: bot.doorbell } } },
})
const { call, fail } = gateway
const { agents: mailboxes } = await call('agent_mail_setup')
const mailboxOf = (name) => mailboxes.find((each) => each.name === name)
bot.instruction = mailboxOf('Ops').instruction

const send = (task, more) => call('send_task', { agent: 'Ops', task, ...more })
const replyTo = async ({ taskId }) =>
  (await call('agent_replies', { taskId, waitMs: 50_000 })).tasks[0]
async function sleep() {
  await Promise.all(bot.runs)
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
}

t.test('a Bot that follows its instruction completes a task', async (t) => {
  t.ok(bot.instruction.startsWith(`1. Run \`${gateway.keeperPath} ensure\``))
  const sent = await send('Water the plants.')
  t.has(sent, { status: 'pending', doorbell: 'rung' })
  t.has(await replyTo(sent), { status: 'done', reply: 'Did: Water the plants.' })
})

t.test('it asks a question, and gets the answer with the earlier exchange', async (t) => {
  const asked = await replyTo(await send('Ask: Which colour?'))
  t.has(asked, { status: 'question', reply: 'Which colour?' })
  const answered = await replyTo(await send('Blue.', { replyTo: asked.taskId }))
  t.has(answered, { status: 'done', reply: 'Thanks: Blue. (I had asked: Which colour?)' })
})

t.test(
  'while the computer sleeps, even a restarted gateway knows its Bots and replies',
  async (t) => {
    await sleep()
    await gateway.restart('SIGKILL')
    const { agents, total, unreachable } = await call('list_agents')
    t.equal(total, 11)
    t.match(agents[0], { name: 'Ops', lastActiveAt: ops.activeAt, seenAt: /Z$/ })
    const advice = /send_task to a Bot that has a doorbell wakes the computer: Ops\./
    t.match(unreachable, [{ computer: 'bots', error: advice }])
    t.match(await fail('agent_activity', { agent: 'ops' }), advice)
    t.match((await call('status')).computers[0].checks[0].fix, advice)
    t.match(await fail('agent_mail_setup'), /^COMPUTER_OFFLINE/)
    t.match(await call('agent_replies', { agent: 'Ops' }), {
      tasks: { length: 3 },
      note: /is away/,
    })
  },
)

t.test('queued tasks are in the inbox by the time that keeper ensure returns', async (t) => {
  const taskIds = Array.from({ length: 20 }, (_, at) => `q${at + 10}`)
  for (const taskId of taskIds)
    t.has(await send('Later.', { agent: 'Research', taskId }), {
      status: 'queued',
      doorbell: 'none',
    })
  t.has(await gateway.keeper('ensure'), { status: 0 })
  t.same(
    readdirSync(mailboxOf('Research').inbox),
    taskIds.map((id) => `${id}.md`),
  )
})

t.test('a task wakes a sleeping computer, and is done', async (t) => {
  await sleep()
  const sent = await send('Wake up.')
  t.has(sent, { doorbell: 'rung' })
  t.has(await replyTo(sent), { status: 'done', reply: 'Did: Wake up.' })
  t.equal(bot.runs.length, 4, 'one run for each task')
})

t.test('a crash on either side of the rename delivers the task once', async (t) => {
  const { inbox } = mailboxOf('Scout')
  for (const taskId of ['before', 'after']) await send('Go.', { agent: 'Scout', taskId })
  await Promise.all(bot.runs)
  await gateway.stop('SIGKILL')
  // Both go back to how they were stored just before their renames. Only one rename had happened.
  const staged = gateway.withStore(({ db }) => {
    db.exec("UPDATE agents_tasks SET status = 'queued' WHERE agent = 'Scout'")
    return db.prepare("SELECT staged FROM agents_tasks WHERE taskId = 'before'").pluck().get()
  })
  renameSync(`${inbox}/before.md`, staged)
  writeFileSync(`${staged}0`, 'A staging file whose name was never committed.')
  rmSync(inbox, { recursive: true })
  await gateway.start()
  await gateway.keeper('ensure')
  t.same(readdirSync(inbox), ['before.md'])
  await until(() => readdirSync(dirname(staged)).length === 0)
})
