// A new agent's first prompt is stored until its composer shows, since a dialog may come first and be
// answered hours later, after the gateway has restarted.
import type { Database } from 'better-sqlite3'
import { GangwayError, type Gangway, type Queue } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import { AUDIENCE } from '../report.js'
import { parseId } from '../ids.js'
import type { Snapshot } from '../protocol.js'
import { FOLDED_PASTE } from '../screen/composer.js'
import { OPENING } from '../screen/text.js'
import { UNSTOPPABLE, type Terminal, type Terminals } from '../terminals.js'
import { RECENT_ROWS } from '../watcher.js'
import { deliver, type Outcome } from './delivery.js'
import type { Receipts } from './receipts.js'

const KEPT_MS = DAY_MS
const CHECK_MS = 500
const MAY_HAVE_KEPT = {
  delivery: 'unconfirmed' as const,
  detail:
    'It was pasted just as a dialog opened, and Enter was not pressed. Look with read_pane before you send it again.',
}

interface Held {
  paneId: string
  run: string | null
  text: string
  callerId: string
  after: string
  heldAt: number
  /** When it was pasted just as a dialog opened. The agent may have dropped that text, or kept it. */
  pastedAt: number | null
}

export class FirstPrompts {
  readonly #held = new Map<string, Held>()
  readonly #underWay = new Map<string, Promise<Outcome | undefined>>()
  readonly #startedAt = Date.now()
  /** Each pane is a lane. */
  readonly #queue: Queue

