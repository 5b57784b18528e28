import type { Duplex } from 'node:stream'
import pTimeout from 'p-timeout'
import { WebSocket } from 'ws'
import { GRACE_MS, HANDSHAKE_MS, SOCKET_OPTIONS } from './limits.js'
import { proxyAgentFor } from './proxy.js'
import { Refusal, type Reason } from './refusal.js'
import { SocketStream } from './socket-stream.js'

const EXPECTED: Reason[] = ['unknown', 'path', 'busy', 'offline']

/** Starts to open a WebSocket at an http(s) URL. Add listeners at once, or a message may be missed. */
export function openSocket(url: string) {
  const socket = new WebSocket(url, { ...SOCKET_OPTIONS, agent: proxyAgentFor(url) })
  const handshake = new Promise<void>((resolve, reject) => {
    socket.on('open', resolve)
    socket.on('error', (error: NodeJS.ErrnoException) =>
      reject(new Error(`The connection failed (${error.code ?? error.message}).`)),
    )
    // Only the status is read: a relay's own words must reach neither a model nor a terminal.
    socket.on('unexpected-response', (_, { statusCode = 0, headers }) => {
      const isOurs = headers['content-type']?.startsWith('application/json')
      const refusals = isOurs ? EXPECTED.map((reason) => new Refusal(reason)) : []
      const other = `It answered HTTP ${statusCode}, where a relay opens a WebSocket.`
      reject(refusals.find(({ status }) => status === statusCode) ?? new Error(other))
    })
  })
  const deadline = { milliseconds: HANDSHAKE_MS + GRACE_MS, message: 'It did not answer in time.' }
  const opened = pTimeout(handshake, deadline)
  opened.catch(() => socket.terminate())
  return { socket, opened }
}

export async function dial(url: string): Promise<Duplex> {
  const { socket, opened } = openSocket(url)
  const stream = new SocketStream(socket)
  await opened
  return stream
}
