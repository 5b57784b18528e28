// The helper: the one process that does Gangway's work on a computer. It speaks HTTP/2 over its
// standard input and output, listens on no port, and exits when the gateway goes away.
import { performServerHandshake, type ServerHttp2Stream } from 'node:http2'
import { Socket } from 'node:net'
import { PassThrough } from 'node:stream'
import pTimeout from 'p-timeout'
import { dataOf } from '../protocol/errors.js'
import { MessageWriter, Pacer } from '../protocol/pacing.js'
import {
  readMessage,
  SESSION_OPTIONS,
  Wire,
  type ResponseLine,
  type Setup,
} from '../protocol/wire.js'
import { explain } from './failures.js'
import { Machine, type RequestContext } from './machine.js'
import { operations } from './operations.js'
import { blameProgram } from './programs.js'

/** Longer than the gateway's own patience, so that it is the gateway that gives up on a link. */
const SILENCE_MS = 30_000
const EXIT_GRACE_MS = 5000
const BODY_BUFFER_BYTES = 1024 * 1024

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
  const pacer = new Pacer(session)
  wire.carry(session, SILENCE_MS, exit)
  process.on('SIGTERM', exit).on('SIGHUP', exit).on('SIGINT', exit)

  // After any other crash, exiting in good order at least ends the commands, whose time limits it keeps.
  process.on('uncaughtException', (error) => blameProgram(error) || exit())

  session.on('stream', (stream: ServerHttp2Stream, headers) => {
    stream.on('error', () => undefined)
    const name = headers[':path']?.slice(1) ?? ''
    if (headers[':method'] === 'DELETE') {
      byStreamId.get(name)?.abort()
      if (!stream.closed && !stream.destroyed) stream.resume().respond({}, { endStream: true })
      return
    }
    const request = new AbortController()
    const { signal } = request
    const id = String(stream.id)
    let body: PassThrough | undefined
    const openBody = () =>
      (body ??= new PassThrough({ highWaterMark: BODY_BUFFER_BYTES, signal }).on(
        'error',
        () => undefined,
      ))
    byStreamId.set(id, request)
    stream.on('close', () => {
      byStreamId.delete(id)
      if (running.has(request)) request.abort()
    })
    // A request that was given up half-way through its first line gets no answer.
    stream.on('end', () => running.has(request) || stream.headersSent || stream.close())
    const begin = (input: string) => {
      const answered = answer(stream, pacer, name, input, { machine, signal, body: openBody })
      running.set(request, answered)
      void answered.then(() => {
        running.delete(request)
        body?.destroy()
      })
    }
    readMessage(stream, begin, () => (running.has(request) ? openBody() : undefined))
  })
}

async function answer(
  stream: ServerHttp2Stream,
  pacer: Pacer,
  name: string,
  input: string,
  context: Omit<RequestContext, 'emit' | 'sendBytes'>,
): Promise<void> {
  const writer = new MessageWriter(stream, pacer)
  const respond = () => {
    if (!stream.headersSent && !stream.closed && !stream.destroyed) stream.respond()
    return writer
  }
  const send = (line: ResponseLine<unknown>) => respond().line(line)
  try {
    if (name !== 'identify' && name !== 'claim') context.machine.verify()
    const table: Record<string, (input: never, context: RequestContext) => unknown> = operations
    // The gateway that sent this request also sent this code, so the two agree on its shape.
    const result = await table[name]?.(JSON.parse(input) as never, {
      ...context,
      emit: (event) => send({ event: event ?? null }),
      sendBytes: (data) => respond().bytes(data),
    })
    void send({ result: result ?? null })
  } catch (error) {
    void send({ error: dataOf(explain(error)) })
  }
  writer.end()
}
