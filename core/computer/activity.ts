/** Knows whether ending a session now would cut any work off. */
export class Activity {
  #running = 0
  #lastActedAt = -Infinity

  /** A request that only reads and has no deadline is a watch, which begins again on the next link. */
  follow(request: Promise<unknown>, { acts, deadlineMs }: { acts: boolean; deadlineMs: number }) {
    if (!acts && deadlineMs === Infinity) return
    const end = () => {
      this.#running--
      if (acts) this.#lastActedAt = performance.now()
    }
    this.#running++
    request.then(end, end)
  }

  /** Nothing is running, and nothing has acted for this long. */
  isIdleFor(ms: number): boolean {
    return this.#running === 0 && performance.now() - this.#lastActedAt >= ms
  }
}
