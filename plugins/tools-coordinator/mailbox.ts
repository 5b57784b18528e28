// The mailbox is all that passes between the gateway and a conversation's runner on the computer.
// It is one folder. Each file has one writer, and all but the log appear whole or not at all:
//
//   settings.json      gateway   how to run the agent; read before each turn
//   paused             gateway   while it exists, no turn starts
//   <handle>.letter    gateway   a message; writing it twice changes nothing
//   <handle>.taken     runner    on disk before the agent sees the message, so it is never sent again
//   <handle>.answer    runner    how its turn ended
//   session.json       runner    the agent's id for the conversation
//   tools/socket       helper    where the agent's calls go: see bridge/protocol.ts
//   runner.log         runner    its own errors, since it last started
//
// Once the gateway has stored an answer it removes that message's files, the letter first.
// A runner can outlive an upgrade of the gateway: add only optional fields, or raise the version.

import type { Tool } from '@modelcontextprotocol/server'
import type { AcpDialect } from 'gangway-mcp/agents'
import Type, { type Static, type TSchema } from 'typebox'
import { Parse } from 'typebox/value'

/** Part of the folder's path. */
export const MAILBOX_VERSION = 'v1'
export const SETTINGS_FILE = 'settings.json'
export const PAUSED_FILE = 'paused'
export const SESSION_FILE = 'session.json'
export const SOCKET_FILE = 'tools/socket'
export const LOG_FILE = 'runner.log'

/** In the order in which they are written, and removed. */
export const STAGES = ['letter', 'taken', 'answer'] as const
export type Stage = (typeof STAGES)[number]

export const Settings = Type.Object({
  command: Type.Array(Type.String(), { minItems: 1 }),
  permissions: Type.Enum(['allow', 'deny']),
  startTimeoutMs: Type.Integer(),
  silenceTimeoutMs: Type.Integer(),
  folder: Type.String(),
  briefing: Type.String(),
  /** Those of Gangway's tools that the agent is given, as MCP lists them. */
  tools: Type.Array(Type.Unsafe<Tool>(Type.Object({ name: Type.String() }))),
  /** Apart from `briefing`, so that a runner which is too old to offer the tools does not promise them. */
  toolBriefing: Type.String(),
  /** The `acp` part of every kind of agent. */
  dialects: Type.Array(Type.Unsafe<AcpDialect>(Type.Object({}))),
})
export type Settings = Static<typeof Settings>

export const Letter = Type.Object({
  handle: Type.String(),
  /** Rises with each message that the gateway accepts. */
  sequence: Type.Integer(),
  sender: Type.String(),
  text: Type.String(),
})
export type Letter = Static<typeof Letter>

export const Taken = Type.Object({
  /** The handles of all the messages in its turn. They stay here even if one is withdrawn. */
  turn: Type.Array(Type.String()),
})

export const Answer = Type.Object({
  status: Type.Enum(['done', 'failed']),
  reply: Type.Optional(Type.String()),
  error: Type.Optional(Type.String()),
  sharedTurn: Type.Optional(Type.Boolean()),
  note: Type.Optional(Type.String()),
})
export type Answer = Static<typeof Answer>

export const SavedSession = Type.Object({
  sessionId: Type.String(),
  /** The last briefing that the agent is known to have read. */
  briefing: Type.Optional(Type.String()),
})
export type SavedSession = Static<typeof SavedSession>

export function fileName(handle: string, stage: Stage): string {
  return `${handle}.${stage}`
}

/** Which files each message has, given the names in a mailbox. */
export function stagesByHandle(names: readonly string[]): Map<string, Set<Stage>> {
  const found = new Map<string, Set<Stage>>()
  for (const name of names) {
    const [, handle, ending] = /^(\w+)\.(\w+)$/.exec(name) ?? []
    const stage = STAGES.find((known) => known === ending)
    if (handle && stage) found.set(handle, (found.get(handle) ?? new Set<Stage>()).add(stage))
  }
  return found
}

/** Undefined if the file is damaged. */
export function parseFile<Schema extends TSchema>(
  schema: Schema,
  text: string,
): Static<Schema> | undefined {
  try {
    return Parse(schema, JSON.parse(text))
  } catch {
    return undefined
  }
}
