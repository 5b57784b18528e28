import { setImmediate as nextTurn } from 'node:timers/promises'
import pTimeout from 'p-timeout'
import type { OperationName } from '../../protocol/operations.js'

/** A longer request is a command or a transfer. `keeper ensure` waits only 5 s, also during a drain. */
const BRIEF_MS = 2000
/** Work in the background may take several requests, and should not be cut between two. */
const QUIET_MS = 1000

interface Terms {
  name: OperationName
  acts: boolean
  deadlineMs: number
}

/** Knows whether ending a session now would cut any work off. */
export class Activity {
  /** When each open request began. */
  readonly #open = new Map<Promise<unknown>, number>()
  #lastActedAt = -Infinity

  follow(request: Promise<unknown>, { name, acts, deadlineMs }: Terms): void {
    // This is a watch, which begins again on the next link.
    if (!acts && deadlineMs === Infinity) return
    const end = () => {
      this.#open.delete(request)
      // Tools that only read run programs too, and a client that polls one must not look like work.
      if (acts && name !== 'exec') this.#lastActedAt = performance.now()
    }
    this.#open.set(request, performance.now())
    request.then(end, end)
  }

  /** Brief requests do not count, because on a busy gateway one of them is always open. */
  isWorking(): boolean {
    return this.#longestOpenMs() >= BRIEF_MS || performance.now() - this.#lastActedAt < QUIET_MS
  }

  /** Waits until no request is open, while new ones are held back. False if one turns out to be work. */
  async drain(): Promise<boolean> {
    while (this.#open.size > 0 && !this.isWorking()) {
      const ended = Promise.allSettled(this.#open.keys())
      const milliseconds = Math.max(1, BRIEF_MS - this.#longestOpenMs())
      await pTimeout(ended, { milliseconds, message: false })
      // A program that has just been loaded is run next, past the hold.
      await nextTurn()
    }
    return !this.isWorking()
  }

  #longestOpenMs(): number {
    const [oldest] = this.#open.values()
    return oldest === undefined ? 0 : performance.now() - oldest
  }
}
