import websocket, { type WebSocket } from '@fastify/websocket'
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { isLoopback, RateLimit } from 'gangway-mcp/plugin'
import { COSTLY_REQUESTS_PER_ADDRESS as COSTLY, SOCKET_OPTIONS } from '../wire/limits.js'
import { pathOf } from '../wire/paths.js'
import { Refusal, type Reason } from '../wire/refusal.js'
import { SocketStream } from '../wire/socket-stream.js'
import type { RelayedComputers } from './computers.js'

/** Serves a computer's two paths on the gateway's own port. No separate relay is involved. */
export async function serveOwnRelay(app: FastifyInstance, id: string, computers: RelayedComputers) {
  if (!app.hasPlugin('@fastify/websocket'))
    await app.register(websocket, { options: SOCKET_OPTIONS })
  const enrolments = new RateLimit(COSTLY.count, COSTLY.windowMs)

  app.get(
    pathOf('enrol', id),
    {
      websocket: true,
      onRequest: async ({ ip }, reply) => {
        if (!isLoopback(ip) && enrolments.take(ip) > 0) await refuse(reply, 'busy')
      },
    },
    (socket) => computers.enrol(streamOf(socket)),
  )

  type Link = { Params: { tag: string } }
  app.get<Link>(
    pathOf('link', id, ':tag'),
    {
      websocket: true,
      onRequest: async ({ params }: FastifyRequest<Link>, reply) => {
        if (computers.identify(params.tag) === undefined) await refuse(reply, 'unknown')
      },
    },
    (socket, { params }) => {
      const name = computers.identify(params.tag)
      if (name === undefined) socket.terminate()
      else computers.link(name, streamOf(socket))
    },
  )
}

function streamOf(socket: WebSocket): SocketStream {
  // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- One class, which @types/ws declares twice.
  return new SocketStream(socket)
}

function refuse(reply: FastifyReply, reason: Reason) {
  const { status, body } = new Refusal(reason)
  return reply.code(status).type('application/json').send(body)
}
