// The Coordinator's use of the real pane and agent tools.
import t from 'tap'
import { holdTurn, newSender, PARROT, scriptedAgent, toolsOf } from '#fixtures/coordinator.js'
import { asOwner } from '#fixtures/owner.js'
import { startPanes } from '#fixtures/panes.js'
import { privateTmux } from '#fixtures/tmux.js'

const READING = [
  ...['list_tabs', 'list_panes', 'read_pane', 'search_panes', 'wait_for_pane', 'wait_for_any'],
  ...['overview', 'list_agents', 'agent_activity', 'agent_transcript', 'agent_replies'],
]
const ACTING = ['start_agent', 'send_message', 'answer_pane', 'interrupt_pane']

const agent = scriptedAgent(t)
const coordinator = { command: agent.command, permissions: 'allow' }
// Each computer has a tmux server of its own, in its home. The fixture opens its agents on the first.
const spareTmux = privateTmux(t)
const local = (HOME) => ({ transport: 'local', env: { HOME } })
const { gateway, tmux, openAgent } = await startPanes(t)
const computers = { bots: local(tmux.folder), spare: local(spareTmux.folder) }
const plugins = {
  'tools-panes': { socket: '~/tmux.sock', agents: PARROT },
  'tools-coordinator': coordinator,
  'tools-agents': null,
  'tools-shell': null,
}
async function restart() {
  await gateway.configure({ plugins, config: { computers } })
  await gateway.restart()
}
await restart()
const narrow = () => newSender(gateway, { plugins: ['tools-panes', 'tools-coordinator'] })
const owner = {
  send: (message, more) => asOwner(gateway, 'ask_coordinator', { message, wait: false, ...more }),
  outcome: ({ handle }) => asOwner(gateway, 'get_coordinator_reply', { handle, waitMs: 30_000 }),
}
const namesOf = (tools) => tools.map(({ name }) => name).sort()
const start = { program: 'parrot', folder: computers.bots.env.HOME }

t.test(
  'for a message token it starts, messages, answers and closes agents, in its name',
  async (t) => {
    const pane = await openAgent(t)
    const { paneId } = pane
    const sender = await narrow()
    const turn = await holdTurn(t, agent, sender)
    const tools = await toolsOf(t, agent)
    t.same(namesOf(await tools.list()), [...READING, ...ACTING].sort())

    const started = await tools.call('start_agent', start)
    await tools.call('interrupt_pane', { paneId: started.paneId, close: true })
    t.has(await tools.call('send_message', { paneId, message: 'Go' }), { delivery: 'submitted' })
    t.match(pane.messages(), [`Grok (${sender.id}): Go`])
    await tmux.untilShown(pane.target, 'Finished')
    pane.set({ dialog: true })
    const question = await pane.answer('Yes')
    t.match(await tools.fail('send_message', { paneId, message: 'y' }), /^PANE_BLOCKED/)
    t.has(await tools.call('answer_pane', question), { outcome: 'answered' })
    t.has(await turn.end(), { status: 'done' })

    const entries = gateway.audit().filter(({ tool }) => ACTING.includes(tool))
    const audited = { grantId: sender.id, computer: 'bots', details: /"via":"tools-coordinator"/ }
    t.match(entries, Array(5).fill(audited))
    t.match(await sender.fail('start_agent', start), /^FORBIDDEN/, 'the token itself gains nothing')
  },
)

t.test('even for the owner it has no other tool', async (t) => {
  await holdTurn(t, agent, owner)
  const tools = await toolsOf(t, agent)
  for (const name of ['run_command', 'read_file', 'ask_coordinator', 'send_task', 'status'])
    t.match(await tools.fail(name, {}), /^FORBIDDEN: .* is not among your tools/, name)
  t.match(await tools.fail('pause', {}), /^UNKNOWN_TOOL/)
})

t.test('no name or id leads it to an agent on another computer', async (t) => {
  const pane = await openAgent(t)
  const { after } = await pane.send('Go')
  await tmux.untilShown(pane.target, 'Finished')
  pane.set({ dialog: true })
  const { paneId, questionId, choice } = await pane.answer('Yes')
  const { agentId, tabId } = await pane.listed()
  const { name } = (await gateway.call('list_agents')).agents.find(({ id }) => id === agentId)
  const typed = pane.keys()
  const turn = await holdTurn(t, agent, owner, { computer: 'spare' })
  const tools = await toolsOf(t, agent)

  const inputs = {
    read_pane: {},
    wait_for_pane: {},
    send_message: { message: 'Hi' },
    answer_pane: { questionId, choice },
    interrupt_pane: { close: true },
  }
  for (const [tool, input] of Object.entries(inputs)) {
    for (const target of [{ paneId }, { agent: paneId }, { agent: agentId }, { agent: name }])
      t.match(await tools.fail(tool, { ...input, ...target }), /^\w*NOT_FOUND/, tool)
    t.match(await tools.fail(tool, { ...input, paneId, computer: 'bots' }), /^FORBIDDEN/, tool)
  }
  for (const each of [paneId, agentId, name]) {
    for (const tool of ['agent_transcript', 'agent_activity', 'agent_replies'])
      t.match(await tools.fail(tool, { agent: each }), /^\w*NOT_FOUND/, tool)
    t.match(await tools.fail('wait_for_any', { agents: [each] }), /^\w*NOT_FOUND/)
  }
  t.match(await tools.fail('answer_pane', { questionId, choice }), /^QUESTION_CHANGED/)
  t.match(await tools.fail('wait_for_any', { after }), /^NOT_FOUND/)
  t.match(await tools.fail('list_panes', { tab: tabId ?? pane.tab }), /^NOT_FOUND/)
  t.match(await tools.fail('start_agent', { ...start, computer: 'bots' }), /^FORBIDDEN/)
  const lists = {
    list_tabs: {},
    list_panes: {},
    list_agents: {},
    overview: {},
    search_panes: { query: 'Yes' },
  }
  for (const [tool, input] of Object.entries(lists)) {
    t.match(JSON.stringify(await gateway.call(tool, input)), 'bots:', `${tool} shows it to others`)
    t.notMatch(JSON.stringify(await tools.call(tool, input)), /bots|questionId/, tool)
  }
  t.equal(pane.keys(), typed)
  await turn.end()

  await holdTurn(t, agent, owner, { computer: 'bots' })
  const near = await toolsOf(t, agent)
  t.has(await near.call('read_pane', { agent: name }), { agentId }, 'its own Coordinator finds it')
  t.has(await near.call('answer_pane', { questionId, choice }), { outcome: 'answered' })
})

t.test('with deny it has only the tools that read, and may always use those', async (t) => {
  coordinator.permissions = 'deny'
  await restart()
  const sender = await narrow()
  const turn = await holdTurn(t, agent, sender)
  t.match(agent.prompts().at(-1).text, 'no tool that starts, messages or closes an agent')
  const tools = await toolsOf(t, agent)
  t.same(namesOf(await tools.list()), READING.toSorted())
  t.has(await tools.call('list_tabs', {}), { tabs: [] })
  for (const name of ACTING) t.match(await tools.fail(name, start), /^FORBIDDEN/, name)
  await turn.end()

  t.match(await sender.ask('do:permission=lent'), { reply: /allow_once$/ })
  for (const other of ['look-alike', 'other-server'])
    t.match(await sender.ask(`do:permission=${other}`), { reply: /reject_once$/ }, other)
})
