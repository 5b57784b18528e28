import fc from 'fast-check'
import { backOffMs, keepRunning, Loop } from 'gangway-mcp/loop'
import t from 'tap'
import { fakeClock, gaps } from '#fixtures/fake-clock.js'

const SECONDS = { firstMs: 1000, longestMs: 10_000 }
const fail = (more) => {
  throw Object.assign(new Error('No.'), more)
}

/** Starts a loop whose rounds are `round(number, signal)`. `began` has the time of each. */
function start(t, round, options) {
  const clock = fakeClock(t)
  const began = []
  const run = (signal) => round(began.push(clock.elapsedMs), signal)
  const loop = new Loop({ run, backOff: SECONDS, ...options })
  return { clock, began, loop, stopped: loop.start() }
}

const lasting = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

t.test('ten failures wait 1, 2, 4, 8 and then 10 s, and a success starts afresh', async (t) => {
  const heard = []
  const onError = (_, failures) => heard.push(failures)
  const { clock, began, loop } = start(t, (number) => (number === 11 ? 500 : fail()), { onError })
  await clock.pass(78_500)
  t.same(gaps(began), [1000, 2000, 4000, 8000, ...Array(6).fill(10_000), 500, 1000, 2000])
  t.same(heard, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1, 2, 3])
  t.match(loop.error, { message: 'No.' })
})

t.test('a wait is always a number within its bounds, after any count of failures', async (t) => {
  const isBounded = (failures, jitter) => {
    const waitMs = backOffMs(failures, { ...SECONDS, jitter })
    return Number.isInteger(waitMs) && waitMs >= (jitter ? 500 : 1000) && waitMs <= 10_000
  }
  const property = fc.property(fc.nat(), fc.boolean(), isBounded)
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }))
  const jittered = Array.from({ length: 20 }, () => backOffMs(50, { ...SECONDS, jitter: true }))
  t.ok(new Set(jittered).size > 10, 'there is jitter at the longest wait too')
})

t.test('an error may ask for a longer wait, up to a day, and nonsense is ignored', async (t) => {
  const asked = [120_000, 1, NaN, 'soon', 1e15]
  const { clock, began } = start(t, (number) => fail({ retryAfterMs: asked[number - 1] }))
  await clock.pass(134_000 + 86_400_000)
  t.same(gaps(began), [120_000, 2000, 4000, 8000, 86_400_000])
})

t.test('a round that asks for a rest of NaN does not spin', async (t) => {
  const { clock, began } = start(t, () => NaN)
  await clock.pass(60_000)
  t.same(began, [0, 60_000])
})

t.test('an idle loop holds no timer, and many wakes make one round', async (t) => {
  const { clock, began, loop } = start(t, () => undefined)
  await clock.pass(5000)
  t.equal(clock.pending(), 0)
  for (let count = 0; count < 100; count++) loop.wake()
  t.same(began, [0], 'none begins inside the call')
  await clock.pass(5000)
  t.same(began, [0, 5000])
})

t.test('a wake during a round is not lost, and rounds never overlap', async (t) => {
  const { clock, began, loop } = start(t, () => lasting(100), { everyMs: 3000 })
  await clock.pass(50)
  loop.wake()
  await clock.pass(3200)
  t.same(began, [0, 100, 3200])
})

t.test('wake leaves a back-off alone, and runNow cuts it short', async (t) => {
  const { clock, began, loop } = start(t, () => lasting(10).then(fail))
  await clock.pass(5)
  loop.wake()
  await clock.pass(500)
  loop.wake()
  await clock.pass(510)
  t.same(began, [0, 1010])

  let endedAt
  void loop.runNow().then(() => (endedAt = clock.elapsedMs))
  await clock.pass(100)
  t.same(began, [0, 1010, 1020])
  t.equal(endedAt, 1030, 'it waits for a round that began after it')
})

t.test('stop aborts the round, waits for it, releases waiters and runs no more', async (t) => {
  const round = (_, signal) =>
    new Promise((resolve) => signal.addEventListener('abort', resolve))
      .then(() => lasting(40))
      .then(fail)
  const onError = () => t.fail('being stopped is no failure')
  const { clock, began, loop, stopped } = start(t, round, { onError })
  await clock.pass(10)
  const waits = [loop.runNow(), loop.nextRound(), loop.stop(), stopped]
  const times = waits.map((wait) => wait.then(() => clock.elapsedMs))
  await clock.pass(60_000)
  t.same(await Promise.all(times), [50, 50, 50, 50])
  await loop.runNow()
  t.same([began, clock.pending()], [[0], 0])
})

t.test('a loop that another restarts ends with its first failure', async (t) => {
  const clock = fakeClock(t)
  let rounds = 0
  const loop = new Loop({ run: () => (++rounds === 3 ? fail() : 100) })
  const ended = t.rejects(loop.startUntilFailure(), { message: 'No.' })
  await clock.pass(60_000)
  await ended
  t.equal(rounds, 3)
})

t.test('work that should last is restarted, and sooner once it has lasted', async (t) => {
  const clock = fakeClock(t)
  const began = []
  const work = () => lasting(began.push(clock.elapsedMs) === 11 ? 15_000 : 0)
  const until = new AbortController()
  const running = keepRunning(work, { signal: until.signal, backOff: SECONDS })
  await clock.pass(93_000)
  t.same(gaps(began), [1000, 2000, 4000, 8000, ...Array(6).fill(10_000), 16_000, 2000])
  until.abort()
  await clock.pass(0)
  await running
  t.equal(clock.pending(), 0)
})
