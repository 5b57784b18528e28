import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { EVENTS, startPanes } from '#fixtures/panes.js'
import { until } from '#fixtures/processes.js'

const plugins = { ...EVENTS, 'tools-agents': { sources: { codex: {} } } }
const { tmux, gateway, open, openAgent } = await startPanes(t, { plugins })
const { after } = await gateway.call('look')
const needsOf = async ({ paneId }) =>
  (await gateway.call('look')).needs.filter((need) => need.paneId === paneId)
const eventsOf = async ({ paneId }, type) =>
  (await gateway.call('look', { after })).events.filter(
    (event) => event.type === type && (event.need ?? event).paneId === paneId,
  )

t.test('a dialog is one need, whose id still answers it after a crash', async (t) => {
  const agent = await openAgent(t, { dialog: true })
  const need = await until(async () => (await needsOf(agent))[0])
  const question = 'rm -rf build\nDo you want to proceed?'
  t.match(need, { kind: 'question', question, options: [{ label: 'Yes' }, { label: 'No' }] })
  await gateway.restart('SIGKILL')
  await tmux.run('resize-window', '-t', agent.target, '-x', '90')
  t.has(await agent.listed(), { questionId: need.questionId })
  t.same(await needsOf(agent), [need])

  const input = { paneId: agent.paneId, questionId: need.questionId, choice: 'Not' }
  t.has(await gateway.call('answer_pane', input), { outcome: 'answered' })
  t.same(await needsOf(agent), [])
  t.equal((await eventsOf(agent, 'need.opened')).length, 1)
})

t.test('a turn that ends makes one event, even while the gateway is down', async (t) => {
  const agent = await openAgent(t, { working: true })
  await agent.untilState('working')
  await gateway.stop('SIGKILL')
  agent.set({ working: false })
  await gateway.start()
  await agent.untilState('idle')
  const [event, ...more] = await eventsOf(agent, 'agent.finished')
  t.match(event, { summary: `claude in ${agent.tab} has finished.` })
  t.notOk(event.quiet)
  t.same(more, [])
})

t.test('an API error is a need, where the agent’s log is not read', async (t) => {
  const agent = await openAgent(t, { answer: 'API Error: 529 Overloaded' })
  await agent.wait({ after: (await agent.send('go')).after })
  t.match(await needsOf(agent), [{ kind: 'failed', summary: /529 Overloaded/ }])
})

t.test('a brief turn that a person watches is quiet', async (t) => {
  const agent = await openAgent(t, { working: true })
  const attach = ['-u', 'TMUX', 'tmux', '-S', tmux.socket, 'attach', '-t', agent.target]
  await open({ command: attach })
  await until(() => tmux.run('list-clients'))
  await agent.untilState('working')
  agent.set({ working: false })
  t.has(await until(async () => (await eventsOf(agent, 'agent.finished'))[0]), { quiet: true })
})

/** Writes the file in which Claude Code reports its state. */
function writeStatus({ pid }, fields) {
  const folder = join(gateway.home, '.claude/sessions')
  mkdirSync(folder, { recursive: true })
  const procStart = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[19]
  writeFileSync(join(folder, `${pid}.json`), JSON.stringify({ procStart, ...fields }))
}

t.test('the rest before a dialog that is slow to be drawn is not the end of a turn', async (t) => {
  const agent = await openAgent(t, { held: true })
  const { after } = await agent.send('go')
  agent.set({ held: false })
  await agent.wait({ after })
  writeStatus(agent, { status: 'waiting' })
  // A pane is read again when it has had output.
  await tmux.type(agent.target, 'zq')
  await tmux.untilShown(agent.target, 'zq')
  t.has(await agent.wait({ after }), { reason: 'blocked' })
})

t.test('a status file gives the state, unless another process left it', async (t) => {
  const agent = await openAgent(t)
  writeStatus(agent, { status: 'busy' })
  await agent.untilState('working')
  const { agents } = await gateway.call('overview')
  t.has(
    agents.find(({ paneId }) => paneId === agent.paneId),
    { state: 'working' },
  )
  writeStatus(agent, { status: 'busy', procStart: '1' })
  await agent.untilState('idle')
})

t.test('the lists cover every computer, with each pane’s tab, target and last line', async (t) => {
  const { tab, target } = await open({ command: ['sh', '-c', 'echo one; echo two; sleep 600'] })
  await tmux.untilShown(target, 'two')
  const computer = { transport: 'local', env: { HOME: gateway.home } }
  await gateway.configure({ config: { computers: { bots: computer, spare: computer } } })
  await gateway.restart()
  const panes = await until(async () => {
    const listed = await gateway.call('list_panes', { tab }).catch(() => ({}))
    return listed.panes?.length === 2 && listed.panes
  })
  const shown = { tab, target: `${tab}:0.0`, lastLine: 'two' }
  t.has(panes, [
    { ...shown, computer: 'bots' },
    { ...shown, computer: 'spare' },
  ])
  const { tabs } = await gateway.call('list_tabs')
  t.equal(tabs.filter(({ title }) => title === tab).length, 2)
  t.equal((await gateway.call('search_panes', { query: 'two', tab })).total, 2)
})
