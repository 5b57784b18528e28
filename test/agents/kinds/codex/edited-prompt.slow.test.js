import '#fixtures/only-loopback.js'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startPanes } from '#fixtures/panes.js'
import { until } from '#fixtures/processes.js'
import { installAgents } from '#fixtures/real-agents.js'

t.setTimeout(300_000)

/** A key that comes sooner is taken for part of a paste, or of an escape sequence. */
const PAUSE_MS = 700
const SLOW_MS = 60_000

const { home, folder, model, path } = await installAgents(t, ['codex'])
const { gateway, tmux } = await startPanes(t, { home, plugins: { 'tools-agents': null } })
const pane = await tmux.openTab('shop', { cwd: folder, command: [path('codex')] })
model.reply = ({ prompt }) => `You said: ${prompt}`

const listed = async () => (await gateway.call('list_agents')).agents
const transcript = (agent) => gateway.call('agent_transcript', { agent })
const textsOf = ({ entries }) => entries.map(({ text }) => text)
const turns = (...prompts) => prompts.flatMap((prompt) => [prompt, `You said: ${prompt}`])

const eventually = (holds, what) =>
  until(holds, what, SLOW_MS).catch(async ({ message }) => {
    throw new Error(`${message}\n${JSON.stringify(await listed())}\n${await tmux.screen(pane)}`)
  })
const shown = (text) =>
  eventually(async () => (await tmux.screen(pane)).includes(text), `the screen to show ${text}`)
const answered = (prompt) =>
  eventually(async () => {
    const isAtRest = ({ lastMessage, state, paneId }) =>
      lastMessage === `You said: ${prompt}` && state === 'idle' && paneId
    return (await listed()).find(isAtRest)
  }, `the answer to ${prompt}`)

async function press(...keys) {
  for (const key of keys) {
    await sleep(PAUSE_MS)
    await tmux.run('send-keys', '-t', pane, key)
  }
}

async function enter(text) {
  await tmux.run('send-keys', '-t', pane, '-l', text)
  await shown(text)
  await press('Enter')
}

await shown('›')
for (const prompt of ['Open the till', 'Count the notes']) {
  await enter(prompt)
  await answered(prompt)
}
await enter('/rename The till')
const { id } = await eventually(
  async () => (await listed()).find(({ name }) => name === 'The till'),
  'its title',
)

t.test('after Esc Esc it is still one agent, with its title and its earlier turns', async (t) => {
  let { path: log } = await transcript(id)
  for (const prompt of ['Count the coins', 'Count the cheques']) {
    await press('Escape', 'Escape', 'Enter')
    const next = await eventually(async () => {
      const page = await transcript(id)
      return page.path !== log && page
    }, 'a new log')
    t.same(textsOf(next), turns('Open the till'), 'the edited turn has gone')
    log = next.path

    await press('C-u')
    await enter(prompt)
    await answered(prompt)
    t.match(await listed(), { length: 1, 0: { id, name: 'The till' } })
    t.same(textsOf(await transcript('The till')), turns('Open the till', prompt))
  }
})

t.test('a fork starts with the turns of its parent', async (t) => {
  await enter('/fork')
  await eventually(async () => (await listed()).length > 1, 'the fork')
  await enter('Close the till')
  const fork = await answered('Close the till')
  t.not(fork.id, id)
  const inherited = turns('Open the till', 'Count the cheques')
  t.same(textsOf(await transcript(fork.id)), [...inherited, ...turns('Close the till')])
  t.same(textsOf(await transcript(id)), inherited)
})
