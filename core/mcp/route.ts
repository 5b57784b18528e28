import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import type { Principal } from '../auth/caller.js'
import type { Gate } from './gate.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../protocol/errors.js'
import { MAX_REQUEST_BYTES } from '../limits.js'
import type { Calls } from './calls.js'
import { McpEndpoint } from './endpoint.js'
import { Exchange } from './exchange.js'
import { admitPage, judgeHost, judgeOrigin } from './origin.js'
import type { Publication } from '../auth/publication.js'
import { refuse } from './refuse.js'
import type { McpServers } from './server.js'

const MAX_NESTING = 64
const PARSE_ERROR = -32_700

interface RouteParts {
  config: Config
  gate: Gate
  publication: Publication
  servers: McpServers
  calls: Calls
}

/** `/mcp`. A request is judged by its headers, so a stranger's body is never read. */
export async function mcpRoute(
  app: FastifyInstance,
  { config, gate, publication, servers }: RouteParts,
) {
  const endpoint = new McpEndpoint(servers)
  const admitted = new WeakMap<FastifyRequest, Principal>()

  const screen = (request: FastifyRequest, reply: FastifyReply): Principal | undefined => {
    const remote = publication.carried(request)
    // Through a relay, the host name is the relay's business.
    const foreign =
      (remote ? undefined : judgeHost(config, request.headers.host)) ??
      judgeOrigin(config, request.headers)
    if (foreign) {
      gate.turnAway(request, reply, foreign)
      return undefined
    }
    if (admitPage(request, reply)) {
      void reply.code(204).send()
    } else if (remote && !publication.wanted) {
      const fix = 'Its owner can bring it back with `gangway token create --remote`.'
      refuse(reply, 503, new GangwayError('GATEWAY_OFFLINE', 'This gateway is offline.', fix))
    } else {
      return gate.admit(request, reply)
    }
    return undefined
  }

  app.addHook('onRequest', (request, reply, proceed) => {
    const principal = screen(request, reply)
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
