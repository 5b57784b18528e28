// Node gives a child sockets for its output, and a socket cannot be opened by name, so
// `echo oops > /dev/stderr` would fail. Node has no pipe(2) either; unlinked FIFOs stand in. They are
// made in batches, so that a command seldom waits for mkfifo.
import { execFile, spawn, type StdioOptions } from 'node:child_process'
import { closeSync, constants, openSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Readable } from 'node:stream'
import { promisify } from 'node:util'

/** Reads are handled one at a time, so all share this, and a flood of output allocates nothing. */
const readBuffer = Buffer.allocUnsafe(64 * 1024)

/** It must copy what it keeps, for the chunk is reused. */
export type Sink = (chunk: Buffer) => void

/** One output stream of a child process, from before it starts until nobody writes to it. */
export class Output {
  #stream: Readable | undefined

  constructor(
    private readonly pipe: Pipe | undefined,
    private readonly sink: Sink,
  ) {}

  /** What to give `spawn`. */
  get stdio(): number | 'pipe' {
    return this.pipe?.writeEnd ?? 'pipe'
  }

  /** Call once `spawn` has been tried, with the stream that it made, if any. Resolves at the end. */
  collect(socket: Readable | null | undefined): Promise<void> {
    if (this.pipe) {
      closeSync(this.pipe.writeEnd)
      const callback = (length: number) => (this.sink(readBuffer.subarray(0, length)), true)
      const onread = { buffer: readBuffer, callback }
      const options = { fd: this.pipe.readEnd, writable: false, onread }
      this.#stream = new Socket(options).resume()
    } else {
      this.#stream = socket?.on('data', this.sink)
    }
    return new Promise((resolve) => this.#stream?.on('error', () => undefined).on('close', resolve))
  }

  /**
   * Stops collecting. A background child that still holds the stream would die of SIGPIPE if it were
   * closed, so it is handed to a `cat`, which outlives the helper and ends when the child does.
   */
  release(): void {
    if (!this.#stream || this.#stream.destroyed) return
    const stdio: StdioOptions = [this.#stream, 'ignore', 'ignore']
    const drain = spawn('cat', { stdio, detached: true, cwd: '/' })
    drain.on('error', () => undefined).unref()
    this.#stream.destroy()
  }
}

/** A job’s runner needs only two, so batches start small. */
const BATCHES = { first: 2, later: 64 }
const MKFIFO_DEADLINE_MS = 5000

interface Pipe {
  readEnd: number
  writeEnd: number
}

const spare: Pipe[] = []
let batch = BATCHES.first
let refilling: Promise<void> | undefined

/** A pipe, or undefined where none can be made, as with a read-only /tmp. */
export async function takePipe(): Promise<Pipe | undefined> {
  try {
    while (spare.length === 0) await (refilling ??= refill().finally(() => (refilling = undefined)))
  } catch {
    return undefined
  }
  return spare.pop()
}

async function refill(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'gangway-pipes-'))
  try {
    const paths = Array.from({ length: batch }, (_, index) => join(folder, String(index)))
    batch = BATCHES.later
    await promisify(execFile)('mkfifo', paths, { timeout: MKFIFO_DEADLINE_MS })
    for (const path of paths) {
      const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
      spare.push({ readEnd, writeEnd: openSync(path, constants.O_WRONLY) })
    }
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}
