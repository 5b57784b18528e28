import { once } from 'node:events'
import { createServer } from 'node:net'
import ssh2 from 'ssh2'
import t from 'tap'
import { scratchFolder } from '#fixtures/processes.js'
import { joinWrites } from '#plugins/transport-ssh/join-writes.js'
import { gatewayKey } from '#plugins/transport-ssh/keys.js'
import { serveSsh } from '#plugins/transport-ssh/server.js'

t.test('what is written to an ssh2 channel in one tick travels as one packet', async (t) => {
  const server = createServer((socket) =>
    serveSsh(socket, gatewayKey(scratchFolder(t)), (connection) =>
      connection
        .on('authentication', (attempt) => attempt.accept())
        .on('tcpip', (accept) => {
          const channel = joinWrites(accept())
          for (const part of ['length ', 'payload ', 'mac']) channel.write(Buffer.from(part))
        }),
    ),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const client = new ssh2.Client()
  t.teardown(() => (client.end(), server.close()))
  await once(
    client.connect({ host: '127.0.0.1', port: server.address().port, username: 'a' }),
    'ready',
  )

  const firstPacket = await new Promise((resolve) =>
    client.forwardOut('127.0.0.1', 1, '127.0.0.1', 1, (_, channel) =>
      channel.once('data', resolve),
    ),
  )
  t.equal(String(firstPacket), 'length payload mac')
})
