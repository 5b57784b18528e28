import t from 'tap'
import { AuditLog } from '#core/audit/log.js'
import { Store } from '#core/store/store.js'
import { scratchFolder } from '#fixtures/processes.js'

const DAY_MS = 86_400_000
const daysAgo = (days) => new Date(Date.now() - days * DAY_MS).toISOString()

function openLog(t) {
  const store = new Store(scratchFolder(t))
  t.teardown(() => store.close())
  const log = new AuditLog(store)
  // An entry's time is when its call began.
  const add = (age = 0, stranger = false) =>
    log.record({ tool: 'read_file', outcome: 'ok', durationMs: age * DAY_MS }, stranger)
  const sql = (statement) => store.db.exec(statement)
  // A command opens the log anew, which must never mend it.
  const verify = (head) => new AuditLog(store).verify(head)
  return { store, log, add, sql, verify }
}

/** Entry 1 and 2 are reads, 3 acted and ended, 4 is a stranger's, 5 still runs, and 6 is a read. */
function mixedLog(t) {
  const opened = openLog(t)
  const { log, add } = opened
  const call = { grantId: 'g', account: 'phone', client: 'c', tool: 'run_command', computer: 'a' }
  const start = () => log.record({ ...call, arguments: { command: 'ls' }, outcome: 'running' })
  add()
  add()
  const acted = start()
  add(0, true)
  start()
  log.finish(acted, { outcome: 'ok', durationMs: 5, computer: 'a', details: { exitCode: 0 } })
  add()
  return opened
}

const copyOf = (
  id,
  as,
  outcome = 'outcome',
) => `INSERT INTO audit SELECT ${as}, time, grantId, account,
  client, tool, computer, arguments, durationMs, ${outcome}, stranger, NULL, details FROM audit WHERE id = ${id}`

t.test('an untouched log passes, also when empty, and after a crash', async (t) => {
  t.has(openLog(t).verify(), { ok: true, entries: 0 })
  const { log, verify } = mixedLog(t)
  t.has(verify(), { ok: true, entries: 6, head: log.head })
  log.closeInterrupted()
  t.has(log.read({ limit: 2 }).entries[0], { id: 5, outcome: 'OUTCOME_UNKNOWN' })
  t.has(verify(), { ok: true, entries: 6 })
})

t.test('an edit of any column is found', async (t) => {
  const { store, sql, verify } = mixedLog(t)
  const columns = store.db.pragma('table_info(audit)').map(({ name }) => name)
  // `unanswered` is not shown, and is cleared in the ordinary course of things.
  for (const column of columns.filter((name) => !['id', 'unanswered'].includes(name))) {
    const was = store.db.prepare(`SELECT ${column} FROM audit WHERE id = 3`).pluck().get()
    sql(`UPDATE audit SET ${column} = 7 WHERE id = 3`)
    t.match(verify(), { ok: false, problems: [/^Entry 3 was changed/] }, column)
    store.db.prepare(`UPDATE audit SET ${column} = ? WHERE id = 3`).run(was)
  }
  t.has(verify(), { ok: true })
})

