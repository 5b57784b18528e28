// `gangway-mcp/agents/processes`: finds the agents that are running, and the sessions that they are in.
// It runs on the computer and imports nothing of the gateway, so a program can bundle it.
export { AgentProcesses } from './agent-processes.js'
export type { Machine } from './files.js'
export { isAlive, recogniser, type ProcessKind, type Run } from './runs.js'
export type { Report } from './status-file.js'
