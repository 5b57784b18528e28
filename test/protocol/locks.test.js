import { linkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import fc from 'fast-check'
import { FileLock, KeyedLock } from 'gangway-mcp/locks'
import t from 'tap'

t.test('each key has its few holders, in order, whoever fails or gives up', async (t) => {
  const call = fc.record({
    key: fc.constantFrom('a', 'b'),
    fate: fc.constantFrom('works', 'fails', 'gives up'),
  })
  const holds = async (holders, calls) => {
    const lock = new KeyedLock(holders)
    const running = { a: 0, b: 0 }
    const started = { a: [], b: [] }
    let most = 0
    const run = ({ key, fate }, index) => {
      const work = async () => {
        started[key].push(index)
        most = Math.max(most, ++running[key])
        await nextTurn()
        running[key]--
        if (fate === 'fails') throw new Error(fate)
      }
      return lock.run(key, work, fate === 'gives up' ? () => Promise.reject(fate) : undefined)
    }
    await Promise.allSettled(calls.map(run))
    const expected = (key) =>
      calls.flatMap((each, index) => (each.key === key && each.fate !== 'gives up' ? index : []))
    const isRight = (key) => `${started[key]}` === `${expected(key)}` && lock.queueLength(key) === 0
    return most <= holders && isRight('a') && isRight('b')
  }
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 3 }), fc.array(call), holds)
  await t.resolves(fc.assert(property, { seed: 1 }))
})

t.test('one key does not wait for another', async (t) => {
  const lock = new KeyedLock()
  t.equal(await lock.run('a', () => lock.run('b', async () => lock.queueLength('a'))), 1)
})

t.test('hard links to one file share a lock', async (t) => {
  const folder = t.testdir()
  const paths = ['one', 'other'].map((name) => join(folder, name))
  writeFileSync(paths[0], '')
  linkSync(...paths)
  const lock = new FileLock()
  const steps = []
  const work = async () => {
    steps.push('start')
    await nextTurn()
    steps.push('end')
  }
  await Promise.all(paths.map((path) => lock.run(path, work)))
  t.same(steps, ['start', 'end', 'start', 'end'])
})
