import pTimeout from 'p-timeout'
import type { LinkError } from './transport.js'

/** Keeps requests off a link that is about to be made anew, so that none is cut off half-way. */
export class Hold {
  #held: { over: Promise<void>; waitUntil: number; error: LinkError } | undefined
  #end: (() => void) | undefined

  get isOn(): boolean {
    return this.#held !== undefined
  }

  /** Requests wait during the first `waitMs`, and then fail with `error`. It ends by itself after `longestMs`. */
  begin({ waitMs, longestMs, error }: { waitMs: number; longestMs: number; error: LinkError }) {
    this.release()
    const timer = setTimeout(() => this.release(), longestMs)
    const over = new Promise<void>((resolve) => {
      this.#end = () => {
        clearTimeout(timer)
        resolve()
      }
    })
    this.#held = { over, waitUntil: performance.now() + waitMs, error }
  }

  release(): void {
    this.#held = undefined
    this.#end?.()
  }

  async wait(): Promise<void> {
    if (!this.#held) return
    const { over, waitUntil, error } = this.#held
    const milliseconds = Math.max(1, waitUntil - performance.now())
    await pTimeout(over, { milliseconds, message: error })
  }
}
