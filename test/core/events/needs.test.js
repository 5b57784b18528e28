import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'

const plugin = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
const gateway = await startGateway(t, { plugins: { 'tools-shell': null, [plugin]: null } })
const summaries = (list) => list.map(({ summary }) => summary)

/** The events that `work` makes. */
async function eventsOf(work) {
  const { after } = await gateway.call('look')
  await work()
  const { events } = await gateway.call('look', { after })
  return events.map(({ type, need, summary, reason }) =>
    [type, need?.summary ?? summary, reason].filter(Boolean).join(' '),
  )
}

t.test('a need opens once, outlives a crash, and closes once', async (t) => {
  const events = await eventsOf(async () => {
    await gateway.call('raise', { key: 'a', summary: 'Pay?' })
    const { needs } = await gateway.call('look')
    await gateway.restart('SIGKILL')
    await gateway.call('raise', { key: 'a', summary: 'Pay?' })
    t.same((await gateway.call('look')).needs, needs)
    t.match(needs, [{ kind: 'question', computer: 'bots', url: `/#${needs[0].id}` }])
    await gateway.call('clear', { key: 'a' })
    await gateway.call('clear', { key: 'a' })
  })
  t.same(events, ['need.opened Pay?', 'need.closed Pay? resolved'], 'and no computer came or went')
})

t.test('sync closes only the others with its prefix', async (t) => {
  const need = (key) => ({ key, summary: key })
  await gateway.call('sync', { prefix: '', all: ['pane/1', 'pane/2', 'task/1'].map(need) })
  const sync = () => gateway.call('sync', { prefix: 'pane/', all: ['pane/2', 'pane/3'].map(need) })
  t.same(await eventsOf(sync), ['need.closed pane/1 resolved', 'need.opened pane/3'])
  await gateway.call('sync', { prefix: '', all: [] })
  t.same((await gateway.call('look')).needs, [])
})

t.test(
  'only the owner dismisses, and the need stays closed until its cause has gone',
  async (t) => {
    const raise = () => gateway.call('raise', { key: 'b', summary: 'Stuck' })
    await raise()
    const [{ id }] = (await gateway.call('look')).needs
    await t.rejects(gateway.call('dismiss_need', { id }), /no tool/)
    const events = await eventsOf(async () => {
      await gateway.cliJson('call', 'dismiss_need', JSON.stringify({ id }))
      await raise()
      t.same((await gateway.call('look')).needs, [])
      await gateway.call('clear', { key: 'b' })
      await raise()
    })
    t.same(events, ['need.closed Stuck dismissed', 'need.opened Stuck'])
    await gateway.call('clear', { key: 'b' })
  },
)

t.test('a need about the past expires', async (t) => {
  const expiresAt = new Date(Date.now() + 3_600_000).toISOString()
  await gateway.call('raise', { key: 'old', summary: 'Old', expiresAt: '2020-01-01T00:00:00.000Z' })
  await gateway.call('raise', { key: 'c', summary: 'Failed', expiresAt })
  t.same(summaries((await gateway.call('look')).needs), ['Failed'])
  gateway.withStore(({ db }) => db.exec("UPDATE needs SET expiresAt = '2020'"))
  t.same(await eventsOf(() => gateway.restart()), ['need.closed Failed expired'])
})

t.test('a need that its plugin drops for its age is not called resolved', async (t) => {
  await gateway.call('raise', { key: 'd', summary: 'Failed', expiresAt: '9999' })
  gateway.withStore(({ db }) => db.exec("UPDATE needs SET expiresAt = '2020'"))
  const clear = () => gateway.call('clear', { key: 'd' })
  t.same(await eventsOf(clear), ['need.closed Failed expired'])
})

t.test('a caller sees only what its own tools could have shown it', async (t) => {
  const reader = gateway.mint({ scope: 'read' })
  const { after } = await gateway.call('look')
  const all = [
    { key: 'anyone', audience: {} },
    { key: 'files', audience: { tool: 'read_file' } },
    { key: 'commands', audience: { tool: 'run_command' } },
    { key: 'reader', audience: { callerId: reader.id } },
  ].map((need) => ({ ...need, summary: need.key }))
  await gateway.call('sync', { prefix: '', all })
  await gateway.call('emit', { all: [{ type: 'a.b', summary: 'elsewhere', computer: 'other' }] })

  const seenBy = async (token) => {
    const { needs, events } = await (await gateway.connect(token)).call('look', { after })
    return [summaries(needs), summaries(events)]
  }
  const own = ['anyone', 'files', 'reader']
  t.same(await seenBy(reader), [own, [...own, 'elsewhere']])
  t.same(await seenBy(gateway.mint({ plugins: [plugin], computers: ['bots'] })), [
    ['anyone'],
    ['anyone'],
  ])
  t.equal((await gateway.cliJson('call', 'look')).needs.length, 4, 'the owner sees all')
})

t.test('an event with a key happens once', async (t) => {
  const all = Array(2).fill({ type: 'job.ended', summary: 'Done', key: 'job_1' })
  t.same(await eventsOf(() => gateway.call('emit', { all })), ['job.ended Done'])
})

t.test('a garbled or pruned cursor says so, and gives the present one', async (t) => {
  const { after } = await gateway.call('look')
  for (const garbled of ['yesterday', '-1', '99999'])
    t.match(await gateway.call('look', { after: garbled }), { after, lost: /not an `after`/ })
  gateway.withStore(({ db }) => db.exec("UPDATE events SET time = '2020'"))
  await gateway.restart()
  t.match(await gateway.call('look', { after: '1' }), { lost: /no longer kept/ })
  t.equal((await gateway.call('look', { after })).lost, undefined)
})

t.test('past 10,000 needs, guesses give way, then failures, and none opens untold', async (t) => {
  await gateway.call('sync', { prefix: '', all: [] })
  gateway.withStore(({ db }) => {
    const fill = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
      INSERT INTO needs (id, plugin, computer, key, since, body)
      SELECT i, ?, 'bots', i, '2020', json_object('summary', 'n' || i,
        'kind', iif(i = 7, 'failed', 'question'), 'guessed', json(iif(i = 9, 'true', 'false'))) FROM n`
    db.prepare(fill).run(plugin)
  })
  const lastTwo = 'SELECT type, body FROM events ORDER BY id DESC LIMIT 2'
  const raise = async (key) => {
    await gateway.call('raise', { key, summary: key })
    const rows = gateway.withStore(({ db }) => db.prepare(lastTwo).all())
    return rows.map(({ type, body }) => `${type} ${JSON.parse(body).need.summary}`).reverse()
  }
  t.same(await raise('Pay?'), ['need.opened Pay?', 'need.closed n9'])
  t.same(await raise('Ship?'), ['need.opened Ship?', 'need.closed n7'])
  t.same(await raise('Stop?'), ['need.opened Stop?', 'need.closed n1'])
  gateway.withStore(({ db }) => db.exec('DELETE FROM needs'))
})

t.test('only the newest 20,000 events are kept', async (t) => {
  gateway.withStore(({ db }) =>
    db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
      INSERT INTO events (type, time, body) SELECT 'a.b', '9999', '{}' FROM n`),
  )
  await gateway.restart()
  const types = 'SELECT type, count(*) AS count FROM events GROUP BY type'
  t.same(
    gateway.withStore(({ db }) => db.prepare(types).all()),
    [{ type: 'a.b', count: 20_000 }],
  )
})
