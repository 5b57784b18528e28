import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer, request } from 'node:http'
import { connect } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { WebSocket } from 'ws'
import { GANGWAY } from '#fixtures/gateway.js'
import { run, until } from '#fixtures/processes.js'
import {
  beChallenged,
  newIdentity,
  registerStandIn,
  RELAY_KEY,
  startRelay,
} from '#fixtures/relay.js'
import { dial, openSocket } from '#plugins/transport-relay/wire/dial.js'

// As an editor on Windows would save it.
const relay = await startRelay(t, { keyFile: `\ufeff${RELAY_KEY} \r\n\r\nsecond-key\r\n` })
const echo = (stream) => stream.pipe(stream)
const closing = (emitter) => new Promise((resolve) => emitter.on('close', resolve))

async function roundTrip(stream) {
  stream.write('hello')
  return String((await once(stream, 'data'))[0])
}

function serveHttp(t, handler) {
  const server = createServer(handler)
  return registerStandIn(t, relay.url, (stream) => server.emit('connection', stream))
}

const bystander = await registerStandIn(t, relay.url, echo)
const quietLink = await dial(bystander.linkUrl)

t.test('wrong usage of the command is refused, with the next step', async (t) => {
  writeFileSync(join(relay.folder, 'empty.key'), '\n')
  const id = '0'.repeat(32)
  const cases = [
    [['0', '--key-file', 'absent.key'], 2, /cannot be read.*ENOENT/],
    [['0', '--key-file', 'empty.key'], 2, /holds no key/],
    [['0', '--host', 'a.example=nonsense'], 2, /not NAME=ID.*gangway status/],
    [['0', '--host', `a.example=${id}`, '--host', `A.example=${id}`], 2, /twice/],
    [['0', '--trust-proxy', 'nginx'], 2, /not an IP address/],
    [[`127.0.0.1:${relay.port}`], 1, /^CANNOT_LISTEN/],
  ]
  for (const [args, status, stderr] of cases) {
    const options = { cwd: relay.folder, env: { HOME: relay.folder } }
    t.match(await run([...GANGWAY, 'relay', '--listen', ...args], options), { status, stderr })
  }
})

