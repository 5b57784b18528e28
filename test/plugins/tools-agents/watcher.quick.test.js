import { EventEmitter, once } from 'node:events'
import t from 'tap'
import { Watcher } from '#plugins/tools-agents/overview/watcher.js'

t.test('a list that cannot be read on connecting forgets no agent', async (t) => {
  const kept = new Map([['billing', { messages: [], question: { text: 'Pay?' } }]])
  const forgotten = []
  let list = () => Promise.reject(new Error('The folder is not mounted yet.'))
  const roster = {
    sources: [{ name: 'grok-bot' }],
    refresh: () => list(),
    statuses: { of: () => kept, update: (_, __, changes) => forgotten.push(...changes.keys()) },
  }
  const news = new EventEmitter()
  const computer = {
    name: 'bots',
    run(program, globs, { onEvent, signal }) {
      news.on('files', onEvent).emit('polling')
      return once(signal, 'abort')
    },
  }
  const parts = { roster, log: { warn: () => undefined }, onChange: () => news.emit('read') }
  const watcher = new Watcher(computer, parts)
  const link = new AbortController()
  const running = watcher.run(link.signal)
  const report = (paths) => {
    news.emit('files', { source: 'grok-bot', paths })
    return once(news, 'read')
  }
  await once(news, 'polling')

  await report(undefined)
  // This wakes it before the next list is due, as a timer that fires a moment early does.
  await report([])
  t.same(forgotten, [])
  t.match(watcher.problems, [/^grok-bot: /], 'and it still says that it could not read them')

  list = async () => []
  await report(undefined)
  t.same([forgotten, watcher.problems], [['billing'], []])
  link.abort()
  await t.resolves(running)
})
