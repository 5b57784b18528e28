import { fitText, jsonSize } from '../../protocol/text.js'

const NOTICE_ROOM = 60

/** Keeps the first and last `limit` bytes of a stream, however long it is. */
export class Capture {
  total = 0
  readonly #head: Buffer[] = []
  /** A ring, made only if the head overflows. */
  #tail: Buffer | undefined

  constructor(private readonly limit: number) {}

  /** Copies what it keeps, so the caller may reuse `chunk`. */
  add(chunk: Buffer): void {
    const forHead = chunk.subarray(0, Math.max(0, this.limit - this.total))
    if (forHead.length > 0) this.#head.push(Buffer.from(forHead))
    this.total += chunk.length

    const forTail = chunk.subarray(Math.max(forHead.length, chunk.length - this.limit))
    if (forTail.length === 0) return
    this.#tail ??= Buffer.allocUnsafe(this.limit)
    const copied = forTail.copy(this.#tail, (this.total - forTail.length) % this.limit)
    forTail.copy(this.#tail, 0, copied)
  }

  /** The first `limit` bytes. */
  head(): Buffer {
    return Buffer.concat(this.#head)
  }

  /** The size of the whole text as JSON, or Infinity if part of it is gone. */
  size(): number {
    return this.total > this.limit ? Infinity : jsonSize(this.head().toString())
  }

  /** The text, with as much of its middle left out as it takes to fit `budget` characters of JSON. */
  cut(budget: number): { text: string; omittedBytes: number } {
    if (this.size() <= budget) return { text: this.head().toString(), omittedBytes: 0 }
    const half = Math.max(0, Math.floor((budget - NOTICE_ROOM) / 2))
    const start = fitText(this.head(), half, 'start')
    const last = this.#last()
    const overlap = Math.max(0, start.length + last.length - this.total)
    const end = fitText(last.subarray(overlap), half, 'end')
    const omittedBytes = this.total - start.length - end.length
    const text = `${start.toString()}\n[… ${omittedBytes} bytes omitted …]\n${end.toString()}`
    return { text, omittedBytes }
  }

  /** The last `limit` bytes. */
  #last(): Buffer {
    if (!this.#tail) return this.head()
    const seam = this.total % this.limit
    const older = this.total < 2 * this.limit ? this.head() : this.#tail
    return Buffer.concat([older.subarray(seam), this.#tail.subarray(0, seam)])
  }
}

/** Cuts two streams to one budget. Each gets half, and what the other does not need. */
export function cutBoth(out: Capture, err: Capture, budget: number) {
  const share = (other: Capture) => Math.max(Math.floor(budget / 2), budget - other.size())
  const [stdout, stderr] = [out.cut(share(err)), err.cut(share(out))]
  const omittedBytes = stdout.omittedBytes + stderr.omittedBytes
  return { stdout: stdout.text, stderr: stderr.text, omittedBytes }
}