t.test('it answers /healthz, and its metrics name nobody', async (t) => {
  t.same(await (await fetch(`${relay.url}/healthz`)).json(), { ok: true })
  t.equal((await fetch(`${relay.url}/anything`)).status, 404)
  await roundTrip(quietLink)
  t.ok((await relay.metric('bytes_total')) >= 10)
  const metrics = await (await fetch(`${relay.url}/metrics`)).text()
  for (const line of metrics.trim().split('\n'))
    t.match(line, /^(# HELP \w+ .+|# TYPE \w+ (gauge|counter)|\w+(\{reason="\w+"\})? \d+)$/)
  t.notMatch(metrics, bystander.id)
})

t.test('only a holder of a key in the key file may register', async (t) => {
  await t.resolves(registerStandIn(t, relay.url, echo, { key: 'second-key' }))
  for (const key of ['wrong', ''])
    await t.rejects(registerStandIn(t, relay.url, echo, { key }), /4403/)
})

t.test('an id cannot be taken over without its key, even by a holder of the relay’s', async (t) => {
  const owner = await registerStandIn(t, relay.url, echo)
  const rival = newIdentity()
  const overheard = owner.identity.claim('0'.repeat(64), RELAY_KEY)
  const attempts = [
    (nonce) => ({ ...owner.identity.claim(nonce, RELAY_KEY), signature: overheard.signature }),
    (nonce) => Object.assign(rival, { id: owner.id }).claim(nonce, RELAY_KEY),
  ]
  for (const claim of attempts) {
    const { socket, nonce, closed } = await beChallenged(relay.url, owner.id)
    socket.send(JSON.stringify(claim(nonce)))
    t.equal(await closed, 4401)
  }
  t.equal(await roundTrip(await dial(owner.linkUrl)), 'hello')
  await t.rejects(dial(`${relay.url}/v1/answer/${owner.id}/${'0'.repeat(64)}`), { reason: 'path' })

  const say = (stream) => stream.write('newer')
  await registerStandIn(t, relay.url, say, { identity: owner.identity })
  t.equal(await owner.closed, 4409, 'with the key, a newer connection takes over')
  t.equal(await roundTrip(await dial(owner.linkUrl)), 'newer')
})

t.test('garbage costs only the connection that sent it', async (t) => {
  for (const garbage of ['{', 'null', '{"type":"claim"}', randomBytes(99), 'x'.repeat(70_000)]) {
    const { socket, closed } = await beChallenged(relay.url, bystander.id)
    socket.send(garbage)
    t.match(String(await closed), /4400|1009|1006/)
  }
  const spoilers = [
    (socket) => socket.send('text in a stream of bytes'),
    (socket) => socket.send(Buffer.alloc(65_537)),
    (socket) => socket._socket.write(Buffer.alloc(100, 0xff)),
  ]
  for (const spoil of spoilers) {
    const { socket, opened } = openSocket(bystander.linkUrl)
    await opened
    spoil(socket)
    await closing(socket)
  }
  t.match(await text(connect(relay.port, '127.0.0.1').end('\0\0\0\r\n\r\n')), /^HTTP\/1.1 400/)
  t.equal(await roundTrip(quietLink), 'hello')
})

t.test('a slow reader holds its writer back, loses nothing, and delays nobody else', async (t) => {
  const total = 128 * 2 ** 20
  const chunk = Buffer.alloc(2 ** 16)
  let written = 0
  const { linkUrl } = await registerStandIn(t, relay.url, async (stream) => {
    for (; written < total; written += chunk.length) {
      if (!stream.write(chunk)) await once(stream, 'drain')
    }
    stream.end()
  })
  const reader = await dial(linkUrl)
  for (let before = -1; before !== written;) {
    before = written
    for (let trip = 0; trip < 100; trip++) await roundTrip(quietLink)
  }
  t.ok(written < total / 2, 'only the kernel’s buffers filled')
  let received = 0
  for await (const { length } of reader) received += length
  t.equal(received, total)
})

t.test('an address that goes past a limit is refused, and others are not', async (t) => {
  const statusFor = async (address, path) => {
    const headers = { 'x-forwarded-for': `made-up, ${address}` }
    return (await fetch(relay.url + path, { method: 'HEAD', headers })).status
  }
  let served = 0
  while (served < 200 && (await statusFor('192.0.2.1', `/v1/enrol/${bystander.id}`)) !== 429)
    served++
  t.equal(served, 120)
  t.equal(await statusFor('192.0.2.2', `/v1/enrol/${bystander.id}`), 404)

  const one = 'GET /healthz HTTP/1.1\r\nhost: relay\r\nx-forwarded-for: 192.0.2.3\r\n'
  const socket = connect(relay.port, '127.0.0.1')
  socket.write(`${`${one}\r\n`.repeat(500)}${one}connection: close\r\n\r\n`)
  const replies = await text(socket)
  t.equal(replies.match(/HTTP\/1.1 200/g).length, 500)
  t.match(replies, /429[^]*RATE_LIMITED/)
})

t.test('an address may hold only so many connections, and gets back those it closes', async (t) => {
  const headers = { 'x-forwarded-for': '192.0.2.4' }
  const open = () => {
    const socket = new WebSocket(bystander.linkUrl, { headers })
    t.teardown(() => socket.terminate())
    return once(socket, 'open').then(
      () => socket,
      () => undefined,
    )
  }
  const held = []
  while (held.length < 512) held.push(await until(open))
  t.equal(await open(), undefined)
  held[0].terminate()
  t.ok(await until(open))
})

t.test('pipelined requests whose caller has left are all cancelled', async (t) => {
  const running = new Set()
  const { id } = await serveHttp(t, (_, response) => {
    running.add(response.on('close', () => running.delete(response)))
  })
  const socket = connect(relay.port, '127.0.0.1')
  socket.write(`GET /v1/mcp/${id} HTTP/1.1\r\nhost: relay\r\n\r\n`.repeat(20))
  await until(() => running.size === 20)
  socket.destroy()
  await t.resolves(until(() => running.size === 0))
})

t.test('a gateway that fails under a request gives an unknown outcome, once', async (t) => {
  let requests = 0
  const { id } = await serveHttp(t, ({ socket, headers }, response) => {
    requests++
    if (headers.fault === 'silence') socket.destroy()
    else if (headers.fault === 'status') socket.write('HTTP/1.1 000 Nothing\r\n\r\n')
    else response.write('half a reply', () => socket.destroy())
  })
  const post = (fault) => fetch(`${relay.url}/v1/mcp/${id}`, { method: 'POST', headers: { fault } })
  for (const fault of ['silence', 'status']) {
    const reply = await post(fault)
    t.equal(reply.status, 502)
    t.match((await reply.json()).error.message, /^OUTCOME_UNKNOWN/)
  }
  await t.rejects(
    post('cut').then((reply) => reply.text()),
    'half a reply does not pass for whole',
  )
  t.equal(requests, 3)
})

t.test('a gateway gets no cookies, and no page, in the origin that it shares', async (t) => {
  const { id } = await serveHttp(t, async (request, response) => {
    response.setHeader('set-cookie', 'a=b')
    response.end(JSON.stringify([request.url, request.headers.cookie, await text(request)]))
  })
  const headers = { cookie: 'c=d', 'transfer-encoding': 'chunked' }
  const body = 'GET /token HTTP/1.1\r\n\r\n'
  const [reply] = await once(
    request(`${relay.url}/v1/mcp/${id}`, { headers }).end(body),
    'response',
  )
  t.same(JSON.parse(await text(reply)), ['/mcp', null, body], 'and a body stays a body')
  t.has(reply.headers, { 'set-cookie': undefined, 'content-security-policy': 'sandbox' })
})

t.test('it stops cleanly, having logged nothing about anybody', async (t) => {
  await relay.untilMetric('streams', 1)
  await relay.untilMetric('gateways', 1)
  t.equal(await relay.stop(), 0)
  const advice = 'A gateway needs a key from relay.key, as transport-relay’s `key`.'
  t.equal(relay.log, `The relay is serving ${relay.url}\n${advice}\n`)
})
