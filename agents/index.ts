// `gangway-mcp/agents`: all that a plugin needs to define a kind of agent, or to use the registry at
// `app.agents`. The built-in kinds and plugins have no more than this.

// Defining a kind
export { defineAgent, programOf, ScreenRules, type AgentKind } from './define.js'
export { anywhere, secretsOf, withCopies } from './homes.js'
export { BUILT_IN_KINDS } from './built-in.js'

// Reading its logs
export { sessionLogs } from './logs/sessions/index.js'
export { sessionsOfLogs, type Session, type SessionFormat } from './logs/sessions/format.js'
export type { Step } from './logs/sessions/steps.js'
export { badCursor, readLog } from './logs/read-log.js'
export * from './logs/fields.js'
export * from './logs/source.js'
