import { EventEmitter, once } from 'node:events'
import t from 'tap'
import { Listing } from '#agents/registry/listing.js'
import { LogWatcher } from '#agents/registry/log-watcher.js'
import { Roster } from '#agents/registry/state/roster.js'
import { until } from '../../fixtures/processes.js'

t.test('a list that cannot be read on connecting forgets no agent', async (t) => {
  const billing = { source: 'grok-bot', id: 'billing', listed: { id: 'billing' } }
  const roster = new Roster([billing], () => undefined)
  const news = new EventEmitter()
  let list = () => Promise.reject(new Error('The folder is not mounted yet.'))
  const logs = { list: () => list().finally(() => setImmediate(() => news.emit('listed'))) }
  const kinds = { all: [], sources: ['grok-bot'], logsOf: () => logs }
  const registry = { roster: () => roster, observe: (_, see) => see(roster, Date.now()) }
  const computer = {
    name: 'bots',
    run(program, globs, { onEvent, signal }) {
      news.on('files', onEvent).emit('polling')
      return once(signal, 'abort')
    },
  }
  const parts = { registry, kinds, listing: new Listing(registry, kinds), log: { warn() {} } }
  const watcher = new LogWatcher(computer, parts)
  const link = new AbortController()
  const [polling, running] = [once(news, 'polling'), watcher.run(link.signal)]
  const report = (paths) => {
    const listed = once(news, 'listed')
    news.emit('files', { source: 'grok-bot', paths })
    return listed
  }
  await polling

  await report(undefined)
  // This wakes it before the next list is due, as a timer that fires a moment early does.
  await report([])
  t.same(roster.all(), [billing])
  t.match(watcher.problems, [/^grok-bot: /], 'and it still says that it could not read them')

  list = async () => []
  await report(undefined)
  await until(() => watcher.problems.length === 0)
  t.same(roster.all(), [])
  link.abort()
  await t.resolves(running)
})
