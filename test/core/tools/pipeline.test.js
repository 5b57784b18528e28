import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { RETRY_OR_STATUS, toolAdvice } from 'gangway-mcp/plugin'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder } from '#fixtures/processes.js'

const probe = fileURLToPath(import.meta.resolve('#fixtures/probe-plugin.js'))
const home = scratchFolder(t)
const local = { transport: 'local', env: { HOME: home } }
const gateway = await startGateway(t, {
  home,
  plugins: { 'tools-shell': null, [probe]: null },
  env: { HOOK_KEY: 'hunter2-hunter2' },
  config: {
    allowedHosts: ['${HOOK_KEY}'],
    audit: { retentionDays: 7 },
    computers: { bots: local, lab: local },
  },
})

t.test('every call is audited, refused ones too, with secrets left out', async (t) => {
  const command = `: hunter2-hunter2 ${gateway.token} ${'x'.repeat(5000)}`
  await gateway.call('run_command', { command, env: { API_KEY: 'abc', MODE: 'fast' } })
  await (
    await gateway.connect(gateway.mint({ name: 'viewer', scope: 'read' }))
  ).fail('run_command', { command: 'id' })
  const { stdout } = await gateway.cli('audit', '--json', '--tool', 'run_command', '--since', '1h')
  const [ran, refused] = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  t.match(ran, {
    account: 'tester',
    client: 'test-client',
    computer: 'bots',
    outcome: 'ok',
    durationMs: Number,
  })
  t.match(ran.arguments, {
    command: /^: \[secret\] gw_\w{8}_\[secret\] x{5000}$/,
    env: { API_KEY: '[secret]', MODE: 'fast' },
  })
  t.match(refused, { account: 'viewer', outcome: 'FORBIDDEN', arguments: { command: 'id' } })
})

t.test('an acting call does not run if it cannot be recorded', async (t) => {
  const sql = (text) => gateway.withStore(({ db }) => db.exec(text))
  sql("CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'disk full'); END")
  t.match(await gateway.fail('run_command', { command: 'touch unrecorded' }), /^AUDIT_FAILED/)
  t.notOk(existsSync(join(gateway.home, 'unrecorded')))
  t.ok((await gateway.call('status')).ok, 'looking still works')
  sql('DROP TRIGGER full')
})

t.test('a tool chooses what is audited, and an invalid input leaves only its keys', async (t) => {
  await gateway.call('confides', { text: 'my pin' })
  await gateway.fail('confides', { txet: 'my pin' })
  await (
    await gateway.connect(gateway.mint({ scope: 'read' }))
  ).fail('confides', { text: 'my pin' })
  t.has(gateway.audit().slice(-3), [
    { outcome: 'ok', arguments: '{"length":6}', details: '{"heard":true}' },
    { outcome: 'INVALID_ARGUMENTS', arguments: '{"keys":["txet"]}' },
    { outcome: 'FORBIDDEN', arguments: '{"length":6}' },
  ])
})

t.test('an optional argument that is "" or null is left out, unless that is a value', async (t) => {
  for (const blank of ['', null]) {
    const input = { command: 'echo hi', computer: blank, timeoutMs: blank, tty: blank, env: blank }
    t.has(await gateway.call('run_command', input), { stdout: 'hi\n' })
    await gateway.call('write_file', { path: `empty${blank}`, content: '', encoding: blank })
  }
  t.has(await gateway.call('echoes', { state: '', point: '', shape: null }), { state: '' })
  t.match(await gateway.fail('run_command', { command: '' }), /^INVALID_ARGUMENTS: command/)
})

t.test('a client is told its computers, and a result that acted names its own', async (t) => {
  const describedFor = async (terms) => {
    const { tools } = await gateway.connect(gateway.mint(terms))
    const of = (name) => tools.find((tool) => tool.name === name).inputSchema.properties.computer
    return [of('run_command').description, of('status').description]
  }
  t.same(await describedFor(), ['bots (default), lab', 'bots, lab. Default: all'])
  t.same(await describedFor({ computers: ['lab'] }), ['lab (default)', 'lab (default)'])
  t.has(await gateway.call('run_command', { command: 'true' }), { computer: 'bots' })
  t.has(await gateway.call('run_command', { command: 'true', computer: 'lab' }), {
    computer: 'lab',
  })
})

t.test('an error advises only tools that the token can call', async (t) => {
  const limited = await gateway.connect(gateway.mint({ scope: 'read', plugins: [probe] }))
  const advice = async (client, fix) =>
    (await client.fail('advises', { fix })).replace('FAILED: run_command broke. ', '')
  const look = toolAdvice('list_dir', 'Look with list_dir.')
  const run = toolAdvice(['whoami', 'run_command'], 'Use run_command.')
  for (const [fix, whole, kept = whole] of [
    [RETRY_OR_STATUS, 'Try again, or call status.', 'Try again.'],
    [
      [look, toolAdvice('whoami', 'Call whoami.')],
      'Look with list_dir. Call whoami.',
      'Call whoami.',
    ],
    [run, 'Use run_command.', 'Ask the owner, as this token lacks the tool that would help.'],
    ['Did you mean "run_command"?', 'Did you mean "run_command"?'],
  ]) {
    t.equal(await advice(limited, fix), kept)
    t.equal(await advice(gateway, fix), whole)
  }
  t.has(await limited.call('may_call', { tool: 'status' }), { may: false })
  t.has(await gateway.call('may_call', { tool: 'status' }), { may: true })
})

t.test('a restart prunes old entries', async (t) => {
  await gateway.stop()
  const eightDaysAgo = new Date(Date.now() - 8 * 86_400_000).toISOString()
  gateway.withStore(({ db }) =>
    db.prepare('UPDATE audit SET time = ? WHERE id = 1').run(eightDaysAgo),
  )
  await gateway.start()
  t.equal(gateway.audit()[0].id, 2)
})
