import {
  ProtocolError,
  ProtocolErrorCode,
  type CallToolRequest,
  type CallToolResult,
  type ProgressNotification,
} from '@modelcontextprotocol/server'
import type { Outcome } from '../tools/outcome.js'
import type { Pipeline } from '../tools/pipeline.js'
import type { Exchange } from './exchange.js'

const QUIET_MS = 15_000
const MAX_PROGRESS_CHARS = 1000

export interface ToolCall {
  id: string | number
  params: CallToolRequest['params']
  notify: (notification: ProgressNotification) => void
}

/** The `tools/call` requests in flight, with their progress and cancellation. */
export class Calls {
  readonly #inFlight = new Set<{ grantId: string; id: unknown; cancel: () => void }>()

  constructor(private readonly pipeline: Pipeline) {}

  async run({ id, params, notify }: ToolCall, exchange: Exchange): Promise<CallToolResult> {
    const { principal, delivery, abandoned } = exchange
    const control = new AbortController()
    if (abandoned.aborted) control.abort()
    const abandon = () => control.abort()
    abandoned.addEventListener('abort', abandon)
    const cancel = () => {
      exchange.withdraw()
      control.abort()
    }
    const flight = { grantId: principal.id, id, cancel }
    this.#inFlight.add(flight)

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
      const call = { principal, name, arguments: given, control, progress, delivery }
      const outcome = await this.pipeline.call(call)
      if (!outcome.ok && outcome.code === 'UNKNOWN_TOOL') {
        throw new ProtocolError(ProtocolErrorCode.InvalidParams, outcome.text)
      }
      return toCallResult(outcome)
    } finally {
      // Node holds a Request's signal until the Request is collected, which this listener would prevent.
      abandoned.removeEventListener('abort', abandon)
      clearInterval(heartbeat)
      this.#inFlight.delete(flight)
    }
  }

  /** A 2025 client cancels in a second request, naming the first by an id that only it keeps unique. */
  cancel(grantId: string, id: unknown): void {
    const named = [...this.#inFlight].filter((each) => each.grantId === grantId && each.id === id)
    // Two clients may share a token. Better to let a call finish than to end the wrong one.
    if (named.length === 1) named[0]?.cancel()
  }
}

/** Some clients show the model only the text, and some only the structured part, so each is whole. */
function toCallResult(outcome: Outcome): CallToolResult {
  if (!outcome.ok) return { isError: true, content: [{ type: 'text', text: outcome.text }] }
  const images = outcome.images.map((image) => ({ type: 'image' as const, ...image }))
  const text = JSON.stringify(outcome.result)
  return { structuredContent: outcome.result, content: [{ type: 'text', text }, ...images] }
}
