import fc from 'fast-check'
import t from 'tap'
import { foldRepeats } from '#plugins/tools-agents/reading/fold.js'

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
