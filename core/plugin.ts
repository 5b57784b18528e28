// `gangway-mcp/plugin`: all that a plugin may import. The built-in plugins have no more than this.
// A plugin's module has a Fastify plugin as its default export, and may also export `options`, a
// TypeBox schema for its part of the config, and `commands`. docs/guides/plugins.md walks through it.

export { default as Type, type Static } from 'typebox'
export type { CommandContext, Gangway, Loaded, PluginCommand } from './plugins/gangway.js'
export {
  adviceText,
  GangwayError,
  RETRY_OR_STATUS,
  toolAdvice,
  type Advice,
} from '../protocol/errors.js'

// Tools
export { defineTool, type Tool, type ToolContext } from './tools/tool.js'
export type { CoreTool } from './own-tools.js'
export type { Caller, Loan } from './auth/caller.js'
export type { Hook } from './oversight/hooks.js'
export type { Queue } from './oversight/queues.js'
export type { Check } from './status/check.js'
export { MAX_RESULT_CHARS, MAX_WAIT_MS } from './limits.js'
export type { Mask } from './masking/masker.js'
export { cutText, markCut, startOf, typable } from '../protocol/text.js'
export { takeWhatFits } from './tools/outcome.js'
export { previewImage } from './tools/preview.js'
export { parseTime } from './times.js'
export { nearest, suggest } from './schema/nearest.js'
export { Html, markup } from './html.js'
export { RateLimit } from './auth/rate-limit.js'

// Events, needs and notices
export type { GangwayEvent, NewEvent } from './events/events.js'
export type { Need, NewNeed } from './events/needs.js'
export type { Outbox } from './events/outbox.js'
export type { Posted, Webhook } from './events/webhook.js'

// Computers
export type { Computer } from './computer/computer.js'
export type {
  ExecOptions,
  ExecResult,
  ProcessInfo,
  Program,
  ProgramContext,
} from '../protocol/commands.js'
export { escapeGlob, type LogRecord, type ScanEntry } from '../protocol/files.js'
export { Staging } from '../protocol/staging.js'
export { fixOnComputer, shellJoin } from '../protocol/shell-words.js'

// Jobs
export {
  JobState,
  MAX_JOB_MS,
  type EndedJob,
  type JobKind,
  type JobReply,
  type JobRequest,
  type JobScript,
  type JobStarter,
} from './jobs/kind.js'

// Transports
export {
  defineTransport,
  LinkError,
  type RemoteProcess,
  type Route,
  type StartCommand,
} from './computer/transport.js'
export type { DialIn } from './enrolment/enrolments.js'
export { isLoopback, parseAddress } from './config/address.js'
