import type { FastifyBaseLogger } from 'fastify'
import type { AcpDialect } from 'gangway-mcp/agents'
import { GangwayError, type Computer, type Gangway, type Queue } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { LentTools } from './lent-tools.js'
import { MailboxSync } from './mailbox-sync.js'
import type { AgentOptions } from './options.js'
import type { MessageStore } from './store.js'

/** The rest between syncs. A change in the mailbox cuts it short. */
const SYNC_MS = 1000
const BACK_OFF = { firstMs: 1000, longestMs: 10_000 }
/** How long a call that does not wait for an answer may still wait for one sync. */
const FRESH_SYNC_MS = 5000
const PAUSED = 'The owner has paused the gateway, and no turn starts until they resume it.'

/** Syncs the mailbox of each conversation that owes an answer, until it owes none. */
export class Dispatcher {
  /** Each conversation is a lane. */
  readonly #queue: Queue
  readonly #mailboxes = new Map<string, MailboxSync>()

  constructor(
    private readonly parts: {
      gangway: Gangway
      store: MessageStore
      agent: AgentOptions
      dialects: () => AcpDialect[]
      log: FastifyBaseLogger
    },
  ) {
    const { gangway, store, log } = parts
    this.#queue = gangway.addQueue({
      lanes: () => store.busyConversations(),
      run: (conversation) => this.#sync(conversation, { isPaused: false }),
      // The runner must hear of the pause, and answers are still collected.
      whilePaused: (conversation) => this.#sync(conversation, { isPaused: true }),
      withdraw: (callerId) => store.withdraw(callerId),
      backOff: BACK_OFF,
      onError(error) {
        if (!(error instanceof GangwayError))
          log.error({ err: error }, 'a Coordinator’s mailbox could not be synced')
      },
    })
  }

  /** Takes up what is unanswered on a computer that has just connected. */
  resume({ name }: Computer): void {
    for (const conversation of this.parts.store.busyConversations(name))
      void this.#queue.lane(conversation).runNow()
  }

  /**
   * Waits for a sync that starts after this call, and then until `isOver` or for `waitMs` in all.
   * Resolves to the reason, if messages cannot be delivered now.
   */
  async wait(conversation: string, isOver: () => boolean, waitMs: number, signal: AbortSignal) {
    const endsAt = performance.now() + waitMs
    const lane = () => this.#queue.lane(conversation)
    const awaitSync = (sync: Promise<void>, milliseconds: number) =>
      pTimeout(sync, { milliseconds, signal }).catch(() => undefined)

    await awaitSync(lane().runNow(), Math.max(waitMs, FRESH_SYNC_MS))
    while (!isOver()) {
      const leftMs = endsAt - performance.now()
      if (leftMs <= 0 || signal.aborted) return this.#obstacle(lane().error)
      await awaitSync(lane().nextRound(), leftMs)
    }
    return undefined
  }

  async #sync(conversation: string, { isPaused }: { isPaused: boolean }) {
    const isBusy = () => this.parts.store.unanswered(conversation).length > 0
    if (isBusy()) await this.#mailboxOf(conversation).sync(isPaused)
    if (isBusy()) return SYNC_MS
    this.#mailboxes.get(conversation)?.close()
    this.#mailboxes.delete(conversation)
    return undefined
  }

  #mailboxOf(conversation: string): MailboxSync {
    const known = this.#mailboxes.get(conversation)
    if (known) return known
    const { gangway, store, agent, dialects, log } = this.parts
    const computer = gangway.computer(store.conversation(conversation).computer)
    const onChange = () => this.#queue.lane(conversation).wake()
    const askersOf = (handles: readonly string[]) => store.askersOf(conversation, handles)
    const tools = new LentTools({
      gangway,
      log,
      computer,
      askersOf,
      permissions: agent.permissions,
    })
    const launch = { ...agent, dialects: dialects() }
    const mailbox = new MailboxSync(computer, store, launch, tools, conversation, onChange)
    this.#mailboxes.set(conversation, mailbox)
    return mailbox
  }

  #obstacle(error: unknown): string | undefined {
    if (error === undefined) return this.parts.gangway.paused ? PAUSED : undefined
    if (!(error instanceof GangwayError))
      return 'The gateway could not reach it just now; its log has the cause.'
    return error.code === 'OUTCOME_UNKNOWN' ? 'Contact with the computer was lost.' : error.message
  }
}
