import type { FastifyBaseLogger } from 'fastify'
import type { Agent } from 'gangway-mcp/agents'
import type { Gangway } from 'gangway-mcp/plugin'

/** Times and last actions change constantly, so they are saved at most this often. */
const SAVE_EVERY_MS = 60_000

const MIGRATIONS = [
  `CREATE TABLE agents_seen (
    computer TEXT NOT NULL, source TEXT NOT NULL, seenAt TEXT NOT NULL, agents TEXT NOT NULL,
    PRIMARY KEY (computer, source)) STRICT`,
]

export interface Snapshot {
  seenAt: string
  agents: Agent[]
}

interface Kept extends Snapshot {
  computer: string
  source: string
  savedAt: string
}

/** The last roster seen on each computer, so that names still resolve while it sleeps. */
export class LastSeen {
  readonly #db
  readonly #kept = new Map<string, Kept>()

  constructor(
    private readonly gangway: Gangway,
    private readonly log: FastifyBaseLogger,
  ) {
    this.#db = gangway.migrate('tools-agents/roster', MIGRATIONS)
    const rows = this.#db
      .prepare<[], Record<'computer' | 'source' | 'seenAt' | 'agents', string>>(
        'SELECT * FROM agents_seen',
      )
      .all()
    for (const row of rows) {
      const agents = JSON.parse(row.agents) as Agent[]
      this.#kept.set(`${row.computer}/${row.source}`, { ...row, agents, savedAt: row.seenAt })
    }
  }

  get(computer: string, source: string): Snapshot | undefined {
    return this.#kept.get(`${computer}/${source}`)
  }

  /** Those that have been seen, and are still in the config. */
  computers(): string[] {
    return [...new Set([...this.#kept.values()].map(({ computer }) => computer))].filter((name) => {
      try {
        return this.gangway.computer(name).name === name
      } catch {
        return false
      }
    })
  }

  /** On one computer, or on all. */
  agents(source: string, computer?: string): Agent[] {
    return [...this.#kept.values()]
      .filter((kept) => kept.source === source && kept.computer === (computer ?? kept.computer))
      .flatMap((kept) => kept.agents)
  }

  /** After a listing of names only, the details and `seenAt` stay those of the last full listing. */
  record(computer: string, source: string, listed: Agent[], namesOnly: boolean): void {
    const earlier = this.#kept.get(`${computer}/${source}`)
    const known = new Map(earlier?.agents.map((agent) => [agent.id, agent]))
    const isSameTeam =
      earlier?.agents.length === listed.length &&
      listed.every(({ id, name }) => known.has(id) && known.get(id)?.name === name)
    if (isSameTeam && namesOnly) return

    const seenAt = (namesOnly ? earlier?.seenAt : undefined) ?? new Date().toISOString()
    const agents = namesOnly
      ? listed.map((agent) => ({ ...known.get(agent.id), ...agent }))
      : listed
    const kept = { computer, source, seenAt, agents, savedAt: earlier?.savedAt ?? seenAt }
    this.#kept.set(`${computer}/${source}`, kept)
    if (!isSameTeam || Date.parse(seenAt) - Date.parse(kept.savedAt) > SAVE_EVERY_MS)
      this.#save(kept)
  }

  flush(): void {
    for (const kept of this.#kept.values()) if (kept.savedAt !== kept.seenAt) this.#save(kept)
  }

  #save(kept: Kept): void {
    const { computer, source, seenAt, agents } = kept
    try {
      this.#db
        .prepare('INSERT OR REPLACE INTO agents_seen VALUES (?, ?, ?, ?)')
        .run(computer, source, seenAt, JSON.stringify(agents))
      kept.savedAt = seenAt
    } catch (error) {
      // Listing must go on while the disk is full.
      this.log.warn({ err: error, computer }, 'the list of agents could not be saved')
    }
  }
}
