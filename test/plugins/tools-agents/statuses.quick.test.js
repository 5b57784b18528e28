import fc from 'fast-check'
import t from 'tap'
import { foldRepeats } from '#plugins/tools-agents/roster/fold.js'
import { stateOf, toStatus } from '#plugins/tools-agents/roster/statuses.js'

const ago = (ms) => new Date(Date.now() - ms).toISOString()
const bot = { id: 'b', standing: true }
const questionIn = (text, agent = bot) =>
  toStatus(agent, { messages: [{ role: 'assistant', text }] }).question?.text

t.test('each state needs its evidence', async (t) => {
  const states = [
    [undefined, 'unknown'],
    [{ running: true }, 'unknown'],
    [{ turn: 'open', lastActiveAt: ago(1000) }, 'working'],
    [{ turn: 'open', lastActiveAt: ago(600_000), running: true }, 'unknown'],
    [{ turn: 'open', lastActiveAt: ago(1000), running: false }, 'ended'],
    [{ turn: 'closed' }, 'idle'],
  ]
  for (const [status, state] of states) t.equal(stateOf(status), state, JSON.stringify(status))
  t.equal(stateOf({ turn: 'closed' }, { state: 'unknown' }), 'unknown', 'a pane comes first')
})

t.test('only a Bot’s delivered message that ends in a question mark is a question', async (t) => {
  for (const text of ['Pay?', '**Pay?**', '支払いますか？', '(Pay?) ❤️'])
    t.equal(questionIn(text), text)
  for (const text of ['Why? Because.', 'See /a?b=1', '[not delivered] Pay?'])
    t.notOk(questionIn(text), text)
  t.notOk(questionIn('Pay?', { id: 'a session' }))
})

t.test(
  'a question from a fast clock dates from when it was seen, and keeps that date',
  async (t) => {
    const recent = { messages: [{ role: 'assistant', text: 'Pay?', time: ago(-3_600_000) }] }
    const first = toStatus(bot, recent)
    t.ok(first.question.time <= ago(0))
    first.question.time = ago(5000)
    t.same(toStatus(bot, recent, first).question, first.question)
  },
)

const pageOf = (events) => ({ items: events.map((item, at) => ({ item, cursor: String(at) })) })

t.test(
  'a call that keeps failing folds with its failures, and apart from its success',
  async (t) => {
    const call = { type: 'tool_call', summary: 'Bash make' }
    const failed = (n) => [call, { type: 'tool_error', summary: `exit 2 after ${n} s` }]
    const { items } = foldRepeats(pageOf([...[1, 2, 3].flatMap(failed), call]), 20)
    t.match(items, {
      length: 2,
      0: { item: { type: 'tool_error', summary: 'Bash make → exit 2 after 3 s', count: 3 } },
      1: { item: call },
    })
  },
)

t.test('paging through folded events gives each exactly once', async (t) => {
  const holds = (summaries, limit) => {
    const events = summaries.map((summary) => ({ type: 'shell_command', summary }))
    const unfolded = []
    for (let end = events.length; end > 0;) {
      const { items, nextCursor } = foldRepeats(pageOf(events.slice(0, end)), limit)
      unfolded.unshift(...items.flatMap(({ item }) => Array(item.count ?? 1).fill(item.summary)))
      end = Number(nextCursor ?? 0)
    }
    return unfolded.join() === summaries.join()
  }
  const property = fc.property(
    fc.array(fc.constantFrom('a', 'b'), { maxLength: 40, size: 'max' }),
    fc.integer({ min: 1, max: 5 }),
    holds,
  )
  t.doesNotThrow(() => fc.assert(property, { seed: 15, numRuns: 300 }))
})
