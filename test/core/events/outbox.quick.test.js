import t from 'tap'
import { Outboxes } from '#core/events/outbox.js'
import { Clock } from '#core/store/clock.js'
import { Store } from '#core/store/store.js'
import { fakeClock, gaps } from '#fixtures/fake-clock.js'
import { scratchFolder } from '#fixtures/processes.js'

const [MINUTE, DAY] = [60_000, 86_400_000]
const count = (length) => Array.from({ length }, (_, at) => at)
const fold = (all) => all.flat()
const refuse = (more) => {
  throw Object.assign(new Error('HTTP 503'), more)
}

/** An outbox whose destination answers with `rig.answer(payload)`. */
async function open(t, answer, options) {
  const store = new Store(scratchFolder(t))
  const clock = fakeClock(t)
  const ages = new Clock(store, () => ({ wallMs: Date.now(), uptimeMs: clock.elapsedMs }))
  const rig = { store, clock, answer, attempts: [], accepted: [], errors: [] }
  const log = { warn: () => undefined, error: ({ err }) => rig.errors.push(err) }
  const deliver = async (payload, { id }) => {
    rig.attempts.push({ id, payload, at: clock.elapsedMs })
    await rig.answer(payload)
    rig.accepted.push(payload)
  }
  rig.restart = async () => {
    await rig.outboxes?.close()
    rig.outboxes = new Outboxes(store, ages)
    rig.outbox = rig.outboxes.open('phone', { deliver, log, ...options })
    rig.outboxes.start()
  }
  await rig.restart()
  t.teardown(async () => {
    await rig.outboxes.close()
    store.close()
  })
  return rig
}

for (const [kind, options] of [['sends one by one'], ['folds', { fold }]]) {
  t.test(`in an outbox that ${kind}, a refused notice backs off while others go`, async (t) => {
    const rig = await open(t, (payload) => [payload].flat().includes('bad') && refuse(), options)
    rig.outbox.add('bad')
    await rig.clock.pass(20_000)
    for (const number of count(30)) rig.outbox.add(number)
    await rig.clock.pass(MINUTE)
    t.same(rig.accepted.flat(), count(30))
    t.same(rig.outbox.failing(), { count: 1, problem: 'HTTP 503' })
    t.same(rig.errors, [])
  })
}

t.test('ten failures wait from 1 s up to 15 minutes, under one id, across a restart', async (t) => {
  const rig = await open(t, () => rig.attempts.length <= 12 && refuse())
  rig.outbox.add('Pay?')
  await rig.clock.pass(10_000)
  await rig.restart()
  await rig.clock.pass(60 * MINUTE)
  const seconds = gaps(rig.attempts.map(({ at }) => at / 1000))
  t.same(seconds, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900])
  t.equal(new Set(rig.attempts.map(({ id }) => id)).size, 1)
  t.same([rig.accepted, rig.outbox.failing()], [['Pay?'], undefined])
})

t.test('a delivery that hangs is given up after 30 s, and new notices go first', async (t) => {
  const rig = await open(t, (payload) => payload === 'stuck' && new Promise(() => {}))
  rig.outbox.add('stuck')
  rig.outbox.add('stuck')
  await rig.clock.pass(45_000)
  rig.outbox.add('new')
  await rig.clock.pass(15_000)
  t.same(rig.accepted, ['new'])
  rig.answer = () => undefined
  await rig.clock.pass(2 * MINUTE)
  t.same(rig.accepted, ['new', 'stuck', 'stuck'])
})

t.test('a rate limit holds the whole outbox, for new notices and over a restart', async (t) => {
  const rig = await open(t, () => refuse({ message: 'HTTP 429', retryAfterMs: 2 * MINUTE }))
  for (const number of count(30)) rig.outbox.add(number)
  await rig.clock.pass(1000)
  rig.outbox.add(30)
  await rig.clock.pass(2 * MINUTE)
  t.same(rig.outbox.failing(), { count: 31, problem: 'HTTP 429' })
  await rig.restart()
  rig.answer = () => undefined
  await rig.clock.pass(MINUTE)
  t.same(gaps(rig.attempts.map(({ at }) => at)), [2 * MINUTE])
  t.same(rig.outbox.failing(), { count: 31, problem: 'HTTP 429' })
  await rig.clock.pass(MINUTE)
  t.same([rig.accepted, rig.errors], [count(31), []])
})

