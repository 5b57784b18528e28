import { once } from 'node:events'
import { createServer, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { FastifyBaseLogger } from 'fastify'
import type { DialIn } from 'gangway-mcp/plugin'
import type { AuthContext, Connection, TcpipBindInfo } from 'ssh2'
import type { DialledComputers } from './dialled.js'
import { acceptEnrolment, wantsToEnrol } from './enrolment.js'
import { isUsable } from './guards.js'
import { parseKey, type KeyPair } from './keys.js'
import { serveSsh } from './server.js'

/** A connection has this long to become a computer's link. */
const LINK_DEADLINE_MS = 45_000
const MAX_ON_PROBATION = 200
/** ssh2 queues its answers to a peer that never reads them, so what a stranger may send is bounded. */
const MAX_PROBATION_BYTES = 1024 * 1024
const MAX_SIGN_IN_TRIES = 6

export interface TunnelParts {
  key: KeyPair
  dialIn: DialIn
  computers: DialledComputers
  log: FastifyBaseLogger
}

/**
 * Where computers dial in. An enrolled key may ask for one reverse forward and nothing else. No port is
 * bound for it: the gateway opens the channel itself, so no stale port can block a reconnect.
 */
export class TunnelServer {
  readonly #server = createServer({ noDelay: true }, (socket) => this.#serve(socket))
  readonly #probation = new Set<Socket>()

  constructor(private readonly parts: TunnelParts) {}

  /** Resolves to the port. */
  async listen(address: { host: string; port: number }): Promise<number> {
    await once(this.#server.listen(address), 'listening')
    this.#server.on('error', (error) =>
      this.parts.log.error({ err: error }, 'the tunnel’s port could not take a connection'),
    )
    const bound = this.#server.address()
    return bound && typeof bound === 'object' ? bound.port : address.port
  }

  close(): void {
    this.#server.close()
    for (const socket of this.#probation) socket.destroy()
  }

  #serve(socket: Socket): void {
    // The oldest makes way, so idle connections from strangers cannot keep a computer out.
    const [oldest] = this.#probation.add(socket)
    if (oldest && this.#probation.size > MAX_ON_PROBATION) this.#probation.delete(oldest.destroy())
    const timer = setTimeout(() => socket.destroy(), LINK_DEADLINE_MS)
    const endProbation = () => {
      clearTimeout(timer)
      this.#probation.delete(socket)
    }
    socket.on('close', endProbation)

    serveSsh(socket, this.parts.key, (connection) => {
      let tries = 0
      connection.on('authentication', (context) => {
        if (++tries > MAX_SIGN_IN_TRIES) return void socket.destroy()
        if (wantsToEnrol(context)) return acceptEnrolment(connection, context, this.parts.dialIn)
        const proof = this.#checkKey(context)
        if (proof === 'none') return context.reject(['publickey'])
        if (proof === 'signed')
          this.#awaitForward(context.username, connection, socket, endProbation)
        context.accept()
      })
    })
    socket.on('data', () => {
      if (socket.bytesRead > MAX_PROBATION_BYTES && this.#probation.has(socket)) socket.destroy()
    })
  }

  /** A client first asks whether a key would do, and only then signs with it. */
  #checkKey(context: AuthContext): 'none' | 'offered' | 'signed' {
    const enrolled = parseKey(this.parts.dialIn.keysOf(context.username)?.linkKey)
    if (context.method !== 'publickey' || !enrolled?.getPublicSSH().equals(context.key.data))
      return 'none'
    if (!context.signature || !context.blob) return 'offered'
    // Despite its type, `verify` returns an Error for a malformed signature.
    const verified: unknown = enrolled.verify(context.blob, context.signature, context.hashAlgo)
    return verified === true ? 'signed' : 'none'
  }

  #awaitForward(name: string, connection: Connection, socket: Socket, onLinked: () => void): void {
    const { computers, log } = this.parts
    connection.once('request', (accept, reject, kind, bind) => {
      if (kind !== 'tcpip-forward' || bind.bindPort === 0) return reject?.()
      accept?.()
      const carrier = {
        open: () => openChannel(connection, bind),
        close: () => void socket.destroy(),
      }
      computers.accept(name, carrier).then(onLinked, (error: unknown) => {
        log.warn({ computer: name, reason: String(error) }, 'a tunnel was refused')
      })
    })
  }
}

function openChannel(
  connection: Connection,
  { bindAddr, bindPort }: TcpipBindInfo,
): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    connection.forwardOut(bindAddr, bindPort, '127.0.0.1', 0, (error, channel) => {
      if (error) reject(error)
      else if (isUsable(channel)) resolve(channel)
      else reject(new Error('The channel takes no data'))
    })
  })
}
