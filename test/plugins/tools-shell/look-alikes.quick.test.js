import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import fc from 'fast-check'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { describeLookAlike, findLookAlike, fold } from '#plugins/tools-shell/look-alikes.js'

const gateway = await startGateway(t)
const { call, fail } = gateway
const at = (name) => join(gateway.home, name)

function put(name, content = 'hello') {
  fs.mkdirSync(dirname(at(name)), { recursive: true })
  fs.writeFileSync(at(name), content)
  return name
}
const miss = (content, oldText) =>
  fail('edit_file', { path: put('menu.txt', content), edits: [{ oldText, newText: '!' }] })

/** Each text, and the code points that set it apart from the other. */
const PAIRS = [
  ['9.15\u202FAM', '9.15 AM', 'U+202F', 'U+0020'],
  ['cafe\u0301', 'caf\u00E9', 'U+0065 U+0301', 'U+00E9'],
  ['it\u2019s', "it's", 'U+2019', 'U+0027'],
  ['a \u2013 b', 'a - b', 'U+2013', 'U+002D'],
  ['so\u2026 on', 'so... on', 'U+2026', 'U+002E U+002E U+002E'],
  ['p\u0430y', 'pay', 'U+0430', 'U+0061'],
].flatMap(([one, other, ones, others]) => [
  [one, other, `${ones} in place of ${others}`],
  [other, one, `${others} in place of ${ones}`],
])
PAIRS.push(['a\u200Bb', 'ab', 'an extra U+200B'], ['ab', 'a\u200Bb', 'no U+200B'])

t.test('a missing path, or text, is told from its look-alike in both directions', async (t) => {
  for (const [index, [real, given, difference]] of PAIRS.entries()) {
    const path = at(put(`${index}/${real}`))
    const error = await fail('read_file', { path: `${index}/${given}` })
    t.match(error, /^NOT_FOUND/)
    t.match(error, `look-alike, ${path}. It has ${difference}.`)
    t.equal(JSON.parse(/In JSON it is (".*")/.exec(error)[1]), path)
    t.match(await miss(`one\n(${real})\n`, given), `look-alike at line 2. It has ${difference}.`)
  }
})

t.test('every file tool names one, in any part of the path, and makes no twin', async (t) => {
  put('At 9\u202FAM/cafe\u0301/menu')
  const folder = 'At 9 AM/caf\u00E9'
  const path = `${folder}/menu`
  for (const [tool, input] of [
    ['read_file', { path }],
    ['read_file', { path, startLine: 2 }],
    ['list_dir', { path: folder }],
    ['search_files', { path: folder }],
    ['edit_file', { path, edits: [{ oldText: 'h', newText: 'j' }] }],
    ['write_file', { path, content: '', ifExists: 'append' }],
    ['write_file', { path: `${folder}/new`, content: '' }],
    ['share_file', { path }],
    ['request_file', { path: folder }],
    ['copy_file', { from: path, to: 'copy' }],
    ['copy_file', { from: put('plain'), to: `${folder}/` }],
  ])
    t.match(await fail(tool, input), /^NOT_FOUND.*U\+202F.*, and U\+0065 U\+0301/, tool)
  t.notOk(fs.existsSync(at('At 9 AM')))

  put(path, 'its own')
  await call('write_file', { path, content: '!', ifExists: 'append' })
  t.has(await call('read_file', { path }), { content: 'its own!' }, 'twins that exist are apart')
})

t.test('what merely differs is no look-alike, and a closed folder gives none', async (t) => {
  put('other/caf\u00E9')
  put('.aws/caf\u00E9')
  for (const path of ['other/cafe', 'other/Caf\u00E9', '.aws/cafe\u0301'])
    t.notMatch(await fail('read_file', { path }), 'look-alike')
  t.notMatch(await miss('caf\u00E9', 'cafe'), 'look-alike')
  t.notMatch(await miss('\u00E9\nb', '\u00E9\r\nb'), 'look-alike')
})

t.test('it is found across CRLF, and far into a large file', async (t) => {
  const far = `${'été\r\n'.repeat(900_000)}total:\u00A012\r\nend\r\n`
  t.match(await miss(far, 'total: 12\nend'), 'line 900001. It has U+00A0 in place of U+0020.')
})

t.test('wherever a look-alike lies, it is found and a difference is named', async (t) => {
  const noise = fc.string({ unit: fc.constantFrom(...'a é\n\r😀ﬃ한\u200B\u00A0') })
  const pairs = fc.array(fc.constantFrom(...PAIRS), { minLength: 1, maxLength: 4 })
  const property = fc.property(noise, pairs, noise, (before, chosen, after) => {
    const [real, given] = [0, 1].map((side) => `<${chosen.map((pair) => pair[side]).join('')}>`)
    const { index, found } = findLookAlike(before + real + after, given)
    const isNamed = describeLookAlike(real, given).includes(chosen[0][2])
    return index <= before.length && found.endsWith(real) && fold(found) === fold(real) && isNamed
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }))
})
