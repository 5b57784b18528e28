import { once } from 'node:events'
import { PassThrough, Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { Wire } from '#protocol/wire.js'
import { startGateway } from '#fixtures/gateway.js'
import { startGatewayBehind, startRelay } from '#fixtures/relay.js'

const plugins = { [fileURLToPath(import.meta.resolve('#fixtures/crossing-plugin.js'))]: null }
/** 10 MB each way, which is more than the buffers of pipes, SSH and TCP hold together. */
const messages = 2000

const transports = {
  local: (t) => startGateway(t, { plugins }),
  tunnel: (t) => startGateway(t, { plugins, via: 'tunnel' }),
  relay: async (t) => startGatewayBehind(t, (await startRelay(t)).url, { plugins }),
}

for (const [name, start] of Object.entries(transports)) {
  t.test(`the link lives when both ends write megabytes at once: ${name}`, async (t) => {
    const gateway = await start(t)
    t.same(await gateway.call('cross', { messages }), { sent: messages, received: messages })
  })
}

t.test('a peer that sends without end, to an end that cannot read, is made to wait', async (t) => {
  const megabyte = Buffer.alloc(1024 * 1024)
  const endless = new Readable({ read: () => endless.push(megabyte) })
  const wire = new Wire(endless, new PassThrough())
  await once(endless, 'pause')
  t.equal(wire.readableLength, 32 * megabyte.length)
})
