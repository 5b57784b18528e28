import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { Principal } from '../auth/caller.js'
import type { Delivery } from '../tools/resend-guard.js'

export const KEEP_ALIVE_MS = 10_000
/** A reply that is ready by then goes out as plain JSON, which is one write and cheaper to read. */
const QUICK_MS = 200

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
  readonly delivery: Delivery
  readonly #closing = new AbortController()
  /** Aborts if the client goes away before the reply has been sent. */
  readonly abandoned: AbortSignal = this.#closing.signal
  #settle: (delivered: boolean) => void = () => undefined
  #keepAlive: NodeJS.Timeout | undefined

  constructor(
    readonly principal: Principal,
    readonly out: ServerResponse,
    readonly streams: boolean,
  ) {
    this.delivery = new Promise((resolve) => (this.#settle = resolve))
    const abandon = () => {
      clearTimeout(this.#keepAlive)
      this.#settle(false)
      this.#closing.abort()
    }
    if (streams) this.#commentIn(QUICK_MS)
    if (out.destroyed) abandon()
    out.on('finish', () => this.#settle(true))
    out.on('close', () => {
      if (!out.writableFinished) abandon()
    })
  }

  /** The client has cancelled explicitly, so it will not send the call again. */
  withdraw(): void {
    this.#settle(true)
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
