// `gangway-mcp/agents/channels`: all that a kind's channel needs. It runs on the computer and imports
// nothing of the gateway, so a program can bundle it.
export * from '../logs/fields.js'
export * from './calls.js'
export type * from './contract.js'
export { LogFollower, type Reader } from './log-follower.js'
export { defineChannel, until, type Installation } from './program.js'
export type { Site } from './site.js'
