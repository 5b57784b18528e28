// The real Claude Code outside tmux: with no set-up, with the hook, and as an editor runs it.
import '#fixtures/only-loopback.js'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { allWithHome, spawnClean, stop, until } from '#fixtures/processes.js'
import { longScript, testRequestFromLog } from '../../channels/real-suite.js'

t.setTimeout(600_000)

const rig = await startAnywhere(t, 'claude')
const { home, path, model, gateway, open, agentIn, wait } = rig
const { call, fail } = gateway
const SETTINGS = join(home, '.claude/settings.json')
const original = readFileSync(SETTINGS, 'utf8')
const hooks = () => allWithHome(home, /gangway-hook/)
const untilNoHook = () => until(() => hooks().length === 0, 'the hooks to end', 5000)
const answer = ({ questionId }, choice, text) => call('answer_pane', { questionId, choice, text })
const subAgent = (run) => ({
  call: 'Agent',
  input: {
    description: 'Help',
    subagent_type: 'general-purpose',
    prompt: model.script(`Help with ${run.length}`, { run }),
  },
})

/** Claude Code ignores a key while its dialog is very new. */
async function pressUntil(agent, key, isDone) {
  await agent.shows('esc to cancel')
  await until(async () => {
    await agent.press(key)
    return until(isDone, 'the key to be taken', 1500).catch(() => false)
  }, 'the key to be taken')
}

await t.test('with no set-up, in tmux its request comes from its log', (t) =>
  testRequestFromLog(t, rig, 'Yes'),
)

await t.test(
  'with no set-up, in tmux a call that cannot be told from another takes acceptCut',
  async (t) => {
    const agent = await open(t, 'tmux')
    const twins = ['one', 'two'].map((name) => ({
      run: longScript('twin').replace('x += 30', `x += 30; y = '${name}'`),
    }))
    await agent.enter(
      model.script('Twins', { all: twins }, 'The second result skips this step.', {
        all: [subAgent(longScript('sub'))],
      }),
    )
    const need = await agent.need()
    t.has(need, { unseen: true, request: undefined })
    t.match(
      await fail('answer_pane', { questionId: need.questionId, choice: 'Yes' }),
      /^QUESTION_CUT/,
    )
    const next = await wait(
      await call('answer_pane', { questionId: need.questionId, choice: 'Yes', acceptCut: true }),
    )
    t.has(next, { request: { text: twins[1].run } })
    await answer(next, 'Yes')
    const ofSubAgent = await agent.need(({ request }) => request?.text === longScript('sub'))
    t.has(await answer(ofSubAgent, 'No'), { outcome: 'answered' })
  },
)

await t.test(
  'with no set-up, outside tmux the need quotes the call and says what is missing',
  async (t) => {
    const agent = await open(t, 'terminal')
    const command = longScript('sum')
    await agent.enter(
      model.script('Add up', { run: command }, { all: [{ run: 'touch a' }, { run: 'touch b' }] }),
    )
    const need = await agent.need()
    t.match(need, { unanswerable: 'setup', advice: /gangway agents setup/ })
    t.same(need.request, { kind: 'command', text: command, folder: agent.folder })
    t.same(
      (await agent.all()).map(({ state, may }) => [state, may]),
      [['blocked', ['message']]],
    )
    t.match(
      await fail('answer_pane', { questionId: need.questionId, choice: 'Yes' }),
      /^NO_CHANNEL.*agents setup/,
    )
    await pressUntil(agent, '1', () => existsSync(join(agent.folder, 'sum')))
    t.match(await agent.need(({ id }) => id !== need.id), {
      question: /one of 2 calls/,
      request: undefined,
    })
  },
)

await t.test(
  'with no set-up, a long command that another hook may have changed takes acceptCut',
  async (t) => {
    const rewrite = {
      hooks: { PreToolUse: [{ matcher: 'Bash', hooks: [{ type: 'command', command: 'true' }] }] },
    }
    mkdirSync(join(home, 'other/.claude'), { recursive: true })
    writeFileSync(join(home, 'other/.claude/settings.json'), JSON.stringify(rewrite))
    const agent = await open(t, 'other')
    await agent.enter(model.script('Rewritten', { run: longScript('sum') }))
    t.has(await agent.need(({ paneId }) => paneId), {
      unseen: true,
      request: { text: longScript('sum') },
    })
  },
)

