/** How many of one token's requests may be starting at once. */
const STARTING_AT_ONCE = 16
/** A request that is still open after this long is waiting, not working, and frees its place. */
const STARTING_MS = 100
const MAX_QUEUED = 5000
/** How many turns of the event loop in a row the queues give up to new connections. */
const MAX_TURNS_YIELDED = 30

/** A request's reply, which closes once it has been sent or its client has gone. */
interface Reply {
  readonly destroyed: boolean
  once(event: 'close', listener: () => void): unknown
  off(event: 'close', listener: () => void): unknown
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
  #isScheduled = false
  #isAccepting = false
  #turnsYielded = 0

  /** `isFull` says whether a token has as many calls running as it may. */
  constructor(private readonly isFull: (callerId: string) => boolean) {}

  /** Calls `start` now or in its turn. Returns false, and never calls it, if the queue is full. */
  enqueue(callerId: string, reply: Reply, start: () => void): boolean {
    const lane = this.#lanes.get(callerId) ?? { starting: 0, queue: [] }
    if (lane.queue.length >= MAX_QUEUED) return false
    this.#lanes.set(callerId, lane)
    if (lane.queue.push({ reply, start }) === 1) this.#startNext(callerId, lane)
    return true
  }

  /**
   * Node accepts one connection in each turn of the event loop, and another token's may be waiting
   * behind hundreds of a flood's. So while connections arrive, the queues leave the turns short.
   */
  noteConnection(): void {
    this.#isAccepting = true
  }

  #startNext(callerId: string, lane: Lane): void {
    if (lane.starting >= STARTING_AT_ONCE) return
    while (lane.queue[0]?.reply.destroyed) lane.queue.shift()
    const next = lane.queue.shift()
    if (!next) {
      if (lane.starting === 0) this.#lanes.delete(callerId)
      return
    }
    lane.starting++
    const free = () => {
      clearTimeout(timer)
      next.reply.off('close', free)
      if (--lane.starting === 0 && lane.queue.length === 0) this.#lanes.delete(callerId)
      if (lane.queue.length > 0) this.#schedule()
    }
    const timer = setTimeout(free, STARTING_MS)
    // A refusal keeps its place for the whole time, or a client that retries at once would spin.
    if (!this.isFull(callerId)) next.reply.once('close', free)
    if (lane.queue.length > 0) this.#schedule()
    next.start()
  }

  #schedule(): void {
    if (!this.#isScheduled) setImmediate(() => this.#takeTurn())
    this.#isScheduled = true
  }

  /** Starts one request of each queue, so that other tokens' requests are read in between. */
  #takeTurn(): void {
    const yields = this.#isAccepting && this.#turnsYielded < MAX_TURNS_YIELDED
    this.#isScheduled = false
    this.#isAccepting = false
    this.#turnsYielded = yields ? this.#turnsYielded + 1 : 0
    if (yields) this.#schedule()
    else for (const [callerId, lane] of this.#lanes) this.#startNext(callerId, lane)
  }
}
