// What other plugins may use of this one.
import type { Computer } from 'gangway-mcp/plugin'

export interface Tab {
  tabId: string
  title: string
  folder: string
  paneCount: number
}

/** What other plugins find at `app.tabs`. */
export interface Tabs {
  list(computer: Computer): Promise<Tab[]>
}
