import type { Server } from 'node:http'
import type { Duplex } from 'node:stream'
import type { FastifyRequest } from 'fastify'
import type { Grants } from './grants.js'

/** A second way in to the gateway's HTTP server, through a relay that can read what passes. */
export interface Published {
  /** Whether anybody could sign in that way. Hold the relay's connection only while it is true. */
  readonly wanted: boolean
  /** Serves HTTP/1.1 on a connection that the relay forwarded. Only `--remote` tokens work on it. */
  accept(connection: Duplex): void
}

export class Publication {
  /** The URL of `/mcp` through the relay, if the gateway is published. */
  url: string | undefined
  /** Under a host name of its own, a relay carries sign-in too. */
  carriesSignIn = false
  readonly #connections = new WeakSet<Duplex>()

  constructor(
    private readonly server: Server,
    private readonly grants: Grants,
  ) {}

  get wanted(): boolean {
    return this.carriesSignIn || this.grants.hasRemoteToken()
  }

  accept(connection: Duplex): void {
    this.#connections.add(connection)
    this.server.emit('connection', connection)
  }

  /** Who sent a request, for limits and the audit log. A relay's word on that is not taken. */
  sender(request: FastifyRequest): string {
    return this.carried(request) ? 'relay' : request.ip
  }

  /** Whether a request came through the relay. No header decides this, so no caller can fake it. */
  carried(request: FastifyRequest): boolean {
    return this.#connections.has(request.raw.socket)
  }
}
