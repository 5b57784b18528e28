// These wait out the real deadlines of the relay and its heartbeats, so they run side by side.
import { once } from 'node:events'
import { connect } from 'node:net'
import t from 'tap'
import { WebSocket } from 'ws'
import { until } from '#fixtures/processes.js'
import {
  beChallenged,
  gatewayCheck,
  newIdentity,
  registerStandIn,
  startGatewayBehind,
  startRelay,
} from '#fixtures/relay.js'
import { dial } from '#plugins/transport-relay/wire/dial.js'

t.jobs = 2

const echo = (stream) => stream.pipe(stream)
const closing = (emitter) => new Promise((resolve) => emitter.on('close', resolve))

t.test('stalled handshakes and dead peers are dropped, and a quiet link is not', async (t) => {
  const relay = await startRelay(t)
  const bystander = await registerStandIn(t, relay.url, echo)
  const quietLink = await dial(bystander.linkUrl)
  const stalls = {
    headers: closing(connect(relay.port, '127.0.0.1').resume()),
    claim: (await beChallenged(relay.url, newIdentity().id)).closed,
    computer: closing(new WebSocket(bystander.linkUrl, { autoPong: false })),
    gateway: await registerStandIn(t, relay.url, echo),
  }
  stalls.gateway.socket.removeAllListeners('ping').pause()
  stalls.gateway.socket.ping = () => {}
  const unanswered = dial(stalls.gateway.linkUrl).catch((error) => error)

  await Promise.all([stalls.headers, stalls.claim, stalls.computer])
  t.has(await unanswered, { reason: 'offline' })
  t.equal((await fetch(`${relay.url}/v1/presence/${stalls.gateway.id}`)).status, 410)
  quietLink.write('hello')
  t.equal(String((await once(quietLink, 'data'))[0]), 'hello')
  await relay.untilMetric('streams', 1)
  t.equal(await relay.metric('gateways'), 1)
  t.equal(await relay.stop(), 0)
  t.match(relay.log, /^The relay is serving \S+\nA gateway needs a key .*\n$/, 'and none is logged')
})

t.test('a frozen relay is found out by heartbeats', async (t) => {
  const relay = await startRelay(t)
  const gateway = await startGatewayBehind(t, relay.url)
  relay.process.kill('SIGSTOP')
  await until(async () => !(await gatewayCheck(gateway, 'relay')).ok).finally(() =>
    relay.process.kill('SIGCONT'),
  )
  await gateway.untilOnline()
  t.equal((await gateway.call('run_command', { command: 'echo hi' })).stdout, 'hi\n')
})
