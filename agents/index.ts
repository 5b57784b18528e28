// `gangway-mcp/agents`: all that a plugin needs to define a kind of agent, or to use the registry at
// `app.agents`. The built-in kinds and plugins have no more than this.

// Defining a kind
export { defineAgent, programOf, ScreenRules, type AcpDialect, type AgentKind } from './define.js'
export { anywhere, secretsOf, withCopies } from './homes.js'
export { BUILT_IN_KINDS } from './built-in.js'

// Reading its logs
export { sessionLogs } from './logs/sessions/index.js'
export { sessionsOfLogs, type Session, type SessionFormat } from './logs/sessions/format.js'
export type { Step } from './logs/sessions/steps.js'
export { askActivity, askRecent, askTranscript } from './logs/ask-source.js'
export { badCursor, readLog } from './logs/read-log.js'
export * from './logs/cuts.js'
export * from './logs/fields.js'
export { ActivityEvent, cutPage, Entry, mapPage, NO_LOGS, showEntry } from './logs/source.js'
export type { Agent, AgentSource, Logs, Page, Recent, TranscriptQuery } from './logs/source.js'

// The registry
export type { Agents, Reach } from './registry/agents.js'
export { placeOf, type KnownAgent } from './registry/view.js'
export { DIALOG_FIELDS, dialogFields, May, UNANSWERABLE } from './registry/dialog-fields.js'
export type { OpenQuestion } from './registry/state/question.js'
export type { Action, Option, Reply } from './channels/contract.js'
export { STATES, type LiveAgent, type TerminalReport } from './registry/state/record.js'
export type { LiveAgents, TerminalFeed, TerminalObserver } from './registry/terminals.js'
export { listed, normalise } from './registry/match.js'
export {
  askingSentence,
  lastSentence,
  later,
  LOG_TOOL,
  RECENT_MS,
  SUMMARY_CHARS,
} from './registry/needs.js'
export { AGENTS_WATCHED } from './registry/source-watcher.js'
