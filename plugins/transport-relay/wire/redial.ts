import { backOffMs, keepRunning } from 'gangway-mcp/loop'
import { GRACE_MS } from './limits.js'

/** A relay holds callers for GRACE_MS, so after its restart the gateway is back before they fail. */
const EAGER = { firstMs: 200, longestMs: GRACE_MS, jitter: true }
const PATIENT = { firstMs: 10_000, longestMs: 10_000, jitter: true }
/** Long enough for the relay's machine to reboot. */
const EAGER_FOR_MS = 180_000
/** Longer than any handshake may take, so only a connection that worked lasts this long. */
const LASTING_MS = 30_000

/** Runs `connect` again whenever it ends: eagerly for three minutes after a loss, and then patiently. */
export function keepDialling(
  connect: (signal: AbortSignal) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  let lostAt = performance.now()
  const dial = async (stopping: AbortSignal) => {
    const began = performance.now()
    await connect(stopping)
    const now = performance.now()
    if (now - began >= LASTING_MS) lostAt = now
    if (now - lostAt < EAGER_FOR_MS) return
    throw Object.assign(new Error('It stays away.'), { retryAfterMs: backOffMs(1, PATIENT) })
  }
  return keepRunning(dial, { backOff: EAGER, signal })
}
