// JSON-RPC with Codex's daemon, over a WebSocket on its Unix socket. No library is used for it, since
// they reply with an error to a request that they do not know, and Codex takes that as a refusal.
import { once } from 'node:events'
import { realpath } from 'node:fs/promises'
import { connect } from 'node:net'
import pTimeout from 'p-timeout'
import WebSocket from 'ws'
import { fieldAt, isObject, parseJson, textAt } from '../../../channels/index.js'

const REPLY_MS = 3000
const MOST_BYTES = 16 * 1024 * 1024
const HELLO = {
  clientInfo: { name: 'gangway', version: '0' },
  capabilities: { experimentalApi: true },
}

/** A request or a notification. Only a request has an `id`. */
export interface Message {
  method: string
  params: unknown
  id: unknown
}

/** The daemon has said no, so the call did nothing. */
export class Refusal extends Error {}

export class Daemon {
  /** Why the connection has ended. */
  failure: Error | undefined
  readonly #calls = new Map<unknown, (reply: unknown) => void>()
  #lastId = 0

  private constructor(
    private readonly socket: WebSocket,
    private readonly hear: (message?: Message) => void,
  ) {
    socket.on('message', (data: Buffer) => this.#receive(parseJson(data.toString())))
    socket.on('error', (error) => this.close(error))
    socket.on('close', () => this.close())
  }

  /** `hear` is called with no message when the connection ends. */
  static async connect(path: string, hear: (message?: Message) => void): Promise<Daemon> {
    // The link lies in Codex's home, which may be too deep for a socket.
    const real = await realpath(path)
    const socket = new WebSocket('ws://localhost/', {
      createConnection: () => connect(real),
      handshakeTimeout: REPLY_MS,
      maxPayload: MOST_BYTES,
      perMessageDeflate: false,
    })
    const daemon = new Daemon(socket, hear)
    try {
      await once(socket, 'open')
      await daemon.call('initialize', HELLO)
    } catch (error) {
      daemon.close()
      throw error
    }
    daemon.#send({ method: 'initialized' })
    return daemon
  }

  async call(method: string, params: object): Promise<unknown> {
    if (this.failure) throw new Refusal(this.failure.message)
    const id = ++this.#lastId
    const replied = new Promise((resolve) => this.#calls.set(id, resolve))
    this.#send({ id, method, params })
    const options = { milliseconds: REPLY_MS, message: `it did not answer ${method}` }
    const reply = await pTimeout(replied, options).finally(() => this.#calls.delete(id))
    if (reply instanceof Error) throw reply
    const refused = fieldAt(reply, 'error')
    if (refused !== undefined)
      throw new Refusal(textAt(refused, 'message') ?? `it refused ${method}`)
    return fieldAt(reply, 'result')
  }

  reply(id: unknown, result: object): void {
    this.#send({ id, result })
  }

  close(failure = new Error('it closed the connection')): void {
    if (this.failure) return
    this.failure = failure
    this.socket.terminate()
    for (const settle of this.#calls.values()) settle(failure)
    this.hear()
  }

  #send(message: object): void {
    this.socket.send(JSON.stringify(message))
  }

  #receive(message: unknown): void {
    const method = textAt(message, 'method')
    if (!isObject(message)) this.close(new Error('it sent something that is not JSON-RPC'))
    else if (method) this.hear({ method, params: message.params, id: message.id })
    else this.#calls.get(message.id)?.(message)
  }
}
