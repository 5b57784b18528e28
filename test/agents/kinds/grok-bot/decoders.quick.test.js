import fc from 'fast-check'
import t from 'tap'
import { Value } from 'typebox/value'
import { heard, said, scratch, used } from '#fixtures/bots.js'
import { decodeAudit } from '#agents/kinds/grok-bot/audit.js'
import { decodeTranscript } from '#agents/kinds/grok-bot/transcript.js'
import { ActivityEvent, Entry } from '#agents/logs/source.js'

const check = (t, ...property) =>
  t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 2, numRuns: 400 }))
const asRecords = (values) => values.map((value, offset) => ({ value, offset, bytes: 1 }))
const fits =
  (schema) =>
  ({ item }) =>
    Value.Check(schema, JSON.parse(JSON.stringify(item)))

/** Lines with the right keys and words, in any wrong arrangement. */
const words = (text) => fc.constantFrom(...text.split(' '))
const { value: nearMiss } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 5 },
    fc.jsonValue({ maxDepth: 1 }),
    words('user assistant tool text tool_use tool_result send_message CallDynamicTool constructor'),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(
      words('role message content type text name input result success timestamp ts toolName'),
      tie('value'),
      { maxKeys: 5 },
    ),
  ),
}))
const oddBlocks = fc
  .record({
    role: words('user assistant tool other'),
    type: words('text thinking tool_use tool_result'),
    name: words('send_message SendToUser CallDynamicTool shell'),
    field: nearMiss,
  })
  .map(({ role, type, name, field }) => {
    return {
      role,
      message: { content: [{ type, name, text: field, input: field, result: field }] },
    }
  })
const oddLines = fc.array(fc.oneof(nearMiss, oddBlocks, fc.constant(undefined)))

t.test('any lines decode to well-formed entries', async (t) => {
  check(t, oddLines, (lines) => decodeTranscript(asRecords(lines)).every(fits(Entry)))
})

t.test('each audit line is one well-formed event, whatever it holds', async (t) => {
  check(t, oddLines, (lines) => {
    const events = decodeAudit(asRecords(lines))
    return events.length === lines.length && events.every(fits(ActivityEvent))
  })
})

t.test(
  'what was said comes out whole and in order, and scratch work is never speech',
  async (t) => {
    const step = fc.record({
      kind: words('heard said exported scratch tool'),
      text: fc.string({ unit: 'grapheme' }).map((text) => `"${text}.`),
      ms: fc.integer({ min: 1, max: 2e12 }),
    })
    const write = ({ kind, text, ms }) =>
      ({
        heard: [heard(`[t3u]\n${text}`)],
        said: said(text, ms),
        exported: used('SendToUser', JSON.stringify({ content: text }), {
          success: { timestamp: ms },
        }),
        scratch: [scratch(text)],
        tool: used('shell', { text }, { success: { timestamp: ms } }),
      })[kind]
    const speech = ({ kind, text, ms }) => {
      if (kind === 'scratch' || kind === 'tool') return []
      if (kind === 'heard') return [['user', text, undefined]]
      return [['assistant', text, new Date(ms).toISOString()]]
    }
    check(t, fc.array(step), (steps) => {
      const spoken = decodeTranscript(asRecords(steps.flatMap(write)))
        .map(({ item }) => [item.role, item.text, item.time])
        .filter(([role]) => role === 'user' || role === 'assistant')
      return JSON.stringify(spoken) === JSON.stringify(steps.flatMap(speech))
    })
  },
)

t.test('an MCP tool that reports an error inside a successful call has failed', async (t) => {
  const result = { success: { isError: true, content: [{ text: 'quota used up' }] } }
  const content = [{ type: 'tool_result', name: 'publish_page', result }]
  const [{ item }] = decodeTranscript([
    { offset: 0, bytes: 1, value: { role: 'tool', message: { content } } },
  ])
  t.match(item.text, /^publish_page failed \(error\): .*quota used up/)
})
