import { EventEmitter } from 'node:events'
import { mock } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import t from 'tap'
import { Pacer } from '#core/mcp/pacer.js'
import { until } from '#fixtures/processes.js'

t.test('a burst starts in order, a few at a time, and delays no other token', async (t) => {
  const pacer = new Pacer(() => false)
  const started = []
  const send = (token, name) => {
    const reply = new EventEmitter()
    pacer.enqueue(token, reply, () => started.push(name))
    return reply
  }
  const numbers = Array.from({ length: 40 }, (_, index) => index)
  const replies = numbers.map((number) => send('burst', number))
  send('other', 'other')
  t.same(started.splice(0), [...numbers.slice(0, 16), 'other'])

  replies[20].destroyed = true
  await until(() => started.includes(39), 'calls that only wait to make room')
  t.same(
    started,
    numbers.slice(16).filter((number) => number !== 20),
    'one whose client has left never starts',
  )
})

/** Queues 100 requests that are each answered at once, on a clock that stands still. */
function flood(t, isFull) {
  mock.timers.enable({ apis: ['setTimeout'] })
  t.teardown(() => mock.timers.reset())
  const pacer = new Pacer(() => isFull)
  const started = []
  for (let request = 0; request < 100; request++) {
    const reply = new EventEmitter()
    pacer.enqueue('flood', reply, () => {
      started.push(request)
      queueMicrotask(() => reply.emit('close'))
    })
  }
  const startedAfter = async (turns, each) => {
    for (let turn = 0; turn < turns; turn++) await nextTurn(each?.())
    return started.length
  }
  return { pacer, startedAfter }
}

t.test('new connections go before a queue, but cannot stop it', async (t) => {
  const { pacer, startedAfter } = flood(t, false)
  const connect = () => pacer.noteConnection()
  t.equal(await startedAfter(20, connect), 16)
  t.equal(await startedAfter(20, connect), 17)
  t.equal(await startedAfter(100), 100)
})

t.test('a token that is at its limit is refused at a measured pace', async (t) => {
  const { startedAfter } = flood(t, true)
  t.equal(await startedAfter(100), 16)
  mock.timers.tick(100)
  t.equal(await startedAfter(100), 32)
})
