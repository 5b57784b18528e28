import AsyncLock from 'async-lock'
import { GangwayError } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import type { Display } from './display.js'

export const MAX_QUEUE_MS = 20_000

/** Lets actions use a display one at a time, in the order that they ask. */
export class DisplayLock {
  readonly #lock = new AsyncLock({ maxPending: Infinity })

  async run<T>(display: Display, signal: AbortSignal, action: () => Promise<T>): Promise<T> {
    const acquired = new Promise<() => void>((resolve) => {
      void this.#lock.acquire(`${display.computer.name}${display.name}`, resolve)
    })
    try {
      await pTimeout(acquired, { milliseconds: MAX_QUEUE_MS, signal }).catch(() => {
        throw notSent(display, signal)
      })
      return await action()
    } finally {
      // A call that gave up is still in the queue, and releases the lock as soon as it gets it.
      void acquired.then((release) => release())
    }
  }
}

function notSent({ name }: Display, signal: AbortSignal): GangwayError {
  const [code, why] = signal.aborted
    ? ['CANCELLED', 'The call was cancelled']
    : ['TIMED_OUT', `Other input held ${name} for ${MAX_QUEUE_MS / 1000} s`]
  return new GangwayError(code, `${why}, so nothing was sent.`, 'Look, then try again.')
}