const TAMPERING = {
  'text moved to the next field': [
    "UPDATE audit SET account = 'phonec', client = '' WHERE id = 3",
    /Entry 3 was changed/,
  ],
  'a stranger’s entry edited': ["UPDATE audit SET tool = 'x' WHERE id = 4", /Entry 4 was changed/],
  'a running call’s input edited': [
    "UPDATE audit SET arguments = '{}' WHERE id = 5",
    /Entry 5 was changed/,
  ],
  'a running call given an outcome': [
    "UPDATE audit SET outcome = 'POLICY_DENIED' WHERE id = 5",
    /Entry 5 was changed/,
  ],
  'the first entry removed': ['DELETE FROM audit WHERE id = 1', /Entry 1 was removed/],
  'the last entry removed': ['DELETE FROM audit WHERE id = 6', /Entry 6 was removed/],
  'an entry removed with its link': [
    'DELETE FROM audit WHERE id = 2; DELETE FROM audit_links WHERE entry = 2',
    /Entry 3 .* what came before it was removed/,
  ],
  'an entry removed, and its link made an anchor': [
    'DELETE FROM audit WHERE id = 2; UPDATE audit_links SET entry = NULL WHERE entry = 2',
    /its entry was removed/,
  ],
  'an entry inserted first': [copyOf(3, 0), /Entry 0 was inserted/],
  'an entry inserted last': [copyOf(3, 7), /Entry 7 was inserted/],
  'a running entry inserted': [copyOf(3, 7, "'running'"), /Entry 7 was inserted/],
  'all links removed': ['DELETE FROM audit_links', /Entry 1 was inserted/],
}
for (const [name, [statement, problem]] of Object.entries(TAMPERING)) {
  t.test(`${name} is found, also after a restart and more calls`, async (t) => {
    const { log, add, sql, verify } = mixedLog(t)
    sql(statement)
    t.match(verify().problems?.join(' '), problem)
    log.closeInterrupted()
    add()
    t.match(verify().problems?.join(' '), problem)
  })
}

t.test('a cut tail passes by itself, and fails against a head that was kept', async (t) => {
  const { log, add, sql, verify } = mixedLog(t)
  const kept = log.head
  add()
  t.has(verify(kept), { ok: true })
  sql('DELETE FROM audit WHERE id >= 6; DELETE FROM audit_links WHERE entry >= 6')
  add()
  t.has(verify(), { ok: true })
  t.match(verify(kept), { ok: false, problems: [/head is not in the chain/] })
  t.has(verify(openLog(t).log.head), { ok: false }, 'nor does another log’s head pass')
})

t.test('pruning is no alarm, and hides no later edit', async (t) => {
  const { log, add, sql, verify } = openLog(t)
  const long = log.record({ tool: 'run_command', outcome: 'running', durationMs: 100 * DAY_MS })
  for (let count = 0; count < 2500; count++) add(100, count % 10 === 0)
  const recent = add(1)
  log.finish(long, { outcome: 'ok', durationMs: 5 })
  const { head } = log
  t.equal(log.prune(daysAgo(90)), true, 'it goes in batches')
  t.has(verify(head), { ok: true })
  t.equal(log.prune(daysAgo(90)), false)
  t.has(verify(head), { ok: true, entries: 2 }, 'a call stays until its ending is the oldest link')

  sql(`UPDATE audit SET outcome = 'FAILED' WHERE id = ${recent}`)
  t.has(verify(), { ok: false })
  log.prune(daysAgo(0.5))
  t.has(verify(head), { ok: true, entries: 0, head })
  add()
  t.has(verify(head), { ok: true, entries: 1 })
})

t.test('entries that a wrong clock dated in the future do not stop the pruning', async (t) => {
  const { log, add, verify } = openLog(t)
  add(100)
  for (let count = 0; count < 2500; count++) add(-365)
  add(95)
  add(-365)
  add(1)
  log.prune(daysAgo(90))
  t.has(verify(), { ok: true, entries: 2 })
})

t.test('strangers push out only each other, with no alarm', async (t) => {
  const { add, verify } = openLog(t)
  add()
  for (let count = 0; count < 10_005; count++) add(0, true)
  t.has(verify(), { ok: true, entries: 10_001 })
})

t.test('entries from before the chain are no alarm, and are guarded from then on', async (t) => {
  const { sql, verify } = mixedLog(t)
  sql("DROP TABLE audit_links; UPDATE migrations SET version = 2 WHERE owner = 'core/audit'")
  t.has(verify(), { ok: true, entries: 6 })
  sql("UPDATE audit SET tool = 'status' WHERE id = 1")
  t.match(verify(), { ok: false, problems: [/^Entry 1 was changed/] })
})