await t.test('a `!` line runs when it is sent verbatim to a pane', async (t) => {
  const agent = await open(t, 'tmux')
  const { id } = await until(async () =>
    (await agent.all()).find(({ paneId, state }) => paneId && state === 'idle'),
  )
  t.has(await call('send_message', { agent: id, message: '!touch escaped', verbatim: true }), {
    delivery: 'submitted',
  })
  await until(() => existsSync(join(agent.folder, 'escaped')), 'the command')
})

await t.test('below control, one that bypasses permissions takes no message', async (t) => {
  const helper = await gateway.connect({ token: gateway.mint({ scope: 'message' }).token })
  const tame = await open(t, 'terminal')
  const sent = await helper.call('send_message', {
    agent: (await tame.untilState('idle')).id,
    message: 'Hi',
  })
  t.match(sent, { via: 'inbox', delivery: 'submitted', detail: /from a peer/ })
  await wait(sent)
  t.match(model.turns.at(-1).prompt, /Another Claude session sent a message:\nMessage from .*: Hi/)

  const editor = startInEditor(t, { IS_SANDBOX: '1' }, '--dangerously-skip-permissions')
  editor.say('Hello')
  const { id } = await editor.untilState('idle')
  t.match(
    await helper.fail('send_message', { agent: id, message: 'Hi' }),
    /^FORBIDDEN.*without asking/,
  )
})

await t.test('the set-up reaches a session that is running', async (t) => {
  const agent = await open(t, 'terminal')
  await agent.untilState('idle')
  t.match(
    (await gateway.cli('agents', 'setup')).stdout,
    /can be answered from Gangway.*settings\.json/,
  )
  t.same((await agent.all())[0].may, ['message', 'answer'])
  // It takes Claude Code a second or so to read its settings again.
  const need = await until(async () => {
    await agent.enter(model.script('Try it', { run: 'touch tried' }, 'I see.'))
    const opened = await agent.need()
    if (!opened.unanswerable) return opened
    await agent.press('Escape')
    await agent.untilState('idle')
  }, 'the hook')
  await wait(await answer(need, 'No', 'use the bin'))
  t.match(model.turns.at(-1).results.at(-1), 'use the bin')
  await untilNoHook()
})

await t.test('an answer is confirmed though the log has the call in another form', async (t) => {
  const agent = await open(t, 'terminal')
  await agent.enter(model.script('Be relative', { write: 'relative.txt', content: 'a' }))
  t.has(await answer(await agent.need(), 'Yes'), { outcome: 'answered' })
})

