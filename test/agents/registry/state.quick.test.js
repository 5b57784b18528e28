import t from 'tap'
import { derive } from '#agents/registry/state/derive.js'
import { seeLog } from '#agents/registry/state/log.js'

const NOW = Date.parse('2027-01-01T12:00:00Z')
const ago = (ms) => new Date(NOW - ms).toISOString()
const bot = { source: 'grok-bot', id: 'b', listed: { id: 'b', standing: true } }
const said = (text, time) => ({ messages: [{ role: 'assistant', text, time }] })
const questionIn = (text, record = bot) => seeLog(record, said(text), NOW).log.question?.text

t.test('each state needs its evidence', async (t) => {
  const open = (ms) => ({ messages: [], turn: 'open', lastActiveAt: ago(ms) })
  const closed = { messages: [], turn: 'closed' }
  const shows = (state, forMs = 0) => ({ terminal: { state }, pane: { enteredAt: NOW - forMs } })
  const states = [
    [{}, 'unknown'],
    [{ running: true }, 'unknown'],
    [{ log: open(1000) }, 'working'],
    [{ log: open(600_000), running: true }, 'unknown'],
    [{ log: open(1000), running: false }, 'ended'],
    [{ log: closed }, 'idle'],
    [{ log: closed, lostAt: NOW }, 'unknown'],
    [{ log: closed, ...shows('working') }, 'working'],
    [{ log: open(1000), ...shows('blocked') }, 'blocked'],
    // A screen that says nothing overrides nothing.
    [{ log: open(1000), ...shows('unknown') }, 'working'],
    [{ log: closed, ...shows('unknown') }, 'idle'],
    // Work since the screen came to rest beats it. A turn that was interrupted does not.
    [{ log: open(1000), ...shows('idle', 5000) }, 'working'],
    [{ log: open(5000), ...shows('idle', 1000) }, 'idle'],
  ]
  for (const [seen, state] of states)
    t.equal(derive({ source: 'codex', id: 's', ...seen }, NOW).state, state, JSON.stringify(seen))
})

t.test('only a Bot’s delivered message that ends in a question mark is a question', async (t) => {
  for (const text of ['Pay?', '**Pay?**', '支払いますか？', '(Pay?) ❤️'])
    t.equal(questionIn(text), text)
  for (const text of ['Why? Because.', 'See /a?b=1']) t.notOk(questionIn(text), text)
  for (const flag of ['undelivered', 'cut']) {
    const messages = [{ role: 'assistant', text: 'Pay?', [flag]: true }]
    t.notOk(seeLog(bot, { messages }, NOW).log.question, flag)
  }
  t.notOk(questionIn('Pay?', { ...bot, listed: { id: 'a session' } }))
})

t.test('a question from a fast clock dates from when it was first seen', async (t) => {
  const recent = said('Pay?', ago(-3_600_000))
  const first = seeLog(bot, recent, NOW)
  t.equal(first.log.question.time, ago(0))
  t.same(seeLog(first, recent, NOW + 5000).log.question, first.log.question)
})
