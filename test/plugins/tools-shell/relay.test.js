import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { connectClient } from '#fixtures/clients.js'
import { startRelaysNginx } from '#fixtures/nginx.js'
import { run } from '#fixtures/processes.js'
import { registeredId, startGatewayBehind, startRelay } from '#fixtures/relay.js'

const relay = await startRelay(t)
const gateway = await startGatewayBehind(t, relay.url, { via: 'local', publish: true })
const { token } = gateway.mint({ remote: true })
await gateway.restart()
const id = await registeredId(gateway)
writeFileSync(join(gateway.home, 'a.txt'), 'a')

async function connect(t, url) {
  const client = await connectClient(url, token)
  t.teardown(client.close)
  return client
}

t.test('through a relay’s shared name, the tools say why there is no link', async (t) => {
  const client = await connect(t, `${relay.url}/v1/mcp/${id}`)
  t.match(await client.fail('share_file', { path: 'a.txt' }), /--host/)
  t.match(await client.fail('request_file', { path: '~' }), /--host/)
})

t.test('under a --host name, a file goes up and comes down through the relay', async (t) => {
  const publicUrl = `http://localhost:${relay.port}`
  await gateway.configure({ config: { publicUrl } })
  await relay.stop()
  await relay.start(['--host', `localhost=${id}`])
  await gateway.restart()
  await registeredId(gateway)
  const client = await connect(t, `${publicUrl}/mcp`)

  const body = randomBytes(20_000_000)
  const upload = await client.call('request_file', { path: 'sent' })
  t.match(upload.url, `${publicUrl}/files/`)
  t.equal((await fetch(upload.url, { method: 'PUT', body })).status, 201)
  const { url } = await client.call('share_file', { path: 'sent' })
  const rest = await fetch(url, { headers: { range: 'bytes=5-' } })
  t.ok(body.subarray(5).equals(Buffer.from(await rest.arrayBuffer())))
  t.notMatch(relay.log, url.split('/')[4])
})

t.test('and through the relays’ nginx example, past its limit for other requests', async (t) => {
  const { port, env } = await startRelaysNginx(t, [relay, relay])
  await gateway.configure({ config: { publicUrl: `https://localhost:${port}` } })
  await gateway.restart()
  await registeredId(gateway)
  const curl = (...args) => run(['curl', '-sSf', ...args], { env, cwd: gateway.home })
  const read = (name) => readFileSync(join(gateway.home, name))

  const upload = await gateway.call('request_file', { path: 'again' })
  t.has(await curl('-T', 'sent', upload.url), { status: 0, stderr: '' })
  const { url } = await gateway.call('share_file', { path: 'again' })
  t.has(await curl('-o', 'back', url), { status: 0, stderr: '' })
  t.ok(read('back').equals(read('sent')))
})
