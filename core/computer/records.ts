import type { Store } from '../store/store.js'

const MIGRATIONS = [
  `CREATE TABLE computers (
    name TEXT PRIMARY KEY,
    machineId TEXT,
    lastSeenAt TEXT,
    enrolledBy TEXT,
    keys TEXT,
    keeper TEXT
  ) STRICT`,
]

export interface ComputerRecord {
  machineId?: string
  lastSeenAt?: string
  /** The transport that it was enrolled with. */
  enrolledBy?: string
  /** That transport's public keys for it, as JSON. */
  keys?: string
  keeper?: string
}

/** What the gateway remembers of each computer. */
export class ComputerRecords {
  readonly #db
  readonly #writer

  constructor(store: Store) {
    this.#db = store.migrate('core/computers', MIGRATIONS)
    this.#writer = store.writer
  }

  get(name: string): ComputerRecord {
    const row = this.#db
      .prepare<[string], Record<string, string | null>>('SELECT * FROM computers WHERE name = ?')
      .get(name)
    return Object.fromEntries(Object.entries(row ?? {}).filter(([, value]) => value !== null))
  }

  update(name: string, change: ComputerRecord): void {
    const { machineId, lastSeenAt, enrolledBy, keys, keeper } = { ...this.get(name), ...change }
    this.#db
      .prepare(
        `INSERT OR REPLACE INTO computers (name, machineId, lastSeenAt, enrolledBy, keys, keeper)
        VALUES (?, ?, ?, ?, ?, ?)`,
      )
      .run(name, machineId, lastSeenAt, enrolledBy, keys, keeper)
  }

  /** This can wait, so that a computer still connects while the database is locked or full. */
  noteSeen(name: string, time: Date): void {
    this.#writer.eventually(() => {
      const update = this.#db.prepare('UPDATE computers SET lastSeenAt = ? WHERE name = ?')
      update.run(time.toISOString(), name)
    })
  }

  forget(name: string): void {
    this.#db.prepare('DELETE FROM computers WHERE name = ?').run(name)
  }
}
