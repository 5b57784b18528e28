// Keeps bulk data from delaying small calls. Below HTTP/2 lie SSH's and TCP's buffers, megabytes deep,
// and whatever enters them is delivered in order. So bulk data waits here instead, and only as much is
// let through as the link carries without a queue building up.
import type { Http2Session, Http2Stream } from 'node:http2'

/** A message up to this size is sent at once. Even ten of them cross 1 Mbit/s in under a second. */
export const SMALL_BYTES = 8 * 1024
/** Room for a tool’s whole result, which then takes one round trip even on an idle link. */
const MIN_WINDOW_BYTES = 40 * 1024
/**
 * Pages of text, however many, grow the window no further than this. Otherwise a large file would
 * inherit a wide window, and fill it at once on a link that has slowed down since.
 */
const PAGES_WINDOW_BYTES = 64 * 1024
const MAX_WINDOW_BYTES = 4 * 1024 * 1024
const SLICES_PER_WINDOW = 4
/** The delay that bulk data may add, besides half of the link's own round trip. */
const QUEUE_MS = 25
/** After this long without bulk data, what was learnt of the link's speed no longer holds. */
const IDLE_MS = 1000

/**
 * Limits the bulk bytes that one end has in flight. A ping follows them, and its answer shows both that
 * they have arrived and how long the queue is. The window grows while that is short, and shrinks if not.
 */
export class Pacer {
  #window = MIN_WINDOW_BYTES
  #inFlight = 0
  #unpinged = 0
  #shortestMs = Infinity
  #lastAnswerAt = 0
  #lastLargeAt = -Infinity
  readonly #waiting: (() => void)[] = []

  constructor(private readonly session: Http2Session) {}

  get window(): number {
    return this.#window
  }

  /** Waits its turn, and gives how many of `wanted` bytes to write now. `total` is its message's size so far. */
  async take(wanted: number, total: number): Promise<number> {
    if (total > PAGES_WINDOW_BYTES) this.#lastLargeAt = performance.now()
    if (this.#inFlight === 0 && performance.now() - this.#lastAnswerAt > IDLE_MS) {
      this.#window = MIN_WINDOW_BYTES
      this.#shortestMs = Infinity
    }
    return new Promise((resolve) => {
      this.#waiting.push(() => {
        const granted = Math.min(wanted, Math.ceil(this.#window / SLICES_PER_WINDOW))
        // The bytes leave in the next turn of the event loop, and the ping must not overtake them.
        if (this.#unpinged === 0) setImmediate(() => setImmediate(() => this.#ping()))
        this.#unpinged += granted
        this.#inFlight += granted
        resolve(granted)
      })
      this.#admit()
    })
  }

  #admit(): void {
    while (this.#inFlight < this.#window && this.#waiting.length > 0) this.#waiting.shift()?.()
  }

  #ping(): void {
    const bytes = this.#unpinged
    this.#unpinged = 0
    const answered = (error: Error | null, roundTripMs = 0) => {
      if (!error) this.#adjust(bytes, roundTripMs)
      this.#inFlight -= bytes
      this.#lastAnswerAt = performance.now()
      this.#admit()
    }
    if (this.session.destroyed) answered(new Error('The link has closed'))
    else this.session.ping(answered)
  }

  #adjust(bytes: number, roundTripMs: number): void {
    this.#shortestMs = Math.min(this.#shortestMs, roundTripMs)
    if (roundTripMs > 1.5 * this.#shortestMs + QUEUE_MS)
      this.#window = Math.max(MIN_WINDOW_BYTES, this.#window - bytes / 2)
    else if (this.#inFlight >= this.#window / 2)
      this.#window = Math.min(MAX_WINDOW_BYTES, this.#window + bytes / 2)
    if (performance.now() - this.#lastLargeAt > IDLE_MS + roundTripMs)
      this.#window = Math.min(PAGES_WINDOW_BYTES, this.#window)
  }
}

/** Writes one request or response, in order. Each method resolves once its part has been taken, or cannot be. */
export class MessageWriter {
  #total = 0
  #isDropped = false
  #hasEnded = false
  #queue: Promise<void> = Promise.resolve()

  constructor(
    private readonly stream: Http2Stream,
    private readonly pacer: Pacer,
    private readonly onProgress?: () => void,
  ) {}

  line(value: unknown): Promise<void> {
    return this.#write(Buffer.from(`${JSON.stringify(value)}\n`))
  }

  bytes(data: Buffer): Promise<void> {
    if (data.length === 0) return this.#queue
    void this.line(data.length)
    return this.#write(data)
  }

  end(): void {
    if (this.#hasEnded) return
    this.#hasEnded = true
    if (this.#total <= SMALL_BYTES) this.stream.end()
    else void this.#queue.then(() => this.stream.end())
  }

  /** Ends it without sending what is still queued, for the other end has stopped listening. */
  drop(): void {
    this.#isDropped = true
    this.end()
  }

  #write(data: Buffer): Promise<void> {
    if (this.#hasEnded) return this.#queue
    this.#total += data.length
    if (this.#total <= SMALL_BYTES) this.#put(data)
    else this.#queue = this.#queue.then(() => this.#pace(data))
    return this.#queue
  }

  async #pace(data: Buffer): Promise<void> {
    const { stream } = this
    for (let at = 0; at < data.length && stream.writable && !this.#isDropped;) {
      this.#put(data.subarray(at, (at += await this.pacer.take(data.length - at, this.#total))))
      // A reader that has stopped leaves bytes here, which go unpaced once it reads again.
      if (stream.writableLength > this.pacer.window / 2) await drained(stream)
      this.onProgress?.()
    }
  }

  /** All that is written in one turn of the event loop leaves together, in few packets. */
  #put(data: Buffer): void {
    const { stream } = this
    if (!stream.writable) return
    if (stream.writableCorked === 0) {
      stream.cork()
      setImmediate(() => stream.uncork())
    }
    stream.write(data)
  }
}

function drained(stream: Http2Stream): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      stream.off('drain', done).off('close', done)
      resolve()
    }
    if (stream.writableNeedDrain) stream.on('drain', done).on('close', done)
    else resolve()
  })
}
