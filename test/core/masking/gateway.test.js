// Where the masker applies, seen from outside: the audit log, notices, the log, and callers below control.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { KEYS, pieceOf } from '#fixtures/keys.js'
import { asOwner } from '#fixtures/owner.js'
import { EVENTS, startPanes } from '#fixtures/panes.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { claude, sessionId } from '#fixtures/session-logs.js'
import { startWebhook } from '#fixtures/webhook.js'

const PASSWORD = 'swordfish-and-chips'
const DATABASE_URL = `postgres://app:${PASSWORD}@db.internal/shop`
const home = scratchFolder(t)

/** A stranger's plugin. Its source knows nothing of masking, and only one of its tools asks for it. */
const stranger = join(home, 'stranger.mjs')
writeFileSync(
  stranger,
  `const text = 'the key is ${KEYS.github}'
  const tool = (name, more) => ({ name, description: name, effect: 'read', input: { type: 'object' }, ...more })
  export default async (app) => {
    const { gangway } = app
    app.addHook('onReady', async () => app.agents.addSource({
      name: 'diary',
      list: async () => [{ id: 'diary', name: 'Diary', lastAction: text }],
      activity: async () => ({ origin: 'diary', items: [{ cursor: '0', item: { type: 'note', summary: text } }] }),
      transcript: async (_computer, _agent, { query = '' }) => ({
        origin: 'diary',
        items: text.includes(query) ? [{ cursor: '0', item: { role: 'user', text } }] : [],
      }),
    }))
    gangway.addTools([
      tool('flagged', { masked: true, run: () => ({ text }) }),
      tool('by_hand', { run: (_, { mask }) => ({ masked: mask(text), plain: text }) }),
      tool('broken', { run: () => { throw new Error(text) } }),
    ])
  }`,
)

const hooks = await Promise.all([t, t, t].map(startWebhook))
const to = ['json', 'ntfy', 'text'].map((format, at) => ({ format, url: hooks[at].url }))
const { tmux, gateway, open, openAgent } = await startPanes(t, {
  home,
  plugins: {
    ...EVENTS,
    'tools-shell': null,
    'tools-agents': { sources: { 'claude-code': {} } },
    notices: { to },
    [stranger]: null,
  },
})
const reader = await gateway.connect(gateway.mint({ name: 'viewer', scope: 'read' }))

function hasNoSecret(t, shown, what) {
  const pieces = [...Object.values(KEYS), PASSWORD].flatMap((key) => pieceOf(key, shown) ?? [])
  t.same(pieces, [], what)
}

async function noticesWith(words) {
  const has = ({ requests }) => requests.find(({ body }) => body.includes(words))
  await until(() => hooks.every(has), `notices with "${words}"`)
  return hooks.map(has)
}

t.test('the audit log has all that ran, and no key', async (t) => {
  const script = `: ${KEYS.anthropic}\n${'# padding\n'.repeat(7000)}TOKEN=$(echo last) true`
  const input = { command: script, stdin: KEYS.openai, env: { DATABASE_URL } }
  await gateway.call('run_command', input)
  const { entries } = await asOwner(gateway, 'read_audit', { tool: 'run_command' })
  t.same(entries.at(-1).arguments, {
    command: script.replace(KEYS.anthropic, '[secret]'),
    stdin: '[secret]',
    env: { DATABASE_URL: DATABASE_URL.replace(PASSWORD, '[secret]') },
  })
})

