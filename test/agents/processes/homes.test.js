// Agents that keep their files elsewhere than usual, and a kind that Gangway has never heard of.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startPanes } from '#fixtures/panes.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { claude, codex, gemini, sessionId } from '#fixtures/session-logs.js'

const home = scratchFolder(t)
const { gateway, openAgent } = await startPanes(t, {
  home,
  plugins: {
    'tools-agents': { sources: { 'claude-code': { dir: '~/kept' }, codex: {}, gemini: {} } },
    'tools-shell': null,
    [fileURLToPath(new URL('../../fixtures/parrot-plugin.js', import.meta.url))]: null,
  },
})

function put(path, content) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, JSON.stringify(content) + '\n')
  return path
}

const listed = async () => (await gateway.call('list_agents')).agents
const withId = async (id) => (await listed()).find((each) => each.id === id)
const textsOf = async (agent) =>
  (await gateway.call('agent_transcript', { agent })).entries.map(({ text }) => text)

/** Opens a stand-in for Claude Code, whose status file and log are in `dir`. */
async function openClaude(t, dir, id, variables = []) {
  const launch = (argv) => [`HOME=${home}`, ...variables, ...argv]
  const agent = await openAgent(t, { launch })
  const stat = readFileSync(`/proc/${agent.pid}/stat`, 'utf8')
  const procStart = stat.split(') ')[1].split(' ')[19]
  claude.write(dir, id, [claude.line('user', 0, 'Do the taxes')])
  put(join(dir, `sessions/${agent.pid}.json`), { procStart, sessionId: id, status: 'idle' })
  return agent
}

async function isOneAgent(t, { paneId }, id) {
  await until(async () => (await withId(id))?.paneId === paneId, 'the pane to be linked')
  const inPanes = (await listed()).filter((each) => each.paneId !== undefined)
  t.strictSame(
    inPanes.map((each) => each.id),
    [id],
  )
}

t.test('an agent in the configured home is one agent', async (t) => {
  await isOneAgent(t, await openClaude(t, join(home, 'kept'), sessionId(1)), sessionId(1))
})

t.test('a second account is read and guarded, also once its agent has ended', async (t) => {
  const [dir, id] = [join(home, 'accounts/work [1]'), sessionId(2)]
  const path = put(join(dir, '.credentials.json'), {})
  t.ok(await gateway.call('read_file', { path }), 'its name alone gives nothing away')
  const agent = await openClaude(t, dir, id, [`CLAUDE_CONFIG_DIR=${dir}`])
  await isOneAgent(t, agent, id)
  t.strictSame(await textsOf(agent.paneId), ['Do the taxes'])
  t.match(await gateway.fail('read_file', { path }), /^FORBIDDEN/)

  await agent.close()
  await gateway.restart()
  t.match(await gateway.fail('read_file', { path }), /^FORBIDDEN/)
  await until(async () => (await withId(id))?.state === 'ended', 'it to have ended')
  claude.write(dir, id, [claude.line('user', 1, 'And the rent')])
  t.strictSame(await textsOf(id), ['And the rent'])
})

t.test('outside the panes, only the home of an agent with the computer’s HOME is', async (t) => {
  const script = join(home, 'codex')
  writeFileSync(script, 'process.stdin.resume()')
  const homes = [scratchFolder(t), home].map((HOME, at) => {
    const CODEX_HOME = join(home, `account-${at}`)
    codex.write(CODEX_HOME, sessionId(10 + at), [codex.event(1, { type: 'task_complete' })])
    const child = spawn(process.execPath, [script], { env: { HOME, CODEX_HOME } })
    t.teardown(() => (child.stdin.end(), once(child, 'close')))
    return put(join(CODEX_HOME, 'auth.json'), {})
  })
  await until(() => withId(sessionId(11)), 'its session to be listed')
  t.match(await gateway.fail('read_file', { path: homes[1] }), /^FORBIDDEN/)
  t.equal(await withId(sessionId(10)), undefined)
})

t.test('a log that Gemini begins while it resumes is no agent of its own', async (t) => {
  const log = gemini.write(join(home, '.gemini'), sessionId(20), [gemini.message(1, 'user', 'Hi')])
  put(log.replace('T09-00', 'T09-01'), gemini.message(70, 'user', 'Go on'))
  const its = (await listed()).filter(({ source }) => source === 'gemini')
  t.strictSame(
    its.map(({ id }) => id),
    [sessionId(20)],
  )
})

t.test('a plugin’s kind is linked by its own signs, in its own home', async (t) => {
  const dir = join(home, 'perch')
  put(join(dir, 'logs/polly.jsonl'), { said: 'A cracker' })
  const launch = (argv) => [`PARROT_HOME=${dir}`, ...argv, '--session', 'polly']
  const agent = await openAgent(t, { name: 'parrot', launch })
  await isOneAgent(t, agent, 'polly')
  t.strictSame(await textsOf(agent.paneId), ['A cracker'])
})
