import type { IncomingHttpHeaders } from 'node:http'
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport,
  type McpHttpHandler,
} from '@modelcontextprotocol/server'
import { isRecord } from '../schema/json-schema.js'
import { KEEP_ALIVE_MS, type Exchange } from './exchange.js'
import type { McpServers } from './server.js'

const MODERN_VERSION = '2026-07-28'
const BOTH_TYPES = 'application/json, text/event-stream'

/** Speaks both eras of the protocol, through the SDK's web-standard handlers. */
export class McpEndpoint {
  readonly #exchanges = new WeakMap<Request, Exchange>()
  readonly #modern: Record<'sse' | 'json', McpHttpHandler>

  constructor(private readonly servers: McpServers) {
    const handler = (responseMode: 'sse' | 'json') =>
      createMcpHandler(
        ({ requestInfo }) => {
          const exchange = requestInfo && this.#exchanges.get(requestInfo)
          if (!exchange) throw new Error('A request reached the SDK without passing the gate')
          return servers.create(exchange)
        },
        { legacy: 'reject', responseMode, keepAliveMs: KEEP_ALIVE_MS, logger: {} },
      )
    this.#modern = { sse: handler('sse'), json: handler('json') }
  }

  async serve(exchange: Exchange, headers: IncomingHttpHeaders, body: unknown) {
    const mode = exchange.streams && !hasOneReply(body) ? 'sse' : 'json'
    const protocolHeaders = Object.entries(headers).filter(([name]) => name.startsWith('mcp-'))
    const request = new Request('http://gangway/mcp', {
      method: 'POST',
      headers: [
        ...protocolHeaders.map(([name, value]) => [name, String(value)]),
        // The SDK refuses a client that does not accept both. One that takes only JSON gets JSON.
        ['accept', BOTH_TYPES],
        ['content-type', 'application/json'],
      ],
    })
    this.#exchanges.set(request, exchange)
    // Asking costs a second parse of the message, and a 2026 client has already said which it is.
    const isModern = headers['mcp-protocol-version'] === MODERN_VERSION
    const response =
      !isModern && (await isLegacyRequest(request, body))
        ? this.#serveLegacy(exchange, request, body, mode)
        : this.#modern[mode].fetch(request, { parsedBody: body })
    await exchange.reply(await response)
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#modern).map((handler) => handler.close()))
  }

  async #serveLegacy(exchange: Exchange, request: Request, body: unknown, mode: 'sse' | 'json') {
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: undefined,
      enableJsonResponse: mode === 'json',
      keepAliveMs: KEEP_ALIVE_MS,
    })
    await this.servers.create(exchange).connect(transport)
    return transport.handleRequest(request, { parsedBody: body })
  }
}

/** Without a progress token, nothing but the result will be sent. */
function hasOneReply(body: unknown): boolean {
  if (!isRecord(body)) return false
  const meta = isRecord(body.params) ? body.params._meta : undefined
  return !isRecord(meta) || meta.progressToken === undefined
}
