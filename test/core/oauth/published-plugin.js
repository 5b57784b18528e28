import { once } from 'node:events'
import { createServer } from 'node:net'
import { Duplex } from 'node:stream'

/** Hands connections to the gateway as a relay does: as plain streams, with no address. */
export default async function published(app) {
  const port = Number(process.env.PUBLISHED_PORT)
  const way = app.gangway.dialIn('published').publish(`http://127.0.0.1:${port}/mcp`)
  const server = createServer((socket) =>
    way.accept(Duplex.from({ readable: socket, writable: socket })),
  )
  app.addHook(
    'onReady',
    async () => void (await once(server.listen(port, '127.0.0.1'), 'listening')),
  )
  app.addHook('onClose', async () => void server.close())
}
