import Database from 'better-sqlite3'
import t from 'tap'
import { OtherHomes } from '#agents/registry/other-homes.js'

t.test('a script that gives each run a home does not push out an account in use', async (t) => {
  const db = new Database(':memory:')
  const homes = new OtherHomes({ migrate: (_, steps) => db.exec(steps.join(';')) })
  const see = (dir, computer = 'bots') => homes.see({ computer, source: 'codex', dir })
  see('/spare', 'laptop')
  for (let run = 0; run < 50; run++) {
    t.equal(see('/work'), run === 0)
    see(`/runs/${run}`)
  }
  const stored = new OtherHomes({ migrate: () => db })
  t.equal(stored.of('codex', 'bots').length, 20)
  t.ok(stored.of('codex', 'bots').includes('/work'))
  t.strictSame(stored.of('codex', 'laptop'), ['/spare'])
})
