import { backOffMs, Loop } from '../../protocol/loop.js'

/** A link program exits with this when the gateway has answered, and does not know the computer. */
const UNKNOWN_STATUS = 77
const WHILE_AWAY = { firstMs: 1000, longestMs: 10_000 }
const WHILE_UNKNOWN = { firstMs: 15_000, longestMs: 300_000 }
/** Longer than a dial may take, so only a link that worked lasts this long. */
const LASTING_MS = 15_000

/** A loop that runs the link again whenever it ends. `runLink` resolves to its exit status. */
export function redialling(runLink: () => Promise<number | null>): Loop {
  let refusals = 0
  const loop: Loop = new Loop({
    backOff: WHILE_AWAY,
    async run() {
      const began = performance.now()
      const status = await runLink()
      if (performance.now() - began > LASTING_MS) loop.resetBackOff()
      refusals = status === UNKNOWN_STATUS ? refusals + 1 : 0
      const retryAfterMs = refusals > 0 ? backOffMs(refusals, WHILE_UNKNOWN) : 0
      throw Object.assign(new Error('The link ended.'), { retryAfterMs })
    },
  })
  return loop
}