t.test('a refused call and a file’s contents are cut, after masking', async (t) => {
  const long = `${'x '.repeat(490)}${KEYS.github} ${'y '.repeat(5000)}`
  await reader.fail('run_command', { command: long })
  await gateway.call('write_file', { path: 'notes.txt', content: long })
  const isCut = (row) => /x \[secret\] [y ]+… \[\d+ characters, sha256/.test(row.arguments)
  await until(() => gateway.audit().filter(isCut).length === 2)
  hasNoSecret(t, gateway.audit())
})

t.test('a failed job’s notice has no key, in any format', async (t) => {
  const command = `sleep 0.3; ANTHROPIC_API_KEY=${KEYS.anthropic} false`
  await gateway.call('run_command', { command, background: true })
  hasNoSecret(t, await noticesWith('ANTHROPIC_API_KEY=[secret] false'))
})

t.test('a prompt is masked in notices and below control, and whole for control', async (t) => {
  const command = `curl -H "x-api-key: ${KEYS.anthropic}" https://example.com`
  const agent = await openAgent(t, { dialog: true, command })
  await agent.untilState('blocked')
  hasNoSecret(t, await noticesWith('x-api-key: [secret]'))
  const { paneId } = agent
  for (const tool of ['list_panes', 'overview', 'list_agents'])
    hasNoSecret(t, await reader.call(tool), tool)
  for (const tool of ['read_pane', 'wait_for_pane'])
    hasNoSecret(t, await reader.call(tool, { paneId }), tool)
  hasNoSecret(t, await reader.call('overview', { after: '0' }), 'events')
  hasNoSecret(t, await reader.call('look', { after: '0' }), 'a stranger’s view of needs')

  const { needs } = await gateway.call('look')
  const { question } = needs.find((need) => need.paneId === paneId)
  t.match(question.replaceAll('\n', ''), KEYS.anthropic)
  t.has(await gateway.call('answer_pane', await agent.answer('Yes')), { outcome: 'answered' })
})

t.test('a notice that waited unmasked in an outbox is masked as it is sent', async (t) => {
  for (const hook of hooks) hook.answer = () => [503]
  await gateway.call('raise', { key: 'old', summary: 'From before: KEY' })
  await noticesWith('From before')
  await gateway.stop()
  const plant = "UPDATE outbox SET payload = replace(payload, 'KEY', ?), dueAt = 0"
  gateway.withStore(({ db }) => db.prepare(plant).run(KEYS.github))
  for (const hook of hooks) hook.answer = () => [200]
  await gateway.start()
  hasNoSecret(t, await noticesWith('From before: [secret]'))
})

t.test('a shell’s pane is masked below control, and no search or wait is an oracle', async (t) => {
  writeFileSync(join(home, '.env'), `${'#'.repeat(50)} DB_PASS=${PASSWORD}\n${KEYS.openai}\n`)
  const { paneId, target } = await open({ command: ['sh', '-c', 'cat .env; exec cat'], cwd: home })
  await tmux.untilShown(target, KEYS.openai.slice(-3))
  await tmux.run('resize-window', '-t', target, '-x', '64')
  t.match((await gateway.call('read_pane', { paneId })).text, PASSWORD)

  const { text, nextLine } = await reader.call('read_pane', { paneId })
  t.match(text, / DB_PASS=\[secret\]\n\[secret\]$/)
  t.has(await gateway.call('read_pane', { paneId }), { nextLine }, 'lines keep their numbers')
  hasNoSecret(t, await reader.call('list_panes'), 'the last row')

  for (const guess of ['DB_PASS=sw', KEYS.openai.slice(0, 12)]) {
    t.has(await gateway.call('search_panes', { query: guess }), { total: 1 })
    t.has(await reader.call('search_panes', { query: guess }), { total: 0 })
    const wait = { paneId, pattern: guess, timeoutMs: 0 }
    t.has(await gateway.call('wait_for_pane', wait), { reason: 'pattern' })
    const waited = await reader.call('wait_for_pane', wait)
    t.has(waited, { reason: 'timeout', text })
  }
  t.has(await reader.call('search_panes', { query: 'DB_PASS=' }), { total: 1 })
})

t.test('a pane’s last row is masked if it is the end of a password', async (t) => {
  const line = `${'#'.repeat(54)} DB_PASS=${PASSWORD}`
  const { tab, target } = await open({ command: ['sh', '-c', 'seq 3; echo "$0"; exec cat', line] })
  await tmux.untilShown(target, 'chips')
  await tmux.run('resize-window', '-t', target, '-x', '64')
  const lastLine = async (client) => (await client.call('list_panes', { tab })).panes[0].lastLine
  await until(async () => (await lastLine(gateway)) === PASSWORD.slice(1))
  t.match(await lastLine(reader), /DB_PASS=\[secret\]$/)
})

t.test('a transcript is masked below control, and no query or name is an oracle', async (t) => {
  const agent = sessionId(1)
  claude.write(join(home, '.claude'), agent, [
    claude.line('user', 0, `Use PASSWORD=${PASSWORD} here`),
    ...Array.from({ length: 1200 }, (_, n) => claude.line('assistant', n, `Step ${n}`)),
    claude.line('assistant', 1300, `PASSWORD=${PASSWORD} works`),
    claude.line('assistant', 1301, `${'x '.repeat(3990)}${KEYS.shopify} is the other`),
  ])
  t.match(JSON.stringify(await gateway.call('agent_transcript', { agent })), PASSWORD)
  for (const tool of ['agent_transcript', 'agent_activity'])
    hasNoSecret(t, await reader.call(tool, { agent }), tool)
  hasNoSecret(t, await reader.call('list_agents'))

  const search = (query, cursor) =>
    reader.call('agent_transcript', { agent, query, cursor, limit: 1 })
  t.same(await search('PASSWORD=sw'), await search('PASSWORD=no'))
  const newer = await search('password=')
  const older = await search('password=', newer.nextCursor)
  t.match(
    [newer, older],
    [
      { entries: [{ text: 'PASSWORD=[secret] works' }] },
      { entries: [{ text: 'Use PASSWORD=[secret] here' }] },
    ],
  )

  const named = (start) => reader.call('agent_activity', { agent: `Use PASSWORD=${start}` })
  t.same(await named('sw'), await named('zz'))
  hasNoSecret(t, await reader.fail('agent_activity', { agent: 'nobody' }), 'an error')
})

t.test('a stranger’s source is masked unasked, and its tools can use the masker', async (t) => {
  const [masked, plain] = ['the key is [secret]', `the key is ${KEYS.github}`]
  const agent = 'Diary'
  t.match(await reader.call('agent_transcript', { agent }), { entries: [{ text: masked }] })
  t.match(await reader.call('agent_activity', { agent }), { events: [{ summary: masked }] })
  t.same((await reader.call('agent_transcript', { agent, query: 'is ghp_' })).entries, [])
  t.same(await reader.call('flagged'), { text: masked })
  t.same(await gateway.call('flagged'), { text: plain })
  t.same(await reader.call('by_hand'), { masked, plain })
})

t.test('the gateway’s log has no key', async (t) => {
  await gateway.fail('broken')
  await until(() => gateway.log.includes('the key is [secret]'))
  hasNoSecret(t, gateway.log)
})
