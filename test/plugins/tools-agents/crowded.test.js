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
