import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { appendLog, said, writeBot } from '#fixtures/bots.js'
import { TestGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'
import { shiftableClock, YEAR_MS } from '#fixtures/shifted-clock.js'

t.test('a start with the clock a year ahead forgets no need, and no dismissal', async (t) => {
  const gateway = new TestGateway(t, { plugins: { 'tools-agents': { mailDir: '~/mail' } } })
  const { call, home } = gateway
  const bot = writeBot(home, 1, 'Billing')
  appendLog(bot.transcript, said('Shall I pay it?', Date.now()))
  const shiftClock = shiftableClock(gateway)
  await gateway.configure()
  await gateway.start()
  await gateway.untilOnline()
  await call('agent_mail_setup')
  const replies = { dismissed: 'status: failed', unclear: 'Oh dear.', guessed: 'Which one?' }
  for (const [taskId, text] of Object.entries(replies)) {
    await call('send_task', { agent: bot.id, task: 'Go.', taskId })
    writeFileSync(join(home, 'mail', bot.id, 'outbox', `${taskId}.md`), text)
  }
  const needs = async () => (await call('overview')).needs
  await until(async () => (await needs()).length === 4, 'four needs')
  const { id } = (await needs()).find(({ taskId }) => taskId === 'dismissed')
  await gateway.cliJson('call', 'dismiss_need', JSON.stringify({ id }))
  const before = await needs()

  await gateway.stop()
  shiftClock.beforeStart(YEAR_MS)
  await gateway.start()
  await gateway.untilOnline()
  await until(async () => !(await call('overview')).computers[0].note, 'the first reading')
  await shiftClock(0)
  t.same(await needs(), before)
})
