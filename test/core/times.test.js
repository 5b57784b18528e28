import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { AuditLog } from '#core/audit/log.js'
import { localTime, parsePeriod, parseTime } from '#core/times.js'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'

const check = (t, ...parts) =>
  t.doesNotThrow(() => fc.assert(fc.property(...parts), { seed: 22, numRuns: 300 }))
const instants = fc.integer({ min: Date.UTC(2000, 0), max: Date.UTC(2040, 0) })
// Havana and Santiago change their clocks at midnight, and Lord Howe by half an hour.
const ZONES = ['America/Havana', 'America/Santiago', 'Australia/Lord_Howe', 'Asia/Kathmandu']
const zones = fc.constantFrom('UTC', 'Europe/Paris', 'Pacific/Kiritimati', ...ZONES)
/** As `2027-01-02 09:00:00`. */
const shown = (time, timeZone) => new Date(time).toLocaleString('sv', { timeZone })

t.test('a date covers exactly the moments that its zone shows under it', async (t) => {
  check(t, instants, zones, (ms, timeZone) => {
    const dayOf = (time) => shown(time, timeZone).slice(0, 10)
    const day = dayOf(ms)
    const { since, until } = parsePeriod({ since: day, until: day, timeZone })
    assert.deepEqual([dayOf(since), dayOf(until)], [day, day])
    assert.ok(dayOf(Date.parse(since) - 1) < day && dayOf(Date.parse(until) + 1) > day)
  })
})

t.test(
  'a time with no zone is read in the given one, and one with a zone in its own',
  async (t) => {
    check(t, instants, zones, (ms, timeZone) => {
      const [text, exact] = [shown(ms, timeZone), new Date(ms).toISOString()]
      assert.equal(shown(parseTime(text, { timeZone }), timeZone), text)
      assert.equal(parseTime(exact, { timeZone, endOfDay: true }), exact)
      assert.equal(parseTime(exact.slice(0, -1)), exact)
      assert.equal(parseTime(localTime(exact)), exact.replace(/\.\d+/, '.000'))
    })
  },
)

t.test('only a date that exists is a time, and no text throws', async (t) => {
  const upTo = (max) => fc.integer({ min: 0, max })
  check(t, upTo(400), upTo(13), upTo(32), (years, month, day) => {
    const text = [1900 + years, month, day].map((part) => String(part).padStart(2, '0')).join('-')
    const exists = new Date(Date.UTC(1900 + years, month - 1, day)).toISOString().startsWith(text)
    assert.equal(parseTime(text) !== undefined, exists)
  })
  check(
    t,
    fc.string({ unit: fc.constantFrom('2027-01-02', 'T', '09', ':', '.', 'Z', '+', 'h') }),
    (text) => {
      assert.match(parseTime(text, { timeZone: 'Europe/Paris' }) ?? 'Z', /Z$/)
    },
  )
})

t.test('the edges of clocks and calendars', async (t) => {
  const inParis = (text) => parseTime(text, { timeZone: 'Europe/Paris' })
  t.equal(inParis('2027-03-28T02:30'), '2027-03-28T01:30:00.000Z', 'skipped')
  t.equal(inParis('2027-10-31T02:30'), '2027-10-31T00:30:00.000Z', 'shown twice')
  t.same(parsePeriod({ since: '2027-03-14', until: '9999-12-31', timeZone: 'America/Havana' }), {
    since: '2027-03-14T05:00:00.000Z',
    until: '9999-12-31T23:59:59.999Z',
  })
})

t.test('the command line reads and shows the user’s zone, and tools read UTC', async (t) => {
  const plugins = { 'tools-agents': null }
  const gateway = await startGateway(t, { plugins, env: { TZ: 'Asia/Tokyo' } })
  gateway.withStore((store) => {
    for (const hour of [14, 16]) {
      const durationMs = Date.now() - Date.UTC(2026, 0, 2, hour, 30, 30)
      new AuditLog(store).record({ tool: 'old', outcome: 'ok', durationMs })
    }
  })
  const rows = async (...flags) =>
    (await gateway.cli('audit', '--tool', 'old', ...flags)).stdout.match(/^2026\S+/gm)
  t.match(await rows('--until', '2026-01-02'), { length: 1, 0: /^2026-01-02T23:30:\d\d\+09:00$/ })
  t.match(await rows('--since', '2026-01-03T01:00'), { length: 1, 0: /^2026-01-03T01:30/ })
  t.match(await gateway.cli('audit', '--until', '2027-02-31'), { status: 2, stderr: /not a time/ })

  await gateway.cliJson('overview', '--since', '2026-01-03')
  t.match(gateway.audit().at(-1), { tool: 'overview', arguments: '2026-01-02T15:00' })

  const read = (query) => asOwner(gateway, 'read_audit', { tool: 'old', ...query })
  t.equal((await read({ until: '2026-01-02' })).entries.length, 2)
  t.equal((await read({ until: '2026-01-02', timeZone: 'Asia/Tokyo' })).entries.length, 1)
  for (const wrong of [
    { since: '1h', until: '2h' },
    { since: '2026-01-02', timeZone: 'Mars' },
  ])
    await t.rejects(read(wrong), { code: 'INVALID_ARGUMENTS' })
  t.match(await gateway.fail('overview', { since: '2027-02-31' }), /^INVALID_ARGUMENTS/)
})
