import { once } from 'node:events'
import { connect } from 'node:net'
import ssh2 from 'ssh2'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'

const gateway = await startGateway(t, { via: 'tunnel', enrol: false })
const address = { host: '127.0.0.1', port: gateway.tunnelPort }

function dial() {
  const socket = connect(address).on('error', () => {})
  return { socket, closed: new Promise((resolve) => socket.on('close', resolve)) }
}

async function applicant(socket, algorithms) {
  const client = new ssh2.Client().on('error', () => {})
  await once(client.connect({ sock: socket, username: 'enrol', algorithms }), 'ready')
  return client
}

async function isServing() {
  const response = await fetch(`${gateway.origin}/healthz`).catch(() => undefined)
  return response?.ok === true
}

t.test('garbage and half-finished handshakes cost only their own connections', async (t) => {
  const greeting = 'SSH-2.0-test\r\n'
  for (const bytes of ['', 'GET / HTTP/1.1\r\n\r\n', greeting, greeting + '\xff'.repeat(99)]) {
    const { socket, closed } = dial()
    socket.resume().end(bytes, 'latin1')
    await closed
  }
  t.ok(await isServing(), 'the gateway is up', { log: gateway.log })
})

t.test('an applicant that asks for compression and drops the line crashes nothing', async (t) => {
  const { socket } = dial()
  const client = await applicant(socket, { compress: ['zlib@openssh.com', 'none'] })
  // Its own end must not speak after the drop, for ssh2's client has the same fault.
  client._protocol.cleanup = () => {}
  await new Promise((resolve) => client.exec('enrol', resolve))
  socket.destroy()
  await t.resolves(
    applicant(dial().socket).then((next) => next.end()),
    'the port still answers',
  )
  t.ok(await isServing(), 'the gateway is up', { log: gateway.log })
})

t.test(
  'an applicant that stops at any step, or takes them out of order, crashes nothing',
  async (t) => {
    const steps = {
      exec: (protocol) => protocol.exec(0, 'enrol', false),
      data: (protocol) => protocol.channelData(0, Buffer.from('{}')),
      eof: (protocol) => protocol.channelEOF(0),
      close: (protocol) => protocol.channelClose(0),
    }
    const orders = [
      '',
      'eof',
      'close',
      'data',
      'eof exec',
      'close exec',
      'exec exec',
      'exec close',
      'exec eof data',
      'exec data eof close eof',
    ]
    for (const order of orders) {
      const { socket, closed } = dial()
      const { _protocol: protocol } = await applicant(socket)
      protocol.session(0, 0, 32_768)
      for (const step of order.split(' ')) steps[step]?.(protocol)
      socket.end()
      await closed
      t.ok(await isServing(), `after: ${order}`, { log: gateway.log })
    }
  },
)

t.test('an applicant that takes packets of no bytes does not freeze the gateway', async (t) => {
  const { socket, closed } = dial()
  const client = await applicant(socket)
  const { _protocol: protocol } = client
  const open = protocol.session.bind(protocol)
  protocol.session = (channel, window) => open(channel, window, 0)
  client.exec('enrol', (_, channel) => channel.end('{}'))
  await closed
  t.ok(await isServing(), 'the gateway is up', { log: gateway.log })
})

t.test('a stranger that sends megabytes is cut off', async (t) => {
  const { socket, closed } = dial()
  const client = await applicant(socket)
  const send = () =>
    new Promise((resolve) => client.forwardOut('x'.repeat(30_000), 1, 'x', 1, resolve))
  let sent = 0
  while (!socket.destroyed && ++sent < 100) await Promise.race([send(), closed])
  t.ok(sent < 100)
})
