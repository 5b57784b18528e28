import '#fixtures/only-loopback.js'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { startGrok } from '#fixtures/grok.js'
import { run, until } from '#fixtures/processes.js'
import { sessionId } from '#fixtures/session-logs.js'
import { privateTmux } from '#fixtures/tmux.js'
import { PLUGINS } from '../real-log-cases.js'

t.setTimeout(300_000)

t.test('the logs that the real Grok CLI writes are listed and read', async (t) => {
  const grok = await startGrok(t)
  const [agent, started] = [sessionId(1), new Date(Date.now() - 1000).toISOString()]
  const ask = (...args) =>
    run([grok.path, '--cwd', grok.home, '--always-approve', '--no-auto-update', ...args])
  const command = (line) => ({
    call: 'run_terminal_command',
    input: { command: line, description: 'A check' },
  })
  const rounds = [
    { ...command('echo $((6 * 2)) passed'), text: 'Let me look.', thought: 'Use the shell.' },
    command('exit 3'),
    'All 12 pass.',
  ]
  grok.xai.model = async ({ results }) => rounds[results.length]
  await ask('--session-id', agent, '-p', 'Run the tests')
  grok.xai.model = async () => ({ status: 429, body: { error: 'Slow down' } })
  await ask('--resume', agent, '-p', 'Again')

  const gateway = await startGateway(t, { home: grok.home, plugins: PLUGINS })
  t.match(await gateway.call('list_agents', { activeSince: started }), {
    total: 1,
    agents: [{ id: agent, source: 'grok-cli', folder: grok.home, lastAction: /rate_limit/ }],
  })
  const { entries } = await gateway.call('agent_transcript', { agent, includeTools: true })
  t.match(
    entries.map(({ role, text }) => `${role}: ${text}`),
    [
      'user: Run the tests',
      'scratch: Use the shell.',
      'assistant: Let me look.',
      'tool: run_terminal_command {"command":"echo $((6 * 2)) passed"',
      'tool: run_terminal_command returned: 12 passed',
      'tool: run_terminal_command {"command":"exit 3"',
      'tool: run_terminal_command failed: exit 3',
      'assistant: All 12 pass.',
      'user: Again',
      /^system: .*Slow down/,
      'system: The turn ended early: rate_limit.',
    ],
  )
  t.ok(entries.every(({ time }) => time >= started && time <= new Date().toISOString()))

  const need = await until(async () => (await gateway.call('overview')).needs[0], 'a need')
  t.match(need, { kind: 'failed', summary: /rate_limit/ })
  const running = async () => (await gateway.call('running_sessions', { source: 'grok-cli' })).ids
  t.same(await running(), [])
  await privateTmux(t).openTab('shop', { cwd: grok.home, command: [grok.path, '--resume', agent] })
  await until(async () => (await running()).includes(agent), 'the session to be running', 60_000)
})
