import { setMaxListeners } from 'node:events'
import { connect, type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2'
import type { Readable, Writable } from 'node:stream'
import { cancelled, GangwayError, RETRY_OR_STATUS } from '../../protocol/errors.js'
import type { InputOf, OperationName, ResultOf } from '../../protocol/operations.js'
import { MessageWriter, Pacer, SMALL_BYTES } from '../../protocol/pacing.js'
import { readMessage, SESSION_OPTIONS, Wire, type ResponseLine } from '../../protocol/wire.js'
import { Activity } from './activity.js'
import type { RemoteProcess } from './transport.js'

const SILENCE_MS = 12_000
const DEFAULT_DEADLINE_MS = 45_000
const MAX_RESPONSE_BYTES = 256 * 1024 * 1024

export interface RequestOptions {
  signal?: AbortSignal
  /** It starts again whenever bytes move. Infinity for a request that is meant to stay open. */
  deadlineMs?: number
  onEvent?: (event: unknown) => void
  /** It changes something, so a lost link leaves its outcome unknown. */
  acts?: boolean
  /** Makes the deadline a limit on the whole request, and gives the error for missing it. */
  late?: () => GangwayError
  /** Raw bytes to send after the input. */
  body?: Buffer | Readable
  /** Takes the raw bytes of the response. */
  sink?: Writable
  /** Hears whenever a large `body` or `sink` moves. */
  onTransfer?: () => void
  /** The most that the response may come to. Default 256 MiB. */
  maxBytes?: number
}

export type Request = Session['request']

/** The conversation with one helper process. */
export class Session {
  readonly #http: ClientHttp2Session
  readonly #pacer: Pacer
  readonly #ending = new AbortController()
  /** Aborts when the session ends. Its reason says why. */
  readonly ended: AbortSignal = this.#ending.signal
  /** The programs that the helper has been sent, by name. */
  readonly programs = new Map<string, Promise<unknown>>()
  readonly activity = new Activity()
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
    this.#pacer = new Pacer(this.#http)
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
    options: RequestOptions = {},
  ): Promise<ResultOf<Name>> {
    const { signal, deadlineMs = DEFAULT_DEADLINE_MS, acts = false, late, body } = options
    if (this.ended.aborted || this.#http.destroyed) return Promise.reject(this.#lost(false))
    if (signal?.aborted) return Promise.reject(cancelled())
    const answer = new Promise<ResultOf<Name>>((resolve, reject) => {
      const stream = this.#http.request({ ':method': 'POST', ':path': `/${name}` })
      let isSettled = false
      let bodyError: Error | undefined
      const settle = () => {
        isSettled = true
        clearTimeout(timer)
        signal?.removeEventListener('abort', cancel)
        writer.drop()
      }
      const fail = (error: Error) => {
        settle()
        reject(error)
      }
      const cancel = () => this.#cancel(stream)
      const giveUp = (why: string, error = this.#lost(acts, why)) => {
        fail(error)
        cancel()
      }
      const onDeadline = () => giveUp('it did not answer in time', late?.())
      const timer = Number.isFinite(deadlineMs) ? setTimeout(onDeadline, deadlineMs) : undefined
      const onProgress = () => late ?? (isSettled || timer?.refresh())
      const writer = new MessageWriter(stream, this.#pacer, () => {
        onProgress()
        if (body) options.onTransfer?.()
      })
      signal?.addEventListener('abort', cancel)

      let received = 0
      const onLine = (text: string): void => {
        if (isSettled) return
        try {
          const line = JSON.parse(text) as ResponseLine<ResultOf<Name>>
          if ('event' in line) return options.onEvent?.(line.event)
          if ('error' in line)
            return fail(
              bodyError ?? new GangwayError(line.error.code, line.error.problem, line.error.fix),
            )
          settle()
          resolve(line.result)
        } catch {
          giveUp('its answer could not be read')
        }
      }
      readMessage(stream, onLine, () => options.sink)
      stream.on('error', () => undefined).on('close', () => isSettled || fail(this.#lost(acts)))
      stream.on('data', (chunk: Buffer) => {
        onProgress()
        received += chunk.length
        if (options.sink && received > SMALL_BYTES) options.onTransfer?.()
        if (timer && received > (options.maxBytes ?? MAX_RESPONSE_BYTES))
          this.close('it sent too much')
      })

      void writer.line(input)
      if (!body) return writer.end()
      sendBody(writer, body, () => isSettled).catch((error: unknown) => {
        // The helper's answer is awaited, so that it has cleaned up by the time this call fails.
        bodyError = error instanceof Error ? error : new Error(String(error))
        cancel()
      })
    })
    this.activity.follow(answer, { name, acts, deadlineMs })
    return answer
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
    if (!mayHaveActed) return new GangwayError('COMPUTER_OFFLINE', problem, RETRY_OR_STATUS)
    return new GangwayError(
      'OUTCOME_UNKNOWN',
      `${problem} The action may have run in full, in part or not at all.`,
      'Check its effects before you repeat it.',
    )
  }
}

async function sendBody(writer: MessageWriter, body: Buffer | Readable, isSettled: () => boolean) {
  const chunks: AsyncIterable<Buffer | string> | Buffer[] = Buffer.isBuffer(body)
    ? [body]
    : body.iterator({ destroyOnReturn: false })
  for await (const chunk of chunks) {
    if (isSettled()) return
    await writer.bytes(Buffer.isBuffer(chunk) ? chunk : Buffer.from(chunk))
  }
  if (!isSettled()) await writer.line(0)
}
