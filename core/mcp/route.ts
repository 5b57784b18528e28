import type { IncomingMessage } from 'node:http'
import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify'
import type { Principal } from '../auth/caller.js'
import type { Grants } from '../auth/grants.js'
import { GangwayError } from '../../protocol/errors.js'
import { explainStoreError } from '../store/failure.js'
import type { Shares } from '../tools/shares.js'
import { BodyError, BodyReader, notMcp } from './body.js'
import { identifyClient, SESSION_HEADER } from './client.js'
import { McpEndpoint } from './endpoint.js'
import { Exchange } from './exchange.js'
import { refuse, type Gate } from './gate.js'
import { Pacer } from './pacer.js'
import type { McpServers } from './server.js'

const PARSE_ERROR = -32_700

/** Serves `/mcp`. */
export async function mcpRoute(
  app: FastifyInstance,
  parts: { gate: Gate; servers: McpServers; grants: Grants; shares: Shares },
) {
  const { gate, servers, grants, shares } = parts
  const endpoint = new McpEndpoint(servers)
  const pacer = new Pacer((callerId) => shares.isFull(callerId))
  app.server.on('connection', () => pacer.noteConnection())
  const bodies = new BodyReader()
  const parseJson = app.getDefaultJsonParser('error', 'error')
  const admitted = new WeakMap<FastifyRequest, { principal: Principal; read(): Promise<string> }>()

  app.addHook('onRequest', (request, reply, proceed) => {
    const principal = gate.admit(request, reply)
    if (!principal) return
    let hasWaited = false
    const start = () => {
      // The token may have been revoked in the meantime.
      if (hasWaited && !gate.admit(request, reply)) return
      const read = () => bodies.read(principal.id, request.raw, reply.raw)
      admitted.set(request, { principal, read })
      proceed()
    }
    const isQueued = pacer.enqueue(principal.id, reply.raw, () => {
      try {
        start()
      } catch (error) {
        proceed(error as FastifyError)
      }
    })
    hasWaited = true
    if (isQueued) return
    const problem = 'This token has too many requests waiting, so this one did not run.'
    refuse(reply, 429, new GangwayError('RATE_LIMITED', problem, 'Send fewer at once.'))
  })
  app.addHook('preClose', () => endpoint.close())
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('application/json', (request, _: IncomingMessage, done) => {
    void admitted
      .get(request)
      ?.read()
      .then((text) => parseJson(request, text, done), done)
  })
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const status = error.statusCode ?? 500
    if (status >= 500) request.log.error({ err: error }, 'a request to /mcp failed')
    refuse(reply, status, explain(error, status), status === 400 ? PARSE_ERROR : undefined)
  })

  app.all('/mcp', async (request, reply) => {
    const { body, headers, method } = request
    const principal = admitted.get(request)?.principal
    if (method !== 'POST' || !principal) {
      refuse(reply.header('allow', 'POST'), 405, notMcp())
      return
    }
    if (body === undefined) throw notMcp()
    const client = identifyClient(principal, headers, body)
    if (client.principal.client !== principal.client) grants.noteUse(client.principal)
    if (client.newSession) reply.raw.setHeader(SESSION_HEADER, client.newSession)
    const streams = headers.accept?.includes('text/event-stream') ?? false
    const exchange = new Exchange(client, reply.hijack().raw, streams)
    await endpoint.serve(exchange, headers, body).catch((error: unknown) => {
      request.log.error({ err: error }, 'a reply from /mcp failed')
      reply.raw.destroy()
    })
  })
}

function explain(error: unknown, status: number): GangwayError {
  if (error instanceof BodyError) return error
  if (status < 500) return notMcp()
  const problem = 'The request failed inside the gateway.'
  return explainStoreError(error) ?? new GangwayError('INTERNAL', problem, 'Its log has the cause.')
}
