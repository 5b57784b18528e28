// The real hook and channel, with a stand-in for Claude Code. `npm run test:claude-code` has the real one.
import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { openHookedAgent } from '#fixtures/hooked-agent.js'
import { KEYS } from '#fixtures/keys.js'
import { asOwner } from '#fixtures/owner.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { privateTmuxFolder } from '#fixtures/tmux.js'

const home = scratchFolder(t)
const computer = { env: privateTmuxFolder(t).env }
const plugins = { 'tools-agents': null, 'tools-panes': null }
const gateway = await startGateway(t, { home, computer, plugins })
const { call, fail } = gateway
const SETTINGS = join(home, '.claude/settings.json')
const needOf = ({ id }, client = gateway) =>
  until(
    async () => (await client.call('overview')).needs.find(({ agentId }) => agentId === id),
    'its need',
  )
const stateOf = async ({ id }) =>
  (await call('list_agents')).agents.find((each) => each.id === id)?.state
const setUp = (remove = false) => asOwner(gateway, 'set_up_agents', { remove })

await t.test(
  'before the set-up, a need quotes the call and says what would let it be answered',
  async (t) => {
    t.match((await gateway.cli('agents', 'setup')).stdout, /can be answered from Gangway/)
    t.match((await gateway.cli('agents', 'setup', '--remove')).stdout, /hook is gone/)
    t.notOk(fs.existsSync(join(home, '.claude')), 'a folder that the set-up made goes too')
    const agent = await openHookedAgent(t, home)
    agent.ask('Bash', { command: `curl -H 'token:  ${KEYS.github}'` })
    const need = await needOf(agent)
    t.match(need, {
      unanswerable: 'setup',
      advice: /gangway agents setup/,
      request: { text: KEYS.github },
    })
    t.match(
      await fail('answer_pane', { questionId: need.questionId, choice: 'Yes' }),
      /^NO_CHANNEL.*agents setup/,
    )
    const reader = await gateway.connect(gateway.mint({ scope: 'read' }))
    for (const tool of ['overview', 'list_agents', 'list_panes']) {
      const shown = JSON.stringify(await reader.call(tool))
      t.same(
        [shown.includes('curl -H'), shown.includes(KEYS.github)],
        [true, false],
        `${tool} masks it`,
      )
    }
    await t.rejects(gateway.raw('set_up_agents'), 'no token can change its settings')

    await agent.close()
    await until(async () => (await stateOf(agent)) === 'ended', 'its end')
    t.same((await call('overview')).needs, [])
  },
)

await t.test(
  'the set-up keeps all that the settings had, and --remove gives back their very bytes',
  async (t) => {
    const own = {
      hooks: { PermissionRequest: [{ hooks: [{ type: 'command', command: 'mine' }] }], Stop: [] },
    }
    const saved = {
      missing: undefined,
      empty: '',
      'one line': '{"model":"opus"}',
      'from Windows': '\ufeff{\r\n\t"model": "é"\r\n}\r\n',
      'with hooks': JSON.stringify(own, null, 4),
    }
    for (const [how, text] of Object.entries(saved)) {
      if (text !== undefined) fs.writeFileSync(SETTINGS, text)
      await setUp()
      await setUp()
      const settings = JSON.parse(fs.readFileSync(SETTINGS, 'utf8'))
      t.has(settings, JSON.parse(text?.trim() || '{}'), how)
      t.equal(settings.hooks.PermissionRequest.length, how === 'with hooks' ? 2 : 1)
      await setUp(true)
      t.equal(fs.existsSync(SETTINGS) ? fs.readFileSync(SETTINGS, 'utf8') : undefined, text)
      t.notOk(fs.existsSync(join(home, '.gangway/agents/claude-code')))
    }

    const kept = join(home, 'dotfiles.json')
    fs.writeFileSync(kept, '{}', { mode: 0o640 })
    fs.rmSync(SETTINGS)
    fs.symlinkSync(kept, SETTINGS)
    await setUp()
    fs.writeFileSync(kept, JSON.stringify({ ...JSON.parse(fs.readFileSync(kept)), theme: 'dark' }))
    await setUp(true)
    t.same(JSON.parse(fs.readFileSync(kept)), { theme: 'dark' }, 'a later change stays')
    t.same([fs.readlinkSync(SETTINGS), fs.statSync(kept).mode & 0o777], [kept, 0o640])

    for (const bad of ['{ // mine\n}', '[]', '{"hooks":[]}']) {
      fs.writeFileSync(SETTINGS, bad)
      t.match(await gateway.cli('agents', 'setup'), {
        status: 2,
        stderr: /Nothing was changed: \S+settings\.json/,
      })
      t.equal(fs.readFileSync(SETTINGS, 'utf8'), bad)
    }
    fs.rmSync(SETTINGS)
    await setUp()
  },
)