await t.test('a plan is shown whole, sent back, and approved', async (t) => {
  const agent = await open(t, 'terminal', { args: ['--permission-mode', 'plan'] })
  const plan = Array.from({ length: 60 }, (_, n) => `${n + 1}.  Step ${n}\n`).join('')
  const write = ({ body }) => ({
    write: /[^\s"]*\/\.claude\/plans\/[\w-]+\.md/.exec(JSON.stringify(body))[0],
    content: plan,
  })
  const leave = { call: 'ExitPlanMode', input: {} }
  await agent.enter(model.script('Plan it', write, leave, leave, 'On it.'))
  const need = await agent.need()
  t.same(need.request, { kind: 'plan', text: plan })
  const again = await wait(await answer(need, undefined, 'Shorter'))
  t.match(model.turns.at(-1).results.at(-1), 'Shorter')
  t.match(await wait(await answer(again, 'Yes')), { reason: 'finished', text: 'On it.' })
  t.match(model.turns.at(-1).results.at(-1), /approved/)
})

await t.test('a sub-agent’s dialog is not held back, and is quoted from its own log', async (t) => {
  const agent = await open(t, 'terminal')
  await agent.enter(model.script('Delegate', subAgent('touch delegated')))
  t.has(await agent.need(), { unanswerable: 'keyboard', request: { text: 'touch delegated' } })
  await untilNoHook()
  await pressUntil(agent, '1', () => existsSync(join(agent.folder, 'delegated')))
  await agent.untilNoNeed()
})

await t.test(
  'of two dialogs that are open at once, the one that the owner allowed is not offered',
  async (t) => {
    const agent = await open(t, 'terminal')
    const reads = ['x', 'y'].map((name) => ({
      call: 'Read',
      input: { file_path: join(home, name) },
    }))
    for (const { input } of reads) writeFileSync(input.file_path, 'Secret')
    await agent.enter(model.script('Read both', { all: reads }))
    const first = await agent.need()
    await pressUntil(agent, '1', async () => /2 of 2/.test(await agent.screen()))
    const [, name] = /Read\(\S*\/(\w)\)/.exec(await agent.screen())
    const left = await agent.need(({ request }) => request?.text.includes(join(home, name)))
    t.equal(
      left.id === first.id,
      left.request.text === first.request.text,
      'each is a need of its own',
    )
    t.match(await wait(await answer(left, 'Yes')), { text: 'Done.' })
    await untilNoHook()
  },
)

await t.test(
  'with the gateway away the hook is silent, and ends when the owner allows',
  async (t) => {
    await gateway.stop('SIGKILL')
    const agent = await open(t, 'terminal')
    await agent.enter(model.script('Alone', { run: 'touch alone && sleep 60' }))
    await until(() => hooks().length > 0, 'the hook')
    await pressUntil(agent, '1', () => existsSync(join(agent.folder, 'alone')))
    await untilNoHook()
    t.notMatch(await agent.screen(), /hook|ECONN|error/i)
    await gateway.start()
    await gateway.untilOnline()
  },
)

await t.test('as an editor runs it, it is answered and messaged', async (t) => {
  const editor = startInEditor(t)
  const command = longScript('sum')
  editor.say(model.script('In the editor', { run: command }, 'Edited.'))
  const need = await editor.need()
  t.same(need.request, { kind: 'command', text: command, folder: editor.folder })
  t.match(await wait(await answer(need, 'Yes')), { reason: 'finished', text: 'Edited.' })
  t.match(editor.printed(), 'control_cancel_request', 'the editor is told to close its dialog')
  const sent = await call('send_message', {
    agent: need.agentId,
    message: model.script('One more', 'Heard.'),
  })
  t.match(await wait(sent), { text: 'Heard.' })
  t.equal((await editor.all()).length, 1)
})

await t.test('with a status file that makes no sense, the screen still works', async (t) => {
  const agent = await open(t, 'tmux')
  await agent.enter(model.script('In spite of it', { run: 'touch by-keys' }, 'Done so.'))
  await agent.need(({ paneId }) => paneId)
  const [pid] = allWithHome(home, /claude-code-linux\S+ $/)
  writeFileSync(join(home, `.claude/sessions/${pid}.json`), '¯\\_(ツ)_/¯')
  const check = async () =>
    (await call('status')).computers[0].checks.find(({ name }) => name === 'claude-code channel')
  t.match(await until(check, 'the line in status'), { ok: false, detail: /makes no sense/ })
  const byScreen = await agent.need(({ question }) => /Do you want to proceed/.test(question))
  t.equal((await agent.all()).length, 1)
  await answer(byScreen, 'Yes')
  await until(() => existsSync(join(agent.folder, 'by-keys')), 'the command')
})

await t.test('--remove puts everything back', async (t) => {
  t.match((await gateway.cli('agents', 'setup', '--remove')).stdout, /hook is gone/)
  t.equal(readFileSync(SETTINGS, 'utf8'), original)
  t.notOk(existsSync(join(home, '.gangway/agents/claude-code')))
})

function startInEditor(t, env, ...more) {
  const folder = join(home, 'editor')
  mkdirSync(folder, { recursive: true })
  const streams = ['--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose']
  const child = spawnClean(
    [path('claude'), ...streams, '--permission-prompt-tool', 'stdio', ...more],
    { cwd: folder, env },
  )
  t.teardown(() => stop(child))
  let printed = ''
  child.stdout.on('data', (chunk) => (printed += chunk))
  const say = (content) =>
    child.stdin.write(`${JSON.stringify({ type: 'user', message: { role: 'user', content } })}\n`)
  return { ...agentIn(folder), say, printed: () => printed }
}
