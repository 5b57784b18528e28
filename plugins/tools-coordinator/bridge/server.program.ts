// The MCP server that the agent starts. Its one argument is the conversation's mailbox.

import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { addAbortSignal } from 'node:stream'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { isCallToolResult, McpServer, type CallToolResult } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { GangwayError } from 'gangway-mcp/program'
import { Settings, SETTINGS_FILE, SOCKET_FILE } from '../mailbox.js'
import { MailboxFolder } from '../runner/mailbox-folder.js'
import { onlyReads, outsideTurn, SERVER_NAME, toolFailure } from './protocol.js'

/** Long enough for a gateway to reload, or a link to heal. */
const CONNECT_MS = 15_000
const RETRY_MS = 100
/** As long as a helper waits for its gateway. */
const SILENCE_MS = 30_000

const mailbox = new MailboxFolder(process.argv[2] ?? '')
const tools = () => mailbox.read(SETTINGS_FILE, Settings)?.tools ?? []

async function call(tool: string, input: unknown, signal: AbortSignal): Promise<CallToolResult> {
  const turn = mailbox.turn()
  if (!turn) return toolFailure(outsideTurn())
  const socket = await reachListener(signal)
  if (!socket) return toolFailure(away('The gateway cannot be reached, so this call did not run.'))

  addAbortSignal(signal, socket).setTimeout(SILENCE_MS, () => socket.destroy())
  socket.write(`${JSON.stringify({ turn, tool, input })}\n`)
  const result = await json(socket).catch(() => undefined)
  if (isCallToolResult(result)) return result
  const lost = 'Contact with the gateway ended during this call'
  if (tools().some((listed) => listed.name === tool && onlyReads(listed)))
    return toolFailure(away(`${lost}.`))
  const fix = 'Check its effects before you repeat it.'
  return toolFailure(new GangwayError('OUTCOME_UNKNOWN', `${lost}, which may have acted.`, fix))
}

/** Nothing has been sent yet, so it is safe to try again. */
async function reachListener(signal: AbortSignal): Promise<Socket | undefined> {
  const endsAt = performance.now() + CONNECT_MS
  while (performance.now() < endsAt) {
    try {
      const socket = connect(SOCKET_FILE)
      await once(socket, 'connect')
      return socket
    } catch {
      await sleep(RETRY_MS, undefined, { signal })
    }
  }
  return undefined
}

function away(problem: string): GangwayError {
  return new GangwayError('GATEWAY_OFFLINE', problem, 'Try once more, then say so in your reply.')
}

// A socket's path is limited to about 100 bytes, so it is reached by a relative one.
process.chdir(mailbox.path)
process.stdin.on('end', () => process.exit())
serveStdio(() => {
  const outer = new McpServer({ name: SERVER_NAME, version: '1' })
  const { server } = outer
  server.registerCapabilities({ tools: { listChanged: false } })
  server.setRequestHandler('tools/list', () => ({ tools: tools() }))
  server.setRequestHandler('tools/call', ({ params }, { mcpReq }) =>
    call(params.name, params.arguments ?? {}, mcpReq.signal),
  )
  return outer
})
