import { appendFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { run, scratchFolder } from '#fixtures/processes.js'
import { at, claude, codex, FOLDER, gemini, grok, sessionId } from '#fixtures/session-logs.js'

t.setTimeout(300_000)

const [home, elsewhere] = [scratchFolder(t), scratchFolder(t)]
const [claudeHome, codexHome, grokHome] = ['.claude', '.codex', '.grok'].map((name) =>
  join(home, name),
)
const [CLAUDE, CODEX, OLD_CODEX, GROK, REMOTE] = [1, 2, 3, 4, 5].map(sessionId)

claude.write(claudeHome, CLAUDE, [
  claude.line('user', 0, 'Caveat: ignore this', { isMeta: true }),
  claude.line('user', 0, '<command-name>/clear</command-name>'),
  claude.line('user', 1, 'Run the tests'),
  claude.line('assistant', 2, [
    { type: 'thinking', thinking: 'Use npm.' },
    { type: 'tool_use', id: 't1', name: 'Bash', input: { command: 'npm test' } },
  ]),
  claude.line('user', 3, [{ type: 'tool_result', tool_use_id: 't1', content: '12 passed' }]),
  claude.line('assistant', 4, 'A sub-agent speaks', { isSidechain: true }),
  claude.line('user', 5, 'What came before', { isCompactSummary: true }),
  { type: 'not-invented-yet', detail: 7 },
  claude.line('assistant', 40, [{ type: 'text', text: 'All 12 pass.' }]),
  { type: 'ai-title', aiTitle: 'Run the shop tests' },
  { type: 'last-prompt', lastPrompt: 'Run the tests' },
])
claude.write(claudeHome, 'agent-a1b2', [claude.line('user', 99, 'A sub-agent')])
mkdirSync(join(claudeHome, `projects/-home-ann-shop/${CLAUDE}/subagents`), { recursive: true })

const oldLayer = [
  codex.response(1, { type: 'message', role: 'user', content: [{ text: 'Fix the till' }] }),
  codex.event(1, { type: 'user_message', message: 'Fix the till' }),
  codex.response(2, {
    type: 'function_call',
    name: 'exec',
    call_id: 'c',
    arguments: '{"cmd":"make"}',
  }),
  codex.response(3, {
    type: 'function_call_output',
    call_id: 'c',
    output: 'Process exited with code 2\nOutput:\nno rule',
  }),
  codex.event(10, { type: 'agent_message', message: 'It does not build.' }),
]
codex.write(codexHome, OLD_CODEX, oldLayer)
codex.write(codexHome, CODEX, [
  codex.item(1, { type: 'UserMessage', content: [{ type: 'text', text: 'Build it' }] }),
  ...oldLayer,
  codex.item(11, {
    type: 'CommandExecution',
    command: ['bash', '-lc', 'make'],
    exit_code: 2,
    aggregated_output: 'no rule',
  }),
  codex.item(20, { type: 'AgentMessage', content: [{ type: 'Text', text: 'It does not build.' }] }),
])
codex.write(codexHome, sessionId(90), oldLayer, { parent_thread_id: CODEX })

const grokTurn = [
  grok.chunk(1, 'user_message', 'Count the stock'),
  grok.update(2, 'tool_call', { toolCallId: 'c', title: 'grep', rawInput: { pattern: 'sku' } }),
  grok.update(2, 'tool_call_update', { toolCallId: 'c', status: 'in_progress' }),
  grok.update(3, 'tool_call_update', { toolCallId: 'c', status: 'completed', rawOutput: 'sku 9' }),
  ...['There are', ' ', 'ni', 'ne.'].map((text) => grok.chunk(30, 'agent_message', text)),
]
grok.write(grokHome, GROK, grokTurn, { generated_title: 'Stock count' })
grok.write(grokHome, sessionId(91), grokTurn, { hidden: true })
grok.write(grokHome, sessionId(92), grokTurn, { session_kind: 'subagent_fork' })

claude.write(join(elsewhere, 'moved [1]'), REMOTE, [claude.line('user', 35, 'Write the menu')])

const local = (env) => ({ transport: 'local', env })
const gateway = await startGateway(t, {
  plugins: { 'tools-agents': null, 'tools-shell': null },
  config: {
    computers: {
      bots: local({ HOME: home }),
      laptop: local({ HOME: elsewhere, CLAUDE_CONFIG_DIR: join(elsewhere, 'moved [1]') }),
      broken: { ...local({ HOME: elsewhere }), node: '/nonexistent/node' },
    },
  },
})
const said = async (agent, more) =>
  (await gateway.call('agent_transcript', { agent, ...more })).entries.map(
    ({ role, text }) => `${role}: ${text}`,
  )
const done = async (agent, more) =>
  (await gateway.call('agent_activity', { agent, fold: false, ...more })).events.map(
    ({ summary }) => summary,
  )
const listed = async (id) =>
  (await gateway.call('list_agents')).agents.find((each) => each.id === id)

async function allPages(tool, key, input) {
  const pages = []
  let cursor
  do {
    const page = await gateway.call(tool, { ...input, cursor })
    pages.push(page[key])
    cursor = page.nextCursor
  } while (cursor)
  return pages
}

t.test(
  'one list has every session of every computer, newest first by the logs’ own clocks',
  async (t) => {
    const { agents, total, unreachable } = await gateway.call('list_agents')
    t.same(
      agents.map((each) => [
        each.computer,
        each.source,
        each.name,
        each.lastActiveAt,
        each.lastAction,
      ]),
      [
        ['bots', 'claude-code', 'Run the shop tests', at(40), 'All 12 pass.'],
        ['laptop', 'claude-code', 'Write the menu', at(35), 'Write the menu'],
        ['bots', 'grok-cli', 'Stock count', at(30), 'There are nine.'],
        ['bots', 'codex', 'Build it', at(20), 'It does not build.'],
        ['bots', 'codex', 'Fix the till', at(10), 'It does not build.'],
      ],
    )
    t.same(
      agents.map(({ id }) => id),
      [CLAUDE, REMOTE, GROK, CODEX, OLD_CODEX],
    )
    t.ok(agents.every(({ folder }) => folder === FOLDER))
    t.equal(total, 5)
    t.has(unreachable, [{ computer: 'broken' }])
    t.same((await allPages('list_agents', 'agents', { limit: 2 })).flat(), agents)
    t.equal((await gateway.call('list_agents', { source: 'codex', activeSince: at(15) })).total, 1)
  },
)

t.test('a Claude Code session reads as its user saw it', async (t) => {
  const [clear, prompt, reply] = ['user: /clear', 'user: Run the tests', 'assistant: All 12 pass.']
  t.same(await said('run the shop tests'), [clear, prompt, reply])
  t.same(await said(CLAUDE, { includeTools: true }), [
    clear,
    prompt,
    'scratch: Use npm.',
    'tool: Bash {"command":"npm test"}',
    'tool: Bash returned: 12 passed',
    'scratch: {"type":"not-invented-yet","detail":7}',
    reply,
  ])
  t.same(await said(CLAUDE, { query: 'ALL 12' }), [reply])
  t.same(await done(CLAUDE, { since: at(2) }), ['Bash {"command":"npm test"}', 'All 12 pass.'])
  t.has(await gateway.call('agent_activity', { agent: 'Write the' }), {
    computer: 'laptop',
    origin: 'session-log',
    newestAt: at(35),
  })
})

t.test('a Codex thread shows each step once, whatever its age', async (t) => {
  const reply = 'It does not build.'
  t.same(await done(CODEX), ['Build it', 'shell make', 'shell failed: exit 2. no rule', reply])
  t.match(await done(OLD_CODEX), ['Fix the till', 'exec {"cmd":"make"}', /^exec failed/, reply])
  t.same(await said(OLD_CODEX), ['user: Fix the till', `assistant: ${reply}`])
})

t.test('a Grok session’s chunks are joined, and can be searched across', async (t) => {
  t.same(await done('Stock count'), [
    'Count the stock',
    'grep {"pattern":"sku"}',
    'There are nine.',
  ])
  t.same(await said(GROK, { query: 'are nine' }), ['assistant: There are nine.'])
  t.same(await said(GROK, { query: 'sku 9', includeTools: true }), ['tool: grep returned: sku 9'])
})

t.test('paging back gives every message once and whole', async (t) => {
  const words = (turn) => Array.from({ length: 30 }, (_, word) => `${turn}.${word} `)
  const turns = Array.from({ length: 12 }, (_, turn) => turn)
  const lines = turns.flatMap((turn) => [
    ...words(turn).map((word) => grok.chunk(turn, 'agent_message', word)),
    grok.update(turn, 'turn_completed', { stop_reason: 'end_turn' }),
  ])
  grok.write(grokHome, sessionId(10), lines)
  const pages = await allPages('agent_transcript', 'entries', { agent: sessionId(10), limit: 5 })
  t.same(
    pages.reverse().flatMap((page) => page.map(({ text }) => text)),
    turns.map((turn) => words(turn).join('')),
  )
})

t.test('a message of many chunks is cut to fit, and says by how much', async (t) => {
  const chunk = grok.chunk(1, 'agent_message', 'word '.repeat(1000))
  grok.write(grokHome, sessionId(11), Array(20).fill(chunk))
  t.match(await said(sessionId(11)), [/… \[92000 more characters\]$/])
  t.same(await said(sessionId(11), { query: 'absent' }), [])
})

t.test('a log with a huge line, a damaged line and a torn end is read as it grows', async (t) => {
  const id = sessionId(12)
  const image = { type: 'image', source: { data: 'QUJD'.repeat(1_500_000) } }
  const log = claude.write(claudeHome, id, [
    claude.line('user', 1, 'Look at this'),
    claude.line('user', 2, [image]),
  ])
  const reply = JSON.stringify(claude.line('assistant', 3, 'A cat.'))
  appendFileSync(log, `{"type":\n${reply.slice(0, 30)}`)
  t.match(await said(id), ['user: Look at this', 'user: [image]', /^unknown: A line of 8 bytes/])
  t.has(await listed(id), { name: 'Look at this' })

  appendFileSync(log, `${reply.slice(30)}\n{"type":"custom-title","customTitle":"Pets"}\n`)
  t.has(await listed(id), { name: 'Pets', lastAction: 'A cat.', lastActiveAt: at(3) })
})

t.test('a compressed Codex log is listed and read', async (t) => {
  const id = sessionId(13)
  const log = codex.write(codexHome, id, oldLayer)
  await run(['zstd', '-q', '--rm', log])
  t.has(await listed(id), { name: 'Fix the till', folder: FOLDER })
  const pages = await allPages('agent_transcript', 'entries', { agent: id, limit: 1 })
  t.has(pages, [[{ text: 'It does not build.' }], [{ text: 'Fix the till' }]])

  writeFileSync(codex.write(codexHome, sessionId(14), []).concat('.zst'), 'damaged')
  rmSync(log.replace(id, sessionId(14)))
  t.match(await gateway.fail('agent_activity', { agent: sessionId(14) }), /could not be unpacked/)
})

t.test('a Grok session with a torn summary, or no log yet, is still an agent', async (t) => {
  const log = grok.write(grokHome, sessionId(15), grokTurn)
  writeFileSync(log.replace('updates.jsonl', 'summary.json'), '{"info":')
  t.has(await listed(sessionId(15)), { name: 'Count the stock' })
  rmSync(log)
  t.has(await gateway.call('agent_activity', { agent: sessionId(15) }), { origin: 'none' })
})

t.test('a session is named by what was typed, or by its latest title', async (t) => {
  const [ide, slash, renamed] = [20, 21, 22].map(sessionId)
  const opened = '<ide_opened_file>till.ts</ide_opened_file> Why is the till slow?'
  claude.write(claudeHome, ide, [claude.line('user', 1, opened)])
  const audit = '<command-name>/audit</command-name><command-args>the refunds</command-args>'
  claude.write(claudeHome, slash, [claude.line('user', 1, audit)])
  const request = '# Context from my IDE setup:\n\n## My request for Codex:\nRound the total\n'
  codex.write(codexHome, renamed, [codex.event(1, { type: 'user_message', message: request })])
  t.has(await listed(ide), { name: 'Why is the till slow?' })
  t.has(await listed(slash), { name: '/audit the refunds' })
  t.has(await listed(renamed), { name: 'Round the total' })
  for (const name of ['Rounding', 'Rounding, again']) {
    const line = JSON.stringify({ id: renamed, thread_name: name })
    appendFileSync(join(codexHome, 'session_index.jsonl'), `${line}\n`)
    t.has(await listed(renamed), { name })
  }
})

t.test('a Gemini message that was logged many times is shown once, on any page', async (t) => {
  const turns = Array.from({ length: 12 }, (_, turn) => turn)
  const lines = turns.flatMap((turn) => {
    const reply = gemini.message(turn, 'gemini', `Try ${turn}`)
    const failing = gemini.shell(`make ${turn}`, `${'noise\n'.repeat(3000)}Exit Code: 2`)
    const waiting = { ...failing, status: 'scheduled', result: undefined }
    return [
      reply,
      { ...reply, toolCalls: [waiting] },
      { $set: {} },
      { ...reply, toolCalls: [failing] },
    ]
  })
  gemini.write(join(home, '.gemini'), sessionId(23), [...lines, { $set: { summary: 'Builds' } }])
  t.has(await listed(sessionId(23)), { source: 'gemini', name: 'Builds', folder: FOLDER })
  for (const [fold, types] of [
    [false, ['message_sent', 'tool_call', 'tool_error']],
    [true, ['message_sent', 'tool_error']],
  ]) {
    const pages = await allPages('agent_activity', 'events', { agent: 'Builds', limit: 4, fold })
    t.same(
      pages.reverse().flatMap((page) => page.map(({ type }) => type)),
      turns.flatMap(() => types),
    )
  }
})

t.test('a log that is a link to a login file shows nothing of it', async (t) => {
  const login = join(claudeHome, '.credentials.json')
  writeFileSync(login, `${JSON.stringify(claude.line('user', 1, 'hunter2'))}\n`)
  symlinkSync(login, join(claudeHome, `projects/-home-ann-shop/${sessionId(24)}.jsonl`))
  await run(['zstd', '-q', login])
  const rollout = `sessions/2026/12/01/rollout-${sessionId(25)}.jsonl.zst`
  symlinkSync(`${login}.zst`, join(codexHome, rollout))
  t.notMatch(JSON.stringify(await gateway.call('list_agents')), 'hunter2')
  t.match(await gateway.fail('agent_transcript', { agent: sessionId(24) }), /^FORBIDDEN/)
  t.match(await gateway.fail('agent_transcript', { agent: sessionId(25) }), /NOT_FOUND/)
})

t.test('dir moves a source, guards its login, and is checked by status', async (t) => {
  codex.write(join(home, 'work/codex'), sessionId(16), oldLayer)
  writeFileSync(join(home, 'work/codex/auth.json'), '{}')
  const sources = { codex: { dir: 'work/codex/' }, 'grok-cli': { dir: '~/typo' } }
  await gateway.configure({ plugins: { 'tools-agents': { sources }, 'tools-shell': null } })
  await gateway.restart()
  t.has(await gateway.call('list_agents'), { total: 1, agents: [{ id: sessionId(16) }] })
  t.match(await gateway.fail('read_file', { path: 'work/codex/auth.json' }), /^FORBIDDEN/)
  const [{ checks }] = (await gateway.call('status', { computer: 'bots' })).computers
  t.has(
    checks.find(({ name }) => name === 'codex'),
    { ok: true },
  )
  t.has(
    checks.find(({ name }) => name === 'grok-cli'),
    { ok: false, optional: true },
  )
})
