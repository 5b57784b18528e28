// One dialog is one question, whichever of an agent's channel and its screen shows it first.
import fc from 'fast-check'
import { commandCall, writeCall } from 'gangway-mcp/agents/channels'
import t from 'tap'
import { derive } from '#agents/registry/state/derive.js'
import { matchCall } from '#agents/registry/state/match-call.js'
import { ECHO_MS } from '#agents/registry/state/question.js'
import { Roster } from '#agents/registry/state/roster.js'

const KIND = 'codex'
const SEEDED = { seed: 24, numRuns: 300 }

function computer() {
  let now = Date.parse('2027-01-01T12:00:00Z')
  const keys = new Set()
  const agent = () => derive(roster.all().at(-1), now)
  const roster = new Roster(
    [],
    () => {},
    () => now,
  )
  const step = (change) => {
    now += 50
    change()
    for (const { key } of roster.all().flatMap((record) => derive(record, now).causes))
      keys.add(key)
  }
  const report = (sessions, problem) =>
    step(() => roster.seeChannel(KIND, { at: now, version: 1, sessions, problem }))
  return {
    ...{ roster, agent, keys, report },
    pass: (ms) => step(() => (now += ms)),
    /** With a command, it asks about that. */
    says(command, more) {
      const questions = [{ text: 'Run?', options: [{ label: 'Yes' }] }]
      const ask = command && {
        id: command,
        mark: command,
        call: commandCall(command),
        questions,
        ...more,
      }
      report([{ id: 'thread', run: '1', state: 'working', may: ['answer', 'interrupt'], ask }])
    },
    shows(asks) {
      const dialog = asks && {
        asks,
        subject: asks,
        context: '',
        size: '',
        options: [],
        choices: [],
        asksPermission: true,
      }
      const terminal = {
        paneId: 'p1',
        program: KIND,
        run: '1',
        at: now,
        state: asks ? 'blocked' : 'working',
        dialog,
      }
      step(() => roster.seeTerminal('panes', KIND, terminal, { now, nonce: String(now) }))
    },
  }
}

t.test(
  'in any order of reports, one dialog is one agent’s one need, which then closes',
  async (t) => {
    const merges = fc.shuffledSubarray([0, 1, 2, 3], { minLength: 2, maxLength: 2 })
    const property = fc.property(merges, fc.boolean(), (channelAt, isAnswerable) => {
      const box = computer()
      box.says()
      box.shows()
      const channel = [
        () => box.says('ls', !isAnswerable && { unanswerable: 'keyboard' }),
        () => box.says(),
      ]
      const screen = [() => box.shows('$ ls'), () => box.shows()]
      const order = [0, 1, 2, 3].map((at) => (channelAt.includes(at) ? channel : screen).shift())
      // A channel is never so late that the screen has seen a dialog both open and close before it.
      fc.pre(Math.min(...channelAt) < 2)
      for (const step of order) step()
      box.pass(2 * ECHO_MS)
      return box.keys.size === 1 && box.roster.all().length === 1 && box.agent().state === 'working'
    })
    t.doesNotThrow(() => fc.assert(property, SEEDED))
  },
)

t.test(
  'a dialog that only the screen shows is not lost behind one that the channel had',
  async (t) => {
    const box = computer()
    box.shows()
    box.says('ls')
    box.says()
    box.shows('Switch to a cheaper model?')
    t.has(box.agent(), { state: 'working', question: undefined })
    box.pass(ECHO_MS)
    t.has(box.agent(), { state: 'blocked', question: { by: 'screen', request: undefined } })
  },
)

t.test('the channel’s next dialog is not taken for the screen’s last', async (t) => {
  const box = computer()
  box.says('first')
  box.shows('$ first')
  box.says()
  box.says('second')
  t.has(box.agent().question, { by: 'channel', request: { text: 'second' } })
  t.equal(box.keys.size, 2)
})

t.test('when the channel fails, the need stands, and its screen takes over', async (t) => {
  const box = computer()
  box.says('ls')
  for (let failures = 0; failures < 10; failures++) box.report([], 'nonsense')
  t.has(box.agent().question, { unanswerable: 'keyboard' })
  box.says('ls')
  t.has(box.agent().question, { unanswerable: undefined })
  box.shows('$ ls')
  box.report([], 'nonsense')
  t.has(box.agent().question, { by: 'screen', request: { text: 'ls' } })
  t.equal(box.keys.size, 1)
})

t.test('a request is given only if no other call fits the dialog', async (t) => {
  const script = (middle) => commandCall(`set -e\n${middle}\nmake all`)
  const shown = (asks, hidesPart, ...calls) =>
    matchCall({ asks, hidesPart }, calls).call?.request.text
  t.equal(shown('$ tou\nch b', false, commandCall('touch a'), commandCall('touch b')), 'touch b')
  t.equal(shown('$ ls && rm x', false, commandCall('ls'), commandCall('ls && rm x')), undefined)
  t.equal(shown('make all', true, script('one'), script('two')), undefined)
  t.equal(shown('make all', true, script('one'), commandCall('ls')), script('one').request.text)
  const cd = 'cd /home/me/project/app'
  t.equal(
    shown(`Bash\n${cd} && rm -rf data\nProceed?`, false, commandCall(`${cd} && ls`)),
    undefined,
  )
  t.equal(shown('set -e\nrm -rf data and more\nProceed?', true, script('one')), undefined)
  t.equal(shown('Allow rm?', true, commandCall('ls')), undefined)
  t.equal(
    shown('Proceed?', true, commandCall('# Proceed'), commandCall('\n\nrm x\n\n\n')),
    undefined,
  )
  t.match(
    shown('Create b.txt?', true, writeCall('/a.txt', 'a'), writeCall('/b.txt', 'b')),
    /\+b\n$/,
  )
})

t.test('whichever end of a command is in view, no other is given for it', async (t) => {
  const lines = fc.array(fc.stringMatching(/^[ab ]{0,4}$/), { minLength: 1, maxLength: 5 })
  const property = fc.property(
    fc.array(lines, { minLength: 1, maxLength: 3 }),
    fc.boolean(),
    (all, isTop) => {
      const calls = all.map((each) => commandCall(`${each.join('\n')}\n`))
      const { request } =
        matchCall({ asks: all[0].at(isTop ? 0 : -1), hidesPart: true }, calls).call ?? {}
      return request === undefined || request.text === calls[0].request.text
    },
  )
  t.doesNotThrow(() => fc.assert(property, SEEDED))
})
