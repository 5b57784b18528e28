import fc from 'fast-check'
import t from 'tap'
import { parseDisplayMap } from '#agents/kinds/grok-bot/desktops.js'
import { boxOnScreen, imageSize, pointOnScreen } from '#plugins/tools-desktop/geometry.js'
import { batches } from '#plugins/tools-desktop/keyboard/batches.js'
import { chordsOfKeys, chordsOfText } from '#plugins/tools-desktop/keyboard/chords.js'
import { DisplayLock } from '#plugins/tools-desktop/display-lock.js'

const holds = (name, ...property) =>
  t.test(name, async (t) =>
    t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 5, numRuns: 500 })),
  )
const side = fc.integer({ min: 1, max: 16_384 })
const screens = fc.record({ width: side, height: side })

holds('no screen gives an image that Claude’s API would rescale', screens, (screen) => {
  const { width, height } = imageSize(screen)
  return Math.max(width, height) <= 1568 && Math.ceil(width / 28) * Math.ceil(height / 28) <= 1568
})

holds('the whole image is the whole screen, and its last pixel is on it', screens, (screen) => {
  const image = imageSize(screen)
  const last = pointOnScreen({ x: image.width - 0.1, y: image.height - 0.1 }, screen)
  const { width, height } = boxOnScreen({ x: 0, y: 0, ...image }, screen)
  return last.x < width && last.y < height && width === screen.width && height === screen.height
})

const pieces = fc.constantFrom(
  'ctrl',
  '+',
  ' ',
  'a',
  'Enter',
  'exec',
  '\n',
  '$1',
  '-',
  'constructor',
)
holds('any keys become keysyms or a refusal', fc.string({ unit: pieces }), (keys) => {
  try {
    return chordsOfKeys(keys).flat().every(Number.isInteger)
  } catch (error) {
    return error.code === 'INVALID_ARGUMENTS'
  }
})

holds(
  'batches keep the text whole, and none needs more keys than are spare',
  fc.string({ unit: 'grapheme', size: 'large' }),
  fc.integer({ min: 1, max: 20 }),
  (text, spare) => {
    const chords = chordsOfText(text)
    const runs = batches(chords, new Set([0x61]), spare)
    const isCovered = ({ chords, missing }) =>
      missing.size <= spare && chords.flat().every((key) => key === 0x61 || missing.has(key))
    return String(runs.flatMap((run) => run.chords)) === String(chords) && runs.every(isCovered)
  },
)

holds('only display numbers come out of a map', fc.jsonValue(), (value) => {
  const displays = parseDisplayMap(JSON.stringify({ assignments: { value }, tokens: value }))
  return [...displays.values()].every((name) => /^:\d+$/.test(name))
})

t.test('keys are read as people write them', async (t) => {
  for (const keys of ['Ctrl+L', 'CONTROL+l', ' ctrl + l\n', 'Control_L+l']) {
    t.same(chordsOfKeys(keys), [[0xffe3, 0x6c]], keys)
  }
  t.same(chordsOfKeys('+ - _'), [[0x2b], [0x2d], [0x5f]])
  t.throws(() => chordsOfKeys('a+b'), /only ctrl, shift, alt or super/)
  t.throws(() => chordsOfKeys('  '), /names no key/)
})

t.test('an action that is cancelled in the queue never runs, and lets none jump it', async (t) => {
  const [lock, order] = [new DisplayLock(), []]
  const display = { computer: { name: 'bots' }, name: ':3' }
  const [stay, leave] = [new AbortController(), new AbortController()]
  let finish
  const held = new Promise((resolve) => (finish = resolve))
  const first = lock.run(display, stay.signal, () => held.then(() => order.push('first')))
  const second = lock.run(display, leave.signal, async () => order.push('second'))
  const third = lock.run(display, stay.signal, async () => order.push('third'))
  leave.abort()
  await t.rejects(second, { code: 'CANCELLED' })
  await lock.run({ ...display, name: ':4' }, stay.signal, async () => order.push('elsewhere'))
  finish()
  await Promise.all([first, third])
  t.same(order, ['elsewhere', 'first', 'third'])
})
