// Keeps tools' results fresh. All that a tab shows is watched over one long request, since a browser
// allows few connections to one host. A hidden tab asks for nothing.
import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks'
import {
  WATCH_HOLD_MS,
  WATCH_PATH,
  type Change,
  type Failure,
  type Watch,
  type WatchedTool,
} from '../protocol.js'
import { failureOf } from './host.js'
import { request, signedOut } from './http.js'
import { Store, useStore } from './store.js'
import type { Exactly, Inputs, Results } from './tools.js'

const WATCH_DEADLINE_MS = WATCH_HOLD_MS + 5000
const RETRY_MS = 1500

/** After a failure, `result` is still the last good one. */
export interface Reading<Result> {
  result?: Result
  image?: string
  error?: Failure
}

interface Connection {
  /** `stale` is for a tab that was hidden or cut off, until all that it shows has been read again. */
  state: 'live' | 'stale' | 'lost'
  /** Dates what is shown. */
  heardAt?: string
  /** The gateway's reason, if it answered and refused. */
  refusal?: string
}

export const connection = new Store<Connection>({ state: 'live' })

const watches = new Map<Store<Reading<unknown>>, Watch>()
let polling = new AbortController()
let heardAt: string | undefined

/** A tool's result, kept up to date. With no input, nothing is watched. */
export function useLive<Name extends WatchedTool, Given extends Inputs[Name]>(
  tool: Name,
  input: Exactly<Given, Inputs[Name]> | undefined,
): Reading<Results[Name]> {
  const key = JSON.stringify([tool, input])
  const store = useMemo(() => new Store<Reading<unknown>>({}), [key])
  useLayoutEffect(() => {
    if (!input) return
    watches.set(store, { tool, input })
    restart()
    return () => {
      watches.delete(store)
      restart()
    }
  }, [store])
  return useStore(store) as Reading<Results[Name]>
}

/** What `load` gives, loaded again whenever `key` changes. */
export function useLoaded<Result>(key: string, load: () => Promise<Result>): Reading<Result> {
  const [loaded, setLoaded] = useState<{ key: string; reading: Reading<Result> }>()
  const reachable = useStore(connection).state !== 'lost'
  const reading = loaded?.key === key ? loaded.reading : {}
  useEffect(() => {
    if (reading.result !== undefined) return
    let wanted = true
    const keep = (next: Reading<Result>) => wanted && setLoaded({ key, reading: next })
    load().then(
      (result) => keep({ result }),
      (error: unknown) => keep({ error: failureOf(error) }),
    )
    return () => {
      wanted = false
    }
  }, [key, reachable])
  return reading
}

function restart(): void {
  polling.abort()
  const { signal } = (polling = new AbortController())
  // A new page adds and drops several watches at once, and they should make one request.
  queueMicrotask(() => void poll(signal))
}

async function poll(stop: AbortSignal): Promise<void> {
  const stopped = () => stop.aborted || document.hidden || signedOut.value || watches.size === 0
  while (!stopped()) {
    const asked = [...watches]
    try {
      const { changes } = await request<{ changes: Change[] }>(
        'POST',
        WATCH_PATH,
        { watches: asked.map(([, watch]) => watch) },
        AbortSignal.any([stop, AbortSignal.timeout(WATCH_DEADLINE_MS)]),
      )
      for (const { index, version, outcome } of changes) {
        const [store, watch] = asked[index] ?? []
        if (!store || !watch) continue
        watch.version = version
        store.set('error' in outcome ? { ...store.value, ...outcome } : outcome)
      }
      const isBehind = connection.value.state !== 'live' && asked.some(([, each]) => !each.version)
      if (!isBehind) heardAt = new Date().toISOString()
      const state = isBehind ? 'stale' : 'live'
      if (connection.value.state !== state) connection.set({ state, heardAt })
    } catch (error) {
      if (stopped()) return
      const { code, problem } = failureOf(error)
      fallBehind('lost', code === 'OUTCOME_UNKNOWN' ? undefined : problem)
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
    }
  }
}

/** The gateway answers a watch with no version at once, which shows when the tab has caught up. */
function fallBehind(state: 'stale' | 'lost', refusal?: string): void {
  for (const watch of watches.values()) delete watch.version
  connection.set({ state, heardAt, refusal })
}

document.addEventListener('visibilitychange', () => {
  if (document.hidden && connection.value.state !== 'lost') fallBehind('stale')
  restart()
})
addEventListener('online', restart)
addEventListener('offline', restart)
