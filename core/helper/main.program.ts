// The helper: the one process that does Gangway's work on a computer. It speaks HTTP/2 over its
// standard input and output, listens on no port, and exits when the gateway goes away.
import { performServerHandshake, type ServerHttp2Stream } from 'node:http2'
import { Socket } from 'node:net'
import pTimeout from 'p-timeout'
import { onLines, SESSION_OPTIONS, Wire, type ResponseLine, type Setup } from '../protocol/wire.js'
import { explain } from './failures.js'
import { Machine, type RequestContext } from './machine.js'
import { operations } from './operations.js'

/** Longer than the gateway's own patience, so that it is the gateway that gives up on a link. */
const SILENCE_MS = 30_000
const EXIT_GRACE_MS = 5000

export function start(setup: Setup): void {
  process.title = 'gangway-helper'
  const machine = new Machine(setup)
  const running = new Map<AbortController, Promise<void>>()
  const byStreamId = new Map<string, AbortController>()

  const exit = () => {
    for (const request of running.keys()) request.abort()
    const ended = Promise.all(running.values())
    void pTimeout(ended, { milliseconds: EXIT_GRACE_MS }).finally(() => process.exit(0))
  }

  // Writes to process.stdout block, so a frozen link would stop the timers that end commands.
  const output = new Socket({ fd: 1, readable: false })
  output.write(setup.marker)
  const wire = new Wire(process.stdin, output).on('close', exit)
  const session = performServerHandshake(wire, SESSION_OPTIONS).on('error', exit)
  wire.carry(session, SILENCE_MS, exit)
  process.on('SIGTERM', exit).on('SIGHUP', exit).on('SIGINT', exit)

  session.on('stream', (stream: ServerHttp2Stream, headers) => {
    stream.on('error', () => undefined)
    const name = headers[':path']?.slice(1) ?? ''
    if (headers[':method'] === 'DELETE') {
      byStreamId.get(name)?.abort()
      if (!stream.closed && !stream.destroyed) stream.resume().respond({}, { endStream: true })
      return
    }
    const request = new AbortController()
    const id = String(stream.id)
    byStreamId.set(id, request)
    stream.on('close', () => {
      byStreamId.delete(id)
      if (running.has(request)) request.abort()
    })
    onLines(stream, (line) => {
      const answered = answer(stream, name, line, machine, request.signal)
      running.set(request, answered)
      void answered.then(() => running.delete(request))
    })
  })
}

async function answer(
  stream: ServerHttp2Stream,
  name: string,
  line: string,
  machine: Machine,
  signal: AbortSignal,
): Promise<void> {
  const send = (response: ResponseLine<unknown>) => {
    if (stream.destroyed || stream.closed) return
    if (!stream.headersSent) stream.respond()
    const text = `${JSON.stringify(response)}\n`
    if ('event' in response) stream.write(text)
    else stream.end(text)
  }
  try {
    if (name !== 'identify' && name !== 'claim') machine.verify()
    const table: Record<string, (input: never, context: RequestContext) => unknown> = operations
    const emit = (event: unknown) => send({ event })
    // The gateway that sent this request also sent this code, so the two agree on its shape.
    const result = await table[name]?.(JSON.parse(line) as never, { machine, signal, emit })
    send({ result: result ?? null })
  } catch (error) {
    const { code, problem, fix } = explain(error)
    send({ error: { code, problem, fix } })
  }
}
