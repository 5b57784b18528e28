// Runs in the helper. It listens in a conversation's mailbox, and passes calls to the gateway as events.

import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { renameSync } from 'node:fs'
import { chmod, mkdir } from 'node:fs/promises'
import { createServer, type Socket } from 'node:net'
import { dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import type { CallToolResult } from '@modelcontextprotocol/server'
import { defineProgram, withShortPath, type ProgramContext } from 'gangway-mcp/program'
import { parseFile, SOCKET_FILE } from '../mailbox.js'
import { MailboxFolder } from '../runner/mailbox-folder.js'
import { HEARTBEAT_MS, outsideTurn, toolFailure, ToolRequest } from './protocol.js'

/** With no `request`, that call's connection has closed. */
export interface CallEvent {
  id: string
  request?: ToolRequest
}

const awaitingResult = new Map<string, Socket>()

export const run = defineProgram({
  async listen({ folder }: { folder: string }, context: ProgramContext<CallEvent>) {
    const { signal } = context
    const mailbox = new MailboxFolder(folder)
    const path = join(folder, SOCKET_FILE)
    // The folder keeps other users out. Not every system heeds the mode of a socket itself.
    await mkdir(dirname(path), { recursive: true, mode: 0o700 })
    await chmod(dirname(path), 0o700)
    const server = createServer((socket) => accept(socket, mailbox, context))
    // A server removes the name that it bound when it closes, and by then a newer helper may be listening.
    const bound = join(dirname(path), randomUUID().slice(0, 8))
    try {
      await withShortPath(bound, (short) => once(server.listen(short), 'listening'))
      // Nor may one that has been stopped take the name from its successor.
      if (signal.aborted) return
      renameSync(bound, path)
      await once(signal, 'abort')
    } finally {
      server.close()
    }
  },

  respond({ id, result }: { id: string; result: CallToolResult }) {
    awaitingResult.get(id)?.end(JSON.stringify(result))
  },
})

function accept(socket: Socket, mailbox: MailboxFolder, context: ProgramContext<CallEvent>): void {
  const id = randomUUID()
  let request: ToolRequest | undefined
  const isInTurn = () => request !== undefined && request.turn.join() === mailbox.turn()?.join()
  const hangUp = () => socket.destroy()
  const heartbeat = setInterval(() => {
    if (request && !isInTurn()) hangUp()
    else if (socket.writable) socket.write('\n')
  }, HEARTBEAT_MS)

  context.signal.addEventListener('abort', hangUp)
  socket.on('close', () => {
    clearInterval(heartbeat)
    context.signal.removeEventListener('abort', hangUp)
    if (awaitingResult.delete(id)) context.emit({ id })
  })
  createInterface({ input: socket })
    .on('error', hangUp)
    .once('line', (line) => {
      request = parseFile(ToolRequest, line)
      if (!isInTurn()) return void socket.end(JSON.stringify(toolFailure(outsideTurn())))
      awaitingResult.set(id, socket)
      context.emit({ id, request })
    })
  socket.on('error', hangUp)
}
