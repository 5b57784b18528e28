// How the agent's calls of Gangway's tools reach the gateway, with no credential on the computer:
//
//   agent --MCP on stdio--> server.program --socket--> listener.program, in the helper --link--> gateway
//
// Each call has a connection of its own. The server writes one line, a `ToolRequest`. The listener writes a
// blank line each second, then the MCP result as JSON, and closes. Closing it sooner cancels the call.
// Nothing is stored or sent again, so a call runs at most once.

import type { CallToolResult, Tool } from '@modelcontextprotocol/server'
import { GangwayError } from 'gangway-mcp/program'
import Type, { type Static } from 'typebox'

/** The MCP server's name. It is not `gangway`, which the agent may already have, with a token of its own. */
export const SERVER_NAME = 'coordinator'
export const HEARTBEAT_MS = 1000

export const ToolRequest = Type.Object({
  /** The handles of the messages in the turn that makes the call. */
  turn: Type.Array(Type.String()),
  tool: Type.String(),
  input: Type.Unknown(),
})
export type ToolRequest = Static<typeof ToolRequest>

export function onlyReads({ annotations }: Tool): boolean {
  return annotations?.readOnlyHint === true
}

export function toolFailure(error: GangwayError): CallToolResult {
  return { isError: true, content: [{ type: 'text', text: error.toString() }] }
}

export function outsideTurn(): GangwayError {
  return new GangwayError(
    'FORBIDDEN',
    'This call did not run: its turn is over, or the owner has withdrawn the message that began it.',
    'Stop here. Gangway’s tools work only while you answer a message.',
  )
}
