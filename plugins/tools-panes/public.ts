// What other plugins may use of this one.
import type { Computer } from 'gangway-mcp/plugin'
import type { answerPane } from './tools/answer.js'
import type { interruptPane } from './tools/interrupt.js'
import type { sendMessage } from './tools/message.js'
import type { readPane } from './tools/read.js'
import type { setUpAgents } from './tools/set-up.js'
import type { startAgent } from './tools/start.js'

/** The tools that read and steer one agent. */
export type PaneTool = ReturnType<
  | typeof readPane
  | typeof sendMessage
  | typeof answerPane
  | typeof interruptPane
  | typeof startAgent
  | typeof setUpAgents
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
