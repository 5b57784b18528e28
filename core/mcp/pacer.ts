/** How many of one token's requests may be starting at once. */
const STARTING_AT_ONCE = 16
/** A request that is still open after this long is waiting, not working, and frees its place. */
const STARTING_MS = 100
const MAX_QUEUED = 5000

/** A request's reply, which closes once it has been sent or its client has gone. */
interface Reply {
  readonly destroyed: boolean
  once(event: 'close', listener: () => void): unknown
}

interface Lane {
  starting: number
  queue: { reply: Reply; start: () => void }[]
}

/**
 * Lets each token's requests in a few at a time, in order. Starting a call costs the gateway and the
 * computer a few milliseconds, so a burst of hundreds would otherwise hold up everybody else's.
 */
export class Pacer {
  readonly #lanes = new Map<string, Lane>()

  /** Calls `start` now or in its turn. Returns false, and never calls it, if the queue is full. */
  enqueue(callerId: string, reply: Reply, start: () => void): boolean {
    const lane = this.#lanes.get(callerId) ?? { starting: 0, queue: [] }
    if (lane.queue.length >= MAX_QUEUED) return false
    this.#lanes.set(callerId, lane)
    lane.queue.push({ reply, start })
    this.#advance(callerId, lane)
    return true
  }

  #advance(callerId: string, lane: Lane): void {
    while (lane.starting < STARTING_AT_ONCE) {
      const next = lane.queue.shift()
      if (!next) break
      if (next.reply.destroyed) continue
      lane.starting++
      let isStarting = true
      const free = () => {
        if (!isStarting) return
        isStarting = false
        clearTimeout(timer)
        // On the next turn of the event loop, so that other tokens' requests are read in between.
        setImmediate(() => {
          lane.starting--
          this.#advance(callerId, lane)
        })
      }
      const timer = setTimeout(free, STARTING_MS)
      next.reply.once('close', free)
      next.start()
    }
    if (lane.starting === 0) this.#lanes.delete(callerId)
  }
}
