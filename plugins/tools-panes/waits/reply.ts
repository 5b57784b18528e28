import { askRecent, LOG_TOOL, showEntry } from 'gangway-mcp/agents'
import type { ToolContext } from 'gangway-mcp/plugin'
import type { Seat } from '../terminals.js'

/** What an agent said last, if this caller may read its log. The registry's copy may not have it yet. */
export async function replyOf(
  seat: Seat,
  viewer: Pick<ToolContext, 'mayCall'>,
): Promise<string | undefined> {
  const { computer, watcher } = seat
  const known = seat.agent(viewer)
  const logs = known && viewer.mayCall(LOG_TOOL) && watcher.registry.logsOf(known.kind)
  if (!logs) return undefined
  if (!known.listed)
    await watcher.registry.list({ computers: [computer] }, { sources: [known.kind] })
  const { listed } = seat.agent(viewer) ?? {}
  const last = listed && (await askRecent(logs, computer, listed)).messages.at(-1)
  return last?.role === 'assistant' ? showEntry(last).text : undefined
}
