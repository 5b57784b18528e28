import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'

const MIGRATIONS = [
  'CREATE TABLE pause (one INTEGER PRIMARY KEY, since TEXT NOT NULL) STRICT',
  "ALTER TABLE pause ADD COLUMN cause TEXT NOT NULL DEFAULT 'owner'",
]

/** The owner asked for it, or the data folder came from a backup. */
export type PauseCause = 'owner' | 'restore'

export interface PauseState {
  since: string
  cause: PauseCause
}

export const AGENTS_CARRY_ON = 'The agents themselves carry on with what they were doing.'

export const AFTER_RESTORE = {
  why: 'It was restored from a backup, so tokens that were revoked since then work again, and work that was queued then is queued again.',
  next: 'The owner should check `gangway token list` and the open tasks, with `gangway call agent_replies \'{"open": true}\'`, revoke and cancel what is out of date, and then run `gangway resume`.',
}

/** The stored pause. A running gateway reads it once, so a command writes it only when none runs. */
export class PauseRecord {
  readonly #db

  constructor(store: Store) {
    this.#db = store.migrate('core/pause', MIGRATIONS)
  }

  read(): PauseState | undefined {
    return this.#db.prepare<[], PauseState>('SELECT since, cause FROM pause').get()
  }

  /** Pausing again changes nothing, and so cannot hide a restore. */
  begin(cause: PauseCause): void {
    const verb = cause === 'restore' ? 'REPLACE' : 'IGNORE'
    this.#db
      .prepare(`INSERT OR ${verb} INTO pause (one, since, cause) VALUES (1, ?, ?)`)
      .run(fromNow(), cause)
  }

  end(): void {
    this.#db.prepare('DELETE FROM pause').run()
  }
}
