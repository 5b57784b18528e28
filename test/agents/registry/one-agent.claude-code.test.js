// The real Claude Code has one entry, one name and one need for each cause.
import '#fixtures/only-loopback.js'
import { randomUUID } from 'node:crypto'
import { copyFileSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { EVENTS } from '#fixtures/panes.js'
import { until } from '#fixtures/processes.js'
import { hold } from '#fixtures/real-agents.js'
import { startWebhook } from '#fixtures/webhook.js'
import { watchRealAgent } from '../processes/real-suite.js'

t.setTimeout(300_000)

const hook = await startWebhook(t)
const { home, folder, model, path, tmux, gateway, open } = await watchRealAgent(t, 'claude', {
  ...EVENTS,
  notices: { to: [{ url: hook.url, format: 'json' }] },
})
const { call } = gateway
const LIMIT = model.script('Spend it all', { status: 429 })

const needs = async () => (await call('overview')).needs
const agents = async () => (await call('list_agents')).agents
const inPane = async ({ paneId }) => (await agents()).find((each) => each.paneId === paneId)
const texts = async (agent) =>
  (await call('agent_transcript', { agent })).entries.map(({ text }) => text).join('\n')

/** Also forgets the notices so far. */
async function openClaude(t, ...variables) {
  hook.requests.length = 0
  const pane = await open({ cwd: folder, command: [...variables, path('claude')] })
  t.teardown(() => pane.close().catch(() => {}))
  await pane.untilState('idle')
  return pane
}

/** Types a slash command as a person would. */
async function command({ target }, text) {
  await tmux.type(target, text)
  await tmux.untilShown(target, text)
  await tmux.run('send-keys', '-t', target, 'Enter')
}

/** Resolves to its entry, once both its screen and its log have shown the limit. */
async function hitLimit({ paneId }) {
  const { after } = await call('send_message', { paneId, message: LIMIT })
  await call('wait_for_pane', { after, timeoutMs: 50_000 })
  await until(async () => /usage limit/.test((await inPane({ paneId })).lastAction), 'its log')
  return inPane({ paneId })
}

/** The notices of needs. They go in order, so all have come once that of a later need has. */
async function noticesOfNeeds() {
  const key = randomUUID()
  await call('raise', { key, summary: key })
  const all = () => hook.requests.flatMap(({ body }) => JSON.parse(body).need ?? [])
  await until(() => all().some(({ summary }) => summary === key), 'the last notice')
  await call('clear', { key })
  return all().filter(({ agentId }) => agentId)
}

const untilNoNeeds = () => until(async () => (await needs()).length === 0, 'the need to close')

t.test('a limit on a second account is one need and one notice, and its log is read', async (t) => {
  const work = join(home, '.claude-work')
  mkdirSync(work)
  copyFileSync(join(home, '.claude.json'), join(work, '.claude.json'))
  copyFileSync(join(home, '.claude/settings.json'), join(work, 'settings.json'))
  const pane = await openClaude(t, `CLAUDE_CONFIG_DIR=${work}`)
  const { id, name } = await hitLimit(pane)
  const [need, ...others] = await needs()
  t.match(need, { kind: 'failed', agentId: id, agent: name, summary: /usage limit/ })
  t.same(others, [])
  t.equal((await agents()).length, 1)
  t.match(await call('agent_transcript', { agent: pane.paneId }), { path: `${work}/projects/` })

  await gateway.restart()
  await gateway.untilOnline()
  await pane.untilState('idle')
  t.match(await needs(), { length: 1, 0: { id: need.id } }, 'also after a restart')

  await pane.close()
  await untilNoNeeds()
  t.match(await texts(id), /Spend it all\n.*usage limit/, 'its log is read once it has ended')
  t.match(await noticesOfNeeds(), { length: 1, 0: { id: need.id } })
})

t.test('a branch after a limit raises no second need', async (t) => {
  const pane = await openClaude(t)
  const parent = await hitLimit(pane)
  const [need] = await needs()
  await command(pane, '/branch')
  const branch = await until(async () => {
    const entry = await inPane(pane)
    return entry.id !== parent.id && /Branched/.test(entry.lastAction) && entry
  }, 'the branch’s log')
  t.match(await texts(branch.id), /Spend it all\n.*usage limit/, 'it has its parent’s turns')
  t.same(
    (await needs()).filter(({ id }) => id !== need.id),
    [],
  )

  const { after } = await call('send_message', { agent: parent.id, message: 'Go on' })
  t.has(await call('wait_for_pane', { after }), { reason: 'finished', agentId: branch.id })
  await untilNoNeeds()
  t.match(await noticesOfNeeds(), { length: 1, 0: { id: need.id } })
})

t.test('a turn that is interrupted after a limit leaves no need', async (t) => {
  const pane = await openClaude(t)
  await hitLimit(pane)
  const slow = hold()
  await call('send_message', { paneId: pane.paneId, message: model.script('Slowly', slow.wait) })
  await slow.reached
  await untilNoNeeds()
  await call('interrupt_pane', { paneId: pane.paneId })
  await pane.untilState('idle')
  t.same(await needs(), [], 'though the old error is the last thing on its screen again')
  t.equal((await noticesOfNeeds()).length, 1)
})

const WAYS_TO_CLOSE = {
  '/exit': (pane) => command(pane, '/exit'),
  interrupt_pane: ({ paneId }) => call('interrupt_pane', { paneId, close: true }),
  'closing its tab': (pane) => pane.close(),
}
for (const [way, close] of Object.entries(WAYS_TO_CLOSE)) {
  t.test(`the need of an agent at its limit ends with ${way}`, async (t) => {
    const pane = await openClaude(t)
    const { id } = await hitLimit(pane)
    t.match(await needs(), { length: 1, 0: { kind: 'failed', agentId: id } })
    await close(pane)
    await untilNoNeeds()
    t.has(
      (await agents()).find((each) => each.id === id),
      { state: 'ended' },
    )

    const resumed = await open({ cwd: folder, command: [path('claude'), '--resume', id] })
    t.teardown(() => resumed.close())
    await tmux.untilShown(resumed.target, 'usage limit')
    await resumed.untilState('idle')
    await until(async () => (await inPane(resumed))?.id === id, 'the session to be resumed')
    t.same(await needs(), [], 'and does not come back when the session is resumed')
    t.equal((await noticesOfNeeds()).length, 1)
  })
}

t.test('a title is its one name, and every id works in every tool', async (t) => {
  hook.requests.length = 0
  const step = { run: 'touch owed' }
  const prompt = model.script('Work out what is owed', step, 'It is 12.')
  const started = await call('start_agent', { program: 'claude', folder, title: 'Tax', prompt })
  const { paneId, tabId } = started
  t.equal(started.agent, 'Tax')
  const asked = await call('wait_for_pane', { after: started.after, timeoutMs: 50_000 })
  const { id } = await until(async () => {
    const entry = await inPane(started)
    return entry.source === 'claude-code' && entry
  }, 'its log')
  const who = { agent: 'Tax', agentId: id }
  t.has(asked, { ...who, reason: 'blocked' })
  t.has(await needs(), [{ ...who, paneId, program: 'claude', folder }])
  t.has(await noticesOfNeeds(), [who])
  t.has(await inPane(started), { name: 'Tax' })
  t.has((await call('list_panes', { tab: tabId })).panes, [{ name: 'Tax', agentId: id }])
  const overview = await call('overview')
  t.match(
    overview.agents.filter((each) => each.id === id || each.paneId === paneId),
    { length: 1, 0: { name: 'Tax' } },
  )
  const refused = await call('answer_pane', { questionId: asked.questionId, choice: 'No' })
  await call('wait_for_pane', { after: refused.after })

  const names = new Set(['Tax', 'tax', started.agentId, id, paneId])
  for (const agent of names) {
    const takes = async (tool, input) => {
      const result = await call(tool, input?.agents ? input : { agent, ...input })
      t.has(result, who, `${tool} takes ${agent}`)
      return result
    }
    const message = model.script(`Again for ${agent}`, step, 'Still 12.')
    const sent = await takes('send_message', { message })
    const { questionId } = await takes('wait_for_pane', { after: sent.after })
    const { after } = await takes('answer_pane', { questionId, choice: 'Yes' })
    await takes('wait_for_any', { agents: [agent], after })
    for (const tool of ['read_pane', 'interrupt_pane', 'agent_transcript', 'agent_activity'])
      await takes(tool)
    t.match(await gateway.fail('send_task', { agent, task: 'File it' }), /^NO_MAILBOX: Tax is/)
    await t.resolves(call('agent_replies', { agent }))
  }

  await call('interrupt_pane', { agent: 'Tax', close: true })
  for (const agent of names) {
    t.has(await call('agent_transcript', { agent }), who, `${agent} works once it has ended`)
    t.has(await call('agent_mail_setup', { agent }), { agents: [{ id }] })
    t.match(
      await gateway.fail('send_message', { agent, message: 'Hi' }),
      agent === paneId ? /^NOT_FOUND: There is no pane/ : /^NO_AGENT: Tax has ended/,
    )
  }
})
