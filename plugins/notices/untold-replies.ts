// The second half of a data migration. Up to 0.2.0, `tools-agents` posted replies itself, with `notify`.
// Its own migration puts those that were never accepted into `agents_untold_replies`, as events.

import type { Gangway, GangwayEvent } from 'gangway-mcp/plugin'

interface Untold {
  id: string
  event: string
  /** A JSON list of the subscribers that were handed this reply's event at the time. */
  heardBy: string
}

export interface Listener {
  channel: string
  /** Stores a notice of the event under this id, if it deserves one. */
  tell: (event: GangwayEvent, id: string) => void
}

/** Gives each of them once to every listener that has not heard of it. With no listener, they wait. */
export function tellUntoldReplies(gangway: Gangway, listeners: readonly Listener[]): void {
  if (listeners.length === 0) return
  const db = gangway.migrate('notices', [])
  if (!db.prepare("SELECT 1 FROM sqlite_master WHERE name = 'agents_untold_replies'").get()) return
  const query = 'SELECT id, event, heardBy FROM agents_untold_replies ORDER BY rowid'
  const untold = db.prepare<[], Untold>(query).all()
  if (untold.length === 0) return
  db.transaction(() => {
    for (const { id, event, heardBy } of untold) {
      const unaware = listeners.filter(({ channel }) => !heardBy.includes(`"notices/${channel}"`))
      for (const { tell } of unaware) tell(JSON.parse(event) as GangwayEvent, id)
    }
    db.exec('DELETE FROM agents_untold_replies')
  })()
}
