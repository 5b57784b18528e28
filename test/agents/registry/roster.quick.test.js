// What becomes of an agent's ids and of its failure as programs come and go.
import t from 'tap'
import { find } from '#agents/registry/find.js'
import { finishedEvent } from '#agents/registry/needs.js'
import { derive } from '#agents/registry/state/derive.js'
import { Roster } from '#agents/registry/state/roster.js'

const NOW = Date.parse('2027-01-01T12:00:00Z')
const KIND = 'claude-code'
const iso = (ms) => new Date(NOW + ms).toISOString()
const mask = (text) => text

/** A computer with the sessions `a` and `b`. */
function computer(listed = {}) {
  const events = []
  const roster = new Roster([], (before, after) =>
    events.push(before && after && finishedEvent('box', before, after, mask)),
  )
  roster.seeList(
    KIND,
    ['a', 'b'].map((id) => ({ id, ...listed })),
    NOW,
  )
  const search = {
    exact: true,
    mask,
    candidates: () => roster.all().map((record) => ({ record, computer: { name: 'box' } })),
    refresh: async () => [],
    describe: async () => ({ described: [], errors: [] }),
  }
  return {
    roster,
    events: () => events.filter(Boolean),
    show(paneId, sessionId, more) {
      const shown = { paneId, sessionId, program: 'claude', run: '1', state: 'idle', at: NOW }
      roster.seeTerminal('panes', KIND, { ...shown, ...more }, { now: more?.at ?? NOW, nonce: '' })
    },
    log(more) {
      const messages = [{ role: 'assistant', text: 'Done.' }]
      roster.seeLog(KIND, 'a', { messages, lastActiveAt: iso(0), ...more }, NOW)
    },
    runs: (running, recent) => roster.seeRunning(KIND, 'a', running, recent),
    idOf: async (typed, wantsPane, more) =>
      (await find(typed, { ...search, wantsPane, ...more })).record.id,
    hasFailed: () => derive(roster.get(KIND, 'a'), NOW).causes.length > 0,
  }
}

t.test('an id that a program has left behind leads to that program, and to no other', async (t) => {
  const endings = {
    'another program resumes the new session'({ roster, show }) {
      roster.closePane('p1')
      show('p2', 'b')
    },
    'the old session has since been open in another pane'({ roster, show }) {
      show('p2', 'a')
      roster.closePane('p2')
    },
    'the old session is resumed outside the panes'({ runs }) {
      runs(false)
      runs(true)
    },
  }
  for (const [what, happen] of Object.entries(endings)) {
    const box = computer()
    box.show('p1', 'a')
    box.show('p1', 'b')
    t.same([await box.idOf('a', true), await box.idOf('a', false)], ['b', 'a'])
    happen(box)
    t.equal(await box.idOf('a', true), 'a', what)
  }
})

t.test('a whole title that is not read yet beats the start of a known one', async (t) => {
  const { roster, idOf } = computer()
  const entitle = (id, name) => roster.seeDescription(KIND, { id }, { id, name })
  entitle('b', 'Fix login page')
  const loosely = { exact: false, describe: async () => entitle('a', 'Fix login') }
  t.equal(await idOf('Fix login', false, loosely), 'a')
  t.equal(await idOf('Fix login p', false, loosely), 'b')
})

t.test('once titles are read, a start lists no logs, though a session has no title', async (t) => {
  const { roster, idOf } = computer()
  roster.seeDescription(KIND, { id: 'a' }, { id: 'a' })
  roster.seeDescription(KIND, { id: 'b' }, { id: 'b', name: 'Fix login' })
  const refresh = t.captureFn(async () => [])
  t.equal(await idOf('Fix', false, { exact: false, refresh }), 'b')
  t.equal(refresh.calls.length, 0)
})

t.test('a paneId means the last agent that was in that pane', async (t) => {
  const { roster, show, idOf } = computer()
  show('p1', 'a')
  show('p1', 'b', { run: '2' })
  roster.closePane('p1')
  t.equal(await idOf('p1'), 'b')
})

t.test(
  'a session keeps its title and ids when a later program only passes through it',
  async (t) => {
    for (const givenName of [undefined, 'Web']) {
      const { roster, show, idOf } = computer()
      const start = (paneId, more) => (show(paneId, undefined, more), roster.inPane(paneId).id)
      const first = start('p1', { givenName: 'Tax' })
      show('p1', 'a', { givenName: 'Tax' })
      roster.closePane('p1')
      const visitor = start('p2', { givenName })
      for (const session of ['a', 'b']) show('p2', session, { givenName })
      for (const name of ['Tax', first, 'p1']) t.equal(await idOf(name, true), 'a', name)
      for (const name of [givenName ?? 'p2', visitor]) t.equal(await idOf(name), 'b', name)
    }
  },
)

