// Turns what the watchers see into needs and events, and into the live agents that tools-agents lists.
import { cutText, type Gangway, type NewNeed } from 'gangway-mcp/plugin'
import type { Agents, LiveAgent } from '../tools-agents/public.js'
import type { Pane } from './memory.js'
import { questionOf } from './tools/fields.js'
import type { EndedTurn } from './watcher.js'

export const AUDIENCE = { tool: 'list_panes' }
const DAY_MS = 86_400_000
/** Whoever is looking at a pane needs no notice of a turn shorter than this. */
const BRIEF_TURN_MS = 60_000
/** A screen that changed for less than this may only have been redrawn. */
const SHORTEST_GUESSED_TURN_MS = 5000
const SUMMARY_CHARS = 200
/** The source of tools-agents that reads each built-in agent's log. */
const LOG_SOURCES = new Map([
  ['claude', 'claude-code'],
  ['codex', 'codex'],
  ['gemini', 'gemini'],
  ['grok', 'grok-cli'],
])

const iso = (time: number) => new Date(time).toISOString()

export class Alerts {
  /** tools-agents, if it is loaded. */
  logs: Pick<Agents, 'hasSource'> | undefined

  constructor(private readonly gangway: Gangway) {}

  update(computer: string, panes: readonly Pane[], turns: readonly EndedTurn[]): void {
    const needs = panes.flatMap((pane) => this.#need(computer, pane) ?? [])
    this.gangway.needs.sync(computer, 'pane:', needs)
    for (const turn of turns) this.#finished(computer, turn)
  }

  #need(computer: string, pane: Pane): NewNeed | undefined {
    const { dialog, failure, memory } = pane
    if (dialog && memory.appearance) {
      const about = this.#about(computer, pane)
      const { questionCut, ...question } = questionOf(pane)
      return {
        ...about,
        ...question,
        cut: questionCut,
        key: `pane:question:${memory.appearance.id}`,
        kind: 'question',
        summary: this.#summary(`${about.agent} asks: ${dialog.asks}`),
        question: dialog.asks,
        since: iso(memory.appearance.since),
      }
    }
    // tools-agents finds failures in the logs that it reads, and a cause must make one need.
    if (!failure || this.logs?.hasSource(LOG_SOURCES.get(pane.agent ?? '') ?? '')) return undefined
    const about = this.#about(computer, pane)
    return {
      ...about,
      key: `pane:failed:${pane.paneId}:${memory.since}`,
      kind: 'failed',
      summary: this.#summary(`${about.agent} stopped: ${failure}`),
      since: iso(memory.since),
      expiresAt: iso(memory.since + DAY_MS),
    }
  }

  #finished(computer: string, { pane, before: { turn, state } }: EndedTurn): void {
    if (!turn) return
    const durationMs = pane.memory.since - turn.startedAt
    if (!turn.isCertain && durationMs < SHORTEST_GUESSED_TURN_MS) return
    const about = this.#about(computer, pane)
    // An agent goes straight from a dialog to rest when a person has just answered it.
    const isKnown = state === 'blocked' || (pane.isAttended && durationMs < BRIEF_TURN_MS)
    this.gangway.events.emit({
      ...about,
      type: 'agent.finished',
      key: `${pane.paneId}:${turn.startedAt}`,
      summary: this.#summary(
        `${about.agent} ${pane.failure ? `stopped: ${pane.failure}` : 'has finished.'}`,
      ),
      durationMs,
      quiet: isKnown || undefined,
      raisesNeed: pane.failure !== undefined || undefined,
    })
  }

  /** Masked while its rows are still apart and whole. A need's `question` stays as it is, for the owner. */
  #summary(text: string): string {
    return cutText(this.gangway.mask(text).replaceAll('\n', ' '), SUMMARY_CHARS)
  }

  #about(computer: string, { paneId, sessionId, agent = '', tabs }: Pane) {
    // A session's name comes from its log, which a caller with only this plugin may not read.
    return {
      computer,
      audience: AUDIENCE,
      paneId,
      agentId: sessionId,
      agent: `${agent} in ${tabs[0].title}`,
    }
  }
}

export function liveAgents(panes: Iterable<Pane>): LiveAgent[] {
  return [...panes].flatMap(({ paneId, agent, state, folder, tabs, sessionId, memory }) => {
    if (!agent || state === 'none') return []
    const title = `${agent} in ${tabs[0].title}`
    return [{ paneId, program: agent, state, folder, title, sessionId, since: iso(memory.since) }]
  })
}
