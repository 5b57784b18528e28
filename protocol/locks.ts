// `gangway-mcp/locks`: locks by key, for the gateway and for programs on a computer.
import { statSync } from 'node:fs'
import { Semaphore } from 'async-mutex'

/** Lets `holders` at a time work on each key, in the order in which they ask. */
export class KeyedLock {
  readonly #queues = new Map<string, { turns: Semaphore; length: number }>()

  constructor(private readonly holders = 1) {}

  /** How many hold the key or wait for it. */
  queueLength(key: string): number {
    return this.#queues.get(key)?.length ?? 0
  }

  /**
   * `limit` may give up on the wait by rejecting, as `p-timeout` does. Then the work never starts.
   * The lock is not re-entrant: work that asks for its own key waits for ever.
   */
  async run<Result>(
    key: string,
    work: () => Promise<Result>,
    limit = (turn: Promise<unknown>) => turn,
  ): Promise<Result> {
    const queue = this.#queues.get(key) ?? { turns: new Semaphore(this.holders), length: 0 }
    this.#queues.set(key, queue)
    queue.length++
    const turn = queue.turns.acquire()
    try {
      await limit(turn)
      return await work()
    } finally {
      queue.length--
      if (queue.length === 0) this.#queues.delete(key)
      // One that gave up is still in line, and passes its turn on when that comes.
      void turn.then(([, release]) => release())
    }
  }
}

/** Work on one file takes turns, whichever of its hard links it names. */
export class FileLock {
  readonly #lock = new KeyedLock()

  run<Result>(realPath: string, work: () => Promise<Result>): Promise<Result> {
    // A file with one name gets a new inode at each write, and one with hard links has many paths.
    return this.#lock.run(realPath, () => {
      const stats = statSync(realPath, { throwIfNoEntry: false })
      return stats && stats.nlink > 1 ? this.#lock.run(`${stats.dev}:${stats.ino}`, work) : work()
    })
  }
}
