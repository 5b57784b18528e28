import { randomBytes } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { WebSocket } from 'ws'
import { CLOSE, FromGateway, parseFrame, sendFrame } from '../wire/frames.js'
import { keepAlive } from '../wire/heartbeat.js'
import { judgeClaim } from '../wire/identity.js'
import { CONTROL_PING_MS, GRACE_MS, HANDSHAKE_MS } from '../wire/limits.js'
import { Refusal } from '../wire/refusal.js'
import { Line } from './line.js'
import type { Metrics } from './metrics.js'

/** The gateways that are registered now. This is all the state that a relay has. */
export class Switchboard {
  readonly #lines = new Map<string, Line>()
  readonly #arrivals = new EventEmitter().setMaxListeners(0)

  constructor(
    private readonly relayKeys: readonly string[] | undefined,
    private readonly metrics: Metrics,
  ) {}

  get(id: string): Line | undefined {
    const line = this.#lines.get(id)
    return line?.control.readyState === WebSocket.OPEN ? line : undefined
  }

  /** The gateway's line, after a short wait for it if need be. Throws a `Refusal`. */
  async reach(id: string): Promise<Line> {
    if (!this.get(id)) {
      const signal = AbortSignal.timeout(GRACE_MS)
      await once(this.#arrivals, id, { signal }).catch(() => undefined)
    }
    const line = this.get(id)
    if (!line) throw new Refusal('offline')
    return line
  }

  /** Challenges a newcomer. Until it has passed, whoever holds the id is not disturbed. */
  register(id: string, socket: WebSocket): void {
    const nonce = randomBytes(32).toString('hex')
    let line: Line | undefined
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
      if (line && frame?.type === 'decline') {
        line.settle(frame.ticket, new Refusal(frame.reason))
        return
      }
      if (line || frame?.type !== 'claim') {
        refuse('garbage')
        return
      }
      const fault = judgeClaim(frame, { id, nonce, relayKeys: this.relayKeys })
      if (fault) {
        refuse(fault)
        return
      }
      clearTimeout(deadline)
      line = this.#install(id, socket)
    })
    sendFrame(socket, { type: 'challenge', nonce })
  }

  #install(id: string, socket: WebSocket): Line {
    const line = new Line(socket, this.metrics)
    // After a change of network the old connection still looks alive, so the newer one wins.
    this.#lines.get(id)?.control.close(CLOSE.replaced)
    this.#lines.set(id, line)
    this.metrics.gateways = this.#lines.size
    socket.on('close', () => {
      if (this.#lines.get(id) === line) this.#lines.delete(id)
      this.metrics.gateways = this.#lines.size
    })
    keepAlive(socket, CONTROL_PING_MS)
    sendFrame(socket, { type: 'registered' })
    this.#arrivals.emit(id)
    return line
  }
}
