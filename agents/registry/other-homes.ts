// The homes that running agents have been seen to use besides their kind's own, as for a second account.
// They are stored, so that their logs stay listed and their secrets guarded once the agent has ended.
import type { FastifyBaseLogger } from 'fastify'
import type { Gangway } from 'gangway-mcp/plugin'

/** Of each kind on each computer, those seen last. A script may give every run a home of its own. */
const MOST_KEPT = 20

const MIGRATIONS = [
  `CREATE TABLE agents_homes (
    computer TEXT NOT NULL, source TEXT NOT NULL, dir TEXT NOT NULL,
    PRIMARY KEY (computer, source, dir)) STRICT`,
]

export interface OtherHome {
  computer: string
  source: string
  dir: string
}

export class OtherHomes {
  readonly #db
  /** The one seen last is last. */
  #all: OtherHome[]

  constructor(
    gangway: Pick<Gangway, 'migrate'>,
    private readonly log: FastifyBaseLogger,
  ) {
    this.#db = gangway.migrate('agents/homes', MIGRATIONS)
    this.#all = this.#db
      .prepare<[], OtherHome>('SELECT computer, source, dir FROM agents_homes ORDER BY rowid')
      .all()
  }

  /** On one computer, or on all. The order does not depend on when they were seen. */
  of(source: string, computer?: string): string[] {
    const its = this.#all.filter(
      (each) => each.source === source && each.computer === (computer ?? each.computer),
    )
    return its.map(({ dir }) => dir).sort()
  }

  /** Returns whether it was unknown. */
  see(home: OtherHome): boolean {
    const peers = this.#all.filter(
      ({ computer, source }) => computer === home.computer && source === home.source,
    )
    if (peers.at(-1)?.dir === home.dir) return false
    const known = peers.find(({ dir }) => dir === home.dir)
    const dropped = known ?? peers.at(-MOST_KEPT)
    this.#all = [...this.#all.filter((each) => each !== dropped), home]
    // Two accounts that are at work together take turns at being last, which is not worth a write.
    if (!known) this.#save()
    return !known
  }

  /** If this fails, the home is known until the gateway stops, and is stored with the next. */
  #save(): void {
    try {
      const put = this.#db.prepare(
        'INSERT INTO agents_homes (computer, source, dir) VALUES (@computer, @source, @dir)',
      )
      this.#db.transaction(() => {
        this.#db.exec('DELETE FROM agents_homes')
        for (const each of this.#all) put.run(each)
      })()
    } catch (err) {
      this.log.warn({ err }, 'the home of an agent could not be stored')
    }
  }
}
