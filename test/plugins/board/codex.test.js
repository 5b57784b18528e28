// From the board on a phone, through nginx, to the real Codex in tmux across the tunnel. Only its model is a mock.
import '#fixtures/only-loopback.js'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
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
  await page.getByLabel('Program').fill('codex')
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
