import type { Database } from 'better-sqlite3'
import { codeOf, type GangwayError } from '../../protocol/errors.js'
import { Loop } from '../../protocol/loop.js'
import { explainStoreError } from './failure.js'

/** How long the gateway lets a write wait for a lock. Its whole event loop waits too. */
const LOCK_WAIT_MS = 400
const PROBE_INTERVAL_MS = 1000
const MAX_BACKLOG = 20_000
const BACKLOG_PER_TURN = 200

/**
 * Keeps a gateway responsive while its database is locked or its disk is full. SQLite waits for a lock
 * synchronously, so once one wait has failed, no write waits again until one has succeeded.
 */
export class Writer {
  /** Why the last write failed, until one succeeds. */
  trouble: GangwayError | undefined
  /** How many writes were given up because the backlog was full. */
  dropped = 0
  readonly #backlog: (() => void)[] = []
  #probing: Loop | undefined
  #onError: (error: unknown) => void = () => undefined

  constructor(private readonly connections: [Database, ...Database[]]) {}

  /** For a gateway. A command has nobody else to serve, so it may wait longer and needs no probe. */
  watch(onError: (error: unknown) => void): void {
    this.#onError = onError
    this.#waitForLocks(LOCK_WAIT_MS)
    // Plugins write directly, so a lock must also be noticed while core has nothing to write.
    this.#probing = new Loop({ run: () => this.probe(), everyMs: PROBE_INTERVAL_MS })
    void this.#probing.start()
  }

  /** Writes now, or throws. A locked, full or damaged database gives a `STORE_FAILED`. */
  now<Result>(write: () => Result): Result {
    try {
      const result = write()
      if (this.trouble && this.#probing) this.#waitForLocks(LOCK_WAIT_MS)
      this.trouble = undefined
      return result
    } catch (error) {
      const trouble = explainStoreError(error)
      if (!trouble) throw error
      if (!this.trouble) this.#onError(error)
      if (this.#probing && codeOf(error)?.startsWith('SQLITE_BUSY')) this.#waitForLocks(0)
      throw (this.trouble = trouble)
    }
  }

  /** Writes now if it can, and otherwise, in order, once it can. It never throws. */
  eventually(write: () => void): void {
    if (this.#backlog.length === 0 && this.#attempt(write)) return
    if (this.#backlog.length < MAX_BACKLOG) this.#backlog.push(write)
    else this.dropped++
  }

  /** Finds out whether the database can be written, and catches up if it can. */
  probe(): void {
    const [db] = this.connections
    if (!db.open) return
    if (this.#backlog.length > 0) {
      if (this.#catchUp(BACKLOG_PER_TURN)) this.#probing?.wake()
      return
    }
    // Taking the lock writes nothing. Only a real write shows that a full disk has room again.
    this.#attempt(() =>
      db.exec(this.trouble ? 'PRAGMA user_version = 0' : 'BEGIN IMMEDIATE; COMMIT'),
    )
  }

  close(): void {
    void this.#probing?.stop()
    this.#catchUp(Infinity)
  }

  #catchUp(limit: number): boolean {
    const batch = this.#backlog.slice(0, limit)
    const failed = batch.findIndex((write) => !this.#attempt(write))
    this.#backlog.splice(0, failed < 0 ? batch.length : failed)
    return failed < 0
  }

  /** Returns false if the write is worth trying again. */
  #attempt(write: () => unknown): boolean {
    try {
      this.now(write)
    } catch (error) {
      if (error === this.trouble) return false
      this.#onError(error)
    }
    return true
  }

  #waitForLocks(ms: number): void {
    for (const db of this.connections) db.pragma(`busy_timeout = ${ms}`)
  }
}
