import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { pipeline } from 'node:stream'
import t from 'tap'
import { startRelaysNginx } from '#fixtures/nginx.js'
import { until } from '#fixtures/processes.js'
import { registeredId, startGatewayBehind, startRelay } from '#fixtures/relay.js'

/** The way out of a network that allows only HTTPS. Whatever is asked for, it leads to one port. */
async function startOutboundProxy(t, port) {
  const proxy = createServer().on('connect', (_, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {})
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => proxy.close())
  return { env: { https_proxy: `http://127.0.0.1:${proxy.address().port}` } }
}

t.test('two relays behind nginx keep serving when one is killed', async (t) => {
  const relays = await Promise.all([startRelay(t), startRelay(t)])
  const nginx = await startRelaysNginx(t, relays)
  const proxy = await startOutboundProxy(t, nginx.port)
  // Nothing listens here, so both ends can reach the relays only through their proxy.
  const url = 'https://127.0.0.1:1'
  const env = { ...nginx.env, ...proxy.env }
  const gateway = await startGatewayBehind(t, url, { publish: true, enrol: false, env })
  const id = await registeredId(gateway)
  const { command } = await gateway.cliJson('enroll', 'bots')
  t.has(await gateway.onComputer(command, env), { status: 0, stderr: '' })

  const { token } = gateway.mint({ remote: true })
  const params = { name: 'run_command', arguments: { command: 'echo $((6 * 7))-served' } }
  const request = [
    ...['--json', JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })],
    ...[
      '-H',
      `authorization: Bearer ${token}`,
      '-H',
      'accept: application/json, text/event-stream',
    ],
  ]
  const serves = async () => (await nginx.curl(`/v1/mcp/${id}`, ...request)).includes('42-served')
  t.ok(await serves())
  t.notMatch(await nginx.curl('/metrics'), 'gangway_relay')

  const [first, second] = (await relays[0].metric('gateways')) ? relays : relays.toReversed()
  t.equal(await second.metric('requests_total'), 0, 'one relay carries all of one id')
  await first.stop('SIGKILL')
  await until(serves, 'the second relay to serve')
  t.equal(await second.metric('gateways'), 1)

  await first.start()
  await first.untilMetric('gateways', 1)
  await second.untilMetric('gateways', 0)
  t.ok(await serves(), 'when the first returns, the gateway follows its callers back')
  await second.stop('SIGKILL')
  await until(serves, 'the first relay to carry the computer again')
})
