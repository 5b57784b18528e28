import type { EventEmitter } from 'node:events'
import type { IncomingMessage } from 'node:http'
import { isIP, SocketAddress } from 'node:net'
import { isLoopback, RateLimit } from 'gangway-mcp/plugin'
import {
  COSTLY_REQUESTS_PER_ADDRESS as COSTLY,
  MAX_OPEN_PER_ADDRESS,
  REQUESTS_PER_ADDRESS as ANY,
} from '../wire/limits.js'
import type { Target } from '../wire/paths.js'
import { Refusal } from '../wire/refusal.js'

const COSTLY_ACTIONS: (Target['action'] | undefined)[] = ['register', 'enrol', 'download']

/** Keeps any one address from using up the relay. */
export class Admission {
  readonly #open = new Map<string, number>()
  readonly #requests = new RateLimit(ANY.count, ANY.windowMs)
  readonly #costly = new RateLimit(COSTLY.count, COSTLY.windowMs)
  readonly #proxies

  constructor(trustedProxies: readonly string[]) {
    this.#proxies = trustedProxies.map(canonical)
  }

  /** Counts a request against its address until `lifetime` closes, or throws a `Refusal`. */
  admit(request: IncomingMessage, action: Target['action'] | undefined, lifetime: EventEmitter) {
    const address = this.#addressOf(request)
    // This machine, or a proxy that sent no client address. Limiting it would limit all its clients.
    if (isLoopback(address)) return
    const open = this.#open.get(address) ?? 0
    const isOver =
      open >= MAX_OPEN_PER_ADDRESS ||
      this.#requests.take(address) > 0 ||
      (COSTLY_ACTIONS.includes(action) && this.#costly.take(address) > 0)
    if (isOver) throw new Refusal('busy')

    this.#open.set(address, open + 1)
    lifetime.once('close', () => {
      const left = (this.#open.get(address) ?? 1) - 1
      if (left > 0) this.#open.set(address, left)
      else this.#open.delete(address)
    })
  }

  #addressOf({ socket, headers }: IncomingMessage): string {
    const peer = canonical(socket.remoteAddress ?? '')
    if (!isLoopback(peer) && !this.#proxies.includes(peer)) return peer
    // The last entry is the proxy's own. The caller may have written the others.
    const named = String(headers['x-forwarded-for']).split(',').pop()?.trim() ?? ''
    return isIP(named) ? canonical(named) : peer
  }
}

function canonical(address: string): string {
  if (isIP(address) !== 6) return address
  return new SocketAddress({ address, family: 'ipv6' }).address.replace(/^::ffff:(?=.*\.)/, '')
}
