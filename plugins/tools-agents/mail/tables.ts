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
  FROM (SELECT computer, id, record ->> '$.log.question.time' AS time FROM agents_records) AS asked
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

  // What waited for the option `notify`, here in 0.1.0 and in core's outbox in 0.2.0, becomes events that
  // the plugin `notices` takes from this table. Whoever was subscribed to a reply's event has heard of it.
  `CREATE TABLE agents_untold_replies (
    id TEXT PRIMARY KEY, event TEXT NOT NULL, heardBy TEXT NOT NULL) STRICT;

  WITH waiting AS (
    SELECT id, body, createdAt FROM agents_notices
    UNION ALL SELECT id, payload, createdAt FROM outbox WHERE channel = 'tools-agents/notify'
  ), notices AS (
    SELECT id, createdAt, body ->> 'taskId' AS taskId, body ->> 'agent' AS agent,
      body ->> 'agentId' AS agentId, body ->> 'computer' AS computer, body ->> 'status' AS status,
      body ->> 'repliedAt' AS repliedAt, ifnull(body ->> 'reply', '') AS text
    FROM waiting
  )
  INSERT OR IGNORE INTO agents_untold_replies (id, event, heardBy)
  SELECT id,
    json_object(
      'id', 0, 'type', 'task.replied',
      'time', strftime('%Y-%m-%dT%H:%M:%fZ', createdAt / 1000.0, 'unixepoch'),
      'summary', format('%s: %s (%s).', agent, status, taskId),
      'taskId', taskId, 'agent', agent, 'agentId', agentId, 'computer', computer,
      'status', status, 'repliedAt', repliedAt, 'text', text,
      'raisesNeed', json(iif(EXISTS (
        SELECT 1 FROM agents_tasks AS task
        WHERE (task.taskId, task.computer, task.agentId, task.status)
            = (notices.taskId, notices.computer, notices.agentId, notices.status)
          AND instr(task.reply, substr(notices.text, 1, 1000)) = 1 AND task.followUp IS NULL
          AND (task.status = 'question' OR (unixepoch(task.repliedAt) > unixepoch('now', '-1 day')
            AND (task.status = 'failed' OR task.isOpen)))
      ), 'true', 'false'))),
    iif(
      (taskId, agentId, computer, status) IN (
        SELECT body ->> 'taskId', body ->> 'agentId', events.computer, body ->> 'status'
        FROM events WHERE type = 'task.replied'),
      (SELECT json_group_array(subscriber) FROM event_cursors), '[]')
  FROM notices ORDER BY createdAt;

  DELETE FROM outbox WHERE channel = 'tools-agents/notify';
  DROP TABLE agents_notices`,
]