t.test('a second pane in a session becomes that agent once the first has left', async (t) => {
  for (const leave of [({ roster }) => roster.closePane('p1'), ({ show }) => show('p1', 'b')]) {
    const box = computer()
    box.show('p1', 'a')
    box.show('p2', 'a')
    const second = box.roster.inPane('p2').id
    leave(box)
    t.same(
      box.roster.all().map(({ id }) => id),
      ['a', 'b'],
    )
    for (const name of ['a', 'p2', second]) t.equal(await box.idOf(name, true), 'a', name)
  }
})

t.test('a run whose session is unknown revives an ended one only if its log grows', async (t) => {
  const { roster, log, runs } = computer()
  const state = () => derive(roster.get(KIND, 'a'), NOW).state
  log({ turn: 'open' })
  runs(false)
  runs(undefined)
  runs(undefined, { lastActiveAt: iso(0) })
  t.equal(state(), 'ended')
  runs(undefined, { lastActiveAt: iso(1000) })
  t.equal(state(), 'working')
})

t.test('a log that is dated by its description, and not by its file, has not grown', async (t) => {
  const { roster, log, runs } = computer({ lastActiveAt: iso(0) })
  roster.seeDescription(KIND, { id: 'a' }, { id: 'a', lastActiveAt: iso(-1000) })
  log({ lastActiveAt: undefined })
  runs(false)
  runs(undefined, { messages: [] })
  t.equal(derive(roster.get(KIND, 'a'), NOW).state, 'ended')
})

const error = { text: 'API Error: 429', time: iso(0) }

t.test(
  'a turn that fails too quickly to be seen is not dated from the rest before it',
  async (t) => {
    const { roster, show } = computer()
    show('p1', 'a', { at: NOW - 25 * 3_600_000 })
    show('p1', 'a', { failure: error.text })
    show('p1', 'a', { failure: error.text, at: NOW + 1000 })
    t.has(derive(roster.get(KIND, 'a'), NOW).causes, [{ kind: 'failure', since: iso(0) }])
  },
)

t.test('a run with nobody at it that fails and exits keeps its need', async (t) => {
  const headless = { isHeadless: true, state: 'unknown' }
  const orders = {
    'its exit is seen after its error'({ log }) {
      log({ error })
    },
    'it was in a pane'({ roster, show, log }) {
      show('p1', 'a', headless)
      log({ error })
      roster.closePane('p1')
    },
    'its pane closes before its log is read'({ roster, show, log, runs }) {
      show('p1', 'a', { ...headless, failure: error.text })
      roster.closePane('p1')
      runs(false)
      log({ error })
    },
  }
  for (const [what, happen] of Object.entries(orders)) {
    const box = computer()
    box.runs('headless')
    box.log()
    happen(box)
    box.runs(false)
    t.ok(box.hasFailed(), what)
  }
})

t.test('a failure that a screen showed first', async (t) => {
  function failedAndLeft() {
    const box = computer()
    box.runs(true)
    box.show('p1', 'a', { failure: error.text })
    box.log({ error })
    box.roster.closePane('p1')
    t.ok(box.hasFailed(), 'stays while its program may only be suspended')
    return box
  }
  const resumed = failedAndLeft()
  resumed.log({ lastActiveAt: iso(60_000), turn: 'open' })
  t.notOk(resumed.hasFailed(), 'is over when the session goes on outside the panes')

  const closed = failedAndLeft()
  closed.runs(undefined)
  t.notOk(closed.hasFailed(), 'is over once closed, though another program’s session is unknown')
})

t.test('an old error that the screen uncovers is no new failure, and a new one is', async (t) => {
  for (const order of ['screen, log', 'log, screen']) {
    const { show, log, hasFailed } = computer()
    const showError = (ms) => show('p1', 'a', { failure: error.text, at: NOW + ms })
    const witnesses = { screen: () => showError(0), log: () => log({ error }) }
    for (const each of order.split(', ')) witnesses[each]()
    for (let round = 1; round <= 10; round++) {
      const at = round * 100_000
      show('p1', 'a', { state: 'working', at: NOW + at })
      log({ lastActiveAt: iso(at), turn: 'open' })
      showError(at + 20_000)
      t.notOk(hasFailed(), `${order}: the prompt was taken back`)
      show('p1', 'a', { state: 'working', at: NOW + at + 40_000 })
      showError(at + 50_000)
      log({ lastActiveAt: iso(at + 50_000), error: { ...error, time: iso(at + 50_000) } })
      t.ok(hasFailed(), `${order}: it failed again`)
    }
  }
})

t.test('a standing agent’s turns are told, unless its terminal tells them', async (t) => {
  for (const [run, count] of [
    [undefined, 1],
    ['1', 0],
  ]) {
    const { show, log, events } = computer({ standing: true })
    show('p1', 'a', { run })
    log({ turn: 'open' })
    log({ turn: 'closed' })
    t.equal(events().length, count)
  }
})
