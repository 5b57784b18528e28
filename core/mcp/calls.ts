import {
  ProtocolError,
  ProtocolErrorCode,
  type CallToolRequest,
  type CallToolResult,
  type ProgressNotification,
} from '@modelcontextprotocol/server'
import { dataOf } from '../../protocol/errors.js'
import { toError, type Outcome } from '../tools/outcome.js'
import type { Pipeline } from '../tools/pipeline.js'
import type { Client } from './client.js'
import type { Exchange, ReplyDelivery } from './exchange.js'

const QUIET_MS = 15_000
const MAX_PROGRESS_CHARS = 1000
const IDS_KEPT = 1000

export interface ToolCall {
  id: string | number
  params: CallToolRequest['params']
  notify: (notification: ProgressNotification) => void
}

/** The `tools/call` requests in flight, with their progress and cancellation. */
export class Calls {
  readonly #inFlight = new Set<{ key: string; control: AbortController; delivery: ReplyDelivery }>()
  /** The latest calls that have ended, oldest first, since a cancellation may come late. */
  readonly #ended = new Map<string, ReplyDelivery>()
  /** Cancellations of calls that have not been seen, oldest first. A large request can be overtaken. */
  readonly #early = new Set<string>()

  constructor(private readonly pipeline: Pipeline) {}

  async run({ id, params, notify }: ToolCall, exchange: Exchange): Promise<CallToolResult> {
    const { client, delivery } = exchange
    const control = new AbortController()
    const flight = { key: keyOf(client, id), control, delivery }
    this.#inFlight.add(flight)
    exchange.onAbandoned(() => control.abort())
    const isWithdrawn = this.#early.delete(flight.key)
    if (isWithdrawn) control.abort()

    const progressToken = params._meta?.progressToken
    let count = 0
    const progress = (text: string) => {
      if (progressToken === undefined || !this.#inFlight.has(flight)) return
      heartbeat.refresh()
      const message = text.slice(0, MAX_PROGRESS_CHARS)
      const update = { progressToken, progress: ++count, message }
      notify({ method: 'notifications/progress', params: update })
    }
    // Clients time a call out unless they see progress.
    const heartbeat = setInterval(progress, QUIET_MS, 'Still working')
    try {
      const { name, arguments: given } = params
      const { principal } = client
      const call = { principal, name, arguments: given, control, progress }
      // One that was cancelled before it came does not run, so there is nothing for a repeat to replay.
      const outcome = await this.pipeline.call(isWithdrawn ? call : { ...call, delivery })
      if (!outcome.ok && outcome.code === 'UNKNOWN_TOOL') {
        throw new ProtocolError(ProtocolErrorCode.InvalidParams, toError(outcome).toString())
      }
      return toCallResult(outcome, client)
    } finally {
      clearInterval(heartbeat)
      this.#inFlight.delete(flight)
      this.#ended.delete(flight.key)
      const [oldest] = this.#ended.set(flight.key, delivery).keys()
      if (this.#ended.size > IDS_KEPT && oldest !== undefined) this.#ended.delete(oldest)
    }
  }

  /**
   * A 2025 client cancels in a second request, which names the first by its id. It does so when it
   * times out too, so the call may be sent again.
   */
  cancel(client: Client, id: unknown): void {
    const key = keyOf(client, id)
    const named = [...this.#inFlight].filter((flight) => flight.key === key)
    const ended = this.#ended.get(key)
    for (const { delivery } of named) delivery.giveUp()
    ended?.giveUp()
    // Clients that share a token and keep no session may use one id. Letting a call finish is better
    // than ending the wrong one.
    if (named.length === 1 && !ended) named[0]?.control.abort()
    // Only within a session is an id sure not to be another client's.
    if (named.length > 0 || ended || !client.hasSession) return
    const [oldest] = this.#early.add(key)
    if (this.#early.size > IDS_KEPT && oldest !== undefined) this.#early.delete(oldest)
  }
}

function keyOf({ principal, session }: Client, id: unknown): string {
  return `${principal.id} ${session} ${typeof id} ${String(id).slice(0, 100)}`
}

/** Some clients show the model only the text, and some only the structured part, so each is whole. */
function toCallResult(outcome: Outcome, client: Client): CallToolResult {
  if (!outcome.ok) {
    // For programs, such as the board's view in a chat. Clients do not show `_meta` to the model.
    const error = toError(outcome)
    const _meta = { 'gangway/error': dataOf(error) }
    return { isError: true, content: [{ type: 'text', text: error.toString() }], _meta }
  }
  const images = outcome.images.map((image) => ({ type: 'image' as const, ...image }))
  const content = [{ type: 'text' as const, text: JSON.stringify(outcome.result) }, ...images]
  return client.takesStructured ? { structuredContent: outcome.result, content } : { content }
}
