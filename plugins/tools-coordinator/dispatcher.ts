import { EventEmitter, once, setMaxListeners } from 'node:events'
import type { FastifyBaseLogger } from 'fastify'
import { GangwayError, type Computer, type Gangway } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { createTimeout } from 'retry'
import { MailboxSync } from './mailbox-sync.js'
import type { AgentOptions } from './options.js'
import type { MessageStore } from './store.js'

/** The pause between syncs, which grows while they fail. A change in the mailbox cuts it short. */
const BACK_OFF = { minTimeout: 1000, maxTimeout: 10_000, factor: 2 }
/** How long a call that does not wait for an answer may still wait for one sync. */
const FRESH_SYNC_MS = 5000
const PAUSED = 'The owner has paused the gateway, and no turn starts until they resume it.'

/** The state of one conversation's loop. It emits `synced` after each attempt. */
class SyncLoop extends EventEmitter {
  started = 0
  finished = 0
  /** Why the last sync failed. */
  problem: string | undefined
  #isDue = true
  #wake: (() => void) | undefined

  readonly syncSoon = (): void => {
    this.#isDue = true
    this.#wake?.()
  }

  async untilDue(milliseconds: number, signal: AbortSignal): Promise<void> {
    const woken = new Promise<void>((resolve) => (this.#wake = resolve))
    if (!this.#isDue) await pTimeout(woken, { milliseconds, signal, message: false })
    this.#isDue = false
  }
}

/** Syncs the mailbox of each conversation that owes an answer, until it owes none. */
export class Dispatcher {
  readonly #loops = new Map<string, SyncLoop>()
  readonly #closing = new AbortController()

  constructor(
    private readonly gangway: Gangway,
    private readonly store: MessageStore,
    private readonly agent: AgentOptions,
    private readonly log: FastifyBaseLogger,
  ) {
    setMaxListeners(0, this.#closing.signal)
  }

  /** Takes up what is unanswered on a computer that has just connected. */
  resume({ name }: Computer): void {
    for (const conversation of this.store.busyConversations(name)) this.#syncSoon(conversation)
  }

  close(): void {
    this.#closing.abort()
  }

  /**
   * Waits for a sync that starts after this call, and then until `isOver` or for `waitMs` in all.
   * Resolves to the reason, if messages cannot be delivered now.
   */
  async wait(conversation: string, isOver: () => boolean, waitMs: number, signal: AbortSignal) {
    const began = performance.now()
    const earlierSyncs = this.#loops.get(conversation)?.started ?? 0
    const loop = this.#syncSoon(conversation)
    while (!isOver() && !signal.aborted) {
      const limit = loop.finished > earlierSyncs ? waitMs : Math.max(waitMs, FRESH_SYNC_MS)
      const milliseconds = began + limit - performance.now()
      if (milliseconds <= 0) break
      await pTimeout(once(loop, 'synced', { signal }), { milliseconds }).catch(() => undefined)
    }
    return loop.problem ?? (this.gangway.paused ? PAUSED : undefined)
  }

  #syncSoon(conversation: string): SyncLoop {
    const running = this.#loops.get(conversation)
    running?.syncSoon()
    if (running) return running
    const loop = new SyncLoop().setMaxListeners(0)
    this.#loops.set(conversation, loop)
    this.#run(conversation, loop).catch((error: unknown) => this.#explain(error))
    return loop
  }

  async #run(conversation: string, loop: SyncLoop): Promise<void> {
    const { signal } = this.#closing
    const { gangway, store, agent } = this
    const computer = gangway.computer(store.conversation(conversation).computer)
    const mailbox = new MailboxSync(computer, store, agent, conversation, loop.syncSoon)
    try {
      for (let failures = 0; !signal.aborted && store.unanswered(conversation).length > 0;) {
        // The link has its own back-off for a computer that is away, and `resume` runs on its return.
        const isAway = failures > 0 && !computer.online
        await loop.untilDue(isAway ? Infinity : createTimeout(failures, BACK_OFF), signal)
        loop.started++
        loop.problem = await mailbox.sync(gangway.paused).then(
          () => undefined,
          (error: unknown) => this.#explain(error),
        )
        failures = loop.problem === undefined ? 0 : failures + 1
        loop.finished++
        loop.emit('synced')
      }
    } finally {
      this.#loops.delete(conversation)
      mailbox.close()
    }
  }

  #explain(error: unknown): string {
    if (error instanceof GangwayError)
      return error.code === 'OUTCOME_UNKNOWN'
        ? 'Contact with the computer was lost.'
        : error.message
    if (!this.#closing.signal.aborted)
      this.log.error({ err: error }, 'a Coordinator’s mailbox could not be synced')
    return 'The gateway could not reach it just now; its log has the cause.'
  }
}
