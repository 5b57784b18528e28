import t from 'tap'
import { RateLimit } from '#core/auth/rate-limit.js'
import { Outboxes } from '#core/events/outbox.js'
import { Store } from '#core/store/store.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const store = new Store(scratchFolder(t))
const outboxes = new Outboxes(store)
const log = { warn: () => undefined, error: ({ err }) => t.error(err) }
t.teardown(async () => {
  await outboxes.close()
  store.close()
})

t.test('an outbox keeps only its newest 10,000', async (t) => {
  const outbox = outboxes.open('full', { log })
  store.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO outbox SELECT 'full', i, i, 0, 0, 0, NULL FROM n`)
  outbox.add(10_001)
  const kept = store.db.prepare('SELECT payload FROM outbox ORDER BY rowid').pluck().all()
  t.same([kept.length, kept[0], kept.at(-1)], [10_000, '2', '10001'])
  store.db.exec('DELETE FROM outbox')
})

t.test('what is folded never goes under an id that the receiver may have seen', async (t) => {
  const attempts = []
  const deliver = async (payload, { id }) => {
    attempts.push({ id, payload })
    if (attempts.length <= 5) throw new Error('no answer in time')
  }
  const outbox = outboxes.open('phone', { deliver, fold: (all) => all.flat(), log })
  for (const number of [1, 2, 3, 4, 5]) outbox.add([number])
  outboxes.start()
  await until(() => outbox.failing()?.count === 5, 'five failures')

  const waits = t.capture(RateLimit.prototype, 'take', RateLimit.prototype.take)
  store.db.exec('UPDATE outbox SET dueAt = 0')
  outbox.add([6])
  await until(() => waits().some(({ returned }) => returned > 0), 'the retries to be held back')
  const now = performance.now.bind(performance)
  t.capture(performance, 'now', () => now() + 60_000)
  outbox.add([7])

  await until(() => !outbox.failing(), 'the delivery')
  t.same(attempts[5].payload, [1, 2, 3, 4, 5, 6, 7])
  t.equal(new Set(attempts.map(({ id }) => id)).size, 6)
})
