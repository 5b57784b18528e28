// The way in for a plugin that watches terminals.
import { randomUUID } from 'node:crypto'
import type { Computer } from 'gangway-mcp/plugin'
import { programOf } from '../define.js'
import type { Kinds } from './kinds.js'
import type { Registry } from './registry.js'
import type { LiveAgent, TerminalReport } from './state/record.js'

export interface TerminalObserver {
  /** It must stay the same from one start to the next. */
  name: string
  /** Reports a computer's terminals as they are now. It is asked when a caller names an agent that is not known. */
  refresh?(computer: Computer): Promise<unknown>
  /** See `Agents.hurry`. */
  hurry?(computer: string, ms: number): void
}

/** The small form of a `TerminalObserver`, which is asked for each list and raises no needs. */
export interface LiveAgents extends Pick<TerminalObserver, 'hurry'> {
  /** Only callers who may call this tool see what `on` returns. */
  tool: string
  /** It must answer from memory. Undefined if nothing is known. */
  on(computer: string): LiveAgent[] | undefined
}

export class TerminalFeed {
  constructor(
    readonly observer: TerminalObserver,
    private readonly parts: {
      registry: Registry
      kinds: Kinds
      listSoon: (computer: string, source: string) => void
      /** Has a kind's channel look for new programs. */
      lookAgain: (computer: string, source: string) => void
    },
  ) {
    parts.registry.observers.add(observer.name)
  }

  /** `open` has every pane with an agent in it, and `changed` those of them in which there is news. */
  report(computer: string, open: readonly string[], changed: readonly TerminalReport[]): void {
    const { registry, kinds, listSoon, lookAgain } = this.parts
    const { name } = this.observer
    const sources = new Map(kinds.all.toReversed().map((kind) => [programOf(kind), kind.name]))
    const isOpen = new Set(open)
    const changedKinds = new Set<string>()
    registry.observe(computer, (roster, now) => {
      for (const { source, pane } of roster.followed) {
        if (pane?.observer !== name || isOpen.has(pane.paneId)) continue
        roster.closePane(pane.paneId)
        listSoon(computer, source)
        changedKinds.add(source)
      }
      for (const terminal of changed) {
        const { paneId, program, home, sessionId = '' } = terminal
        const listing = () => kinds.sources.find((each) => roster.get(each, sessionId))
        const source = sources.get(program) ?? listing() ?? program
        if (home && kinds.seeHome({ computer, source, dir: home })) listSoon(computer, source)
        const before = roster.inPane(paneId)
        roster.seeTerminal(name, source, terminal, { now, nonce: randomUUID() })
        const after = roster.inPane(paneId)
        // A session that has ended or has not been read may be in a folder that is not watched yet.
        const isNews =
          before?.id !== after?.id || (!after?.log && before?.terminal?.state !== terminal.state)
        if (isNews && (before ?? sessionId)) listSoon(computer, source)
        if (isNews && !after?.channel) changedKinds.add(source)
      }
    })
    for (const source of changedKinds) lookAgain(computer, source)
  }

  /** Spends the id of a pane's question, before an answer is typed. If that cannot be stored, it throws. */
  spendQuestion(computer: string, paneId: string): void {
    const { registry } = this.parts
    const roster = registry.roster(computer)
    const appearance = roster.inPane(paneId)?.pane?.appearance
    if (!appearance) return
    roster.amendPane(paneId, { appearance: { ...appearance, answers: appearance.answers + 1 } })
    try {
      registry.save()
    } catch (error) {
      roster.amendPane(paneId, { appearance })
      throw error
    }
  }

  /** Ends a dialog's appearance, or a turn, whose end may not have been seen. Report the pane next. */
  forget(computer: string, paneId: string, part: 'appearance' | 'turn'): void {
    this.parts.registry.roster(computer).amendPane(paneId, { [part]: undefined })
  }
}

/** Asks a plugin's `LiveAgents`, and reports what it says. */
export function pull(live: LiveAgents, feed: TerminalFeed, computer: string): void {
  const reports = (live.on(computer) ?? []).map((agent) => {
    return { ...agent, tool: live.tool, at: Date.parse(agent.since) }
  })
  feed.report(
    computer,
    reports.map(({ paneId }) => paneId),
    reports,
  )
}
