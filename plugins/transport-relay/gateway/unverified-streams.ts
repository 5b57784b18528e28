import type { Duplex } from 'node:stream'

const VERIFY_DEADLINE_MS = 120_000

/**
 * Streams whose callers have not yet proved who they are. When it is full the oldest is cut, so that a stranger
 * cannot keep others out by idling.
 */
export class UnverifiedStreams {
  readonly #deadlines = new Map<Duplex, NodeJS.Timeout>()

  constructor(private readonly capacity: number) {}

  admit(stream: Duplex): Duplex {
    const [oldest] = this.#deadlines.keys()
    if (oldest && this.#deadlines.size >= this.capacity) this.release(oldest.destroy())
    const deadline = setTimeout(() => stream.destroy(), VERIFY_DEADLINE_MS)
    this.#deadlines.set(stream, deadline)
    return stream.on('close', () => this.release(stream))
  }

  /** The caller has proved who it is, and may stay for good. */
  release(stream: Duplex): void {
    clearTimeout(this.#deadlines.get(stream))
    this.#deadlines.delete(stream)
  }

  close(): void {
    for (const stream of this.#deadlines.keys()) stream.destroy()
  }
}
