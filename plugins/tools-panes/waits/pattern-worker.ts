// The thread behind pattern.ts.
import { createContext, Script } from 'node:vm'
import { parentPort } from 'node:worker_threads'

const LONGEST_MATCH_MS = 200

export interface Found {
  match?: string
  spentMs: number
  isTooSlow?: boolean
}

// Only code that runs in a vm context can be stopped in the middle of a match.
const sandbox = createContext()
const search = new Script('new RegExp(source, "m").exec(text)?.[0]')
/** Many waits may bring the same slow pattern to the same screen, and once is enough to find that out. */
let lastTooSlow: { source: string; text: string } | undefined

function find(source: string, text: string): Found {
  const started = performance.now()
  if (lastTooSlow?.source === source && lastTooSlow.text === text)
    return { spentMs: 0, isTooSlow: true }
  try {
    Object.assign(sandbox, { source, text })
    const match: unknown = search.runInContext(sandbox, { timeout: LONGEST_MATCH_MS })
    return {
      match: typeof match === 'string' ? match : undefined,
      spentMs: performance.now() - started,
    }
  } catch {
    lastTooSlow = { source, text }
    return { spentMs: LONGEST_MATCH_MS, isTooSlow: true }
  }
}

parentPort?.on('message', ({ source, text }: { source: string; text: string }) => {
  parentPort?.postMessage(find(source, text))
})
