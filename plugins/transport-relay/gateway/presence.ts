import { request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { proxyAgentFor } from '../wire/proxy.js'

const POLL_MS = 4000

/**
 * Keeps asking, as a caller would, whether the gateway is registered. When a relay returns to a load
 * balancer, callers go to it again, and the gateway must follow. Returns a function that stops it.
 */
export function watchPresence(url: string, onAbsent: () => void): () => void {
  const agent = proxyAgentFor(url)
  const request = url.startsWith('https:') ? httpsRequest : httpRequest
  const timer = setInterval(() => {
    const options = { method: 'HEAD', agent, signal: AbortSignal.timeout(POLL_MS) }
    const asking = request(url, options, (reply) => {
      if (reply.resume().statusCode === 410) onAbsent()
    })
    // Errors are ignored, because the heartbeat detects a dead relay.
    asking.on('error', () => undefined).end()
  }, POLL_MS)
  return () => {
    clearInterval(timer)
    agent?.destroy()
  }
}
