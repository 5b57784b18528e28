// `gangway demo`: its board over plain HTTP, and its overview as a view in a chat.
import { readdirSync, readFileSync } from 'node:fs'
import axe from 'axe-core'
import t from 'tap'
import {
  confirm,
  follow,
  inspect,
  newPage,
  press,
  openSession,
  showInChat,
  shown,
  signIn,
  snap,
  startBrowser,
  startDemo,
  violations,
} from '#fixtures/board.js'
import { connectClient } from '#fixtures/clients.js'
import { GANGWAY } from '#fixtures/gateway.js'
import { descendants, isAlive, run, stop, until } from '#fixtures/processes.js'

const [demo, browser] = await Promise.all([startDemo(t), startBrowser(t)])
const [, url, token] = /(http:\S+) --header "Authorization: Bearer (\S+)"/.exec(demo.printed)
const [link] = /http:\S+sign-in#\S+/.exec(demo.printed)
const [, config] = /--config (\S+)`/.exec(demo.printed)
const client = await connectClient(url, token)
const page = await newPage(browser)

async function cliJson(...args) {
  const env = { HOME: demo.folder }
  return JSON.parse(
    (await run([...GANGWAY, ...args, '--json', '--config', config], { env })).stdout,
  )
}

t.test('it prints an overview, and its token reaches only samples', async (t) => {
  t.match(demo.printed, /Sample Checkout/)
  t.match((await client.sdk.listResources()).resources, [{ mimeType: 'text/html;profile=mcp-app' }])
  const { agents, jobs } = await client.call('overview')
  t.ok(agents.every(({ name }) => name.startsWith('Sample ')))
  t.equal(jobs.length, 1)
  const real = /run_command|_file|list_dir|_panes|start_agent|desktop|grok|coordinator/
  t.same(
    client.tools.filter(({ name }) => real.test(name)),
    [],
  )
})

t.test('its board can run no command, read no real file and see no real tmux', async (t) => {
  const session = await openSession({ cliJson })
  const tools = ['run_command', 'read_file', 'request_file', 'list_panes', 'start_agent']
  for (const tool of tools)
    t.match((await session.call(tool)).error, { code: 'UNKNOWN_TOOL' }, tool)
  t.match(await session.call('read_pane', { paneId: '%0' }), { error: { code: 'NOT_FOUND' } })
  const { files } = (await session.call('read_changes', { folder: demo.folder })).result
  t.match(files, [{ path: 'src/total.js' }], 'any folder has the sample’s changes')
})

t.test('its board has terminal agents, with their screens and changes', async (t) => {
  await signIn(page, link)
  await shown(page, 'npm run migrate')
  await shown(page, 'Shall I renew it')
  await inspect(t, page, 'demo')
  await follow(page, /^Sample Checkout/)
  await shown(page, 'Here is the plan')
  await inspect(t, page, 'terminal-conversation')
  await follow(page, 'Changes')
  await shown(page, 'isExpired(coupon)')
  await inspect(t, page, 'changes')

  await follow(page, 'Home')
  await follow(page, /^Sample Search/)
  await follow(page, 'Screen')
  await shown(page.getByRole('group', { name: 'Screen' }), 'Working…')
  await inspect(t, page, 'screen')
  await press(page, 'Interrupt')
  await shown(page, 'Idle')
  await page.getByRole('textbox').fill('Try the other index')
  await press(page, 'Send')
  await shown(page, '> Try the other index')
})

t.test('in a chat, a token that may only read sees the needs and cannot answer', async (t) => {
  const made = await cliJson('token', 'create', '--name', 'viewer', '--scope', 'read')
  const viewer = await connectClient(url, made.token, { era: '2025' })
  t.teardown(() => viewer.close())
  const { chat, frame } = await showInChat(browser, viewer, { theme: 'light' })
  await press(frame, 'Show all')
  await shown(frame, 'Sample Research')
  t.same(await frame.getByRole('button').allTextContents(), ['Refresh'])
  await snap(chat, 'chat-read-only')
  await follow(frame, 'Open on the board')
  t.match(await until(() => chat.evaluate('opened[0]')), `${new URL(url).origin}/#/need/need_`)
  await chat.context().close()
})

t.test('in Codex, which gets no structured content, the view reads the text', async (t) => {
  const codex = await connectClient(url, token, { name: 'codex-mcp-client' })
  t.teardown(() => codex.close())
  t.notOk((await codex.raw('overview')).structuredContent)
  const { chat, frame } = await showInChat(browser, codex, { theme: 'light' })
  await press(frame, 'Show all')
  await shown(frame, 'Sample Research')
  for (const title of ['Grok Bot', 'Claude Code']) await shown(frame, title)
  t.same(chat.faults, [])
  await chat.context().close()
})

t.test('in a chat, a refused answer is explained by its code, in words for a person', async (t) => {
  const late = {
    ...client,
    sdk: {
      readResource: (params) => client.sdk.readResource(params),
      callTool: ({ name, arguments: input }) =>
        client.sdk.callTool({
          name,
          arguments: input.questionId ? { ...input, questionId: 'spent' } : input,
        }),
    },
  }
  const { chat, frame } = await showInChat(browser, late, { theme: 'light' })
  await confirm(frame, 'No', 'Send')
  await shown(frame, 'The question changed before your answer arrived')
  t.same(chat.faults, [])
  await chat.context().close()
})

t.test(
  'in a chat, the view takes the chat’s theme, and answers after a confirmation',
  async (t) => {
    const styles = { variables: { '--color-background-primary': 'rgb(48, 48, 46)' } }
    const { chat, frame } = await showInChat(browser, client, { theme: 'dark', styles })
    const style = (selector, name) =>
      frame.evaluate(`getComputedStyle(document.querySelector('${selector}')).${name}`)
    t.equal(await style('.card', 'backgroundColor'), 'rgb(48, 48, 46)')
    await chat.evaluate('document.documentElement.style = "color-scheme: dark"')
    await snap(chat, 'chat-dark')
    await chat.evaluate(
      'document.documentElement.style = ""; bridge.setHostContext({ theme: "light", styles: { variables: { "--color-background-primary": "#fff" } } })',
    )
    await until(async () => (await style('html', 'colorScheme')) === 'light', 'the new theme')
    await frame.evaluate(axe.source)
    t.same(await violations(frame), [])

    await follow(page, 'Home')
    await confirm(frame, 'No', 'Send')
    await shown(frame, '1 waiting for you')
    await snap(chat, 'chat-answered')
    await shown(page, 'I have left the database alone')
    t.same(chat.faults, [])
  },
)

t.test('it leaves no file and no process behind', async (t) => {
  await client.close()
  const processes = descendants(demo.child.pid)
  t.equal(await stop(demo.child, 'SIGINT'), 0)
  await until(() => !processes.some(({ pid }) => isAlive(pid)), 'its processes to end')
  t.same(readdirSync(demo.folder), [])
})

t.test('a demo whose gateway dies says so, and fails', async (t) => {
  const demo = await startDemo(t, '--json')
  t.hasOwnProps(JSON.parse(demo.printed), ['url', 'token', 'config', 'board'])
  const { pid } = demo.child
  process.kill(parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')), 'SIGKILL')
  t.same(await demo.closed, [1, null])
  t.match(demo.printed, /The demo stopped.*its gateway exited/)
})
