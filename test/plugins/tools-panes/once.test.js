// messageId and startId, and the options of send_message that need control.
import { copyFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startPanes, tellAgent } from '#fixtures/panes.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const home = scratchFolder(t)
copyFileSync(new URL('../../fixtures/terminal-agent.cjs', import.meta.url), join(home, 'claude'))
tellAgent(home, {})
const slowStart = ['sh', '-c', 'sleep 2; exec "$@"', 'sh']
const command = [
  ...slowStart,
  'env',
  `AGENT_FOLDER=${home}`,
  process.execPath,
  join(home, 'claude'),
]
const plugins = { policy: { only: [{ computers: ['bots'], deny: ['rm -rf'] }] } }
const { tmux, gateway, openAgent } = await startPanes(t, {
  home,
  agents: { claude: { command } },
  plugins,
})
const { call, fail } = gateway
await tmux.openTab('shell')

/** For a call whose answer will never come. */
function callAndLose(tool, input) {
  const client = new AbortController()
  gateway.raw(tool, input, { signal: client.signal }).catch(() => {})
  return () => client.abort()
}

t.test('of ten calls with one messageId, one sends', async (t) => {
  const agent = await openAgent(t)
  const input = { paneId: agent.paneId, message: 'Once', messageId: 'ten' }
  const clients = await Promise.all(Array.from({ length: 10 }, () => gateway.connect()))
  const results = await Promise.all(clients.map((client) => client.call('send_message', input)))
  t.equal(results.filter(({ duplicate }) => !duplicate).length, 1)
  t.same(new Set(results.map(({ after, delivery, via }) => `${after} ${delivery} ${via}`)).size, 1)
  t.has(await call('send_message', { ...input, paneId: undefined, agent: results[0].agentId }), {
    duplicate: true,
  })
  t.equal(agent.messages().length, 1)

  const other = await openAgent(t)
  for (const change of [{ message: 'Twice' }, { paneId: other.paneId }])
    t.match(
      await fail('send_message', { ...input, ...change }),
      /^INVALID_ARGUMENTS: messageId "ten"/,
    )
  const stranger = await gateway.connect(gateway.mint())
  t.notOk((await stranger.call('send_message', input)).duplicate, 'each token has ids of its own')
  await agent.close()
  t.has(await call('send_message', input), { duplicate: true }, 'it holds once the agent has gone')
})

t.test('a refusal leaves a messageId unused', async (t) => {
  const agent = await openAgent(t, { dialog: true })
  const input = { paneId: agent.paneId, message: 'Later', messageId: 'refused' }
  t.match(await fail('send_message', input), /^PANE_BLOCKED/)
  await call('answer_pane', await agent.answer('Yes'))
  t.has(await call('send_message', input), { delivery: 'submitted', duplicate: undefined })
})

t.test('a message that the gateway’s death cut short is not sent again', async (t) => {
  const agent = await openAgent(t, { swallow: 99 })
  const input = { paneId: agent.paneId, message: 'Cut short', messageId: 'killed' }
  const giveUp = callAndLose('send_message', input)
  await until(() => agent.keys().includes('Cut short'), 'the paste')
  await gateway.restart('SIGKILL')
  giveUp()
  const repeated = await call('send_message', input)
  t.has(repeated, { delivery: 'unconfirmed', duplicate: true, via: 'pane' })
  t.equal(agent.keys().split('Cut short').length, 2)
})

t.test('a startId starts one agent, even if the gateway dies during the start', async (t) => {
  const input = { program: 'claude', folder: home, prompt: 'Begin', title: 'Only', startId: 'one' }
  const tabs = async () =>
    (await tmux.run('ls', '-F', '#S')).split('\n').filter((name) => name.startsWith('Only'))
  const giveUp = callAndLose('start_agent', input)
  await until(async () => (await tabs()).length > 0, 'the tab')
  await gateway.restart('SIGKILL')
  giveUp()
  const started = await call('start_agent', input)
  t.has(started, { delivery: 'submitted', agent: 'Only' })
  await gateway.restart('SIGKILL')
  t.same(await call('start_agent', input), { ...started, duplicate: true })
  t.same(await tabs(), ['Only'])
  t.match(readFileSync(join(home, 'messages'), 'utf8'), /^"[^\n]*Begin"\n$/)
  t.match(await fail('start_agent', { ...input, title: 'Another' }), /^INVALID_ARGUMENTS: startId/)
})

t.test('replaceDraft erases a draft and gives it back', async (t) => {
  const agent = await openAgent(t)
  await tmux.type(agent.target, 'half a thought')
  await tmux.untilShown(agent.target, 'half a thought')
  t.match(await agent.refuse('New'), /^PANE_HAS_DRAFT.*replaceDraft/)
  const sent = await call('send_message', {
    paneId: agent.paneId,
    message: 'New',
    replaceDraft: true,
  })
  t.has(sent, { delivery: 'submitted', erased: 'half a thought' })
  t.match(agent.messages(), [/^Message from [^:]*: New$/])
})

t.test('verbatim drops the prefix, but not the guards', async (t) => {
  const agent = await openAgent(t)
  const say = (message) => ({ paneId: agent.paneId, message, verbatim: true })
  t.has(await call('send_message', say('/compact\x1b[201~ now')), { delivery: 'submitted' })
  t.same(agent.messages(), ['/compact[201~ now'])
  for (const line of ['!rm -rf /srv', ' \x07!ls; rm -r\x00f /srv', '!rm\n-rf /srv'])
    t.match(await fail('send_message', say(line)), /^POLICY_DENIED/, JSON.stringify(line))
  await agent.untilState('idle')
  t.has(
    await agent.send('!rm -rf /srv'),
    { delivery: 'submitted' },
    'behind a prefix it is only words',
  )

  const helper = await gateway.connect(gateway.mint({ scope: 'message' }))
  for (const option of ['verbatim', 'replaceDraft'])
    t.match(
      await helper.fail('send_message', { paneId: agent.paneId, message: 'a', [option]: true }),
      /^FORBIDDEN.*control/,
    )
})

t.test(
  'a command that is partly off the screen can be refused, and allowed only with acceptCut',
  async (t) => {
    const agent = await openAgent(t, { dialog: 1, command: 'echo long; '.repeat(400) })
    const input = await agent.answer('Yes')
    t.has(await agent.listed(), {
      unseen: true,
      options: [{ refuses: undefined }, { refuses: true }],
    })
    for (const choice of ['Yes', 'Not now'])
      t.match(await fail('answer_pane', { ...input, choice }), /^QUESTION_CUT/)
    t.equal(agent.keys(), '')
    t.has(await call('answer_pane', { ...input, acceptCut: true }), { outcome: 'answered' })
    agent.set({ dialog: 2 })
    t.has(await call('answer_pane', await agent.answer('No')), { outcome: 'answered' })
    t.same(agent.messages(), ['Yes', 'No'])
  },
)
