import { KeyedLock } from 'gangway-mcp/locks'
import { GangwayError } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import type { Display } from './display.js'

export const MAX_QUEUE_MS = 20_000

/** Lets actions use a display one at a time, in the order that they ask. */
export class DisplayLock {
  readonly #lock = new KeyedLock()

  run<T>(display: Display, signal: AbortSignal, action: () => Promise<T>): Promise<T> {
    return this.#lock.run(`${display.computer.name}${display.name}`, action, (turn) =>
      pTimeout(turn, { milliseconds: MAX_QUEUE_MS, signal }).catch(() => {
        throw notSent(display, signal)
      }),
    )
  }
}

function notSent({ name }: Display, signal: AbortSignal): GangwayError {
  const [code, why] = signal.aborted
    ? ['CANCELLED', 'The call was cancelled']
    : ['TIMED_OUT', `Other input held ${name} for ${MAX_QUEUE_MS / 1000} s`]
  return new GangwayError(code, `${why}, so nothing was sent.`, 'Look, then try again.')
}
