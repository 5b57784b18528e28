import { Loop } from 'gangway-mcp/loop'
import { LinkError } from 'gangway-mcp/plugin'
import { openSocket } from '../wire/dial.js'
import { CLOSE, FromRelay, parseFrame, sendFrame, type Call, type Decline } from '../wire/frames.js'
import { keepAlive } from '../wire/heartbeat.js'
import type { Identity } from '../wire/identity.js'
import { CONTROL_PING_MS, HANDSHAKE_MS } from '../wire/limits.js'
import { pathOf } from '../wire/paths.js'
import { keepDialling } from '../wire/redial.js'
import { watchPresence } from './presence.js'

/** How often to check if the relay is needed. `gangway token` changes that from another process. */
const WANTED_POLL_MS = 250
/** Without this limit, a relay that calls and never reads could fill our memory with replies. */
const MAX_UNSENT_BYTES = 2 ** 20

interface RegistrationParts {
  url: string
  identity: Identity
  relayKey: string | undefined
  /** Whether the gateway has any use for the relay just now. */
  wanted(): boolean
  /** Takes a call, or says why not. */
  receive(call: Call): Decline['reason'] | undefined
  onChange(trouble: LinkError | undefined): void
}

/** Keeps the gateway registered at a relay, for as long as that is wanted. */
export class Registration {
  /** Why the gateway is not registered. Undefined while it is. */
  trouble: LinkError | undefined
  #holding: AbortController | undefined
  readonly #poll = new Loop({ run: () => this.#reconsider(), everyMs: WANTED_POLL_MS })

  constructor(private readonly parts: RegistrationParts) {
    this.trouble = this.#connecting()
  }

  start(): void {
    void this.#poll.start()
  }

  stop(): void {
    void this.#poll.stop()
    this.#release()
  }

  #reconsider(): void {
    if (!this.parts.wanted()) {
      this.#release()
      return
    }
    if (this.#holding) return
    this.#holding = new AbortController()
    void this.#hold(this.#holding.signal)
  }

  #release(): void {
    if (!this.#holding) return
    this.#holding.abort()
    this.#holding = undefined
    this.trouble = this.#connecting()
  }

  #hold(released: AbortSignal): Promise<void> {
    const report = (trouble?: LinkError) => {
      if (released.aborted || trouble?.problem === this.trouble?.problem) return
      this.trouble = trouble
      this.parts.onChange(trouble)
    }
    return keepDialling(async (signal) => report(await this.#register(signal, report)), released)
  }

  /** Holds one control connection, and resolves to why it ended. */
  async #register(signal: AbortSignal, onRegistered: () => void): Promise<LinkError> {
    const { url, identity, relayKey } = this.parts
    const { socket, opened } = openSocket(url + pathOf('register', identity.id))
    const hangUp = () => socket.terminate()
    const deadline = setTimeout(hangUp, 2 * HANDSHAKE_MS)
    let stopWatching: (() => void) | undefined
    let expected: 'challenge' | 'registered' | 'call' = 'challenge'
    signal.addEventListener('abort', hangUp)
    keepAlive(socket, CONTROL_PING_MS)

    const closed = new Promise<number>((resolve) => {
      socket.on('close', resolve).on('message', (data, isBinary) => {
        const frame = parseFrame(FromRelay, data, isBinary)
        if (frame?.type !== expected || socket.readyState !== socket.OPEN) {
          resolve(CLOSE.garbage)
        } else if (frame.type === 'challenge') {
          expected = 'registered'
          sendFrame(socket, identity.claim(frame.nonce, relayKey))
        } else if (frame.type === 'registered') {
          expected = 'call'
          clearTimeout(deadline)
          stopWatching = watchPresence(url + pathOf('presence', identity.id), hangUp)
          onRegistered()
        } else {
          const reason = this.parts.receive(frame)
          if (reason) sendFrame(socket, { type: 'decline', ticket: frame.ticket, reason })
          if (socket.bufferedAmount > MAX_UNSENT_BYTES) resolve(CLOSE.garbage)
        }
      })
    })
    try {
      await opened
      return this.#explain(await closed)
    } catch (error) {
      return this.#unreachable(error instanceof Error ? error.message : '')
    } finally {
      hangUp()
      clearTimeout(deadline)
      stopWatching?.()
      signal.removeEventListener('abort', hangUp)
    }
  }

  #explain(code: number): LinkError {
    const relay = `The relay at ${this.parts.url}`
    if (code === CLOSE.wrongKey) {
      const problem = this.parts.relayKey ? 'refused this gateway’s key' : 'needs a key'
      const fix =
        'Set transport-relay’s `key` to a line of the relay’s --key-file (by default ~/.config/gangway/relay.key there), and restart.'
      return new LinkError('relay', `${relay} ${problem}.`, fix)
    }
    if (code === CLOSE.replaced) {
      const fix = 'Stop the other gateway, which runs from a copy of this one’s data folder.'
      return new LinkError('relay', `${relay} gave this gateway’s id to a newer connection.`, fix)
    }
    const isGarbled = code === CLOSE.garbage || code === CLOSE.wrongSignature
    return this.#unreachable(
      isGarbled ? 'It did not keep to the protocol.' : 'The connection ended.',
    )
  }

  #unreachable(why: string): LinkError {
    const fix =
      'Check that `gangway relay` is running there, and that any proxy before it passes WebSockets. The gateway keeps trying.'
    return new LinkError('relay', `The relay at ${this.parts.url} is unreachable. ${why}`, fix)
  }

  #connecting(): LinkError {
    const problem = `The gateway is still connecting to the relay at ${this.parts.url}.`
    return new LinkError('relay', problem, 'Try again in a few seconds.')
  }
}
