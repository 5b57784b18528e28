// Which of several sessions a run is in. A wrong answer is worse than none.
import { utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import codex from '#agents/kinds/codex/index.js'
import { Claim } from '#agents/processes/folder-logs.js'
import { shownSession } from '#agents/processes/open-files.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const log = (id, usedAt, madeAt = usedAt) => ({ id, usedAt, madeAt })

t.test('a run that is alone has the one log that was used since it started', async (t) => {
  const claim = new Claim(1000)
  t.equal(claim.update([log('old', 500)], [], 1500), undefined)
  t.equal(claim.update([log('resumed', 2000, 100), log('old', 500)], [], 60_000), 'resumed')
  t.equal(new Claim(1000).update([log('b', 3000), log('a', 2000)], [], 4000), undefined)
  t.equal(new Claim(1000, 'a').update([log('a', 3000), log('a', 2000)], [], 4000), 'a')
})

t.test('a later log is its own only if nobody else can have written it', async (t) => {
  const claim = new Claim(0, 'a')
  t.equal(claim.update([log('a', 1000)], [], 2000), 'a')
  t.equal(claim.update([log('unseen', 9000), log('a', 1000)], [], 17_000), undefined)
  t.equal(claim.update([log('unseen', 9000), log('a', 1000)], [], 18_000), undefined)
  t.equal(claim.update([log('cleared', 18_500), log('unseen', 9000)], [], 19_000), 'cleared')
  t.equal(
    claim.update([log('c', 19_500), log('cleared', 18_500)], [new Claim(0)], 20_000),
    undefined,
  )
  t.equal(claim.update([log('c', 20_500), log('cleared', 18_500)], [], 21_000), undefined)
})

t.test('two runs in one folder never take each other’s logs', async (t) => {
  const [one, two] = [new Claim(0), new Claim(100)]
  t.equal(two.update([log('a', 2000)], [one], 2500), undefined)
  t.equal(one.update([log('a', 2000)], [two], 2500), undefined)

  const [first, second] = [new Claim(0, 'a'), new Claim(5000)]
  t.equal(second.update([log('x', 5500, 3000), log('a', 5200, 1000)], [first], 6000), undefined)
  const logs = [log('b', 7000), log('a', 5200, 1000)]
  t.equal(second.update(logs, [first], 8000), 'b')
  t.equal(first.update(logs, [second], 8000), 'a')
  t.equal(first.update([log('b', 9000), logs[1]], [], 20_000), 'a', 'also once the other has ended')
})

t.test(
  'of the threads that Codex holds, it shows the last opened, and never a sub-agent',
  async (t) => {
    const folder = scratchFolder(t)
    const held = []
    for (const [id, text] of [
      ['left', '{"payload":{}}'],
      ['shown', '{"payload":{}}'],
      ['helper', ''],
      ['helper', '{"payload":{"parent_thread_id":"shown"}}'],
    ]) {
      held.push({ id, path: join(folder, String(held.length)) })
      writeFileSync(held.at(-1).path, text)
      // Files' times are no finer than a tick of the kernel.
      await sleep(20)
    }
    await until(async () => (await shownSession(held, codex.process)) === 'shown')
    t.equal(await shownSession(held, {}), undefined, 'another kind may show any of them')
    utimesSync(held[0].path, new Date(), new Date())
    t.equal(await shownSession(held, codex.process), undefined, 'it may have gone back')
  },
)
