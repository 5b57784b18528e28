import t from 'tap'
import { expandBraces } from '#helper/files/glob.js'
import { escapeGlob } from '#protocol/files.js'

t.test('braces may nest, and a choice may be empty or hold a slash', async (t) => {
  t.same(expandBraces('~/{a,b/{c,d}}.key{,.bak}'), [
    '~/a.key',
    '~/a.key.bak',
    '~/b/c.key',
    '~/b/c.key.bak',
    '~/b/d.key',
    '~/b/d.key.bak',
  ])
})

t.test('what was escaped stays escaped', async (t) => {
  for (const name of ['{a,b}', 'back\\slash', '\\{a,b}', '*.[x]', '{1..3}']) {
    const folder = escapeGlob(`/${name}`)
    t.same(expandBraces(`${folder}/{x,y}`), [`${folder}/x`, `${folder}/y`], name)
  }
})

t.test('a glob that stands for too many stays whole, and none of it is dropped', async (t) => {
  const glob = `~/${'{a,b}'.repeat(40)}`
  t.same(expandBraces(glob), [glob])
})
