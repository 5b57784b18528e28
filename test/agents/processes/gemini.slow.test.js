import '#fixtures/only-loopback.js'
import t from 'tap'
import { run, until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'
import { watchRealAgent } from './real-suite.js'

const hook = await startWebhook(t)
const notices = { to: [{ url: hook.url, format: 'json' }] }
const { folder, path, tmux, gateway, open, provesOne, command } = await watchRealAgent(
  t,
  'gemini',
  { notices },
)
const close = ({ paneId }) => gateway.call('interrupt_pane', { paneId, close: true })

t.test('in a new worktree it asks about trust once, and is then one agent', async (t) => {
  const git = (...args) =>
    run(['git', '-C', folder, '-c', 'user.name=Ann', '-c', 'user.email=ann@example.com', ...args])
  await git('init', '-q')
  await git('commit', '-q', '--allow-empty', '-m', 'Start')
  const started = await gateway.call('start_agent', { program: 'gemini', folder, worktree: 'tax' })
  const { paneId } = started
  const listed = async () => (await gateway.call('list_panes', { tab: started.tabId })).panes[0]

  const questionIds = new Set()
  let askedAt
  // Its banner and warnings come up to 2 s after the dialog.
  await until(async () => {
    const { questionId } = await listed()
    if (!questionId) return false
    questionIds.add(questionId)
    askedAt ??= Date.now()
    return Date.now() - askedAt > 5000
  }, 'the dialog to have stood for a while')
  t.equal(questionIds.size, 1)
  const opened = () => hook.requests.filter(({ body }) => body.includes('need.opened'))
  await until(() => opened().length > 0, 'a notice')
  t.equal(opened().length, 1)

  const [questionId] = questionIds
  await gateway.call('answer_pane', { paneId, questionId, choice: 'Trust folder' })
  await until(async () => (await listed()).state === 'idle', 'it to start again')
  await provesOne(t, paneId, 'In the worktree')
  await close(started)
})

t.test('it is one agent when started by hand, after --resume, and after /clear', async (t) => {
  async function start(...args) {
    const pane = await open({ command: [path('gemini'), ...args], cwd: folder })
    t.teardown(async () => t.passing() || t.comment(await tmux.screen(pane.target).catch(String)))
    await pane.untilState('idle')
    return pane
  }
  const first = await start()
  const id = await provesOne(t, first.paneId, 'Started by hand')
  await close(first)

  const again = await start('--resume')
  await tmux.untilShown(again.target, 'Started by hand')
  await until(async () => (await again.listed()).agentId === id, 'a link before the first prompt')
  t.equal(await provesOne(t, again.paneId, 'Resumed'), id)
  await command(again, '/clear')
  await again.untilState('idle')
  t.not(await provesOne(t, again.paneId, 'Cleared'), id)
})
