// One conversation with a real coding agent in tmux, and what its log must then show.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'
import { installAgents } from '#fixtures/real-agents.js'
import { privateTmux } from '#fixtures/tmux.js'

export const PLUGINS = {
  'tools-agents': null,
  [fileURLToPath(new URL('probe-plugin.js', import.meta.url))]: null,
}
const PASTE = `A long paste\n${'of many lines\n'.repeat(60)}ends here`
const COMPOSER = /❯|›|Type your message/
const PERMISSION = /Do you want to|Would you like to|Allow execution|Apply this change/
/** A key that comes sooner is taken for part of a paste, or ignored by a new dialog. */
const PAUSE_MS = 700
const SLOW_MS = 60_000

/** Has the conversation, checks the log, and resolves to the log's text and the agent's home. */
export async function realLogCases(t, program, source) {
  const { home, folder, model, path } = await installAgents(t, [program], { daemon: false })
  const gateway = await startGateway(t, { home, plugins: PLUGINS })
  const tmux = privateTmux(t)
  const pane = await tmux.openTab('shop', { cwd: folder, command: [path(program)] })
  const listed = async () => (await gateway.call('list_agents')).agents[0]
  const transcript = async () =>
    gateway.call('agent_transcript', { agent: (await listed()).id, includeTools: true })

  const eventually = (holds, what) =>
    until(holds, what, SLOW_MS).catch(async ({ message }) => {
      throw new Error(`${message}\n${JSON.stringify(await listed())}\n${await tmux.screen(pane)}`)
    })
  const shown = (pattern) =>
    eventually(async () => pattern.test(await tmux.screen(pane)), `the screen to show ${pattern}`)
  const logged = (pattern) =>
    eventually(async () => pattern.test((await listed())?.lastAction), `the log to have ${pattern}`)
  async function say(...script) {
    await tmux.run('set-buffer', model.script(...script))
    await tmux.run('paste-buffer', '-p', '-d', '-t', pane)
    await shown(new RegExp(`${script[0].split('\n').at(-1)}|Pasted`))
    await sleep(PAUSE_MS)
    await tmux.run('send-keys', '-t', pane, 'Enter')
  }
  async function answer(dialog, key) {
    await shown(dialog)
    await sleep(PAUSE_MS)
    await tmux.run('send-keys', '-t', pane, key)
  }

  await shown(COMPOSER)
  await say(
    'Run the tests',
    { text: 'Let me look.', run: 'touch a; echo broke; exit 3' },
    'They fail.',
  )
  await answer(PERMISSION, '1')
  await logged(/They fail/)
  await say('Leave a note', { write: `${folder}/note.txt`, content: 'Hello\n' })
  await answer(PERMISSION, 'Escape')
  await logged(/interrupted|cancelled\.$/)
  await say(
    'Ask me',
    { ask: [{ question: 'Which colour?', options: ['Red', 'Blue'] }] },
    'Blue it is.',
  )
  await answer(/Go with Blue/, '2')
  await logged(/Blue it is/)
  await say(PASTE, { status: 400 })
  await logged(/told to fail/)

  const { entries, path: log } = await transcript()
  await t.test('its session is listed, and reads as it happened', async (t) => {
    t.has(await gateway.call('list_agents'), { total: 1, agents: [{ source, folder }] })
    checkConversation(t, entries)
  })
  await t.test('the overview says that it stopped on an error', async (t) => {
    const need = await eventually(async () => (await gateway.call('overview')).needs[0], 'a need')
    t.match(need, { kind: 'failed', summary: /told to fail/ })
  })
  await t.test('its session is known to be running', async (t) => {
    const running = async () => (await gateway.call('running_sessions', { source })).ids
    t.same(await running(), [(await listed()).id])
    await tmux.stop()
    t.same(await running(), [])
  })
  return { home, log: readFileSync(log, 'utf8') }
}

/** Every step is there once, and no bookkeeping. */
export function checkConversation(t, entries) {
  const expected = [
    /^user: Run the tests$/,
    /^assistant: Let me look\.$/,
    /^tool: .*touch a; echo broke/,
    /^tool: \w+ failed: [^]*broke/,
    /^assistant: They fail\.$/,
    /^user: Leave a note$/,
    /^tool: .*note\.txt/,
    /^tool: \w+ failed: /,
    /^system: .*(interrupted|cancelled)/,
    /^user: Ask me$/,
    /^tool: .*Which colour/,
    /^tool: \w+ returned: .*Blue/,
    /^assistant: Blue it is\.$/,
    new RegExp(`^user: ${PASTE}$`),
    /^system: API Error: .*The mock was told to fail\.$/,
  ]
  const lines = entries.map(({ role, text }) => `${role}: ${text}`)
  t.match(lines, expected)
  t.same(lines.slice(expected.length), [])
}
