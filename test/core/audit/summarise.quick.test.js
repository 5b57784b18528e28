import t from 'tap'
import { AuditLog } from '#core/audit/log.js'
import { summarise } from '#core/audit/summarise.js'
import { Masker } from '#core/masking/masker.js'
import { Store } from '#core/store/store.js'
import { KEYS, pieceOf } from '#fixtures/keys.js'
import { scratchFolder } from '#fixtures/processes.js'

const kept = (input, whole = true) => JSON.parse(summarise(input, new Masker(), whole))

t.test('an argument is whole up to the limit, however long the others are', async (t) => {
  const command = 'true\n'.repeat(40_000)
  const summary = kept({ stdin: `${command}!`, argv: Array(1_000_000).fill('a'), command })
  t.equal(summary.command, command)
  t.match(summary.stdin.slice(command.length), /^… \[200001 characters, sha256 \w{64}\]$/)
  t.ok(summary.argv.length < 200_200)
})

t.test('the hash of a cut argument is no help in guessing a password in it', async (t) => {
  const cut = (password) => kept({ command: `PASSWORD=${password} ${'x '.repeat(600)}` }, false)
  t.same(cut('hunter2'), cut('hunter3'))
})

t.test('keys are masked in names, and in an input of any form', async (t) => {
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, n) => [n, KEYS.github]))
  for (const input of [{ [KEYS.github]: 1 }, many, { many }, [KEYS.github], KEYS.github])
    t.equal(pieceOf(KEYS.github, kept(input, false)), undefined)
})

t.test('a read that is bounded gives whole entries, and counts the rest', async (t) => {
  const store = new Store(scratchFolder(t))
  const log = new AuditLog(store)
  const entry = { arguments: { task: 'word '.repeat(2000) }, whole: true, outcome: 'ok' }
  for (let count = 0; count < 5; count++) log.record(entry)
  const { entries, omitted } = log.read({ limit: 50, maxChars: 15_000 })
  t.same([entries.map((each) => each.arguments), omitted], [[entry.arguments, entry.arguments], 3])
  store.close()
})
