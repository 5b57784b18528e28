// `gangway-mcp/agents`: what another plugin needs to add agents to the list, or to find one. It has
// types only. The service itself is the decorator `app.agents`.

import type { AgentKind, AgentSource } from 'gangway-mcp/agents'
import type { Computer } from 'gangway-mcp/plugin'

export type { ActivityEvent, Agent, AgentSource, Entry, Page, Recent } from 'gangway-mcp/agents'

export interface Agents {
  /** Every kind of agent: the built-in ones, and those that plugins and the config add. */
  readonly kinds: readonly AgentKind[]
  /** By id or name; unless `exact`, also by a unique start of either. It looks only at `computers`. */
  find(
    agent: string,
    options: { computers: readonly Computer[]; exact: boolean },
  ): Promise<{ id: string; name: string; source: string; computer: Computer }>
  /** Whether this kind of agent, such as `codex`, is read. */
  hasSource(name: string): boolean
  /** Adds a kind of agent. Call it while your plugin loads, or in `onReady`. */
  addSource(source: AgentSource): void
  /** Says which agents are running in terminals. */
  addLive(live: LiveAgents): void
  /** Has every computer polled more often for this long, because a person is looking. */
  hurry(ms: number): void
}

export interface LiveAgents {
  /** Only callers who may call this tool see what `on` returns. */
  tool: string
  /** It is asked for every list, so it must answer from memory. Undefined if nothing is known. */
  on(computer: string): LiveAgent[] | undefined
  /** See `Agents.hurry`. */
  hurry?(computer: string, ms: number): void
}

export interface LiveAgent {
  paneId: string
  /** Such as `claude`, `codex`, `gemini` or `grok`. */
  program: string
  state: 'working' | 'blocked' | 'idle' | 'unknown'
  /** When it entered that state. */
  since: string
  folder?: string
  title?: string
  /** The id of its session's log. Give it only when certain: it makes the two one entry. */
  sessionId?: string
}

declare module 'fastify' {
  interface FastifyInstance {
    /** Check `app.hasDecorator('agents')`, unless your plugin depends on `tools-agents`. */
    agents: Agents
  }
}
