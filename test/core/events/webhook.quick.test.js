import { once } from 'node:events'
import { createServer } from 'node:http'
import t from 'tap'
import { Webhook } from '#core/events/webhook.js'
import { startWebhook } from '#fixtures/webhook.js'

const hook = await startWebhook(t)
const webhook = new Webhook('url', hook.url, 'the-key')

/** The error for this answer. */
function refusal(...answer) {
  hook.answer = () => answer
  return webhook.deliver('', {}, new AbortController().signal).catch((error) => error)
}

t.test(
  'a rest is asked for in seconds, by a date on the service’s clock, or by a 429',
  async (t) => {
    const dates = {
      date: 'Mon, 01 Jan 2001 00:00:00 GMT',
      'retry-after': 'Mon, 01 Jan 2001 00:02:00 GMT',
    }
    t.has(await refusal(503, {}, { 'retry-after': '120' }), { retryAfterMs: 120_000 })
    t.has(await refusal(429, {}, dates), { retryAfterMs: 120_000 })
    t.has(await refusal(429, {}, { 'retry-after': 'soon' }), { retryAfterMs: 5000 })
    t.equal((await refusal(503)).retryAfterMs, undefined)
  },
)

t.test('a refusal quotes the service on one line, without the address or the key', async (t) => {
  const said = async (body) => (await refusal(403, body)).message
  t.equal(
    await said({ message: 'the-key may not\n\u001b post' }),
    'HTTP 403: [hidden] may not post',
  )
  t.equal(await said({ error: 'Cannot POST /hook' }), 'HTTP 403: Cannot POST [hidden]')
  t.equal(await said({ error: { code: 7 } }), 'HTTP 403')
  t.ok((await said({ error: 'x'.repeat(5000) })).length < 250)
})

t.test('a 2xx whose body stalls has been accepted', async (t) => {
  const server = createServer((_, response) => response.writeHead(200).write('Thank'))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  const stalling = new Webhook('url', `http://127.0.0.1:${server.address().port}/`)
  await t.resolves(stalling.deliver('', {}, new AbortController().signal))
})
