import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { scratchFolder } from '#fixtures/processes.js'
import { fitAnswer } from '#plugins/tools-imagine/long-answers.js'
import { answerOf } from '#plugins/tools-imagine/outcome.js'

const LONG = 'word '.repeat(6000)

t.test('saved answers are private, and do not pile up', async (t) => {
  const folder = join(scratchFolder(t), 'answers')
  const { path } = fitAnswer(LONG, folder).cut
  t.equal(statSync(folder).mode & 0o777, 0o700)
  t.equal(statSync(path).mode & 0o777, 0o600)

  for (let n = 100; n < 350; n++) writeFileSync(join(folder, `1000000000${n}-a.md`), '')
  writeFileSync(join(folder, '0-notes.txt'), '')
  const newest = fitAnswer(LONG, folder).cut.path
  t.equal(readdirSync(folder).filter((name) => name.endsWith('.md')).length, 200)
  for (const kept of [path, newest]) t.ok(readFileSync(kept, 'utf8') === LONG)
  t.ok(existsSync(join(folder, '0-notes.txt')), 'a file of the owner’s is left alone')
})

t.test('a long answer that cannot be saved is still an answer, and says so', async (t) => {
  const file = join(scratchFolder(t), 'not-a-folder')
  writeFileSync(file, '')
  const answer = answerOf({ ...fitAnswer(LONG, file), stopReason: 'end_turn' }, {})
  t.match(answer, /^word word .*… \[\d+ more characters: they could not be saved/)
})
