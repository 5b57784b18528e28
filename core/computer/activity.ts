import type { OperationName } from '../protocol/operations.js'

interface Terms {
  name: OperationName
  acts: boolean
  deadlineMs: number
}

/** Knows whether ending a session now would cut any work off. */
export class Activity {
  #running = 0
  #lastActedAt = -Infinity

  follow(request: Promise<unknown>, { name, acts, deadlineMs }: Terms): void {
    // This is a watch, which begins again on the next link.
    if (!acts && deadlineMs === Infinity) return
    const end = () => {
      this.#running--
      // Tools that only read run programs too, and a client that polls one must not look like work.
      if (acts && name !== 'exec') this.#lastActedAt = performance.now()
    }
    this.#running++
    request.then(end, end)
  }

  /** Nothing is running, and nothing has acted for this long. */
  isIdleFor(ms: number): boolean {
    return this.#running === 0 && performance.now() - this.#lastActedAt >= ms
  }
}