t.test(
  'a notice that comes during a rest keeps to it, and to its turn, after a restart',
  async (t) => {
    const rig = await open(t, () => refuse({ retryAfterMs: 2 * MINUTE }))
    rig.outbox.add(0)
    await rig.clock.pass(1000)
    rig.outbox.add(1)
    await rig.restart()
    rig.outbox.add(2)
    rig.answer = () => undefined
    await rig.clock.pass(MINUTE)
    t.equal(rig.attempts.length, 1)
    await rig.clock.pass(MINUTE)
    t.same(rig.accepted, [0, 1, 2])
  },
)

t.test('a rate limit that goes on is asked ever less often, and ends in one notice', async (t) => {
  const rig = await open(t, () => refuse({ retryAfterMs: 5000 }), { fold })
  for (const number of count(31)) rig.outbox.add([number])
  await rig.clock.pass(20 * MINUTE)
  t.same(gaps(rig.attempts.map(({ at }) => at / 1000)), [5, 5, 5, 8, 16, 32, 64, 128, 256, 512])
  rig.answer = () => undefined
  await rig.clock.pass(15 * MINUTE)
  t.same(rig.accepted, [count(31)])
})

t.test('what is folded never goes under an id that the receiver may have seen', async (t) => {
  const rig = await open(t, () => rig.attempts.length <= 8 && refuse(), { fold })
  for (const number of count(8)) rig.outbox.add([number])
  await rig.clock.pass(2 * MINUTE)
  t.same(rig.accepted, [[0], [1], [2], [3], [4], [5, 6, 7]])
  t.equal(new Set(rig.attempts.map(({ id }) => id)).size, 9)
})

for (const days of [365, -365]) {
  t.test(`a clock that jumps by ${days} days neither drops nor strands a notice`, async (t) => {
    const rig = await open(t, refuse)
    rig.outbox.add('Pay?')
    await rig.clock.pass(MINUTE)
    rig.clock.jump(days * DAY)
    await rig.clock.pass(10 * MINUTE)
    rig.outboxes.prune()
    rig.clock.jump(-days * DAY)
    await rig.clock.pass(10 * MINUTE)
    rig.outboxes.prune()
    rig.answer = () => undefined
    await rig.clock.pass(15 * MINUTE)
    t.same(rig.accepted, ['Pay?'])
  })
}

t.test('a notice is given up after a week', async (t) => {
  const rig = await open(t, refuse)
  rig.outbox.add('Pay?')
  await rig.clock.pass(7 * DAY - MINUTE)
  t.match(rig.outbox.failing(), { count: 1 })
  await rig.clock.pass(16 * MINUTE)
  t.equal(rig.outbox.failing(), undefined)
})

t.test('when the database fails, the outbox goes on once it works again', async (t) => {
  const rig = await open(t, () => rig.store.db.pragma('query_only = ON'))
  rig.outbox.add('first')
  await rig.clock.pass(30 * MINUTE)
  t.match(rig.outbox.failing(), { count: 1, problem: /readonly/ })
  rig.answer = () => undefined
  rig.store.db.pragma('query_only = OFF')
  rig.outbox.add('second')
  await rig.clock.pass(0)
  t.same(rig.accepted, ['first', 'second'], 'and what was accepted is not sent again')
})

t.test('an outbox keeps only its newest 10,000', async (t) => {
  const { store, outbox } = await open(t)
  store.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO outbox (channel, id, payload, createdAt, dueAt) SELECT 'phone', i, i, 0, 0 FROM n`)
  outbox.add(10_001)
  const kept = store.db.prepare('SELECT payload FROM outbox ORDER BY rowid').pluck().all()
  t.same([kept.length, kept[0], kept.at(-1)], [10_000, '2', '10001'])
})
