// The board and the view in a chat know only the kinds of agent that the gateway tells them of.
import { join } from 'node:path'
import t from 'tap'
import {
  follow,
  newPage,
  openSession,
  showInChat,
  shown,
  signIn,
  startBrowser,
} from '#fixtures/board.js'
import { startGateway } from '#fixtures/gateway.js'

const TITLE = 'Heron "Pro" <2>'
const plugins = {
  'tools-agents': null,
  'tools-panes': { agents: { finch: { command: ['finch'] } } },
  'tools-desktop': null,
  board: null,
  [join(import.meta.dirname, 'kinds-plugin.js')]: null,
}
const [gateway, browser] = await Promise.all([startGateway(t, { plugins }), startBrowser(t)])
const page = await newPage(browser, { serviceWorkers: 'block' })
await signIn(page, (await gateway.cliJson('board')).url)

t.test('a plugin’s kind has its title, and a desktop only if it has that part', async (t) => {
  for (const [name, title, desktops] of [
    ['Ada', TITLE, 1],
    ['Ben', 'wren', 0],
  ]) {
    await follow(page, 'Agents')
    await shown(page.getByRole('link', { name }), title)
    await follow(page, name)
    await page.getByRole('heading', { level: 1, name }).waitFor()
    await shown(page, title)
    t.equal(await page.getByRole('link', { name: 'Desktop' }).count(), desktops)
  }
})

t.test('Start offers the kinds that run in a terminal, with the config’s', async (t) => {
  await follow(page, 'Home')
  await follow(page, 'Start an agent')
  await page.getByLabel('Program').selectOption('finch')
  const offered = await page.getByLabel('Program').getByRole('option').allTextContents()
  t.ok(offered.includes('Claude Code'))
  t.notOk(offered.includes(TITLE))
})

t.test('the view in a chat has the same titles', async (t) => {
  const { chat, frame } = await showInChat(browser, await gateway.connect(), { theme: 'light' })
  await shown(frame, TITLE)
  t.same(chat.faults, [])
})

t.test('a link’s agent is found by a whole id, and only for the owner', async (t) => {
  const { call } = await openSession(gateway)
  t.has(await call('find_agent', { agent: 'ada' }), { result: { name: 'Ada', source: 'heron' } })
  t.has(await call('find_agent', { agent: 'ad' }), { error: { code: 'NOT_FOUND' } })
  const { tools } = await gateway.connect()
  t.notOk(tools.some(({ name }) => name === 'find_agent'))
})
