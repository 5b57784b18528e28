import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

t.test('a real question among 1,000 guesses is told, and comes first', async (t) => {
  const plugin = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
  const hook = await startWebhook(t)
  const plugins = { 'tools-agents': null, [plugin]: null, notices: { to: [{ url: hook.url }] } }
  const gateway = await startGateway(t, { plugins })
  const guess = (_, at) => ({ key: `guess/${at}`, summary: 'Anything else?', guessed: true })
  await gateway.call('sync', { prefix: 'guess/', all: Array.from({ length: 1000 }, guess) })
  await gateway.call('raise', { key: 'real', summary: 'Shall I pay it?' })

  const { needs, leftOut, note } = await gateway.call('overview')
  t.equal(needs[0].summary, 'Shall I pay it?')
  t.equal(needs.length + leftOut.needs, 1001)
  t.match(note, `Guessed questions among them: ${leftOut.needs}.`)
  await until(() => hook.requests.some(({ body }) => body.includes('Shall I pay it?')))
})

t.test('1,000 replies that only read like questions push out no failure', async (t) => {
  const plugins = { 'tools-agents': { mailDir: '~/mail', mailboxes: { Ops: {} } } }
  const { call, home } = await startGateway(t, { plugins })
  const reply = (name, text) => writeFileSync(join(home, 'mail/Ops/outbox', `${name}.md`), text)
  await call('send_task', { agent: 'Ops', task: 'Go.', taskId: 'real' })
  reply('real', 'status: failed\nNo disk.')
  const failure = await until(async () => (await call('overview')).needs[0])
  for (let at = 0; at < 1000; at++) reply(`guess-${at}`, 'Anything else?')

  await until(async () => /More wait/.test((await call('overview')).note), 'a note', 30_000)
  t.same((await call('overview')).needs[0], failure)
})
