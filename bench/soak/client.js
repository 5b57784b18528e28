import { setTimeout as sleep } from 'node:timers/promises'
import pTimeout from 'p-timeout'

/** Core ends any call by then. */
const CALL_DEADLINE_MS = 60_000
/** Enough to outlast a gateway that is away for a minute. */
const MAX_SENDS = 1800

/**
 * Calls a tool as Claude's clients do: if the stream breaks or the call times out, it sends the same
 * call again. `interrupt` is given the first attempt, and resolves to true if it has abandoned it.
 */
export async function callTool(client, name, input, { interrupt } = {}) {
  for (let sends = 1; sends <= MAX_SENDS; sends++) {
    const started = performance.now()
    const attempt = client.send(name, input)
    const reply = pTimeout(attempt.reply, {
      milliseconds: CALL_DEADLINE_MS,
      fallback: () => ({ code: 'HUNG', text: 'a call that hung' }),
    }).catch(() => undefined)
    if (sends === 1 && (await interrupt?.({ ...attempt, reply }))) continue
    const answer = await reply
    if (answer) return { ...answer, tookMs: performance.now() - started, resent: sends > 1 }
    await sleep(100)
  }
  return { code: 'HUNG', text: 'a call that was never answered', tookMs: 0 }
}
