// What other plugins may use of this one.
import type { addMail } from './mail/index.js'
import type { overview } from './overview/tool.js'
import type { listAgents } from './reading/list-agents.js'
import type { agentActivity, agentTranscript } from './reading/log-tools.js'

export type AgentTool =
  | ReturnType<typeof overview | typeof listAgents | typeof agentActivity | typeof agentTranscript>
  | ReturnType<typeof addMail>['tools'][number]
