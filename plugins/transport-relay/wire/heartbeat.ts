import type { WebSocket } from 'ws'
import { MISSED_PINGS } from './limits.js'

/**
 * Pings the peer, and cuts it off once it has gone quiet. A socket that back-pressure keeps paused is
 * quiet too, which is what ends a stream whose reader has stalled.
 */
export function keepAlive(socket: WebSocket, intervalMs: number): void {
  // Ticks are counted rather than time, so that waking from sleep does not end a good connection.
  let missed = 0
  // A ping from the peer, and our pong, show both ends to be alive, so we need not ping as well.
  let wasPinged = false
  const heard = () => (missed = 0)
  const timer = setInterval(() => {
    if (++missed > MISSED_PINGS) socket.terminate()
    else if (!wasPinged && socket.readyState === socket.OPEN) socket.ping()
    wasPinged = false
  }, intervalMs)
  socket.on('message', heard).on('ping', heard).on('pong', heard)
  socket.on('ping', () => (wasPinged = true))
  socket.on('close', () => clearInterval(timer))
}
