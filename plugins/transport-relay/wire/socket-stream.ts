import { Duplex } from 'node:stream'
import type { WebSocket } from 'ws'
import { keepAlive } from './heartbeat.js'
import { MAX_MESSAGE_BYTES, STREAM_PING_MS } from './limits.js'

const NORMAL_CLOSURE = 1000
/** How long the reader has to take the last bytes. */
const LINGER_MS = 30_000

/**
 * A WebSocket as a stream of bytes. Unlike the one in `ws`, it keeps to the limit on messages, sends a
 * tick's writes together (ssh2 makes three for each packet), and tells a cut from an orderly end.
 */
export class SocketStream extends Duplex {
  #unsent: Buffer[] = []
  #unsentBytes = 0
  #lingering: NodeJS.Timeout | undefined

  constructor(private readonly socket: WebSocket) {
    super({ allowHalfOpen: false })
    keepAlive(socket, STREAM_PING_MS)
    socket.on('message', (data, isBinary) => {
      if (!isBinary) this.destroy()
      else if (!this.push(data)) socket.pause()
    })
    socket.on('error', () => this.destroy())
    socket.on('close', (code) => {
      if (code !== NORMAL_CLOSURE || this.destroyed) return void this.destroy()
      this.push(null)
      this.#lingering = setTimeout(() => this.destroy(), LINGER_MS).unref()
    })
    // Whoever uses the stream learns all that they need from 'close'.
    this.on('error', () => undefined)
  }

  override _read(): void {
    if (this.socket.isPaused) this.socket.resume()
  }

  override _write(chunk: Buffer, _: BufferEncoding, done: () => void): void {
    this.#unsent.push(chunk)
    this.#unsentBytes += chunk.length
    if (this.#unsentBytes + this.socket.bufferedAmount >= MAX_MESSAGE_BYTES) {
      this.#flush(done)
      return
    }
    if (this.#unsent.length === 1) process.nextTick(() => this.#flush())
    done()
  }

  override _final(done: () => void): void {
    this.#flush()
    this.socket.close(NORMAL_CLOSURE)
    done()
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#lingering)
    this.#flush()
    this.socket.terminate()
    done(error)
  }

  #flush(done?: () => void): void {
    const bytes = Buffer.concat(this.#unsent)
    this.#unsent = []
    this.#unsentBytes = 0
    // A write that comes too late is dropped, because an error would discard data that is still unread.
    if (bytes.length === 0 || this.socket.readyState !== this.socket.OPEN) return done?.()
    for (let start = 0; start < bytes.length; start += MAX_MESSAGE_BYTES) {
      const end = start + MAX_MESSAGE_BYTES
      this.socket.send(bytes.subarray(start, end), end < bytes.length ? undefined : () => done?.())
    }
  }
}
