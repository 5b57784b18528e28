import { randomBytes } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { WebSocket } from 'ws'
import { CLOSE, FromGateway, parseFrame, sendFrame } from '../wire/frames.js'
import { keepAlive } from '../wire/heartbeat.js'
import { claimFault } from '../wire/identity.js'
import { CONTROL_PING_MS, GRACE_MS, HANDSHAKE_MS } from '../wire/limits.js'
import { Refusal } from '../wire/refusal.js'
import { RegisteredGateway } from './registered-gateway.js'
import type { Metrics } from './metrics.js'

/** The gateways that are registered now. This is all the state that a relay has. */
export class Registry {
  readonly #gateways = new Map<string, RegisteredGateway>()
  readonly #arrivals = new EventEmitter().setMaxListeners(0)

  constructor(
    private readonly relayKeys: readonly string[],
    private readonly metrics: Metrics,
  ) {}

  get(id: string): RegisteredGateway | undefined {
    const gateway = this.#gateways.get(id)
    return gateway?.control.readyState === WebSocket.OPEN ? gateway : undefined
  }

  /** The registered gateway, after a short wait for it if need be. Throws a `Refusal`. */
  async reach(id: string): Promise<RegisteredGateway> {
    if (!this.get(id)) {
      const signal = AbortSignal.timeout(GRACE_MS)
      await once(this.#arrivals, id, { signal }).catch(() => undefined)
    }
    const gateway = this.get(id)
    if (!gateway) throw new Refusal('offline')
    return gateway
  }

  /** Asks a new connection to prove its id. A gateway that has that id stays registered until it does. */
  register(id: string, socket: WebSocket): void {
    const nonce = randomBytes(32).toString('hex')
    let gateway: RegisteredGateway | undefined
    const refuse = (cause: 'garbage' | 'wrongKey' | 'wrongSignature') => {
      this.metrics.refused(cause)
      socket.close(CLOSE[cause])
    }
    const deadline = setTimeout(() => {
      this.metrics.refused('stalled')
      socket.terminate()
    }, HANDSHAKE_MS)
    socket.on('close', () => clearTimeout(deadline)).on('error', () => socket.terminate())

    socket.on('message', (data, isBinary) => {
      if (socket.readyState !== socket.OPEN) return
      const frame = parseFrame(FromGateway, data, isBinary)
      if (gateway && frame?.type === 'decline') {
        gateway.settle(frame.ticket, new Refusal(frame.reason))
        return
      }
      if (gateway || frame?.type !== 'claim') {
        refuse('garbage')
        return
      }
      const fault = claimFault(frame, { id, nonce, relayKeys: this.relayKeys })
      if (fault) {
        refuse(fault)
        return
      }
      clearTimeout(deadline)
      gateway = this.#install(id, socket)
    })
    sendFrame(socket, { type: 'challenge', nonce })
  }

  #install(id: string, socket: WebSocket): RegisteredGateway {
    const gateway = new RegisteredGateway(socket, this.metrics)
    // After a change of network the old connection still looks alive, so the newer one wins.
    this.#gateways.get(id)?.control.close(CLOSE.replaced)
    this.#gateways.set(id, gateway)
    this.metrics.gateways = this.#gateways.size
    socket.on('close', () => {
      if (this.#gateways.get(id) === gateway) this.#gateways.delete(id)
      this.metrics.gateways = this.#gateways.size
    })
    keepAlive(socket, CONTROL_PING_MS)
    sendFrame(socket, { type: 'registered' })
    this.#arrivals.emit(id)
    return gateway
  }
}
