import type { Needs } from './events/needs.js'
import type { jobTools } from './jobs/tools.js'
import type { Approvals } from './oversight/approvals.js'
import type { auditTool } from './oversight/audit.js'
import type { Pause } from './oversight/pause.js'
import type { Tokens } from './oversight/tokens.js'
import type { Status } from './status/status.js'

/** The tools that every gateway has, for code that calls them and wants their schemas' types. */
export type CoreTool =
  | ReturnType<typeof jobTools>[number]
  | ReturnType<typeof auditTool>
  | (Approvals | Pause | Tokens)['tools'][number]
  | Needs['dismissTool']
  | Status['tool']
