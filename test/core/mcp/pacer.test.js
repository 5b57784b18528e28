import { EventEmitter } from 'node:events'
import t from 'tap'
import { Pacer } from '#core/mcp/pacer.js'
import { until } from '#fixtures/processes.js'

t.test('a burst starts in order, a few at a time, and delays no other token', async (t) => {
  const pacer = new Pacer()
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
