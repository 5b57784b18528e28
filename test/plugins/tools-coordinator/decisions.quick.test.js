import fc from 'fast-check'
import t from 'tap'
import { MAX_RESULT_CHARS } from '#core/limits.js'
import { Answer, parseFile, stagesByHandle } from '#plugins/tools-coordinator/mailbox.js'
import { findProject } from '#plugins/tools-coordinator/projects.js'
import { pageOf } from '#plugins/tools-coordinator/reply-page.js'
import { chooseOption } from '#plugins/tools-coordinator/runner/permissions.js'
import { nextTurn } from '#plugins/tools-coordinator/runner/turn.js'
import { senderOf } from '#plugins/tools-coordinator/briefing.js'
import { coordinatorTools } from '#plugins/tools-coordinator/tools.js'

const anyText = fc.string({ unit: 'binary', maxLength: 40 })
const holds = (t, property, numRuns = 200) =>
  t.doesNotThrow(() => fc.assert(property, { seed: 8, numRuns }))

t.test('a sender is one line whose only brackets hold the verified id', async (t) => {
  const isPlain = (client) =>
    /^[^()[\]\r\n]+ \(gw_1\)$/.test(senderOf({ client, account: 'ann', id: 'gw_1' }))
  const names = fc.oneof(anyText, fc.string({ unit: fc.constantFrom(...'()[]\n a') }))
  holds(t, fc.property(names, isPlain))
  t.equal(senderOf({ client: undefined, account: 'ann', id: 'gw_1' }), 'ann (gw_1)')
})

t.test('the pages of any reply fit a result, split no character, and add up to it', async (t) => {
  const addsUp = (piece) => {
    const reply = piece.repeat(3000)
    let whole = ''
    for (let offset = 0; offset !== undefined;) {
      const page = pageOf({ status: 'failed', error: 'e'.repeat(3000), reply }, offset)
      if (JSON.stringify(page).length > MAX_RESULT_CHARS || !page.reply.isWellFormed()) return false
      whole += page.reply
      offset = page.nextOffset
    }
    return whole === reply
  }
  holds(t, fc.property(anyText, addsUp), 20)
})

t.test(
  'a damaged file is never taken for an answer, and a newer field is let through',
  async (t) => {
    const json = JSON.stringify({ status: 'done', reply: 'Hi', addedLater: 1 })
    t.has(parseFile(Answer, json), { status: 'done', reply: 'Hi' })
    const torn = fc.nat(json.length - 1).map((length) => json.slice(0, length))
    const isRefused = (text) => parseFile(Answer, text) === undefined
    holds(t, fc.property(fc.oneof(torn, anyText, fc.json()), isRefused))
  },
)

t.test('only a message’s own files count as its stages', async (t) => {
  const names = ['a.letter', 'a.taken', 'settings.json', '.runner.tmp', 'b.letter.swp']
  t.same(stagesByHandle(names), new Map([['a', new Set(['letter', 'taken'])]]))
})

t.test('a long queue is spread over turns, and a long message still goes', async (t) => {
  const letters = (...texts) => texts.map((text) => ({ text }))
  t.equal(nextTurn(letters(...Array(3).fill('x'.repeat(30_000)))).length, 2)
  t.equal(nextTurn(letters('测'.repeat(50_000), 'short')).length, 1)
})

t.test('the longest wait ends well before the call’s deadline', async (t) => {
  const ask = coordinatorTools().find(({ name }) => name === 'ask_coordinator')
  t.ok(ask.deadlineMs({ timeoutMs: 300_000 }) > 310_000)
})

t.test('deny never picks an option that allows', async (t) => {
  t.equal(chooseOption([{ kind: 'allow_once' }, { kind: 'allow_always' }], 'deny'), undefined)
})

t.test(
  'all means the whole computer even if a tab has that title, and exact case wins',
  async (t) => {
    const tabs = ['all', 'Shop', 'shop'].map((title) => ({
      tabId: `#${title}`,
      title,
      folder: '/x',
    }))
    const found = (wanted) => findProject(wanted, tabs, '/home/ann').project
    t.same(['all', '#all', 'Shop', 'shop'].map(found), ['all', '#all', '#Shop', '#shop'])
    t.throws(() => found('SHOP'), /fits 2 tabs/)
  },
)
