// An agent with no pane, on the board.
import t from 'tap'
import {
  confirm,
  follow,
  inspect,
  newPage,
  press,
  shown,
  signIn,
  startBrowser,
} from '#fixtures/board.js'
import { startGateway } from '#fixtures/gateway.js'
import { openHookedAgent } from '#fixtures/hooked-agent.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { privateTmuxFolder } from '#fixtures/tmux.js'

const home = scratchFolder(t)
const plugins = { 'tools-agents': null, 'tools-panes': null, board: null }
const gateway = await startGateway(t, {
  home,
  plugins,
  computer: { env: privateTmuxFolder(t).env },
})
const agent = await openHookedAgent(t, home)
const page = await newPage(await startBrowser(t))
await signIn(page, (await gateway.cliJson('board')).url)
const decisions = () => agent.events.flatMap(({ decision }) => decision?.behavior ?? [])

/** A card takes no tap until it has been still for a moment. */
const settled = (name) => page.getByRole('button', { name, exact: true, disabled: false }).waitFor()

t.test('its request is shown letter for letter, and one tap sets the hook up', async (t) => {
  const command = `python3 - <<'END'\nif True:\n    print('a   b', '<b>$&</b>')\nEND`
  agent.ask('Bash', { command })
  t.equal(await page.getByLabel('What would be allowed').textContent(), command)
  t.equal(await page.getByRole('textbox').count(), 0)
  await inspect(t, page, 'needs-setup')
  await settled('Set up the hook')
  await press(page, 'Set up the hook')
  await shown(page, 'Its next prompts can be answered here')
  agent.allowAtKeyboard()
  await shown(page, 'Nothing needs you')

  agent.ask('Bash', { command })
  await settled('Yes')
  await inspect(t, page, 'exact-request')
  await settled('Yes')
  await press(page, 'Yes')
  await shown(page, 'Answered: Yes')
  t.same(decisions(), ['allow'])
})

t.test('what cannot be shown whole is allowed only after a second tap', async (t) => {
  agent.ask('Write', { file_path: '/srv/big', content: 'x'.repeat(50_000) })
  await shown(page, 'This is too long to show whole')
  await settled('Yes')
  await confirm(page, 'Yes', 'Allow')
  await until(() => decisions().length === 2, 'the answer')
  t.same(decisions(), ['allow', 'allow'])
})

t.test('it is sent a message, not a task', async (t) => {
  await shown(page, 'Nothing needs you')
  await follow(page, /Stand in/)
  await page.getByRole('textbox', { name: 'Send a message' }).fill('Carry on')
  await press(page, 'Send')
  await shown(page, 'another agent’s word')
  t.match(agent.events.at(-1), { heard: /: Carry on$/ })
})
