// An agent has one entry, one name and one need for each cause, whichever of its parts shows it.
import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { asOwner } from '#fixtures/owner.js'
import { EVENTS, startPanes, tellAgent } from '#fixtures/panes.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { claude, codex, sessionId } from '#fixtures/session-logs.js'

const home = scratchFolder(t)
const [claudeHome, codexHome] = ['.claude', '.codex'].map((name) => join(home, name))
copyFileSync(new URL('../../fixtures/terminal-agent.cjs', import.meta.url), join(home, 'claude'))
tellAgent(home, {})
const command = ['env', `AGENT_FOLDER=${home}`, process.execPath, join(home, 'claude')]
const { gateway, open, openAgent } = await startPanes(t, {
  home,
  agents: { claude: { command } },
  plugins: { ...EVENTS, 'tools-agents': null },
})
const { after } = await gateway.call('look')

const now = () => ({ timestamp: new Date().toISOString() })
const prompt = (text) => claude.line('user', 0, text, now())
const apiError = (text) =>
  claude.line('assistant', 0, [{ type: 'text', text }], { ...now(), isApiErrorMessage: true })
const entriesOf = async (wanted) =>
  (await gateway.call('overview')).agents.filter(({ id, paneId }) => [id, paneId].includes(wanted))
const needsOf = async (id) =>
  (await gateway.call('look')).needs.filter(({ agentId }) => agentId === id)
const noticesOf = async (id) =>
  (await gateway.call('look', { after })).events.filter(
    ({ type, need }) => type === 'need.opened' && need.agentId === id,
  )

/** Writes the file with which Claude Code says what session a process is in, and that session's log. */
async function link({ pid, paneId }, id, lines) {
  const log = claude.write(claudeHome, id, lines)
  const procStart = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[19]
  mkdirSync(join(claudeHome, 'sessions'), { recursive: true })
  const status = JSON.stringify({ pid, procStart, sessionId: id })
  writeFileSync(join(claudeHome, `sessions/${pid}.json`), status)
  await until(async () => {
    const [entry] = await entriesOf(paneId)
    return entry?.id === id && entry.source === 'claude-code'
  }, 'the pane to be linked to its log')
  return log
}

t.test('an agent has one name everywhere, and every id works in every tool', async (t) => {
  const started = await gateway.call('start_agent', {
    program: 'claude',
    folder: '~',
    title: 'Tax',
  })
  const { agentId: firstId, paneId } = started
  t.equal(started.agent, 'Tax')
  t.same(await entriesOf(paneId).then((all) => all.map(({ id }) => id)), [firstId])
  t.has(
    await gateway.call('agent_transcript', { agent: firstId }),
    { entries: [] },
    'with no log yet',
  )

  const [id, pid] = [sessionId(1), Number(readFileSync(join(home, 'pid'), 'utf8'))]
  await link({ pid, paneId }, id, [prompt('Work out what is owed')])
  for (const agent of ['Tax', 'tax', firstId, id, paneId]) {
    const { entries } = await gateway.call('agent_transcript', { agent })
    t.match(entries, [{ text: 'Work out what is owed' }], `agent_transcript takes ${agent}`)
    t.has(await gateway.call('read_pane', { agent }), { agentId: id, agent: 'Tax' })
  }
  const sent = await gateway.call('send_message', { agent: firstId, message: 'Go on' })
  const waited = await gateway.call('wait_for_any', { agents: ['Tax'], after: sent.after })
  t.has(waited, { agentId: id, agent: 'Tax' })

  tellAgent(home, { dialog: true })
  const [need] = await until(async () => (await needsOf(id)).length > 0 && needsOf(id))
  t.match(need, { agent: 'Tax', program: 'claude', summary: /^Tax asks/ })
  const { agents } = await gateway.call('list_agents')
  t.match(agents, { length: 1, 0: { id, name: 'Tax', state: 'blocked' } })
  t.match((await gateway.call('list_panes')).panes, [{ agentId: id, name: 'Tax' }])
  const answer = { questionId: need.questionId, choice: 'Yes' }
  t.has(await gateway.call('answer_pane', answer), { outcome: 'answered', agent: 'Tax' })

  tellAgent(home, { exit: true })
  await until(async () => (await gateway.call('list_agents')).agents[0].state === 'ended')
  for (const agent of ['Tax', firstId, paneId])
    t.equal((await gateway.call('agent_transcript', { agent })).entries.length, 1, 'once ended')
  t.match(
    await gateway.fail('send_message', { agent: 'Tax', message: 'Hi' }),
    /^NO_AGENT: Tax has ended/,
  )
})

t.test('a title that two kinds share picks neither', async (t) => {
  claude.write(claudeHome, sessionId(2), [prompt('Tidy the shop')])
  codex.write(codexHome, sessionId(3), [
    codex.event(1, { type: 'user_message', message: 'Tidy the shop' }),
  ])
  await gateway.call('list_agents')
  const refusal = await gateway.fail('agent_transcript', { agent: 'Tidy the shop' })
  t.match(refusal, /^AGENT_AMBIGUOUS/)
  for (const id of [2, 3].map(sessionId)) t.match(refusal, id)
})

