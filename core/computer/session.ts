import { setMaxListeners } from 'node:events'
import { connect, type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2'
import { cancelled, GangwayError } from '../protocol/errors.js'
import type { InputOf, OperationName, ResultOf } from '../protocol/operations.js'
import { onLines, SESSION_OPTIONS, Wire, type ResponseLine } from '../protocol/wire.js'
import type { RemoteProcess } from './transport.js'

const SILENCE_MS = 12_000
const DEFAULT_DEADLINE_MS = 45_000
const MAX_RESPONSE_BYTES = 256 * 1024 * 1024

export interface RequestOptions {
  signal?: AbortSignal
  /** Infinity for a request that is meant to stay open. */
  deadlineMs?: number
  onEvent?: (event: unknown) => void
  /** It changes something, so a lost link leaves its outcome unknown. */
  acts?: boolean
  /** The error for a missed deadline, if that does not mean that contact was lost. */
  late?: () => GangwayError
}

/** The conversation with one helper process. */
export class Session {
  readonly #http: ClientHttp2Session
  readonly #ending = new AbortController()
  /** Aborts when the session ends. Its reason says why. */
  readonly ended: AbortSignal = this.#ending.signal
  /** The programs that the helper has been sent, by name. */
  readonly programs = new Map<string, Promise<unknown>>()
  lastHeardAt = new Date()
  wentSilent = false

  constructor(
    private readonly computer: string,
    private readonly helper: RemoteProcess,
  ) {
    setMaxListeners(0, this.ended)
    const wire = new Wire(helper.stdout, helper.stdin)
    const lost = () => this.close('the link closed')
    this.#http = connect('http://helper', { ...SESSION_OPTIONS, createConnection: () => wire })
    this.#http
      .on('error', lost)
      .on('close', lost)
      .on('ping', () => (this.lastHeardAt = new Date()))
    wire.on('close', lost).carry(this.#http, SILENCE_MS, () => {
      this.wentSilent = true
      this.close('the link went silent')
    })
    helper.stdout.resume()
  }

  request<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    { signal, deadlineMs = DEFAULT_DEADLINE_MS, onEvent, acts = false, late }: RequestOptions = {},
  ): Promise<ResultOf<Name>> {
    if (this.ended.aborted || this.#http.destroyed) return Promise.reject(this.#lost(false))
    if (signal?.aborted) return Promise.reject(cancelled())
    return new Promise((resolve, reject) => {
      const stream = this.#http.request({ ':method': 'POST', ':path': `/${name}` })
      const cancel = () => this.#cancel(stream)
      const giveUp = (why: string, error = this.#lost(acts, why)) => {
        reject(error)
        cancel()
      }
      const bounded = Number.isFinite(deadlineMs)
      const timer = bounded
        ? setTimeout(() => giveUp('it did not answer in time', late?.()), deadlineMs)
        : undefined
      signal?.addEventListener('abort', cancel)
      stream.on('error', () => undefined)
      stream.on('close', () => {
        clearTimeout(timer)
        signal?.removeEventListener('abort', cancel)
        if (!answered) reject(this.#lost(acts))
      })

      let answered = false
      let received = 0
      stream.on('data', (chunk: string) => {
        received += chunk.length
        if (bounded && received > MAX_RESPONSE_BYTES) this.close('it sent too much')
      })
      onLines(stream, (text) => {
        try {
          const line = JSON.parse(text) as ResponseLine<ResultOf<Name>>
          if ('event' in line) return onEvent?.(line.event)
          if ('result' in line) resolve(line.result)
          else reject(new GangwayError(line.error.code, line.error.problem, line.error.fix))
          answered = true
        } catch {
          giveUp('its answer could not be read')
        }
      })
      stream.end(`${JSON.stringify(input)}\n`)
    })
  }

  close(reason: string): void {
    if (this.ended.aborted) return
    this.#ending.abort(reason)
    this.#http.destroy()
    this.helper.stdin.end()
    this.helper.kill()
  }

  /** Unlike a reset, this lets the helper say how far it got. Node also drops a peer that resets often. */
  #cancel(stream: ClientHttp2Stream): void {
    // After the peer's GOAWAY the session is `closed`, and a new request would throw.
    if (stream.closed || this.#http.closed || this.#http.destroyed) return
    if (stream.id === undefined) return void stream.once('ready', () => this.#cancel(stream))
    const headers = { ':method': 'DELETE', ':path': `/${stream.id}` }
    this.#http
      .request(headers)
      .on('error', () => undefined)
      .resume()
  }

  #lost(mayHaveActed: boolean, why = String(this.ended.reason ?? 'the link closed')): GangwayError {
    const problem = `Contact with "${this.computer}" was lost: ${why}.`
    if (!mayHaveActed)
      return new GangwayError('COMPUTER_OFFLINE', problem, 'Try again, or call status.')
    return new GangwayError(
      'OUTCOME_UNKNOWN',
      `${problem} The action may have run in full, in part or not at all.`,
      'Check its effects before you repeat it.',
    )
  }
}
