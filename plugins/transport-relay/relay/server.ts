import { createServer, STATUS_CODES } from 'node:http'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { WebSocketServer, type WebSocket } from 'ws'
import { HANDSHAKE_MS, MAX_CONNECTIONS, SOCKET_OPTIONS } from '../wire/limits.js'
import { parsePath } from '../wire/paths.js'
import { Refusal } from '../wire/refusal.js'
import { SocketStream } from '../wire/socket-stream.js'
import { Admission } from './admission.js'
import { forward } from './forward.js'
import { Metrics } from './metrics.js'
import { Registry } from './registry.js'

const BODY_DEADLINE_MS = 120_000
/** Twice the longest that a tool may wait. */
const IDLE_DEADLINE_MS = 600_000
/** Longer than proxies and clients keep an idle connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 72_000
const JSON_TYPE = { 'content-type': 'application/json', 'cache-control': 'no-store' }

export interface RelaySettings {
  /** A gateway must hold one of these to register. */
  keys: readonly string[]
  /** Host names that belong to one gateway each, and their ids. */
  hosts: ReadonlyMap<string, string>
  /** Addresses, besides loopback, whose X-Forwarded-For is believed. */
  trustedProxies: readonly string[]
}

/** Puts computers and MCP clients through to gateways. It writes no file and logs no request. */
export class Relay {
  readonly server = createServer({
    headersTimeout: HANDSHAKE_MS,
    requestTimeout: 0, // It would cut a long upload, so #serve keeps this deadline.
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionsCheckingInterval: 1000,
  })
  readonly #sockets = new WebSocketServer({ ...SOCKET_OPTIONS, noServer: true })
  readonly #metrics = new Metrics()
  readonly #registry
  readonly #admission

  constructor(private readonly settings: RelaySettings) {
    this.#registry = new Registry(settings.keys, this.#metrics)
    this.#admission = new Admission(settings.trustedProxies)
    this.server.maxConnections = MAX_CONNECTIONS
    this.server.timeout = IDLE_DEADLINE_MS
    this.server.on('drop', () => this.#metrics.refused('busy'))
    this.server.on('connection', (socket) => {
      this.#metrics.connections++
      socket.on('close', () => this.#metrics.connections--)
    })
    this.server.on('request', (request, response) => {
      if (!response.socket) closeWith(request.socket, response)
      this.#serve(request, response).catch((error: unknown) => {
        if (response.headersSent || response.destroyed) return void response.destroy()
        const { status, body } = this.#refusalFor(error)
        response.writeHead(status, STATUS_CODES[status], JSON_TYPE).end(body)
      })
    })
    this.server.on('upgrade', (request, socket, head) => {
      socket.on('error', () => socket.destroy())
      this.#connect(request, socket, head).catch((error: unknown) => {
        socket.end(asResponse(this.#refusalFor(error)), () => socket.destroy())
      })
    })
  }

  close(): void {
    this.server.close()
    this.server.closeAllConnections()
    for (const socket of this.#sockets.clients) socket.terminate()
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url = '', headers } = request
    const target = parsePath(url)
    const owner = this.settings.hosts.get(URL.parse(`http://${headers.host ?? ''}`)?.hostname ?? '')
    // An upload to a file link takes as long as it takes. Its gateway ends one that stalls.
    if (request.method !== 'PUT' || owner === undefined || target) limitBodyTime(request, response)
    this.#admission.admit(request, target?.action, response)
    const pass = async (id: string, pool: 'http' | 'downloads', path: string) => {
      this.#metrics.requests++
      const registered = await this.#registry.reach(id)
      await forward(request, response, { agent: registered[pool], path, ownsHost: !target })
    }

    if (target?.action === 'mcp') return pass(target.id, 'http', '/mcp')
    if (target?.action === 'download') return pass(target.id, 'downloads', `/${target.detail}`)
    if (target?.action === 'presence') {
      const status = this.#registry.get(target.id) ? 204 : 410
      return void response.writeHead(status, { 'cache-control': 'no-store' }).end()
    }
    if (owner !== undefined && !target) return pass(owner, 'http', url)

    const [path] = url.split('?')
    if (path === '/healthz') return void response.writeHead(200, JSON_TYPE).end('{"ok":true}')
    if (path !== '/metrics') throw new Refusal('path')
    response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4' })
    response.end(this.#metrics.render())
  }

  async #connect(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const upgrade = (): WebSocket | undefined => {
      let upgraded: WebSocket | undefined
      // This calls back at once, unless it refuses the handshake or the caller has left.
      this.#sockets.handleUpgrade(request, socket, head, (webSocket) => (upgraded = webSocket))
      return upgraded
    }
    const { action, id = '', detail = '' } = parsePath(request.url ?? '') ?? {}

    // An answer is exempt from the limits on its address: it is the relay that asked for it.
    const answering = action === 'answer' ? this.#registry.get(id) : undefined
    if (answering?.isRinging(detail)) {
      const gateway = upgrade()
      if (gateway) answering.settle(detail, new SocketStream(gateway))
      return
    }
    this.#admission.admit(request, action, socket)
    if (action === 'register') {
      const gateway = upgrade()
      if (gateway) this.#registry.register(id, gateway)
      return
    }
    if (action !== 'link' && action !== 'enrol') throw new Refusal('path')

    const registered = await this.#registry.reach(id)
    const gateway = await registered.call(action, detail || undefined)
    const computer = gateway.destroyed ? undefined : upgrade()
    if (computer) {
      this.#splice(gateway, new SocketStream(computer))
      return
    }
    gateway.destroy()
    socket.destroy()
  }

  #splice(one: Duplex, other: Duplex): void {
    const copy = (from: Duplex, to: Duplex) => {
      from.pipe(to)
      from.on('data', (chunk: Buffer) => (this.#metrics.bytes += chunk.length))
      from.on('close', () => from.readableEnded || to.destroy())
    }
    copy(one, other)
    copy(other, one)
  }

  #refusalFor(error: unknown): Refusal {
    const refusal = error instanceof Refusal ? error : new Refusal('lost')
    this.#metrics.refused(refusal.reason)
    return refusal
  }
}

function limitBodyTime(request: IncomingMessage, response: ServerResponse): void {
  const timer = setTimeout(() => request.complete || request.destroy(), BODY_DEADLINE_MS).unref()
  const clear = () => (request.complete || request.socket.destroyed) && clearTimeout(timer)
  // A refusal is sent before the body is read, and the deadline must outlive it.
  response.once('close', clear)
}

/** Node never closes a pipelined response that is still waiting its turn when the caller leaves. */
function closeWith(socket: Duplex, waiting: ServerResponse): void {
  const close = () => waiting.destroy().emit('close')
  socket.setMaxListeners(0).once('close', close)
  waiting.once('socket', () => socket.off('close', close))
}

function asResponse({ status, body }: Refusal): string {
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}`,
    'connection: close',
    'content-type: application/json',
    `content-length: ${Buffer.byteLength(body)}`,
  ]
  return `${head.join('\r\n')}\r\n\r\n${body}`
}
