import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { buffer } from 'node:stream/consumers'
import { Mutex } from 'async-mutex'
import { parseJson } from '../logs/fields.js'

/** How far back it starts, and how far it may fall behind before it starts afresh. */
const MOST_BYTES = 8 * 1024 * 1024

/** What a log has told so far. */
export interface Reader {
  /** Only the lines that match are parsed. */
  readonly wanted: RegExp
  see(line: unknown): void
}

/** Reads a growing JSONL log, each line once. */
export class LogFollower<Told extends Reader> {
  #told: Told
  #offset = 0
  readonly #reading = new Mutex()

  constructor(
    readonly path: string,
    private readonly begin: () => Told,
  ) {
    this.#told = begin()
  }

  read(): Promise<Told> {
    return this.#reading.runExclusive(async () => {
      const file = await stat(this.path).catch(() => undefined)
      const size = file?.isFile() ? file.size : 0
      if (size < this.#offset || size - this.#offset > MOST_BYTES) {
        this.#told = this.begin()
        this.#offset = Math.max(0, size - MOST_BYTES)
      }
      if (size === this.#offset) return this.#told
      const bytes = await buffer(
        createReadStream(this.path, { start: this.#offset, end: size - 1 }),
      )
      const whole = bytes.subarray(0, bytes.lastIndexOf('\n') + 1)
      this.#offset += whole.length
      for (const line of whole.toString().split('\n'))
        if (this.#told.wanted.test(line)) this.#told.see(parseJson(line))
      return this.#told
    })
  }
}
