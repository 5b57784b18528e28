import '#fixtures/only-loopback.js'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { newSender, PARROT, startCoordinator } from '#fixtures/coordinator.js'
import { hold, startGrok } from '#fixtures/grok.js'
import { privateTmux } from '#fixtures/tmux.js'

const grok = await startGrok(t)
const tmux = privateTmux(t)
const command = ['~/.grok/bin/grok', 'agent', 'stdio']
const panes = { 'tools-panes': { socket: tmux.socket, agents: PARROT } }
const gateway = await startCoordinator(t, { command }, { home: grok.home, plugins: panes })
const ask = async (message, more) => (await newSender(gateway)).ask(message, more)

/** The model runs the command that `choose` makes of the prompt, and then repeats its output. */
function modelRuns(choose) {
  grok.xai.model = ({ prompt, results }) => {
    if (results.length > 0) return results.join('\n')
    return { call: 'run_terminal_command', input: { command: choose(prompt), description: 'Run' } }
  }
}

/** The model calls one of Gangway's tools, and then repeats its result. */
async function use(tool, input = {}) {
  const step = { call: 'use_tool', input: { tool_name: `coordinator__${tool}`, tool_input: input } }
  grok.xai.model = ({ results }) => results.at(-1) ?? step
  const { reply, error } = await ask(`Use ${tool}`)
  return JSON.parse(reply ?? error)
}

t.test('a signed-out Grok fails with its reason', async (t) => {
  grok.setEnv({ XAI_API_KEY: undefined })
  t.match(await ask('Hello'), { status: 'failed', error: /not signed in/ })
  grok.setEnv({ XAI_API_KEY: 'dummy' })
})

t.test('a conversation with Grok holds across a gateway restart', async (t) => {
  const sender = await newSender(gateway)
  const held = hold()
  grok.xai.model = held.wait
  const first = await sender.send('The password is plum.')
  await held.reached
  await gateway.restart('SIGKILL')
  held.release('Noted.')
  t.has(await sender.outcome(first), { status: 'done', reply: 'Noted.' })

  grok.xai.model = ({ prompts }) => /password is (\w+)/.exec(prompts.join())?.[1] ?? 'No idea.'
  t.has(await sender.ask('What was it?'), { status: 'done', reply: 'plum' })
  const { prompts } = grok.xai.turns.at(-1)
  t.equal(prompts.filter((text) => text.includes('is plum')).length, 1)
  t.match(prompts.at(-1), `Message from Grok (${sender.id}):\nWhat was it?`)
})

t.test('a refusal by the service is reported, and a new Grok process remembers', async (t) => {
  const remembering = grok.xai.model
  grok.xai.model = () => ({ status: 429, body: { error: 'Too many requests for this team' } })
  t.match(await ask('Hello'), { status: 'failed', error: /Too many requests for this team/ })
  grok.xai.model = remembering
  const answer = await ask('What was it?')
  t.same(answer, { handle: answer.handle, computer: 'bots', status: 'done', reply: 'plum' })
})

t.test('a slash command reaches the model as text', async (t) => {
  grok.xai.model = ({ prompt }) => prompt.split('\n').at(-1)
  t.has(await ask('/compact'), { status: 'done', reply: '/compact' })
})

t.test('a message of 120 kB reaches the model whole', async (t) => {
  const message = '测试'.repeat(20_000)
  grok.xai.model = ({ prompt }) => (prompt.includes(message) ? 'whole' : 'cut')
  t.has(await ask(message), { status: 'done', reply: 'whole' })
})

t.test('a question that Grok puts to a person does not hang its turn', async (t) => {
  const options = ['Yes', 'No'].map((label) => ({ label, description: label }))
  const asking = { call: 'ask_user_question', input: { questions: [{ question: 'Go?', options }] } }
  grok.xai.model = ({ results }) => (results.length > 0 ? 'Nobody answered.' : asking)
  t.has(await ask('Decide'), { status: 'done', reply: 'Nobody answered.' })
})

t.test('it starts, lists and closes an agent with Gangway’s tools', async (t) => {
  await tmux.openTab('Ann’s shop')
  const { paneId } = await use('start_agent', { program: 'parrot', folder: grok.home })
  t.match(
    (await use('list_panes')).panes.find((pane) => pane.paneId === paneId),
    { agent: 'parrot' },
  )
  await use('interrupt_pane', { paneId, close: true })
  t.same(
    (await gateway.call('list_tabs')).tabs.map(({ title }) => title),
    ['Ann’s shop'],
  )
})

t.test('with deny, Grok does not run a command that it asks about', async (t) => {
  const plugins = { ...panes, 'tools-coordinator': { command, permissions: 'deny' } }
  await gateway.configure({ plugins })
  await gateway.restart()
  const precious = join(grok.home, 'precious')
  writeFileSync(precious, '')
  modelRuns(() => `rm ${precious}`)
  t.match((await ask('Tidy up')).note, /refused permission for: .*rm /)
  t.ok(existsSync(precious))
  t.has((await use('list_tabs')).tabs, [{ title: 'Ann’s shop' }], 'it may still read')
})