await t.test('each kind of answer reaches it as its decision', async (t) => {
  const rule = {
    type: 'addRules',
    behavior: 'allow',
    rules: [{ toolName: 'Bash', ruleContent: 'ls *' }],
  }
  const more = { permission_suggestions: [rule, { type: 'setMode', mode: 'acceptEdits' }] }
  const questions = [
    { question: 'Which?', options: [{ label: 'A' }, { label: 'B' }], multiSelect: true },
  ]
  for (const [tool, input, given, decision] of [
    ['Bash', { command: 'ls' }, { choice: 'Yes' }, { behavior: 'allow' }],
    [
      'Bash',
      { command: 'ls' },
      { choice: 'yes, and' },
      { behavior: 'allow', updatedPermissions: [rule] },
    ],
    [
      'Bash',
      { command: 'ls' },
      { choice: 'No', text: 'Why?' },
      { behavior: 'deny', message: 'Why?', interrupt: false },
    ],
    [
      'ExitPlanMode',
      { plan: 'Go' },
      { choice: 'Yes' },
      { behavior: 'allow', updatedInput: { plan: 'Go' } },
    ],
    [
      'AskUserQuestion',
      { questions },
      { choice: ['B'], text: 'C' },
      { behavior: 'allow', updatedInput: { questions, answers: { 'Which?': 'B, C' } } },
    ],
  ]) {
    const agent = await openHookedAgent(t, home)
    agent.ask(tool, input, more)
    const { questionId } = await needOf(agent)
    t.has(await call('answer_pane', { questionId, ...given }), { outcome: 'answered' })
    t.same((await agent.hookEnding()).decision, decision)
    await agent.close()
  }
})

await t.test('an answer that it is not seen to take is not called answered', async (t) => {
  const [deaf, late] = [await openHookedAgent(t, home), await openHookedAgent(t, home)]
  deaf.ask('Bash', { command: 'ls' }, { deaf: true })
  late.ask('Bash', { command: 'ls' }, { keyboardWins: true })
  const answer = async (agent) => ({ questionId: (await needOf(agent)).questionId, choice: 'Yes' })
  const input = await answer(deaf)
  t.has(await call('answer_pane', input), { outcome: 'unconfirmed', state: 'blocked' })
  t.match(await fail('answer_pane', input), /^QUESTION_CHANGED/, 'and its id is spent')
  t.match(await fail('answer_pane', await answer(late)), /^QUESTION_CHANGED/)
})

await t.test('a request that is too long to show takes acceptCut', async (t) => {
  const agent = await openHookedAgent(t, home)
  agent.ask('Write', { file_path: '/srv/big', content: 'line\n'.repeat(50_000) })
  const need = await needOf(agent)
  t.has(need, { unseen: true, request: { kind: 'edit', cut: true } })
  const input = { questionId: need.questionId, choice: 'Yes' }
  t.match(await fail('answer_pane', input), /^QUESTION_CUT/)
  t.has(await call('answer_pane', { ...input, acceptCut: true }), { outcome: 'answered' })
})

await t.test('long requests crowd no need out of the overview', async (t) => {
  const agents = []
  for (const length of [14_000, 14_000, 14_000, 5]) {
    agents.push(await openHookedAgent(t, home))
    agents.at(-1).ask('Bash', { command: 'x'.repeat(length), dangerouslyDisableSandbox: true })
    await needOf(agents.at(-1))
  }
  const { needs } = await call('overview')
  t.same(
    needs.map(({ request, options }) => [request?.text.length, options?.length]),
    [
      [14_000, 3],
      [undefined, undefined],
      [undefined, undefined],
      [5, 3],
    ],
  )
  t.match(needs[1], { requestLeftOut: true, question: /outside the sandbox/ })
})

