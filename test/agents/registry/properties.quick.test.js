// An agent lives through some phases. Its screen and its log each report them in order, but either may be
// far ahead of the other, skip some or repeat one. At any moment the log may be moved away, or the gateway restart.
import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { toNeed } from '#agents/registry/needs.js'
import { derive } from '#agents/registry/state/derive.js'
import { Roster } from '#agents/registry/state/roster.js'
import { isPresent } from '#agents/registry/view.js'

const START = Date.parse('2027-01-01T12:00:00Z')
const PHASE_MS = 10_000
const [SOURCE, SESSION, PANE] = ['claude-code', 'session', 'box/%1']
const GATEWAY = { mask: (text) => text, cutoff: (ms) => START - ms }

/** Each turn starts with work, may ask some questions, and ends well or in an error. */
const life = fc
  .array(fc.record({ dialogs: fc.nat(2), fails: fc.boolean() }), { minLength: 1, maxLength: 4 })
  .map((turns) =>
    turns
      .flatMap(({ dialogs, fails }) => [
        'working',
        ...Array(dialogs).fill('blocked'),
        fails ? 'failed' : 'idle',
      ])
      .map((kind, index) => ({ kind, index, at: START + index * PHASE_MS, cause: `<${index}>` })),
  )
/** `ahead` is 0 for a repeat, and above 1 for a gap. */
const ahead = fc.constantFrom(0, 1, 1, 1, 2, 3)
const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ from: fc.constant('screen'), ahead, linked: fc.boolean() }) },
  { weight: 5, arbitrary: fc.record({ from: fc.constant('log'), ahead }) },
  {
    weight: 3,
    arbitrary: fc.record({ from: fc.constantFrom('list', 'process', 'lost', 'restart') }),
  },
)

function screenOf({ kind, at, cause }, linked) {
  const dialog = { asks: cause, options: [], subject: cause, context: '', choices: [], size: '' }
  return {
    paneId: PANE,
    program: 'claude',
    tool: 'read_pane',
    run: '1',
    at: at + 500,
    sessionId: linked ? SESSION : undefined,
    state: kind === 'failed' ? 'idle' : kind,
    dialog: kind === 'blocked' ? dialog : undefined,
    failure: kind === 'failed' ? `On screen ${cause}` : undefined,
  }
}

function logOf({ kind, at, cause }) {
  const time = new Date(at).toISOString()
  return {
    messages: [{ role: 'user', text: 'Go.' }],
    turn: kind === 'idle' || kind === 'failed' ? 'closed' : 'open',
    lastActiveAt: time,
    error: kind === 'failed' ? { text: `In the log ${cause}`, time } : undefined,
  }
}

/** Keeps what the gateway would store, and the notices that it would send. */
class Gateway {
  #stored = new Map()
  roster = this.#load()
  needs = []
  notices = []

  restart() {
    this.roster = this.#load()
  }

  /** As in core, a key that was not open is a new need. */
  sync(now) {
    const open = new Set(this.needs.map(({ key }) => key))
    this.needs = this.roster.followed.flatMap((record) =>
      derive(record, now).causes.map((cause) => toNeed('box', record, cause, GATEWAY)),
    )
    this.notices.push(...this.needs.filter(({ key }) => !open.has(key)))
  }

  #load() {
    const records = [...this.#stored.values()].map((text) => JSON.parse(text))
    return new Roster(records, (before, after) =>
      after ? this.#stored.set(after.id, JSON.stringify(after)) : this.#stored.delete(before.id),
    )
  }
}

function live(phases, steps) {
  const gateway = new Gateway()
  const seen = { screen: undefined, log: undefined }
  let isLinked = false
  /** Until the two are linked, nothing can tell that a screen and a log mean one error. */
  let noticesBeforeLink = Infinity
  for (const [tick, { from, ahead, linked }] of steps.entries()) {
    const { roster } = gateway
    const now = START + tick
    if (from in seen) seen[from] = phases[(seen[from]?.index ?? -1) + ahead] ?? seen[from]
    if (from === 'restart') gateway.restart()
    if (from === 'process') roster.seeRunning(SOURCE, SESSION, true)
    if (from === 'lost') roster.seeList(SOURCE, [], now)
    if (from === 'list' || from === 'log') roster.seeList(SOURCE, [{ id: SESSION }], now)
    if (from === 'log' && seen.log) roster.seeLog(SOURCE, SESSION, logOf(seen.log), now)
    if (from === 'screen' && seen.screen) {
      roster.seeTerminal('panes', SOURCE, screenOf(seen.screen, linked), { now, nonce: `${tick}` })
      isLinked ||= linked
    }
    gateway.sync(now)

    const about = (needs, { cause }) => needs.filter(({ summary }) => summary.includes(cause))
    if (seen.screen?.kind === 'blocked')
      assert.equal(about(gateway.needs, seen.screen).length, 1, 'a dialog has its need')
    const newest = phases[Math.max(seen.screen?.index ?? -1, seen.log?.index ?? -1)]
    const failed = gateway.needs.filter(({ kind }) => kind === 'failed')
    if (newest?.kind === 'failed') {
      // While its log still ends in an earlier error, the need may name that one.
      const named =
        seen.log?.kind === 'failed' && seen.log !== newest ? failed : about(failed, newest)
      assert.notEqual(named.length, 0, 'a failure has its need')
    }
    if (!isLinked) continue

    noticesBeforeLink = Math.min(noticesBeforeLink, gateway.notices.length)
    assert.equal(gateway.roster.all().filter(isPresent).length, 1, 'one entry')
    assert.ok(failed.length <= 1, 'one failure at a time')
    if (seen.screen === seen.log && newest.kind !== 'failed')
      assert.deepEqual(failed, [], 'a failure that both have left behind is over')
    const [before, since] = [gateway.notices.slice(0, noticesBeforeLink), gateway.notices]
    for (const phase of phases)
      assert.ok(
        about(since, phase).length <= Math.max(1, about(before, phase).length),
        'one notice',
      )
  }
}

t.test('there is one entry for an agent, and one need and one notice for each cause', async (t) => {
  const property = fc.property(life, fc.array(step, { maxLength: 40, size: 'max' }), live)
  t.doesNotThrow(() => fc.assert(property, { seed: 23, numRuns: 3000 }))
})
