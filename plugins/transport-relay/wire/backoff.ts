import { createTimeout } from 'retry'
import { GRACE_MS } from './limits.js'

const FIRST_MS = 200
/** A relay holds callers for GRACE_MS, so after its restart the gateway is back before they fail. */
const EAGER_MS = GRACE_MS
const PATIENT_MS = 15_000
/** About three minutes' worth: long enough for the relay's machine to reboot. */
const EAGER_ATTEMPTS = 150
/** A connection that ends sooner than this was a failure too. */
const STABLE_MS = 10_000

/** When to dial again. The jitter keeps a restarted relay's peers from returning all at once. */
export class Backoff {
  #failures = 0

  /** `connectedMs` is how long the connection that has just ended was up. */
  next(connectedMs: number): number {
    if (connectedMs >= STABLE_MS) this.#failures = 0
    const cap = this.#failures < EAGER_ATTEMPTS ? EAGER_MS : PATIENT_MS
    const longest = createTimeout(this.#failures++, {
      minTimeout: FIRST_MS,
      maxTimeout: cap,
      factor: 2,
    })
    // The library's own jitter comes before its cap, so at the cap there would be none.
    return (longest * (1 + Math.random())) / 2
  }
}