await t.test('the hook ends, and says nothing, whenever it is not wanted', async (t) => {
  const SILENT = { hookEnded: true, complaint: '' }
  for (const more of [{ agent_id: 'helper' }, { session_id: 'another-program' }]) {
    const agent = await openHookedAgent(t, home)
    agent.ask('Bash', { command: 'ls' }, more)
    t.same(await agent.hookEnding(), SILENT, JSON.stringify(more))
    t.has(await needOf(agent), { unanswerable: 'keyboard', request: { text: 'ls' } })
  }
  const agent = await openHookedAgent(t, home)
  agent.ask('Bash', { command: 'ls' })
  await needOf(agent)
  await gateway.stop('SIGKILL')
  agent.allowAtKeyboard()
  t.same(await agent.hookEnding(), SILENT, 'with the gateway away')
  await gateway.start()
})

await t.test('a message is confirmed from its log, and a repeat is not dropped', async (t) => {
  const agent = await openHookedAgent(t, home)
  const helper = await gateway.connect(gateway.mint({ scope: 'message' }))
  await until(async () => (await stateOf(agent)) === 'idle', 'it to be listed')
  for (let sent = 0; sent < 3; sent++)
    t.has(await helper.call('send_message', { agent: agent.id, message: 'Go on' }), {
      via: 'inbox',
      delivery: 'submitted',
    })
  t.match(agent.events, Array(3).fill({ heard: /^Message from test-client \(gw_\w+\): Go on\s*$/ }))
  t.has(await call('send_message', { agent: agent.id, message: 'swallow this' }), {
    delivery: 'unconfirmed',
  })

  const wild = await openHookedAgent(t, home, { MODE: 'bypassPermissions' })
  await until(async () => (await stateOf(wild)) === 'idle', 'it to be listed')
  t.match(await helper.fail('send_message', { agent: wild.id, message: 'Hi' }), /^FORBIDDEN/)
  t.same(wild.events, [])
})

await t.test('each plugin alone sees it, and only tools-panes steers it', async (t) => {
  const agent = await openHookedAgent(t, home)
  agent.ask('Bash', { command: 'ls' })
  const start = (plugins) => startGateway(t, { home, computer, plugins })
  const reading = await start({
    'tools-agents': null,
    'tools-panes': { socket: join(home, 'none') },
  })
  const { questionId, unanswerable } = await needOf(agent, reading)
  t.equal(unanswerable, 'keyboard')
  t.match(await reading.fail('answer_pane', { questionId, choice: 'Yes' }), /^NO_AGENT/)
  t.notOk((await reading.call('list_panes')).elsewhere)
  const limited = await reading.connect(reading.mint({ plugins: ['tools-panes'] }))
  t.match(await limited.fail('send_message', { agent: agent.id, message: 'Hi' }), /^NOT_FOUND/)

  const steering = await start({ 'tools-panes': null })
  const [shown] = (await steering.call('list_panes')).elsewhere
  t.has(shown, { agentId: agent.id, state: 'blocked', may: ['message', 'answer'] })
  const { after } = await steering.call('answer_pane', {
    questionId: shown.questionId,
    choice: 'Yes',
  })
  t.has(await steering.call('wait_for_any', { after }), { reason: 'finished', agentId: agent.id })
})

await t.test('one with another HOME is not heeded', async (t) => {
  const other = scratchFolder(t)
  fs.symlinkSync(join(home, '.claude'), join(other, '.claude'))
  const [stranger, own] = [await openHookedAgent(t, other), await openHookedAgent(t, home)]
  for (const agent of [stranger, own]) agent.ask('Bash', { command: 'ls' })
  await needOf(own)
  t.same(
    (await call('overview')).needs.map(({ agentId }) => agentId),
    [own.id],
  )
})
