// How bytes travel between the gateway and the helper. docs/reference/architecture.md has the spec.
import { Duplex, type Readable, type Writable } from 'node:stream'
import type { Http2Session } from 'node:http2'
import type { ErrorData } from './errors.js'

/** Sent to the helper with its own code, so that none of it shows in a process list. */
export interface Setup {
  /** Printed once the helper is ready. Whatever came before it was a shell profile's chatter. */
  marker: string
  /** Names this gateway's link to this computer. Of helpers that share it, only the newest works. */
  linkId: string
  /** Undefined where no identity is checked. */
  identityFile: string | undefined
  env: Record<string, string>
  /** Variables that commands must not inherit. */
  withheld: string[]
}

/** A response's lines: any number of events, then a result or an error. */
export type ResponseLine<Result> = { event: unknown } | { error: ErrorData } | { result: Result }

const SESSION_WINDOW_BYTES = 16 * 1024 * 1024
/** What one stream may send ahead of its reader, and so what a stalled reader costs in memory. */
const STREAM_WINDOW_BYTES = 2 * 1024 * 1024
/**
 * Node's HTTP/2 reads nothing while one of its writes is unfinished. If both ends wrote more than the
 * pipes hold at the same moment, each would wait for the other to read, for ever. So the wire goes on
 * reading by itself. This is room for all that flow control lets the peer send, and as much again for
 * headers and pings, so only a peer that breaks the protocol is ever made to wait.
 */
const READ_AHEAD_BYTES = 2 * SESSION_WINDOW_BYTES
const NEWLINE = 0x0a
const PING_INTERVAL_MS = 3000

export const SESSION_OPTIONS = {
  maxSessionMemory: 512,
  maxOutstandingPings: 200,
  peerMaxConcurrentStreams: 10_000,
  settings: { initialWindowSize: STREAM_WINDOW_BYTES },
}

/** One end of the link: a pair of streams as the socket that HTTP/2 wants, which notices silence. */
export class Wire extends Duplex {
  #silentPings = 0

  constructor(
    private readonly input: Readable,
    private readonly output: Writable,
  ) {
    super({ readableHighWaterMark: READ_AHEAD_BYTES })
    input.on('data', (chunk: Buffer) => {
      this.#silentPings = 0
      if (!this.push(chunk)) input.pause()
    })
    const close = () => this.destroy()
    input.on('end', close).on('close', close).on('error', close)
    output.on('error', close)
  }

  /**
   * Both ends ping, and any byte counts as life, so a slow transfer is not taken for a dead link.
   * Silence is counted in pings rather than by the clock, which runs on while this end is paused.
   */
  carry(session: Http2Session, silenceMs: number, onSilence: () => void): void {
    session.once('localSettings', () => {
      if (!session.destroyed) session.setLocalWindowSize(SESSION_WINDOW_BYTES)
    })
    const timer = setInterval(() => {
      if (++this.#silentPings * PING_INTERVAL_MS > silenceMs) onSilence()
      else if (!session.destroyed) session.ping(() => undefined)
    }, PING_INTERVAL_MS)
    this.once('close', () => clearInterval(timer))
  }

  override _read(): void {
    this.input.resume()
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.output.write(chunk, () => done())
  }

  // HTTP/2 writes a frame's header and body separately. Joined, they make one packet, not several.
  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), 'buffer', done)
  }
}

/**
 * Reads a request or a response. Both are lines of JSON, and a line that is a number announces that many
 * raw bytes. Those go to `sink`, which sets the pace, and which a zero ends.
 */
export function readMessage(
  stream: Readable,
  onLine: (line: string) => void,
  sink: () => Writable | undefined,
): void {
  let partial: Buffer[] = []
  let rawBytes = 0
  const takeRaw = (bytes: Buffer) => {
    const target = sink()
    rawBytes -= bytes.length
    if (!target?.writable || target.write(bytes) || stream.isPaused()) return
    const resume = () => {
      target.off('drain', resume).off('close', resume)
      stream.resume()
    }
    target.on('drain', resume).on('close', resume)
    stream.pause()
  }
  const takeLine = (line: string) => {
    if (!/^\d{1,9}$/.test(line)) onLine(line)
    else if ((rawBytes = Number(line)) === 0) sink()?.end()
  }
  stream.on('data', (chunk: Buffer) => {
    for (let at = 0; at < chunk.length;) {
      if (rawBytes > 0) {
        const bytes = chunk.subarray(at, at + rawBytes)
        at += bytes.length
        takeRaw(bytes)
        continue
      }
      const end = chunk.indexOf(NEWLINE, at)
      partial.push(chunk.subarray(at, end < 0 ? undefined : end))
      if (end < 0) return
      const line = Buffer.concat(partial).toString()
      partial = []
      at = end + 1
      takeLine(line)
    }
  })
}

/** Calls `onLine` with each complete line of a stream. */
export function onLines(stream: Readable, onLine: (line: string) => void): void {
  let partial = ''
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const [first = '', ...rest] = chunk.split('\n')
    partial += first
    for (const next of rest) {
      onLine(partial)
      partial = next
    }
  })
}