  constructor(
    private readonly parts: {
      db: Database
      gangway: Gangway
      terminals: Terminals
      receipts: Receipts
    },
  ) {
    const rows = parts.db.prepare<[], Held>(
      `SELECT pane_id AS paneId, run, text, caller_id AS callerId, after, held_at AS heldAt,
         pasted_at AS pastedAt
       FROM panes_prompts`,
    )
    for (const held of rows.all()) this.#held.set(held.paneId, held)
    const restOf = (paneId: string) => (this.#held.has(paneId) ? CHECK_MS : undefined)
    this.#queue = parts.gangway.addQueue({
      lanes: () => this.#held.keys(),
      run: async (paneId) => {
        if (this.#review(paneId) === 'due') await this.#sendHeld(paneId)
        return restOf(paneId)
      },
      whilePaused: (paneId) => {
        this.#review(paneId)
        return restOf(paneId)
      },
      withdraw: (callerId) => {
        for (const held of this.#held.values()) if (held.callerId === callerId) this.#drop(held)
      },
      backOff: { firstMs: CHECK_MS, longestMs: 10_000 },
    })
  }

  /** Returns the `after` of its turn. */
  hold(prompt: Pick<Held, 'paneId' | 'run' | 'text' | 'callerId'>): string {
    const after = this.parts.receipts.keep({
      paneId: prompt.paneId,
      stage: 'held',
      letters: '',
      linesBefore: '',
    })
    this.#store({ ...prompt, after, heldAt: Date.now(), pastedAt: null })
    this.#queue.lane(prompt.paneId).wake()
    return after
  }

  /** The `after` of the prompt that is held for a pane, if one is. */
  afterOf(paneId: string): string | undefined {
    return this.#held.get(paneId)?.after
  }

  /** Undefined if the agent cannot take it yet. */
  send(terminal: Terminal): Promise<Outcome | undefined> {
    const { paneId } = terminal
    const sending =
      this.#underWay.get(paneId) ??
      this.parts.terminals
        .exclusively(terminal, UNSTOPPABLE, () => this.#deliver(terminal))
        .finally(() => this.#underWay.delete(paneId))
    this.#underWay.set(paneId, sending)
    return sending
  }

  /** Drops a prompt that can no longer be sent, and says whether it is time for one that can. */
  #review(paneId: string): 'due' | 'waiting' | 'gone' {
    const { gangway, terminals } = this.parts
    const held = this.#held.get(paneId)
    if (!held) return 'gone'
    if (this.#underWay.has(paneId)) return 'waiting'
    const { run, callerId, heldAt, pastedAt } = held
    const watcher = terminals.watcher(computerOf(paneId))
    const pane = watcher.panes?.get(paneId)
    const isLate = heldAt < gangway.cutoff(KEPT_MS)
    const hasLeft = watcher.isLive && (!pane || (run !== null && pane.run !== run))
    if (isLate || hasLeft || !gangway.caller(callerId)) {
      this.#drop(held)
      if (isLate) this.#report(held, 'It could not take it within a day.')
      return 'gone'
    }
    if (pastedAt !== null) {
      // A person may have sent that paste, and a long turn can push it out of sight.
      const isWatched = watcher.isLive && pastedAt >= this.#startedAt
      if (!isWatched || pane?.shownState === 'working') {
        this.#drop(held)
        this.#report(held, MAY_HAVE_KEPT.detail)
        return 'gone'
      }
    } else if (pane?.hasDraft) return 'waiting'
    return watcher.isLive && pane?.state === 'idle' ? 'due' : 'waiting'
  }

  async #sendHeld(paneId: string): Promise<void> {
    const { gangway, terminals } = this.parts
    const held = this.#held.get(paneId)
    if (!held) return
    const computer = computerOf(paneId)
    const caller = gangway.caller(held.callerId)
    const outcome = await this.send(
      terminals.find(paneId, { computers: [gangway.computer(computer)] }),
    )
    if (!outcome) return
    gangway.audit({
      caller,
      action: 'first_prompt',
      computer,
      details: { paneId },
      outcome: outcome.delivery,
    })
    if (outcome.detail) this.#report(held, outcome.detail)
  }

  async #deliver(terminal: Terminal) {
    const { db, gangway, terminals, receipts } = this.parts
    const held = this.#held.get(terminal.paneId)
    if (!held || gangway.paused) return undefined
    // It is forgotten before it is typed, so that a crash cannot have it sent twice.
    const write = () => {
      db.prepare('DELETE FROM panes_prompts WHERE pane_id = ?').run(held.paneId)
      return held.text
    }
    try {
      if (held.pastedAt !== null) {
        const now = await terminal.look({ historyRows: RECENT_ROWS })
        if (now?.reading.state !== 'idle') return undefined
        if (showsPaste(now)) {
          this.#drop(held)
          return MAY_HAVE_KEPT
        }
      }
      const { receipt, outcome, metDialog } = await deliver(terminals, terminal, write)
      // An agent may show its composer for a moment before it asks about trust, and then start afresh.
      if (metDialog) {
        this.#store({ ...held, pastedAt: Date.now() })
        return undefined
      }
      this.#held.delete(held.paneId)
      receipts.keep(receipt, held.after)
      return outcome
    } catch (error) {
      if (!(error instanceof GangwayError)) throw error
      if (error.code === 'OUTCOME_UNKNOWN') {
        this.#drop(held)
        return { delivery: 'unconfirmed' as const, detail: error.message }
      }
      // Any other error means that nothing was typed.
      this.#store(held)
      return undefined
    }
  }

  #store(held: Held): void {
    this.parts.db
      .prepare(
        `INSERT OR REPLACE INTO panes_prompts (pane_id, run, text, caller_id, after, held_at, pasted_at)
        VALUES (@paneId, @run, @text, @callerId, @after, @heldAt, @pastedAt)`,
      )
      .run(held)
    this.#held.set(held.paneId, held)
  }

  #drop({ paneId, after }: Held): void {
    this.parts.db.prepare('DELETE FROM panes_prompts WHERE pane_id = ?').run(paneId)
    this.#held.delete(paneId)
    this.parts.receipts.keep({ paneId, stage: 'sent', letters: '', linesBefore: '' }, after)
  }

  #report({ paneId, after }: Held, why: string): void {
    const { name: agent, id: agentId } =
      this.parts.terminals.registry.inPane(computerOf(paneId), paneId) ?? {}
    this.parts.gangway.needs.raise({
      key: `prompt:${after}`,
      kind: 'failed',
      computer: computerOf(paneId),
      paneId,
      agent,
      agentId,
      summary: `${agent ?? 'A new agent'} may not have its first prompt. ${why}`,
      audience: AUDIENCE,
      expiresAt: new Date(Date.now() + KEPT_MS).toISOString(),
    })
  }
}

function computerOf(paneId: string): string {
  return parseId(paneId, 'pane')?.computer ?? ''
}

/** Whether an earlier paste is in the composer, or shows as a message that a person has sent. */
function showsPaste({ reading, lines }: Snapshot): boolean {
  const isEcho = (line: string) => line.includes(OPENING) || FOLDED_PASTE.test(line)
  return Boolean(reading.composer?.draft) || lines.some(isEcho)
}
