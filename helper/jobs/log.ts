import { closeSync, openSync, readdirSync, rmSync, statSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { unlessMissing } from '../failures.js'
import { OpenFile } from '../files/open-file.js'

export const SEGMENT_BYTES = 2 * 1024 * 1024
export const MAX_LOG_BYTES = 3 * SEGMENT_BYTES

/**
 * One stream of a job's output, as numbered files of a fixed size. The first and the last two are
 * kept, so the log is bounded, and a byte's offset alone says where to find it.
 */
export class JobLog {
  #offered = 0
  #written = 0
  #fd: number | undefined

  constructor(
    private readonly folder: string,
    private readonly name: string,
  ) {}

  /** For the runner alone. A full disk costs output, which gives false, but does not stop the job. */
  append(chunk: Buffer): boolean {
    this.#offered += chunk.length
    let rest = chunk
    try {
      while (rest.length > 0) rest = rest.subarray(this.#writeSome(rest))
    } catch {
      // `unsavedBytes` counts it.
    }
    return rest.length === 0
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd)
    this.#fd = undefined
  }

  /** For the runner alone: output that the disk would not take, or whose file was deleted. */
  unsavedBytes(): number {
    return Math.max(0, this.#offered - this.size())
  }

  /** The bytes written so far, including those that are no longer kept. */
  size(): number {
    for (;;) {
      const last = this.#segments().at(-1)
      if (last === undefined) return 0
      const stats = statSync(this.#path(last), { throwIfNoEntry: false })
      if (stats) return last * SEGMENT_BYTES + stats.size
    }
  }

  /** When it was last written to, or 0. */
  modifiedAtMs(): number {
    const last = this.#path(this.#segments().at(-1) ?? 0)
    return statSync(last, { throwIfNoEntry: false })?.mtimeMs ?? 0
  }

  /** Up to `length` adjoining bytes, from `offset` or else from the first one after it that is kept. */
  async read(offset: number, length: number): Promise<{ offset: number; data: Buffer }> {
    const parts: Buffer[] = []
    let start = offset
    let filled = 0
    for (const index of this.#segments()) {
      const base = index * SEGMENT_BYTES
      if (base + SEGMENT_BYTES <= offset) continue
      if (filled === 0) start = Math.max(start, base)
      if (filled === length || base > start + filled) break
      const read = (file: OpenFile) => file.read(start + filled - base, length - filled)
      // The runner may have just dropped this segment.
      const part = (await unlessMissing(OpenFile.with(this.#path(index), {}, read))) ?? Buffer.of()
      parts.push(part)
      filled += part.length
    }
    return { offset: start, data: Buffer.concat(parts) }
  }

  #writeSome(bytes: Buffer): number {
    const index = Math.floor(this.#written / SEGMENT_BYTES)
    if (this.#fd === undefined) {
      this.#fd = openSync(this.#path(index), 'a', 0o600)
      if (index > 2) rmSync(this.#path(index - 2), { force: true })
    }
    const room = SEGMENT_BYTES - (this.#written % SEGMENT_BYTES)
    const count = writeSync(this.#fd, bytes.subarray(0, room))
    this.#written += count
    if (count === room) this.close()
    return count
  }

  #segments(): number[] {
    const prefix = `${this.name}.`
    const names = statSync(this.folder, { throwIfNoEntry: false }) ? readdirSync(this.folder) : []
    return names
      .filter((name) => name.startsWith(prefix))
      .map((name) => Number(name.slice(prefix.length)))
      .filter(Number.isInteger)
      .sort((a, b) => a - b)
  }

  #path(index: number): string {
    return join(this.folder, `${this.name}.${index}`)
  }
}
