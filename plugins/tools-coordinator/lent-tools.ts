import type { CallToolResult, Tool } from '@modelcontextprotocol/server'
import { GangwayError, type Computer, type Gangway, type Loan } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import type { FastifyBaseLogger } from 'fastify'
import type { CallEvent, run } from './bridge/listener.program.js'
import { onlyReads, outsideTurn, toolFailure, type ToolRequest } from './bridge/protocol.js'
import type { Settings } from './mailbox.js'

/** Named one by one, so that a tool which a plugin gains is not lent unnoticed. */
const LENT = [
  ...['list_tabs', 'list_panes', 'read_pane', 'search_panes', 'wait_for_pane', 'wait_for_any'],
  ...['start_agent', 'send_message', 'answer_pane', 'interrupt_pane'],
  ...['overview', 'list_agents', 'agent_activity', 'agent_transcript', 'agent_replies'],
]
/** These lift a guard, which is not the Coordinator's to decide. */
const WITHHELD = ['verbatim', 'acceptCut']

const listener = new ProgramClient<typeof run>(
  new URL('bridge/listener.program.cjs', import.meta.url),
)

/** Gangway's tools, as one conversation's agent has them. bridge/protocol.ts shows the way of a call. */
export class LentTools {
  readonly listed: Tool[]
  readonly #loan: Loan

  constructor(
    private readonly parts: {
      gangway: Gangway
      log: FastifyBaseLogger
      computer: Computer
      permissions: Settings['permissions']
      /** Who sent these messages. Nobody, once all of them have been answered. */
      askersOf: (handles: readonly string[]) => string[]
    },
  ) {
    const { gangway, computer, permissions } = parts
    const widest = { computer: computer.name, tools: LENT, withheld: WITHHELD }
    this.listed = gangway
      .listTools(widest)
      .map(({ name, description, inputSchema, annotations }) => ({
        name,
        description,
        inputSchema,
        annotations,
      }))
      .filter((tool) => permissions === 'allow' || onlyReads(tool))
    this.#loan = { ...widest, tools: this.listed.map(({ name }) => name) }
  }

  /** Runs the calls that come from a mailbox, until `signal` aborts or the link ends. So do they. */
  async serve(folder: string, signal: AbortSignal): Promise<void> {
    const { computer } = this.parts
    const running = new Map<string, AbortController>()
    const broken = new AbortController()
    const onEvent = ({ id, request }: CallEvent) => {
      if (!request) return running.get(id)?.abort()
      const control = new AbortController()
      running.set(id, control)
      this.#call(request, control.signal)
        .then((result) => listener.call(computer, 'respond', { id, result }))
        // Hanging up is the only way left to tell the agent that no result is coming.
        .catch((error: unknown) => broken.abort(error))
        .finally(() => running.delete(id))
    }
    const until = AbortSignal.any([signal, broken.signal])
    const options = { onEvent, signal: until, timeoutMs: Infinity }
    try {
      await listener.call(computer, 'listen', { folder }, options)
    } catch (error) {
      if (computer.online && !signal.aborted)
        this.parts.log.warn({ err: broken.signal.reason ?? error }, 'a Coordinator lost its tools')
    } finally {
      for (const control of running.values()) control.abort()
    }
  }

  async #call({ turn, tool, input }: ToolRequest, signal: AbortSignal): Promise<CallToolResult> {
    const { gangway, askersOf } = this.parts
    const [asker, ...alsoFor] = askersOf(turn)
    if (asker === undefined) return toolFailure(outsideTurn())
    try {
      const loan = { ...this.#loan, alsoFor }
      const { result } = await gangway.call(asker, tool, input, { loan, signal })
      return { content: [{ type: 'text', text: JSON.stringify(result) }] }
    } catch (error) {
      if (error instanceof GangwayError) return toolFailure(error)
      throw error
    }
  }
}
