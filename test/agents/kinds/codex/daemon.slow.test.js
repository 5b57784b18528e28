// The traps of Codex's daemon, with the real one.
import '#fixtures/only-loopback.js'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { allWithHome, run, until } from '#fixtures/processes.js'
import { longScript, refusalIn } from '../../channels/real-suite.js'

const { home, path, model, gateway, open, wait } = await startAnywhere(t, 'codex')
const { call, fail } = gateway
const allow = ({ questionId }) => call('answer_pane', { questionId, choice: 'Yes, proceed' })
const daemons = () => allWithHome(home, /app-server/)
const inPane = (agent) =>
  until(async () => (await agent.all()).find(({ paneId }) => paneId), 'its pane')

await t.test('Gangway starts no daemon, and its own Codex runs without one', async (t) => {
  const command = longScript('own')
  const prompt = model.script('Start here', { run: command })
  const asked = await wait(
    await call('start_agent', { program: 'codex', folder: join(home, 'project'), prompt }),
  )
  t.has(asked, { reason: 'blocked', request: { kind: 'command', text: command } })
  t.same(daemons(), [])
  await call('interrupt_pane', { paneId: asked.paneId, close: true })
})

await t.test(
  'it is not the first client of a fresh daemon, which would take its name',
  async (t) => {
    await run([path('codex'), 'app-server', 'daemon', 'start'])
    // This one's lock is there, though the daemon has had no client.
    const alone = await open(t, 'tmux', { args: ['--no-daemon'] })
    await alone.untilState('idle')
    await gateway.restart()
    await gateway.untilOnline()
    await call('list_agents')
    const agent = await open(t, 'terminal')
    await agent.enter(model.script('Say hello', 'Hello.'))
    await agent.shows('Hello.')
    const { id } = await agent.untilState('idle')
    const log = readdirSync(join(home, '.codex/sessions'), { recursive: true }).find((name) =>
      name.includes(id),
    )
    t.match(readFileSync(join(home, '.codex/sessions', log), 'utf8'), '"originator":"codex-tui"')
  },
)

await t.test('two in one folder are told apart, also after /new', async (t) => {
  const [one, two] = [await open(t, 'tmux'), await open(t, 'tmux')]
  const both = () =>
    until(async () => {
      const all = await one.all()
      return all.length === 2 && all.every(({ paneId, state }) => paneId && state === 'idle') && all
    }, 'two agents')
  await both()
  await one.enter(model.script('For the first', { run: 'touch by-one' }))
  const need = await one.need()
  t.match((await call('read_pane', { agent: need.agentId })).text, 'For the first')
  await wait(await allow(need))
  await one.enter('/new')
  await until(async () => !(await both()).some(({ id }) => id === need.agentId), 'the new thread')
  const { id } = (await both()).find(({ paneId }) => paneId === need.paneId)
  await wait(
    await call('send_message', { agent: id, message: model.script('After new', 'Fresh.') }),
  )
  await one.shows('Fresh.')
  t.notMatch(await two.screen(), /Fresh|For the first/)
})

await t.test(
  'a sub-agent’s dialog is its parent’s, even once the parent’s turn has ended',
  async (t) => {
    const agent = await open(t, 'terminal')
    const input = { message: model.script('Help out', { run: 'touch by-child' }) }
    await agent.enter(
      model.script('Delegate', { call: 'spawn_agent', namespace: 'multi_agent_v1', input }),
    )
    const need = await agent.need()
    t.has(need, {
      request: { text: 'touch by-child' },
      question: 'Run this command?\ntouch by-child\nA step',
    })
    t.match(await agent.all(), { length: 1, 0: { id: need.agentId, state: 'blocked' } })
    t.has(await wait(await allow(need)), { reason: 'finished' })
    t.ok(existsSync(join(agent.folder, 'by-child')))
    await agent.close()
    await until(async () => (await agent.all()).length === 0, 'its end')
  },
)

await t.test('a dialog outlasts its terminal, and can still be answered', async (t) => {
  const agent = await open(t, 'terminal')
  await agent.enter(model.script('Stay on', { run: 'touch orphan' }))
  const need = await agent.need()
  await agent.close()
  t.has(await allow(need), { outcome: 'answered' })
  await until(() => existsSync(join(agent.folder, 'orphan')), 'the command')
  await until(async () => (await agent.all()).length === 0, 'its end')
})

