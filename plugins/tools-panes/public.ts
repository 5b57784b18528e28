// What other plugins may use of this one.
import type { Computer } from 'gangway-mcp/plugin'
import type { answerPane, interruptPane, sendMessage, startAgent } from './tools/act.js'
import type { readPane } from './tools/read.js'

/** The tools that read and steer one agent's pane. */
export type PaneTool = ReturnType<
  | typeof readPane
  | typeof sendMessage
  | typeof answerPane
  | typeof interruptPane
  | typeof startAgent
>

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
