import type { Gangway } from 'gangway-mcp/plugin'

export type Database = ReturnType<Gangway['migrate']>

export const MIGRATIONS = [
  // A row is never removed: it is what keeps its id from being delivered again.
  // One with no sentAt stands for a file in an outbox that answers no task.
  `CREATE TABLE agents_tasks (
    id INTEGER PRIMARY KEY,
    computer TEXT NOT NULL, agentId TEXT NOT NULL, agent TEXT NOT NULL,
    taskId TEXT NOT NULL COLLATE NOCASE,
    status TEXT NOT NULL, changed INTEGER NOT NULL,
    sender TEXT, sentAt TEXT, replyTo TEXT, followUp TEXT,
    folder TEXT, staged TEXT, problem TEXT, doorbell TEXT, ringNote TEXT,
    repliedAt TEXT, replyPath TEXT, replyBytes INTEGER, unread INTEGER NOT NULL DEFAULT 0,
    text TEXT, reply TEXT,
    isOpen INTEGER GENERATED ALWAYS AS (
      (status IN ('queued', 'pending') AND sentAt IS NOT NULL)
      OR (status IN ('question', 'missing') AND followUp IS NULL)),
    UNIQUE (taskId, computer, agentId)) STRICT;
  CREATE UNIQUE INDEX agents_tasks_changed ON agents_tasks (changed);
  CREATE INDEX agents_tasks_agent ON agents_tasks (agentId, changed);
  CREATE INDEX agents_tasks_open ON agents_tasks (computer, status, id) WHERE isOpen;

  CREATE TABLE agents_outbox_files (
    computer TEXT NOT NULL, path TEXT NOT NULL, signature TEXT NOT NULL,
    PRIMARY KEY (computer, path)) STRICT, WITHOUT ROWID;

  CREATE TABLE agents_mailboxes (
    computer TEXT NOT NULL, agentId TEXT NOT NULL, folder TEXT NOT NULL,
    PRIMARY KEY (computer, agentId)) STRICT;

  CREATE TABLE agents_notices (
    id TEXT PRIMARY KEY, body TEXT NOT NULL, createdAt INTEGER NOT NULL, dueAt INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0, problem TEXT) STRICT;
  CREATE INDEX agents_notices_due ON agents_notices (dueAt)`,

  'CREATE TABLE agents_rings (doorbell TEXT NOT NULL, time INTEGER NOT NULL) STRICT',

  'CREATE INDEX agents_tasks_unread ON agents_tasks (id) WHERE unread',

  `ALTER TABLE agents_tasks ADD COLUMN replaces TEXT;
  ALTER TABLE agents_tasks ADD COLUMN withdrawing INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE agents_tasks ADD COLUMN replyNumber INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE agents_tasks ADD COLUMN seenBy TEXT;
  UPDATE agents_tasks SET seenBy = '[]' WHERE unread;
  CREATE INDEX agents_tasks_replied ON agents_tasks (repliedAt) WHERE seenBy IS NOT NULL;
  CREATE INDEX agents_tasks_failed ON agents_tasks (computer, repliedAt) WHERE status = 'failed';

  DROP INDEX agents_tasks_open;
  ALTER TABLE agents_tasks DROP COLUMN isOpen;
  ALTER TABLE agents_tasks ADD COLUMN isOpen INTEGER GENERATED ALWAYS AS (
    (status IN ('queued', 'pending') AND sentAt IS NOT NULL)
    OR (status IN ('question', 'missing', 'unclear') AND followUp IS NULL));
  CREATE INDEX agents_tasks_open ON agents_tasks (computer, status, id) WHERE isOpen`,

  `ALTER TABLE agents_tasks ADD COLUMN guessed INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE agents_tasks ADD COLUMN askedAt TEXT;
  ALTER TABLE agents_tasks ADD COLUMN question TEXT;
  CREATE INDEX agents_tasks_answers ON agents_tasks (agentId, askedAt) WHERE askedAt IS NOT NULL;
  CREATE INDEX agents_tasks_questions ON agents_tasks (agentId, repliedAt) WHERE status = 'question';

  -- Until now any later task answered a Bot's question. What was answered so stays answered.
  UPDATE agents_tasks SET askedAt = asked.time
  FROM (SELECT computer, id, status ->> '$.question.time' AS time FROM agents_statuses) AS asked
  WHERE asked.computer = agents_tasks.computer AND asked.id = agentId AND sentAt > asked.time;

  -- A file that answers no task, such as a chart beside a reply, needs no status.
  DROP INDEX agents_tasks_open;
  ALTER TABLE agents_tasks DROP COLUMN isOpen;
  ALTER TABLE agents_tasks ADD COLUMN isOpen INTEGER GENERATED ALWAYS AS (
    (status IN ('queued', 'pending') AND sentAt IS NOT NULL)
    OR (status IN ('missing', 'unclear') AND sentAt IS NOT NULL AND followUp IS NULL)
    OR (status = 'question' AND followUp IS NULL));
  CREATE INDEX agents_tasks_open ON agents_tasks (computer, status, id) WHERE isOpen;

  CREATE TABLE agents_doorbell_rests (
    doorbell TEXT PRIMARY KEY, endsAt INTEGER NOT NULL, lengthMs INTEGER NOT NULL) STRICT`,
]