t.test(
  'an error on the screen and in the log is one need, which ends with the program',
  async (t) => {
    const [agent, id] = [await openAgent(t, { answer: 'API Error: 429' }), sessionId(4)]
    const log = await link(agent, id, [prompt('Finish the report')])
    await agent.wait({ after: (await agent.send('go')).after })
    const [need] = await needsOf(id)
    t.match(need, { kind: 'failed', summary: 'Finish the report stopped: API Error: 429' })

    appendFileSync(log, `${JSON.stringify(apiError('API Error: 429, as logged'))}\n`)
    await until(async () => /as logged/.test((await entriesOf(id))[0].lastAction))
    t.match(await needsOf(id), { length: 1, 0: { id: need.id } })

    agent.set({ exit: true })
    await until(async () => (await needsOf(id)).length === 0, 'the need to close')
    t.equal((await noticesOf(id)).length, 1)
  },
)

t.test('a dismissed need stays so when its log is moved away and back', async (t) => {
  const id = sessionId(5)
  const log = claude.write(claudeHome, id, [prompt('Count the stock'), apiError('API Error: 500')])
  const [need] = await until(async () => (await needsOf(id)).length > 0 && needsOf(id))
  await asOwner(gateway, 'dismiss_need', { id: need.id })
  renameSync(log, join(home, 'aside'))
  await until(async () => (await entriesOf(id)).length === 0, 'the log to be missed')
  await gateway.restart()
  await gateway.untilOnline()
  renameSync(join(home, 'aside'), log)
  await until(async () => (await entriesOf(id))[0]?.lastAction, 'the log to be read again')
  t.same([await needsOf(id), (await noticesOf(id)).length], [[], 1])
})

t.test('a screen that says nothing leaves the state to the log', async (t) => {
  const id = sessionId(6)
  const line = (payload) => ({ ...codex.event(0, payload), ...now() })
  const lines = [line({ type: 'task_started' }), line({ type: 'user_message', message: 'Check' })]
  const log = codex.write(codexHome, id, lines, { source: 'exec' })
  writeFileSync(join(home, 'codex'), `require('fs').openSync('${log}'); setInterval(() => {}, 1e6)`)
  const pane = await open({
    command: [`HOME=${home}`, process.execPath, join(home, 'codex'), 'exec'],
  })
  t.teardown(() => pane.close())
  await until(async () => (await entriesOf(id))[0]?.paneId === pane.paneId)
  await pane.untilState('working')
  t.match(await entriesOf(pane.paneId), { length: 1, 0: { state: 'working' } })
})

t.test('a run without an interface that fails and then exits keeps its need', async (t) => {
  const id = sessionId(8)
  const line = (payload) => ({ ...codex.event(0, payload), ...now() })
  const lines = [
    line({ type: 'task_started' }),
    line({ type: 'user_message', message: 'Back up' }),
    line({ type: 'error', message: 'Usage limit reached' }),
  ]
  const log = codex.write(codexHome, id, lines.slice(0, 2), { source: 'exec' })
  writeFileSync(join(home, 'codex'), `require('fs').openSync('${log}'); setInterval(() => {}, 1e6)`)
  const pane = await open({
    command: [`HOME=${home}`, process.execPath, join(home, 'codex'), 'exec'],
  })
  await until(async () => (await entriesOf(id))[0]?.paneId === pane.paneId)
  appendFileSync(log, `${JSON.stringify(lines[2])}\n`)
  await until(async () => (await needsOf(id)).length > 0, 'the need')
  await pane.close()
  await until(async () => (await entriesOf(id))[0]?.state === 'ended')
  t.match(await needsOf(id), [{ kind: 'failed' }])
})

t.test('a token with only the pane tools learns nothing from a log', async (t) => {
  const agent = await openAgent(t)
  await link(agent, sessionId(7), [prompt('Sell the mill')])
  const limited = await gateway.connect(gateway.mint({ plugins: ['tools-panes'] }))
  t.has(await agent.listed(), { name: 'Sell the mill' })
  t.notMatch(JSON.stringify(await limited.call('list_panes')), /mill/)
  t.match(await limited.fail('read_pane', { agent: 'Sell the mill' }), /^NOT_FOUND/)
  t.notMatch(await limited.fail('read_pane', { agent: 'Sell the mil' }), /mill/)
})

t.test('every listed name is found, even if the files’ times are out of order', async (t) => {
  for (let n = 100; n < 400; n++) {
    const log = claude.write(claudeHome, sessionId(n), [claude.line('user', n, `Job number ${n}`)])
    utimesSync(log, 2_000_000 - n, 2_000_000 - n)
  }
  for (const n of [399, 250, 100]) {
    const { entries } = await gateway.call('agent_transcript', { agent: `Job number ${n}` })
    t.match(entries, [{ text: `Job number ${n}` }])
  }
})
