import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import * as bots from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder } from '#fixtures/processes.js'

const { appendLog, indexMessages, said } = bots
const home = scratchFolder(t)
const team = bots.writeTeam(home)
const [, , inbox] = team
const { call } = await startGateway(t, { home, plugins: { 'tools-agents': { mailDir: '~/mail' } } })
const LONG_AGO = Date.UTC(2025, 0, 1)
const iso = (time) => new Date(time).toISOString()
const lines = ({ entries }) => entries.map(({ role, text }) => `${role}: ${text}`)

t.test('a temporal Bot is read from the live index, and its frozen log on request', async (t) => {
  const result = await call('agent_transcript', { agent: 'Inbox' })
  t.has(result, { origin: 'search-index', newestAt: inbox.activeAt })
  t.same(lines(result), ['user: How is Inbox doing?', 'assistant: Inbox finished its work.'])
  const [, cursor] = /cursor "(.+)"/.exec(result.note)
  t.match(lines(await call('agent_transcript', { agent: 'Inbox', cursor })), [/An old question/])

  const now = Date.now()
  indexMessages(home, inbox.id, [['assistant', now, 'Just now.']])
  t.has((await call('list_agents')).agents[0], { name: 'Inbox', lastActiveAt: iso(now) })
  t.has(await call('agent_activity', { agent: 'Inbox', since: '1m' }), {
    origin: 'search-index',
    events: [{ type: 'message_sent', summary: 'Just now.' }],
  })
})

t.test('a frozen log loses to the index even after its file time was reset', async (t) => {
  const bot = bots.writeBot(home, team.length + 1, 'Frozen')
  appendLog(bot.transcript, said('Old.', LONG_AGO))
  const listed = async () => (await call('list_agents')).agents.find(({ id }) => id === bot.id)
  t.has(await listed(), { lastActiveAt: iso(LONG_AGO) })
  indexMessages(home, bot.id, [['assistant', LONG_AGO + 86_400_000, 'New.']])
  t.same(lines(await call('agent_transcript', { agent: 'Frozen' })), ['assistant: New.'])
})

t.test('reading a closed index leaves no file in the host’s folder', async (t) => {
  const home = scratchFolder(t)
  bots.writeTeam(home)
  bots.closeIndex(home)
  const before = fs.readdirSync(join(home, 'sand-data'))
  t.notOk(before.includes('search-index.db-wal'))
  const { call } = await startGateway(t, { home, plugins: { 'tools-agents': null } })
  t.equal((await call('agent_transcript', { agent: 'Inbox' })).origin, 'search-index')
  t.same(fs.readdirSync(join(home, 'sand-data')), before)
})

t.test('a broken index is reported, and the logs still answer', async (t) => {
  const home = scratchFolder(t)
  bots.writeTeam(home)
  bots.closeIndex(home)
  const { call } = await startGateway(t, { home, plugins: { 'tools-agents': null } })
  const check = async () =>
    (await call('status')).computers[0].checks.find(({ name }) => name === 'grok-bot')
  t.has(await check(), { ok: true })
  fs.writeFileSync(join(home, 'sand-data/search-index.db'), 'not a database '.repeat(100))
  const note = /search index could not be read \(.*file is not a database/
  t.match(await call('list_agents'), { total: team.length, note })
  t.match(await call('agent_transcript', { agent: 'Inbox' }), { origin: 'transcript', note })
  t.match(await check(), { ok: false, optional: false, detail: note })
})

t.test(
  'without python3 the Bots are still listed, and the note says what is missing',
  async (t) => {
    const computer = { env: { PATH: '/nowhere' } }
    const bare = await startGateway(t, { plugins: { 'tools-agents': null }, computer })
    bots.writeTeam(bare.home)
    t.match(await bare.call('list_agents'), { total: 11, note: /python3 was not found/ })
  },
)
