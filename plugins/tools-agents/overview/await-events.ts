import { isObject } from 'gangway-mcp/agents'
import {
  MAX_RESULT_CHARS,
  takeWhatFits,
  type Gangway,
  type GangwayEvent,
  type ToolContext,
} from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'

const MAX_EVENTS = 50

/** The events on these computers since `after`, or from now on. It waits for the first. */
export async function awaitEvents(
  { events: log }: Gangway,
  { caller, computers, signal }: ToolContext,
  after: string | undefined,
  waitMs: number,
) {
  const endsAt = performance.now() + waitMs
  const isHere = ({ computer }: { computer?: string }) =>
    computer === undefined || computers.some(({ name }) => name === computer)
  for (let cursor = after; ;) {
    const page = log.after(caller, cursor, MAX_EVENTS)
    const here = page.events.filter(isHere).map(withoutRequest)
    const events = takeWhatFits(here, MAX_RESULT_CHARS * 0.6)
    if (events.length < here.length) {
      // A shorter page, so that its cursor stops at the last event that fits.
      const count = page.events.findIndex(({ id }) => id === events.at(-1)?.id) + 1
      return { ...log.after(caller, cursor, count), events }
    }
    cursor = page.after
    // A full page about other computers may have more behind it.
    if (events.length === 0 && page.events.length === MAX_EVENTS) continue
    const milliseconds = endsAt - performance.now()
    if (events.length > 0 || page.lost || milliseconds < 1) return { ...page, events }

    const waited = new AbortController()
    await pTimeout(log.next(waited.signal), { milliseconds, signal, message: false }).finally(() =>
      waited.abort(),
    )
  }
}

/** An open need has its request under `needs`, and a long one would not fit twice. */
function withoutRequest(event: GangwayEvent): GangwayEvent {
  const { need } = event
  return isObject(need) && need.request
    ? { ...event, need: { ...need, request: undefined } }
    : event
}
