import { EventEmitter } from 'node:events'
import { PassThrough } from 'node:stream'
import { setImmediate as nextTurn } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { BodyReader, checkShape } from '#core/mcp/body.js'

const nested = (levels, inner) => `${'['.repeat(levels)}${inner}${']'.repeat(levels)}`

t.test('what is inside a string never counts as nesting', async (t) => {
  const tricky = fc.string({ unit: fc.constantFrom('"', '\\', '[', '{', ']', ',', 'é') })
  const property = fc.property(tricky, (text) => {
    checkShape(Buffer.from(nested(63, `${JSON.stringify(text)},[]`)))
    try {
      checkShape(Buffer.from(nested(64, `${JSON.stringify(text)},[]`)))
      return false
    } catch {
      return true
    }
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 5, numRuns: 300 }))
})

t.test('large bodies take turns, with room for another token and for small ones', async (t) => {
  const bodies = new BodyReader()
  const done = []
  const send = (name, token, size) => {
    const request = Object.assign(new PassThrough(), { headers: { 'content-length': size } })
    const response = new EventEmitter()
    void bodies.read(token, request, response).then(() => done.push(name))
    request.write(' '.repeat(Math.min(size, 100_000)))
    request.end(' ')
    t.teardown(() => response.emit('close'))
    return response
  }
  const read = async () => (await nextTurn(), done.splice(0).sort())

  const [first] = ['a1', 'a2', 'a3'].map((name) => send(name, 'a', 8e6))
  send('b1', 'b', 8e6)
  send('c1', 'c', 8e6)
  send('small', 'a', 100)
  t.same(await read(), ['a1', 'a2', 'b1', 'small'])
  first.emit('close')
  t.same(await read(), ['c1'], 'a token that holds nothing goes first')
})
