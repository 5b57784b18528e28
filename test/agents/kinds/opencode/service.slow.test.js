import '#fixtures/only-loopback.js'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { spawnClean, stop, until } from '#fixtures/processes.js'
import { hold } from '#fixtures/real-agents.js'

const { home, folder, path, model, gateway, open, agentIn, wait } = await startAnywhere(
  t,
  'opencode',
)
const { call } = gateway
const start = (title, prompt) => call('start_agent', { program: 'opencode', folder, title, prompt })

await t.test(
  'below control, one with no pane takes a message only if it asks before commands',
  async (t) => {
    const helper = await gateway.connect({ token: gateway.mint({ scope: 'message' }).token })
    for (const [args, outcome] of [
      [['--auto'], /^FORBIDDEN/],
      [[], /"submitted"/],
    ]) {
      const agent = await open(t, 'terminal', { args })
      await agent.enter(model.script('Say hello', 'Hello.'))
      await agent.shows('Hello.')
      const { id } = await agent.untilState('idle')
      t.match(
        (await helper.raw('send_message', { agent: id, message: 'Hi' })).content[0].text,
        outcome,
      )
      await agent.close()
      await until(async () => (await agent.all()).length === 0, 'its end')
    }
  },
)

await t.test(
  'a pane keeps its session when a batch runs in its folder, and follows /new',
  async (t) => {
    const agent = await open(t, 'other')
    const inPane = (fits = () => true) =>
      until(
        async () =>
          (await agent.all()).find(
            (each) => each.paneId && each.source === 'opencode' && fits(each),
          ),
        'its session',
      )
    await agent.enter(model.script('Say hello', 'Hello.'))
    const { id, paneId } = await inPane()
    const busy = hold()
    const batch = spawnClean([path('opencode'), 'run', model.script('In a batch', busy.wait)], {
      cwd: agent.folder,
      stdio: 'ignore',
    })
    t.teardown(() => stop(batch))
    await busy.reached
    await until(async () => (await agent.all()).length === 2, 'the batch')
    t.has(await call('send_message', { paneId, message: model.script('For the pane', 'Here.') }), {
      agentId: id,
    })
    await agent.shows('Here.')
    busy.release('Done.')

    await agent.enter('/new')
    await agent.shows('Ask anything')
    await agent.enter(model.script('Start afresh', 'Afresh.'))
    const next = await inPane((each) => each.id !== id)
    t.match((await call('agent_transcript', { agent: next.id })).entries[0], {
      text: 'Start afresh',
    })
  },
)

await t.test('two that are started in one folder are one agent each', async (t) => {
  const first = await start('First', model.script('Be first', { run: 'echo ran' }, 'I am first.'))
  const asked = await wait(first)
  t.has(asked, { reason: 'blocked', agent: 'First', request: { text: 'echo ran' } })
  t.match(await wait(await start('Second', model.script('Be second', 'I am second.'))), {
    text: /I am second/,
  })
  t.match(
    await wait(await call('answer_pane', { questionId: asked.questionId, choice: 'Allow once' })),
    { text: /I am first/ },
  )
  const names = async () =>
    (await agentIn(folder).all()).map(({ name, source }) => `${name} ${source}`).sort()
  await until(
    async () => String(await names()) === 'First opencode,Second opencode',
    'both to be listed',
  )

  const { entries } = await call('agent_transcript', { agent: 'First', includeTools: true })
  t.match(entries, [
    { role: 'user', text: /Be first$/ },
    { role: 'tool', text: /^shell .*echo ran/ },
    { role: 'tool', text: /returned: ran/ },
    { role: 'assistant', text: 'I am first.' },
  ])
  t.match((await call('agent_activity', { agent: 'First' })).events, [
    { type: 'message_received' },
    { type: 'tool_call' },
  ])
})

await t.test('a long conversation is paged with nothing lost or repeated', async (t) => {
  const said = Array.from({ length: 20 }, (_, n) => `Turn ${n}.`)
  for (const message of said)
    await wait(await call('send_message', { agent: 'Second', message, verbatim: false }))
  const read = []
  let cursor
  do {
    const page = await call('agent_transcript', {
      agent: 'Second',
      limit: 3,
      query: 'turn',
      cursor,
    })
    read.unshift(...page.entries.map(({ text }) => text.split(': ')[1]))
    cursor = page.nextCursor
  } while (cursor)
  t.same(read, said)
  t.match(
    await gateway.fail('agent_transcript', { agent: 'Second', cursor: '../x' }),
    /^INVALID_ARGUMENTS/,
  )
})

await t.test('a failed turn is one need', async (t) => {
  await wait(
    await call('send_message', {
      agent: 'First',
      message: model.script('Fail now', { status: 400 }),
    }),
  )
  await until(
    async () =>
      /told to fail/.test(
        (await call('list_agents')).agents.find(({ name }) => name === 'First').lastAction,
      ),
    'its log',
  )
  t.match((await call('overview')).needs, {
    length: 1,
    0: { kind: 'failed', agent: 'First', summary: /told to fail/ },
  })
  for (const agent of ['First', 'Second']) await call('interrupt_pane', { agent, close: true })
})

await t.test('with a service that speaks nonsense, the screen still works', async (t) => {
  mkdirSync(join(home, 'tmux'), { recursive: true })
  const agent = await open(t, 'tmux', { height: 40 })
  const ask = [{ question: 'Which colour?', options: ['Red', 'Blue'] }]
  await agent.enter(
    model.script('In spite of it', { run: 'touch by-keys' }, { ask }, { run: 'touch unwanted' }),
  )
  const need = await agent.need(({ paneId }) => paneId)

  const babbler = createServer((request, response) => response.end('¯\\_(ツ)_/¯'))
  await once(babbler.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => babbler.close().closeAllConnections())
  // The service puts its file right again, so the gateway is shown another.
  const real = JSON.parse(readFileSync(join(home, '.local/state/opencode/service.json'), 'utf8'))
  mkdirSync(join(home, 'state/opencode'), { recursive: true })
  const url = `http://127.0.0.1:${babbler.address().port}`
  writeFileSync(join(home, 'state/opencode/service.json'), JSON.stringify({ ...real, url }))
  writeFileSync(join(home, '.profile'), 'export XDG_STATE_HOME=$HOME/state\n', { flag: 'a' })
  await gateway.restart('SIGKILL')
  await gateway.untilOnline()

  const check = async () =>
    (await call('status')).computers[0].checks.find(({ name }) => name === 'opencode channel')
  t.match(await until(check, 'the line in status'), { ok: false, detail: /service cannot be used/ })
  let next = await agent.need(({ question }) => /Permission required/.test(question))
  t.has(next, { id: need.id })
  for (const choice of ['Allow once', 'Blue', 'Reject']) {
    const answered = await call('answer_pane', { questionId: next.questionId, choice })
    t.has(answered, { outcome: 'answered' }, choice)
    next = await wait(answered)
  }
  t.same(
    ['by-keys', 'unwanted'].map((name) => existsSync(join(agent.folder, name))),
    [true, false],
  )
  t.match(model.turns.at(-1).results.at(-1), 'Blue')
  const sent = await call('send_message', {
    agent: need.agentId,
    message: model.script('Typed in', 'Read it.'),
  })
  t.has(sent, { via: 'pane', delivery: 'submitted' })
  t.match(await wait(sent), { text: /Read it\./ })
  t.equal((await agent.all()).length, 1)
})
