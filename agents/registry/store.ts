// The one stored copy: a row for each agent. It outlasts the link, and a restart.
import type { Gangway } from 'gangway-mcp/plugin'
import type { AgentRecord } from './state/record.js'

const MIGRATIONS = [
  // It takes over three tables and the needs of two plugins. Any of them may never have been made.
  `CREATE TABLE agents_records (
    computer TEXT NOT NULL, source TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (computer, source, id)) STRICT;
  CREATE TABLE IF NOT EXISTS agents_seen (computer, source, seenAt, agents);
  CREATE TABLE IF NOT EXISTS agents_statuses (computer, source, id, status);
  CREATE TABLE IF NOT EXISTS panes_memories (pane_id, computer, memory);

  INSERT OR REPLACE INTO agents_records (computer, source, id, record)
    SELECT computer, source, value ->> 'id',
      json_object('source', source, 'id', value ->> 'id', 'listed', json(value))
    FROM agents_seen, json_each(agents);
  INSERT OR IGNORE INTO agents_records (computer, source, id, record)
    SELECT computer, source, id, json_object('source', source, 'id', id, 'listed', json_object('id', id))
    FROM agents_statuses;
  UPDATE agents_records AS new SET record = json_patch(record, json_object(
      'log', json_remove(status, '$.name', '$.folder', '$.running'),
      'running', status -> 'running',
      'details', json_object('name', status ->> 'name', 'folder', status ->> 'folder')))
    FROM agents_statuses AS old
    WHERE (old.computer, old.source, old.id) = (new.computer, new.source, new.id);
  INSERT INTO agents_records (computer, source, id, record)
    SELECT computer, 'pane', pane_id, json_object('source', 'pane', 'id', pane_id,
      'pane', json_set(memory, '$.paneId', pane_id, '$.observer', 'tools-panes'))
    FROM panes_memories;
  UPDATE needs SET plugin = 'agents'
    WHERE (plugin = 'tools-agents' AND key GLOB 'agent/*') OR (plugin = 'tools-panes' AND key GLOB 'pane:*');

  DROP TABLE agents_seen;
  DROP TABLE agents_statuses;
  DROP TABLE panes_memories`,
]

export interface Row extends Pick<AgentRecord, 'source' | 'id'> {
  computer: string
  /** Undefined removes it. */
  record: AgentRecord | undefined
}

export class Store {
  readonly #db

  constructor(gangway: Pick<Gangway, 'migrate'>) {
    this.#db = gangway.migrate('agents', MIGRATIONS)
  }

  computers(): string[] {
    return this.#db
      .prepare<[], string>('SELECT DISTINCT computer FROM agents_records')
      .pluck()
      .all()
  }

  load(computer: string): AgentRecord[] {
    const query = this.#db.prepare<[string], string>(
      'SELECT record FROM agents_records WHERE computer = ?',
    )
    return query
      .pluck()
      .all(computer)
      .map((text) => JSON.parse(text) as AgentRecord)
  }

  /** What `alongside` stores is committed with the rows, or not at all. */
  save(rows: Iterable<Row>, alongside: () => void): void {
    const put = this.#db.prepare(
      'INSERT OR REPLACE INTO agents_records (computer, source, id, record) VALUES (?, ?, ?, ?)',
    )
    const remove = this.#db.prepare(
      'DELETE FROM agents_records WHERE computer = ? AND source = ? AND id = ?',
    )
    this.#db.transaction(() => {
      for (const { computer, source, id, record } of rows) {
        if (record) put.run(computer, source, id, JSON.stringify(record))
        else remove.run(computer, source, id)
      }
      alongside()
    })()
  }
}

/** What is worth a write. A busy agent's last action changes every second, so it counts by the minute. */
export function gistOf(record: AgentRecord): string {
  const { listed, details, log, terminal, channel } = record
  const minute = (time?: string) => time?.slice(0, 16)
  return JSON.stringify({
    ...record,
    listed: listed && [listed.name, listed.folder, minute(listed.lastActiveAt)],
    details: details && [details.name, details.folder],
    log: log && { ...log, lastAction: undefined, lastActiveAt: minute(log.lastActiveAt) },
    channel: channel && { ...channel, at: 0, calls: terminal?.dialog && channel.calls },
    terminal: terminal && { ...terminal, at: 0, evidence: '', isOutdated: false, isGuess: false },
  })
}
