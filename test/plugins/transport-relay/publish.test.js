import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { connectClient } from '#fixtures/clients.js'
import { isAlive, until } from '#fixtures/processes.js'
import { gatewayCheck, registeredId, startGatewayBehind, startRelay } from '#fixtures/relay.js'
import { OAuthClient, startGoogle } from '#fixtures/sign-in.js'

const relay = await startRelay(t)

function post(url, token, message = { method: 'ping' }, signal) {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  }
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, ...message })
  return fetch(url, { method: 'POST', headers, body, signal })
}

async function outcome(...request) {
  const reply = await post(...request)
  const text = await reply.text()
  return reply.ok ? 'ok' : `${reply.status} ${JSON.parse(text).error.message.split(':')[0]}`
}

async function connect(t, ...args) {
  const client = await connectClient(...args)
  t.teardown(client.close)
  return client
}

t.test('a published gateway', async (t) => {
  const gateway = await startGatewayBehind(t, `${relay.url}/`, { via: 'local', publish: true })
  const createRemote = () =>
    gateway.cliJson('token', 'create', '--name', 'far', '--scope', 'control', '--remote')

  t.equal(await relay.metric('connections'), 1, 'holds no connection while it has no remote token')
  t.match(await gatewayCheck(gateway, 'publish'), { ok: false, fix: /--remote/ })
  const { id: tokenId, token, url } = await createRemote()
  const id = await registeredId(gateway)
  t.equal(url, `${relay.url}/v1/mcp/${id}`)

  await t.test('serves clients of both eras, many at once, and large requests', async (t) => {
    for (const era of ['2025', '2026']) {
      const client = await connect(t, url, token, { era })
      const numbers = Array.from({ length: 60 }, (_, index) => `${index}`)
      const run = (number) => client.call('run_command', { command: `printf ${number}` })
      t.same(
        (await Promise.all(numbers.map(run))).map(({ stdout }) => stdout),
        numbers,
      )
      const input = { path: `~/${era}`, content: 'x'.repeat(7_000_000) }
      t.has(await client.call('write_file', input), { bytes: 7_000_000 })
    }
    const huge = { method: 'ping', params: { padding: 'x'.repeat(9_000_000) } }
    t.equal(await outcome(url, token, huge), '413 TOO_LARGE')
    t.equal(await outcome(url, token), 'ok')
  })

  await t.test('checks each token itself, and keeps the two kinds apart', async (t) => {
    t.equal(await outcome(url, 'wrong'), '401 UNAUTHORIZED')
    t.equal(await outcome(url, gateway.token), '401 UNAUTHORIZED')
    t.equal(await outcome(gateway.url, token), '401 UNAUTHORIZED')
    const other = gateway.mint({ remote: true })
    t.equal(await outcome(url, other.token), 'ok')
    await gateway.cliJson('token', 'revoke', other.id)
    t.equal(await outcome(url, other.token), '401 UNAUTHORIZED', 'even on a stream that was open')
  })

  await t.test('streams its replies, and cancels a call whose request is closed', async (t) => {
    const pidFile = join(gateway.home, 'pid')
    const command = 'echo $$ > ~/pid.new; mv ~/pid.new ~/pid; exec sleep 300'
    const params = { name: 'run_command', arguments: { command }, _meta: { progressToken: 1 } }
    const closing = new AbortController()
    const reply = await post(url, token, { method: 'tools/call', params }, closing.signal)
    let received = ''
    for await (const chunk of reply.body.values({ preventCancel: true })) {
      if ((received += Buffer.from(chunk)).includes('notifications/progress')) break
    }
    await until(() => existsSync(pidFile))
    const pid = Number(readFileSync(pidFile, 'utf8'))
    t.ok(isAlive(pid), 'progress arrived while the command was running')
    closing.abort()
    await until(() => !isAlive(pid))
    await until(() => /cancel/i.test(gateway.audit().at(-1).outcome), 'a cancellation in the audit')
  })

  await t.test('keeps its URL when it and the relay restart', async (t) => {
    await gateway.stop()
    t.equal(await outcome(url, token), '503 GATEWAY_OFFLINE')
    t.equal((await createRemote().then(revoke)).url, url, 'which is known while it is stopped')
    await relay.stop('SIGKILL')
    await Promise.all([relay.start(), gateway.start()])
    await until(async () => (await outcome(url, token)) === 'ok')
  })

  await t.test('is offline once the last remote token is revoked', async (t) => {
    await revoke({ id: tokenId })
    t.equal(await outcome(url, token), '503 GATEWAY_OFFLINE')
    await relay.untilMetric('gateways', 0)
    await relay.untilMetric('streams', 0)
    t.equal(await outcome(url, token), '503 GATEWAY_OFFLINE')
  })

  t.notMatch(relay.log, token, 'leaves no token in the relay’s log')
  t.same(readdirSync(relay.folder), ['relay.key'], 'nor anything on its disk')

  async function revoke(made) {
    await gateway.cliJson('token', 'revoke', made.id)
    return made
  }
})

t.test('a gateway that stays registered for its computer is offline to clients', async (t) => {
  const gateway = await startGatewayBehind(t, relay.url, { publish: true })
  const url = `${relay.url}/v1/mcp/${await registeredId(gateway)}`
  t.equal(await outcome(url, gateway.token), '503 GATEWAY_OFFLINE')
  const client = await connect(t, url, gateway.mint({ remote: true }).token)
  t.has(await client.call('run_command', { command: 'echo twice' }), { stdout: 'twice\n' })
})

t.test('with --host, claude.ai signs in with Google through the relay', async (t) => {
  const google = await startGoogle(t)
  const publicUrl = `http://localhost:${relay.port}`
  const config = { publicUrl, auth: google.auth() }
  const gateway = await startGatewayBehind(t, relay.url, { via: 'local', publish: true, config })
  const id = await registeredId(gateway)
  await relay.stop()
  await relay.start(['--host', `LocalHost=${id}`])
  await relay.untilMetric('gateways', 1)

  const challenge = (await fetch(`${publicUrl}/mcp`, { method: 'POST' })).headers
  const [, metadata] = /resource_metadata="(.+?)"/.exec(challenge.get('www-authenticate'))
  t.has(await (await fetch(metadata)).json(), { resource: `${publicUrl}/mcp` })

  const claude = new OAuthClient(publicUrl)
  const { body: tokens } = await claude.refresh((await claude.signIn()).refresh_token)
  const client = await connect(t, `${publicUrl}/mcp`, tokens.access_token)
  t.has(await client.call('status'), { ok: true })
  t.equal(await outcome(`${publicUrl}/mcp`, gateway.token), '401 UNAUTHORIZED')
  t.equal((await fetch(`${relay.url}/authorize`)).status, 404, 'other names are not the gateway’s')
  t.equal((await fetch(`${publicUrl}/metrics`)).status, 404, 'and this one is not the relay’s')
})
