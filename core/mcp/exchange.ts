import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { Delivery } from '../tools/resend-guard.js'
import type { Client } from './client.js'

export const KEEP_ALIVE_MS = 10_000
/** A reply that is ready by then goes out as plain JSON, which is one write and cheaper to read. */
const QUICK_MS = 200
/** A cancellation that comes this soon after the reply went out may have crossed it. */
const CROSSING_MS = 1000

const COMMENT = ': waiting\n\n'
const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
}

/**
 * One HTTP request to `/mcp` and its reply. Clients and proxies give up on a call that sends no byte,
 * so for a client that `streams`, a slow reply becomes an event stream that starts with comments.
 */
export class Exchange {
  readonly delivery: ReplyDelivery
  #keepAlive: NodeJS.Timeout | undefined

  constructor(
    readonly client: Client,
    private readonly out: ServerResponse,
    readonly streams: boolean,
  ) {
    this.delivery = new ReplyDelivery(out.shouldKeepAlive ? out.socket : null)
    if (streams) this.#commentIn(QUICK_MS)
    out.on('finish', () => this.delivery.markSent())
    this.onAbandoned(() => {
      clearTimeout(this.#keepAlive)
      this.delivery.giveUp()
    })
  }

  /** Calls `listener` if the client goes away, or has gone, before the reply has been sent. */
  onAbandoned(listener: () => void): void {
    const { out } = this
    if (out.destroyed) return listener()
    out.on('close', () => {
      if (!out.writableFinished) listener()
    })
  }

  /** Sends the SDK's response. If that is a stream, the SDK keeps it alive from here on. */
  async reply(response: Response): Promise<void> {
    const { body, status, headers } = response
    if (!body || !headers.get('content-type')?.startsWith('text/event-stream')) {
      this.#end(await response.text(), status, Object.fromEntries(headers))
      return
    }
    clearTimeout(this.#keepAlive)
    this.#stream(COMMENT)
    for await (const chunk of body) {
      if (this.out.destroyed) return
      this.out.write(chunk)
    }
    this.out.end()
  }

  #end(message: string, status: number, headers: OutgoingHttpHeaders): void {
    const { out } = this
    clearTimeout(this.#keepAlive)
    if (out.headersSent) {
      out.end(`event: message\ndata: ${message}\n\n`)
      return
    }
    out.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(message) }).end(message)
  }

  #commentIn(ms: number): void {
    this.#keepAlive = setTimeout(() => {
      this.#stream(COMMENT)
      this.#commentIn(KEEP_ALIVE_MS)
    }, ms)
  }

  #stream(text: string): void {
    if (!this.out.headersSent) this.out.writeHead(200, STREAM_HEADERS)
    this.out.write(text)
  }
}

/** Whether a reply reached its client. This outlives the exchange, so it holds none of the request. */
export class ReplyDelivery implements Delivery {
  readonly settled: Promise<void>
  #settle = (): void => undefined
  #sentAt: number | undefined
  #lost = false

  /** `connection` is null if the client asked for it to be closed after the reply. */
  constructor(private readonly connection: Socket | null) {
    this.settled = new Promise((resolve) => (this.#settle = resolve))
  }

  get state(): Delivery['state'] {
    if (this.#lost) return 'lost'
    if (this.#sentAt === undefined) return 'waiting'
    return this.connection?.destroyed ? 'unsure' : 'sent'
  }

  markSent(): void {
    this.#sentAt = performance.now()
    this.#settle()
  }

  /** The client has gone away or cancelled. */
  giveUp(): void {
    if (this.#sentAt !== undefined && performance.now() - this.#sentAt > CROSSING_MS) return
    this.#lost = true
    this.#settle()
  }
}