await t.test(
  'in another tmux server it has its pane, and a draft is spared or replaced',
  async (t) => {
    const agent = await open(t, 'other')
    const { id } = await inPane(agent)
    await agent.press('-l', 'half a thought')
    await agent.shows('half a thought')
    const sent = await call('send_message', {
      agent: id,
      message: model.script('Spare it', 'Spared.'),
    })
    t.match(await wait(sent), { text: /Spared\./ })
    t.match(await agent.screen(), 'half a thought')
    const command = await call('send_message', {
      agent: id,
      message: '/status',
      verbatim: true,
      replaceDraft: true,
    })
    t.has(command, { via: 'pane', delivery: 'submitted', erased: 'half a thought' })
    await agent.shows('Token usage:')
    t.notMatch(model.turns.at(-1).prompt, '/status')
  },
)

await t.test('below control, one with no pane and no sandbox takes no message', async (t) => {
  const helper = await gateway.connect({ token: gateway.mint({ scope: 'message' }).token })
  const wild = await open(t, 'terminal', { args: ['--dangerously-bypass-approvals-and-sandbox'] })
  const { id } = await wild.untilState('idle')
  t.match(
    await helper.fail('send_message', { agent: id, message: 'Before' }),
    /^FORBIDDEN.*without asking/,
  )
  await wait(await call('send_message', { agent: id, message: 'From the owner', verbatim: true }))
  t.equal(model.turns.at(-1).prompt, 'From the owner')
  t.match(
    await helper.fail('send_message', { agent: id, message: 'After' }),
    /^FORBIDDEN.*without asking/,
  )
  t.match(await fail('send_message', { agent: id, message: '/new', verbatim: true }), /^NO_CHANNEL/)
  await wild.close()
  await until(async () => (await wild.all()).length === 0, 'its end')

  const tame = await open(t, 'terminal')
  const agent = (await tame.untilState('idle')).id
  for (const message of ['One', 'Two'])
    await wait(await helper.call('send_message', { agent, message }))
  t.match(model.turns.at(-1).prompt, /^Message from .*: Two$/)
})

await t.test('with a daemon that speaks nonsense, the screen still works', async (t) => {
  const [inTmux, outside] = [await open(t, 'tmux'), await open(t, 'terminal')]
  const command = longScript('by-keys')
  await inTmux.enter(model.script('In spite of it', { run: command }, { run: 'touch unwanted' }))
  await outside.enter(model.script('Out of reach', { run: 'touch outside' }))
  const [need, stranded] = [await inTmux.need(), await outside.need()]

  const socket = join(home, '.codex/app-server-control/app-server-control.sock')
  const babbler = createServer((client) => client.on('error', () => {}).end('¯\\_(ツ)_/¯\n'))
  await once(babbler.listen(join(home, 'babble.sock')), 'listening')
  t.teardown(() => babbler.close())
  renameSync(socket, `${socket}.real`)
  symlinkSync(join(home, 'babble.sock'), socket)
  await gateway.restart('SIGKILL')
  await gateway.untilOnline()

  const check = async () =>
    (await call('status')).computers[0].checks.find(({ name }) => name === 'codex channel')
  t.match(await until(check, 'the line in status'), { ok: false, detail: /daemon cannot be used/ })
  const byScreen = await inTmux.need(({ question }) => /Would you like to run/.test(question))
  t.has(byScreen, { id: need.id, request: { text: command } })
  const next = await wait(await allow(byScreen))
  await wait(await call('answer_pane', { questionId: next.questionId, choice: refusalIn(next) }))
  t.same(
    ['by-keys', 'unwanted'].map((name) => existsSync(join(inTmux.folder, name))),
    [true, false],
  )
  t.equal((await inTmux.all()).length, 1)
  t.match(await outside.needs(), [{ id: stranded.id, unanswerable: 'keyboard' }], 'a need stands')

  renameSync(`${socket}.real`, socket)
  t.has(await allow(await outside.need(({ unanswerable }) => !unanswerable)), {
    outcome: 'answered',
  })
  t.equal(await check(), undefined)
})
