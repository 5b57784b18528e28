import { randomBytes } from 'node:crypto'
import type { Duplex } from 'node:stream'
import type { WebSocket } from 'ws'
import { sendFrame, type Call } from '../wire/frames.js'
import { HANDSHAKE_MS, MAX_STREAMS_PER_GATEWAY } from '../wire/limits.js'
import { Refusal } from '../wire/refusal.js'
import type { Metrics } from './metrics.js'
import { Pool } from './pool.js'

/** One registered gateway. Asked over its control connection, it dials back with a new stream. */
export class RegisteredGateway {
  readonly http = new Pool(() => this.call('http'), true)
  readonly downloads = new Pool(() => this.call('download'), false)
  readonly #ringing = new Map<string, (outcome: Duplex | Refusal) => void>()
  #streams = 0

  constructor(
    readonly control: WebSocket,
    private readonly metrics: Metrics,
  ) {
    control.on('close', () => {
      for (const settle of this.#ringing.values()) settle(new Refusal('offline'))
      this.http.retire()
    })
  }

  async call(purpose: Call['purpose'], computer?: string): Promise<Duplex> {
    if (this.#streams + this.#ringing.size >= MAX_STREAMS_PER_GATEWAY) throw new Refusal('busy')
    const ticket = randomBytes(32).toString('hex')
    const outcome = await new Promise<Duplex | Refusal>((resolve) => {
      const timer = setTimeout(() => this.settle(ticket, new Refusal('offline')), HANDSHAKE_MS)
      this.#ringing.set(ticket, (settled) => {
        clearTimeout(timer)
        this.#ringing.delete(ticket)
        resolve(settled)
      })
      sendFrame(this.control, { type: 'call', ticket, purpose, computer })
    })
    if (outcome instanceof Refusal) throw outcome
    this.#count(1)
    return outcome.on('close', () => this.#count(-1))
  }

  isRinging(ticket: string): boolean {
    return this.#ringing.has(ticket)
  }

  settle(ticket: string, outcome: Duplex | Refusal): void {
    this.#ringing.get(ticket)?.(outcome)
  }

  #count(change: number): void {
    this.#streams += change
    this.metrics.streams += change
  }
}
