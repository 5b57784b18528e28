import fc from 'fast-check'
import t from 'tap'
import { imageRequest, questionRequest } from '#plugins/tools-imagine/requests.js'
import { progressLine, Stream } from '#plugins/tools-imagine/stream.js'
import { answerOf } from '#plugins/tools-imagine/outcome.js'

const check = (t, ...property) =>
  t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 6, numRuns: 300 }))

function follow(events, request = {}) {
  const stream = new Stream(request)
  const notes = events.flatMap((event) => stream.read(JSON.stringify(event)) ?? [])
  return { notes, ...stream.findings }
}
const text = (data) => ({ type: 'text', data })
const usage = { type: 'usage' }

t.test("the answer is the last round's text, however it is split", async (t) => {
  const rounds = fc.array(fc.array(fc.string()), { minLength: 1 })
  check(t, rounds, (deltas) => {
    const events = deltas.flatMap((round) => [...round.map(text), { type: 'new' }, usage])
    return follow(events).answer === deltas.at(-1).join('')
  })
})

t.test('no line breaks the reader, and a note is one short line', async (t) => {
  const value = fc.oneof(fc.jsonValue(), fc.string({ unit: 'binary', size: 'large' }))
  const event = fc.record({
    type: fc.constantFrom('available_commands', 'text', 'tool_call', 'tool_call_update', 'end'),
    toolCallId: fc.constant('c'),
    status: fc.constantFrom('completed', 'failed', null),
    rawInput: fc.oneof(value, fc.record({ description: value })),
    ...{ tools: value, data: value, toolName: value, rawOutput: value, content: value },
  })
  check(t, fc.array(fc.oneof(fc.string(), fc.json(), event.map(JSON.stringify))), (lines) => {
    const stream = new Stream({ tools: [], maker: 'image_gen' })
    return lines.every((line) => /^\P{Cc}{0,121}$/u.test(stream.read(line) ?? ''))
  })
})

t.test('a run of deltas makes one note, and a line gives the time elapsed', async (t) => {
  const thought = { type: 'thought', data: 'Hm' }
  t.same(follow([thought, thought, text('a'), text('b')]).notes, ['Thinking', 'Writing'])
  t.equal(progressLine('Thinking', 125_900), '[2:05] Thinking')
})

t.test('a run with no proper end has no answer', async (t) => {
  const judge = (findings) => () =>
    answerOf({ answer: 'Half of', ...findings }, { program: 'grok' })
  t.throws(judge({}), { code: 'GROK_FAILED', message: /without a word/ })
  t.throws(judge({ stopReason: 'cancelled' }), { code: 'GROK_FAILED', message: /not approved/ })
})

t.test('any prompt can be read back from its request, and mentions no file', async (t) => {
  const prompts = fc.string({ unit: fc.constantFrom(...'@@\\" \n/aé_😀u') })
  check(t, prompts, (prompt) => {
    const asked = questionRequest({ prompt, allowChanges: false }).prompt
    const drawn = imageRequest({ prompt, images: [] }).prompt
    const said = asked.startsWith('Message: ') ? asked.slice(9) : JSON.parse(/".*/s.exec(asked)[0])
    const shown = JSON.parse(/\{.*/s.exec(drawn)[0]).prompt
    return said === prompt && shown === prompt && !/\W@/.test(asked + drawn)
  })
})
