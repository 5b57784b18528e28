// From the board on a phone, through nginx, to the real Codex in tmux across the tunnel. Only its model is a mock.
import '#fixtures/only-loopback.js'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { address } from '#plugins/board/addresses.js'
import {
  confirm,
  follow,
  inspect,
  newPage,
  press,
  shown,
  signIn,
  startBehindNginx,
  startBrowser,
} from '#fixtures/board.js'
import { until } from '#fixtures/processes.js'
import { hold, installAgents } from '#fixtures/real-agents.js'
import { privateTmux } from '#fixtures/tmux.js'

const { home, folder, model } = await installAgents(t, ['codex'])
const tmux = privateTmux(t)
const plugins = {
  'tools-shell': null,
  'tools-agents': null,
  'tools-panes': { socket: tmux.socket },
  board: null,
}
const { gateway } = await startBehindNginx(t, { via: 'tunnel', home, plugins })
await gateway.onComputer('git init -q project')
const page = await newPage(await startBrowser(t))
await signIn(page, (await gateway.cliJson('board')).url)

const option = (name) => page.getByRole('article').getByRole('button', { name })
async function send(message) {
  await page.getByRole('textbox', { name: 'Send a message' }).fill(message)
  await press(page, 'Send')
}

t.test('it is started, and its permission prompt is answered by a double tap, once', async (t) => {
  const steps = [{ run: 'echo hello > first.txt' }, { run: 'touch second.txt' }, 'Both were tried.']
  await follow(page, 'Start an agent')
  await page.getByLabel('Program').selectOption({ label: 'Codex' })
  await page.getByLabel('Folder').fill(folder)
  await page.getByLabel('First prompt').fill(model.script('Make two files', ...steps))
  await inspect(t, page, 'start')
  await press(page, 'Start')
  await shown(page.getByRole('article'), 'first.txt')
  await inspect(t, page, 'codex-asks')
  t.equal(await page.getByRole('link', { name: 'Open agent' }).count(), 0)

  await option(/^Yes, proceed/).dblclick()
  await shown(page.getByRole('article'), 'second.txt')
  await option(/^No/).click()
  await shown(page, 'Idle')
  t.same(
    ['first.txt', 'second.txt'].map((name) => existsSync(join(folder, name))),
    [true, false],
  )
})

t.test('its changes show as a diff', async (t) => {
  await follow(page, 'Changes')
  t.equal(await page.locator('ins').textContent(), '+hello')
})

t.test('a question that has gone by the time of the tap is not answered', async (t) => {
  await send(model.script('Ask twice', { run: 'touch third.txt' }, { run: 'touch fourth.txt' }))
  await shown(page.getByRole('article'), 'third.txt')
  // The tap's request is held up while another client answers.
  await page.route(
    '**/board/call',
    async (route) => {
      const { input } = route.request().postDataJSON()
      await gateway.call('answer_pane', input)
      await route.continue()
    },
    { times: 1 },
  )
  await option(/^Yes, proceed/).click()
  await shown(page, 'The question changed')
  await shown(page.getByRole('article'), 'fourth.txt')
  t.notOk(existsSync(join(folder, 'fourth.txt')))
  await press(page, 'Close')
  await option(/^No/).click()
  await shown(page, 'Idle')
})

t.test('a question whose need was dismissed can still be answered on its page', async (t) => {
  await send(model.script('Ask once more', { run: 'touch fifth.txt' }, 'It is made.'))
  await press(page, 'Dismiss')
  await page.getByRole('button', { name: 'Dismiss' }).waitFor({ state: 'detached' })
  t.same((await gateway.call('overview')).needs, [])
  await option(/^Yes, proceed/).click()
  await shown(page, 'Idle')
  t.ok(existsSync(join(folder, 'fifth.txt')))
})

t.test('it is messaged, interrupted and closed', async (t) => {
  await send(model.script('Think for long', hold().wait))
  await press(page, 'Interrupt')
  await shown(page, 'Interrupted.')
  await send(model.script('Say something', 'Here I am.'))
  await follow(page, 'Screen')
  await shown(page.getByRole('group', { name: 'Screen' }), 'Here I am.')
  await inspect(t, page, 'codex-screen')
  await confirm(page, 'Close this agent', 'Close it')
  await until(async () => (await gateway.call('list_panes')).total === 0, 'the pane to close')
})

t.test('it keeps its page and its name through the trust dialog and its first turn', async (t) => {
  await gateway.onComputer('git init -q fresh')
  await follow(page, 'Start an agent')
  await page.getByLabel('Folder').fill(join(home, 'fresh'))
  await page.getByLabel('First prompt').fill(model.script('Add it up', 'It comes to 12.'))
  await page.getByLabel('Name').fill('Tax')
  await press(page, 'Start')
  await page.getByRole('article', { name: 'question: Tax' }).waitFor()
  const [{ agentId, paneId, computer }] = (await gateway.call('overview')).needs
  const heading = await page.getByRole('heading', { level: 1, name: 'Tax' }).elementHandle()
  await page.getByRole('textbox', { name: 'Send a message' }).fill('Half a thought')
  const list = await page.context().newPage()
  await list.goto(new URL(address('agents'), page.url()).href)
  const rows = list.getByRole('listitem').filter({ hasText: 'Tax' })
  await rows.waitFor()

  await option(/^Trust/).click()
  await follow(page, 'Conversation')
  await shown(page.getByRole('log'), 'It comes to 12.')
  t.ok(await heading.evaluate((element) => element.isConnected), 'the page was never replaced')
  t.equal(await heading.textContent(), 'Tax')
  t.equal(await page.getByRole('textbox').inputValue(), 'Half a thought')
  const { agents } = await gateway.call('overview')
  t.match(
    agents.filter(({ name }) => name === 'Tax'),
    { length: 1, 0: { source: 'codex' } },
  )

  await shown(rows, 'It comes to 12.')
  t.equal(await rows.count(), 1, 'a list that was open all along has it once')
  await list.close()

  // Links that were made before its session was known.
  t.notOk(
    agents.some(({ id }) => id === agentId),
    'its first id was a temporary one',
  )
  for (const id of [agentId, paneId]) {
    await follow(page, 'Home')
    await page.goto(new URL(address('agent', computer, id), page.url()).href)
    await shown(page.getByRole('log'), 'It comes to 12.')
  }
  await page.goto(new URL(address('agent', computer, 'nobody'), page.url()).href)
  await shown(page, 'has no such agent')
})
