import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify'
import type { Principal } from '../auth/caller.js'
import { MAX_REQUEST_BYTES } from '../limits.js'
import { GangwayError } from '../protocol/errors.js'
import { McpEndpoint } from './endpoint.js'
import { Exchange } from './exchange.js'
import { refuse, type Gate } from './gate.js'
import type { McpServers } from './server.js'

const MAX_NESTING = 64
const PARSE_ERROR = -32_700

/** Serves `/mcp`. */
export async function mcpRoute(
  app: FastifyInstance,
  { gate, servers }: { gate: Gate; servers: McpServers },
) {
  const endpoint = new McpEndpoint(servers)
  const admitted = new WeakMap<FastifyRequest, Principal>()

  app.addHook('onRequest', (request, reply, proceed) => {
    const principal = gate.admit(request, reply)
    if (!principal) return
    admitted.set(request, principal)
    proceed()
  })
  app.addHook('preClose', () => endpoint.close())
  app.removeContentTypeParser('text/plain')
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const status = error.statusCode ?? 500
    if (status >= 500) request.log.error({ err: error }, 'a request to /mcp failed')
    refuse(reply, status, explain(status), status === 400 ? PARSE_ERROR : undefined)
  })

  app.all('/mcp', { bodyLimit: MAX_REQUEST_BYTES }, async (request, reply) => {
    const { body, headers, method } = request
    const principal = admitted.get(request)
    if (method !== 'POST' || !principal) {
      refuse(reply.header('allow', 'POST'), 405, explain(405))
      return
    }
    if (body === undefined || nestsDeeper(body, MAX_NESTING)) {
      refuse(reply, 400, explain(400), PARSE_ERROR)
      return
    }
    const streams = headers.accept?.includes('text/event-stream') ?? false
    const exchange = new Exchange(servers.identify(principal, body), reply.hijack().raw, streams)
    await endpoint.serve(exchange, headers, body).catch((error: unknown) => {
      request.log.error({ err: error }, 'a reply from /mcp failed')
      reply.raw.destroy()
    })
  })
}

function explain(status: number): GangwayError {
  if (status >= 500) {
    return new GangwayError(
      'INTERNAL',
      'The request failed inside the gateway.',
      'Its log has the cause.',
    )
  }
  if (status === 413) {
    const fix = 'Send a large file in parts, with ifExists set to append.'
    return new GangwayError('TOO_LARGE', 'A request may be at most 8 MiB.', fix)
  }
  const fix = `POST one JSON-RPC message as application/json, nested at most ${MAX_NESTING} deep.`
  return new GangwayError('INVALID_ARGUMENTS', 'This is not an MCP request.', fix)
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  return levels === 0 || Object.values(value).some((inner) => nestsDeeper(inner, levels - 1))
}
