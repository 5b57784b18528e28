export const MIGRATIONS = [
  `CREATE TABLE panes_receipts (
    id TEXT PRIMARY KEY, pane_id TEXT NOT NULL, stage TEXT NOT NULL,
    letters TEXT NOT NULL, lines_before TEXT NOT NULL, sent_at INTEGER NOT NULL
  ) STRICT`,
  `CREATE TABLE panes_memories (
    pane_id TEXT PRIMARY KEY, computer TEXT NOT NULL, memory TEXT NOT NULL
  ) STRICT;
  CREATE TABLE panes_prompts (
    pane_id TEXT PRIMARY KEY, run TEXT, text TEXT NOT NULL, caller_id TEXT NOT NULL,
    after TEXT NOT NULL, held_at INTEGER NOT NULL
  ) STRICT`,
  'ALTER TABLE panes_prompts ADD COLUMN pasted_at INTEGER',
  // The registry has taken over what was in it.
  'DROP TABLE IF EXISTS panes_memories',
  `CREATE TABLE panes_idempotency (
    caller_id TEXT NOT NULL, field TEXT NOT NULL, key TEXT NOT NULL,
    fingerprint TEXT NOT NULL, result TEXT NOT NULL, made_at INTEGER NOT NULL,
    PRIMARY KEY (caller_id, field, key)
  ) STRICT`,
]
