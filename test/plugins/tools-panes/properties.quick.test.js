import fc from 'fast-check'
import t from 'tap'
import { digestLines, newsSince, transcript } from '#plugins/tools-panes/typing/news.js'
import { squeeze } from '#plugins/tools-panes/screen/text.js'
import { compose } from '#plugins/tools-panes/typing/text.js'
import { waitForAny, waitForPane } from '#plugins/tools-panes/tools/wait.js'
import { formatId, parseId } from '#plugins/tools-panes/ids.js'
import { LineNumbers } from '#plugins/tools-panes/tools/line-numbers.js'
import { parseRows } from '#plugins/tools-panes/screen/rows.js'

const holds = (name, ...property) =>
  t.test(name, async (t) => {
    t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 8, numRuns: 200 }))
  })
const anyText = fc.string({
  unit: fc.oneof(
    fc.string({ unit: 'binary-ascii', minLength: 1, maxLength: 1 }),
    fc.constantFrom('é', '😀', '\x9b', '('),
  ),
})
const words = fc.array(fc.stringMatching(/^[a-z]{1,9}$/), {
  minLength: 1,
  maxLength: 200,
  size: 'max',
})
const CALLER = { id: 'gw_536d5ac7', account: 'ann' }

holds(
  'an id gives back what it was made from',
  fc.stringMatching(/^[\w:-]+$/),
  fc.nat(),
  (computer, n) => {
    const id = formatId({ computer, server: 'abc1', target: `%${n}` })
    const parsed = parseId(id, 'pane')
    return parsed.computer === computer && parsed.target === `%${n}` && !parseId(id, 'tab')
  },
)

holds(
  'styles never change the text of a row',
  fc.array(fc.tuple(fc.array(fc.nat(60)), fc.stringMatching(/^[a-z\n]*$/))),
  (runs) => {
    const rows = parseRows(runs.map(([codes, text]) => `\x1b[${codes.join(';')}m${text}`).join(''))
    const isAligned = rows.every(({ text, solid }) => text.length === solid.length)
    return (
      isAligned && rows.map(({ text }) => text).join('\n') === runs.map(([, text]) => text).join('')
    )
  },
)

holds(
  'whatever the name and message, the verified id comes first, and no key is in it',
  anyText,
  anyText,
  (client, message) => {
    const text = compose(`${message}x`, { ...CALLER, client }, true)
    return /^Message from [^(\n]*\(gw_536d5ac7\): /.test(text) && !/[^\P{Cc}\n\t]/u.test(text)
  },
)

holds(
  'however a message is wrapped and scrolled, its echo is no answer',
  words,
  fc.integer({ min: 20, max: 100 }),
  fc.nat(20),
  (message, width, scrolled) => {
    const text = compose(message.join(' '), CALLER, true)
    const echo = `> ${text}`.match(new RegExp(`.{1,${width}}`, 'g'))
    const lines = ['● Earlier', ...echo].slice(scrolled)
    const receipt = { letters: squeeze(text), linesBefore: digestLines(['● Earlier']) }
    const answers = (shown) => newsSince(receipt, shown).answer.join()
    return answers(lines) === '' && answers([...lines, '● 42!?X']) === '● 42!?X'
  },
)

holds('a title in the composer’s frame is no answer, and hides none', words, (title) => {
  const text = compose('Go on', CALLER, true)
  const frame = `──── ${compose(title.join(' '), CALLER, true)} (Branch) ─`
  const receipt = { letters: squeeze(text), linesBefore: digestLines(['● Earlier']) }
  const answers = (...said) => {
    const lines = ['● Earlier', `❯ ${text}`, ...said, frame, '❯', '────']
    const composer = { start: lines.indexOf('❯') }
    return newsSince(
      receipt,
      transcript({ reading: { composer }, rows: lines, lines }),
    ).answer.join()
  }
  return answers() === '' && answers('● 42!?X') === '● 42!?X'
})

holds('a line keeps its number as history is dropped', fc.array(fc.nat(60)), (batches) => {
  const numbers = new LineNumbers()
  let printed = 40
  return batches.every((batch) => {
    printed += batch
    const first = Math.max(1, printed - 99)
    const lines = Array.from({ length: printed - first + 1 }, (_, n) => `line ${first + n}`)
    return numbers.first('pane', lines, { screenLines: 10, liveLines: 0 }) === first
  })
})

t.test('a client with no name is known by its account', async (t) => {
  t.equal(compose('\ufeffa\r\nb\r\n', CALLER, true), 'Message from ann (gw_536d5ac7): a\nb')
})

t.test('a long wait is given the time that it asks for', async (t) => {
  for (const tool of [waitForPane(), waitForAny()])
    t.ok(tool.deadlineMs({ timeoutMs: 600_000 }) > 600_000)
})
