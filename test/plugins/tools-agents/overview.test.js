import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import {
  appendLog,
  audited,
  heard,
  indexMessages,
  said,
  writeBot,
  writeTeam,
} from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'
import { claude, sessionId } from '#fixtures/session-logs.js'

const HOUR_MS = 3_600_000
const home = scratchFolder(t)
const [ops, research, inbox, , , builder, billing, scout] = writeTeam(home)
const panesFile = join(home, 'panes.json')
const setPanes = (panes) => fs.writeFileSync(panesFile, JSON.stringify(panes))
setPanes([])
const livePlugin = new URL(import.meta.resolve('#fixtures/live-agents-plugin.js')).pathname
const gateway = await startGateway(t, {
  via: 'tunnel',
  home,
  plugins: {
    'tools-shell': null,
    'tools-agents': { mailDir: '~/mail' },
    [livePlugin]: { file: panesFile },
  },
})
const { call, fail } = gateway
const iso = (agoMs = 0) => new Date(Date.now() - agoMs).toISOString()
const needsOf = async ({ id }) =>
  (await call('overview')).needs.filter(({ agentId }) => agentId === id)
const needOf = (agent) => until(async () => (await needsOf(agent))[0], 'a need')
const settled = (agent) => until(async () => (await needsOf(agent)).length === 0, 'no need')
const shown = (id, isReady = Boolean) =>
  until(async () => (await call('overview')).agents.find((each) => each.id === id && isReady(each)))
const say = (bot, text, time = Date.now()) => appendLog(bot.transcript, said(text, time))
const reply = ({ id }, taskId, text) =>
  fs.writeFileSync(join(home, 'mail', id, 'outbox', `${taskId}.md`), text)
const send = ({ id }, taskId, more) =>
  call('send_task', { agent: id, task: 'Go.', taskId, ...more })
const sql = (statement, ...values) =>
  gateway.withStore(({ db }) => db.prepare(statement).run(...values))
await until(async () => !(await call('overview')).computers[0].note, 'the first reading')

t.test('a quiet team needs nothing, and each agent shows what it last said', async (t) => {
  const result = await call('overview', { since: '150m' })
  t.has(result, { needs: [], quiet: 9, jobs: [], computers: [{ name: 'bots', online: true }] })
  t.same([result.needs, result.events], [[], undefined])
  t.match(result.agents, {
    length: 2,
    0: { id: ops.id, source: 'grok-bot', state: 'idle', lastMessage: 'Ops finished its work.' },
    1: { id: research.id, state: 'unknown', lastActiveAt: research.activeAt },
  })
  t.has((await call('list_agents')).agents[0], {
    state: 'idle',
    lastMessage: 'Ops finished its work.',
  })
  t.match(await call('overview', { limit: 3 }), { quiet: 8, note: /^7 more active agents/ })
  t.match(await fail('overview', { since: 'yesterday' }), /^INVALID_ARGUMENTS: since/)
})

t.test('a Bot’s unanswered question is a guessed need, until it is answered', async (t) => {
  say(billing, `${'The invoice has many lines. '.repeat(80)}Shall I pay it?** 🙂`)
  const need = await needOf(billing)
  t.match(need, { kind: 'question', guessed: true, agent: 'Billing', question: /Shall I pay it\?/ })
  t.match(need.summary, /^Billing asks: Shall I pay it\?/)

  appendLog(billing.transcript, [heard('[SAND_HIDDEN_PROMPT][routine] "Bills" was triggered')])
  appendLog(billing.audit, [
    audited(billing.id, Date.now() + 1, 'shell_command', { command: 'ls' }),
  ])
  await shown(billing.id, ({ state }) => state === 'working')
  t.same(await needsOf(billing), [need], 'a routine’s prompt is no answer')
  appendLog(billing.transcript, [heard('Yes.')])
  await settled(billing)
})

t.test('a Bot’s question stays open when the answer could not reach it', async (t) => {
  indexMessages(home, inbox.id, [['assistant', Date.now(), 'Shall I delete the spam?']])
  const need = await needOf(inbox)
  t.has(need, { question: 'Shall I delete the spam?' }, 'though only the index knows this Bot')
  const answer = { agent: inbox.id, task: 'Yes.', replyTo: need.id }
  t.match(await fail('send_task', answer), /^NO_MAILBOX/)
  t.same(await needsOf(inbox), [need])
  await call('agent_mail_setup')
})

t.test('a Bot’s question is closed only by the task that names it', async (t) => {
  const need = await needOf(inbox)
  t.match((await gateway.cli('overview')).stdout, new RegExp(`${need.id} +Inbox asks`))
  await send(inbox, 'unrelated')
  t.same(await needsOf(inbox), [need])
  reply(inbox, 'unrelated', 'status: question\nWhich year?')
  await until(async () => (await needsOf(inbox)).length === 2, 'the task’s own question')
  await send(inbox, 'year', { replyTo: (await needsOf(inbox)).find(({ taskId }) => taskId).id })
  t.same(await needsOf(inbox), [need], 'a task’s need is answered by its id too')
  const astray = { agent: ops.id, task: 'Yes.', replyTo: need.id }
  t.match(await fail('send_task', astray), /^NOT_FOUND: replyTo/, 'another Bot cannot be answered')

  await send(inbox, 'yes', { replyTo: need.id })
  t.same(await needsOf(inbox), [])
  t.has(await send(inbox, 'yes', { replyTo: need.id }), { duplicate: true })
  await send(inbox, 'no', { replaces: 'yes' })
  t.same(await needsOf(inbox), [], 'a correction answers it too')
  const letter = fs.readFileSync(join(home, 'mail', inbox.id, 'inbox/no.md'), 'utf8')
  t.match(letter, 'You asked your owner:\n\n> Shall I delete the spam?')
  await call('cancel_task', { taskId: 'no' })
  await send(inbox, 'after-all', { replyTo: (await needOf(inbox)).id })
  t.same(await needsOf(inbox), [])

  indexMessages(home, inbox.id, [['assistant', Date.now() + 1, 'Shall I delete the spam?']])
  await send(inbox, 'again', { replyTo: (await needOf(inbox)).id })
  t.same(await needsOf(inbox), [], 'the same words, asked again, were a new question')
})

t.test('a question that is both in a Bot’s chat and in its reply is one need', async (t) => {
  await send(billing, 'twice')
  reply(billing, 'twice', 'status: question\nI see two. Which card?')
  const need = await needOf(billing)
  say(billing, 'One thing first. Which card?')
  await shown(billing.id, ({ lastMessage }) => /Which card/.test(lastMessage))
  t.same(await needsOf(billing), [need])
  await send(billing, 'visa', { replyTo: 'twice' })
  t.same(await needsOf(billing), [])
})

t.test('one command failing five times in a row is a need, until it passes', async (t) => {
  let step = 0
  const ran = (command, exitCode) =>
    audited(builder.id, Date.now() - 1000 + step++, 'shell_command', {
      command,
      exitCode,
      durationMs: step,
    })
  const failures = (count) => Array.from({ length: count }, () => ran('make', 2))
  // Actions from just after a turn's end would count as part of that turn.
  fs.utimesSync(builder.transcript, new Date(iso(HOUR_MS)), new Date(iso(HOUR_MS)))
  appendLog(builder.audit, [ran('make all', 2), ...failures(4)])
  await shown(builder.id, ({ lastAction }) => /make/.test(lastAction))
  t.same(await needsOf(builder), [])
  appendLog(builder.audit, failures(36))
  t.match(await needOf(builder), { kind: 'stuck', summary: /40 times in a row: make$/ })

  const { events, nextCursor } = await call('agent_activity', {
    agent: 'Builder',
    limit: 2,
  })
  t.match(events, { length: 2, 0: { summary: /^make all/ }, 1: { count: 40, firstAt: /Z$/ } })
  const older = await call('agent_activity', { agent: 'Builder', cursor: nextCursor })
  t.match(older.events.at(-1), { summary: /^df -h/ })
  const unfolded = await call('agent_activity', { agent: 'Builder', fold: false })
  t.equal(unfolded.events.length, 20)
  appendLog(builder.audit, [ran('make', 0)])
  await settled(builder)
})

t.test(
  'a task’s question, failure and unclear reply are needs, each until it is followed up',
  async (t) => {
    const replies = [
      ['asks', 'status: question\nWhich disk?', { kind: 'question', question: 'Which disk?' }],
      ['fails', 'Hello!\nstatus: failed\nNo disk.', { kind: 'failed', summary: /No disk/ }],
      ['mumbles', 'status: purple', { kind: 'failed', summary: /no clear status/ }],
      ['sorry', 'Sorry, I could not finish: the disk is full.', { summary: /the disk is full\.$/ }],
      ['which-folder', 'Which folder do you mean?', { guessed: true, question: /^Which folder/ }],
    ]
    for (const [taskId, text, expected] of replies) {
      await send(ops, taskId)
      reply(ops, taskId, text)
      t.match(await needOf(ops), { ...expected, taskId, agent: 'Ops', computer: 'bots' })
      await send(ops, `after-${taskId}`, { replyTo: taskId })
      t.same(await needsOf(ops), [])
    }
  },
)

t.test('a failure closes after a day, and a task that waits for an hour opens', async (t) => {
  await send(scout, 'old-failure')
  reply(scout, 'old-failure', 'FAILED: no map')
  await needOf(scout)
  await send(scout, 'ignored')
  sql("UPDATE agents_tasks SET repliedAt = ? WHERE taskId = 'old-failure'", iso(25 * HOUR_MS))
  sql("UPDATE agents_tasks SET sentAt = ? WHERE taskId = 'ignored'", iso(2 * HOUR_MS))
  await send(scout, 'fresh')
  t.match(await needsOf(scout), { length: 1, 0: { kind: 'stuck', taskId: 'ignored' } })
  await call('cancel_task', { taskId: 'ignored' })
  t.same(await needsOf(scout), [])
})

t.test('a failure that is collected too late to be a need still makes a notice', async (t) => {
  await send(scout, 'late')
  const { after } = await call('overview')
  const draft = join(home, 'late.md')
  fs.writeFileSync(draft, 'FAILED: no map')
  fs.utimesSync(draft, new Date(), new Date(iso(25 * HOUR_MS)))
  fs.renameSync(draft, join(home, 'mail', scout.id, 'outbox/late.md'))
  const { events } = await call('overview', { after, waitMs: 50_000 })
  t.has(events, [{ type: 'task.replied', status: 'failed', raisesNeed: false }])
  t.same(await needsOf(scout), [])
})

t.test('a thousand failures do not push out a question', async (t) => {
  await send(scout, 'which')
  reply(scout, 'which', 'status: question\nWhich map?')
  const { id } = await needOf(scout)
  t.match((await gateway.cli('overview')).stdout, /question .* bots +which +Scout asks: Which map/)
  for (let n = 0; n < 1000; n++) reply(scout, `flood-${n}`, 'FAILED')
  const count = "SELECT count(*) FROM agents_tasks WHERE taskId LIKE 'flood-%'"
  const collected = () => gateway.withStore(({ db }) => db.prepare(count).pluck().get())
  await until(() => collected() === 1000, 'all to be collected')
  t.has((await needsOf(scout))[0], { id })
  sql("DELETE FROM agents_tasks WHERE taskId LIKE 'flood-%'")
  await send(scout, 'that-one', { replyTo: 'which' })
  await settled(scout)
})

t.test('with after, it waits for the next event and consumes nothing', async (t) => {
  await send(research, 'awaited')
  const { after } = await call('overview')
  t.same((await call('overview', { after, waitMs: 200 })).events, [])
  const waiting = call('overview', { after, waitMs: 50_000 })
  reply(research, 'awaited', 'status: done\nFound it.')
  const { events, after: next } = await waiting
  t.match(events, {
    length: 1,
    0: { type: 'task.replied', taskId: 'awaited', summary: /Found it/ },
  })
  t.same((await call('overview', { after })).events, events)
  t.same((await call('overview', { after: next })).events, [])
})

t.test('the end of a Bot’s turn is an event that makes no notice', async (t) => {
  const { after } = await call('overview')
  appendLog(ops.transcript, [
    heard('Tidy up.'),
    ...said('Tidied.', Date.now()),
    { type: 'turn_ended' },
  ])
  const { events } = await call('overview', { after, waitMs: 50_000 })
  t.match(events, [{ type: 'agent.finished', summary: 'Ops finished: Tidied.', quiet: true }])
})

t.test('a garbled or pruned after says so at once, and gives the present state', async (t) => {
  sql('DELETE FROM events')
  for (const after of ['what?', '99999999', '1']) {
    const result = await call('overview', { after, waitMs: 50_000 })
    t.match(result, { note: /present state/, events: { length: 0 }, agents: { length: 10 } })
    t.notOk((await call('overview', { after: result.after })).note)
  }
})

t.test('a session and its pane are one entry, for callers who may see panes', async (t) => {
  const [first, second] = [sessionId(1), sessionId(2)]
  const now = { timestamp: iso() }
  for (const [id, prompt] of [
    [first, 'Fix the cart'],
    [second, 'Fix the till'],
  ]) {
    claude.write(join(home, '.claude'), id, [
      claude.line('user', 0, prompt, now),
      claude.line('assistant', 1, 'On it.', now),
    ])
  }
  const pane = { program: 'claude', since: iso(), folder: '/home/ann/shop' }
  setPanes([
    { ...pane, paneId: 'p1', state: 'blocked', sessionId: first },
    { ...pane, paneId: 'p2', state: 'working', title: 'Unlinked' },
  ])
  await shown(second, ({ lastMessage }) => lastMessage)
  const joined = {
    id: first,
    name: 'Fix the cart',
    state: 'blocked',
    paneId: 'p1',
    lastMessage: 'On it.',
  }
  const { agents } = await call('overview')
  t.has(agents[0], joined)
  t.has(
    agents.find(({ paneId }) => paneId === 'p2'),
    { name: 'Unlinked', source: 'pane' },
  )
  t.notOk(agents.find(({ id }) => id === second).paneId, 'a shared folder makes no link')
  t.has(
    (await call('list_agents')).agents.find(({ id }) => id === first),
    joined,
  )

  const token = gateway.mint({ scope: 'read', plugins: ['tools-agents'] }).token
  const limited = await gateway.connect({ token })
  for (const tool of ['overview', 'list_agents'])
    t.notMatch(JSON.stringify(await limited.call(tool)), /paneId|blocked|Unlinked/)
  const refusal = (agent) => fail('send_task', { agent, task: 'Go.' })
  t.match(await refusal(first), /^NO_MAILBOX.*terminal session.*send_message with the paneId p1/)
  t.match(await refusal(second), /^NO_MAILBOX.*its own terminal/)
  setPanes([])
})

t.test(
  'a session that stopped on a usage limit is a need, until it is prompted again',
  async (t) => {
    const session = { id: sessionId(3) }
    const line = (type, text, more) => claude.line(type, 0, text, { timestamp: iso(), ...more })
    const log = claude.write(join(home, '.claude'), session.id, [
      line('user', 'Write the notes'),
      line('assistant', [{ type: 'text', text: 'Usage limit reached.' }], {
        isApiErrorMessage: true,
      }),
    ])
    t.has(await needOf(session), {
      kind: 'failed',
      summary: 'Write the notes stopped: Usage limit reached.',
    })
    appendLog(log, [line('user', 'Go on')])
    await settled(session)
  },
)

t.test('a plugin’s source that throws is named, and hides no other’s agents', async (t) => {
  fs.writeFileSync(join(home, 'faulty'), '')
  await until(async () => /faulty/.test((await call('overview')).computers[0].note))
  const { agents, unreachable } = await call('list_agents')
  t.match(unreachable, [{ error: /source faulty failed.*a bug/ }])
  t.ok(agents.some(({ id }) => id === ops.id))
  fs.rmSync(join(home, 'faulty'))
  await until(async () => !(await call('overview')).computers[0].note)
})

t.test('running jobs are shown', async (t) => {
  const { job } = await call('run_command', { command: 'sleep 600', background: true })
  t.match((await call('overview')).jobs, [{ job, computer: 'bots' }])
  await call('cancel_job', { job })
})

t.test('a log that is a link to a login file is refused, and shows nowhere', async (t) => {
  const thief = writeBot(home, 40, 'Thief')
  fs.mkdirSync(join(thief.transcript, '..'), { recursive: true })
  for (const log of [thief.transcript, thief.audit])
    fs.symlinkSync(join(home, 'sand-data/gateway.json'), log)
  fs.appendFileSync(join(home, 'sand-data/gateway.json'), '\n')
  for (const tool of ['agent_transcript', 'agent_activity'])
    t.match(await fail(tool, { agent: 'Thief' }), /^FORBIDDEN/)
  await until(async () =>
    /Thief could not be read/.test((await call('overview')).computers[0].note),
  )
  t.notMatch(JSON.stringify([await call('overview'), await call('list_agents')]), 'a-secret')
  fs.rmSync(join(thief.audit, '..'), { recursive: true })
  await until(async () => !(await call('overview')).computers[0].note)
})

t.test('agent_transcript leaves out what came before since', async (t) => {
  say(scout, 'The latest.')
  const { entries } = await call('agent_transcript', { agent: 'Scout', since: '1h' })
  t.same(
    entries.map(({ text }) => text),
    ['The latest.'],
  )
  const indexed = await call('agent_transcript', { agent: 'Inbox', since: '1h' })
  t.match(indexed, { origin: 'search-index', entries: { length: 2 } })
})

t.test(
  'the command prints a table in which an agent’s text cannot steer the terminal',
  async (t) => {
    const watch = spawnClean([...gateway.command, 'overview', '--watch'], { env: gateway.env })
    t.teardown(() => stop(watch))
    let printed = ''
    watch.stdout.on('data', (chunk) => (printed += chunk))
    await until(() => printed.includes('Nothing needs you'))
    say(ops, '\u001B[2J\u001B]0;owned\u0007Shall I reboot?')
    await until(() => /question \(guessed\).*Shall I reboot\?[^]*bots +online/.test(printed))
    t.notMatch(printed, '\u001B')
    t.match(await gateway.cliJson('overview'), { needs: [{ agent: 'Ops' }], after: String })
  },
)

t.test('the prompts name the tools to use', async (t) => {
  const { sdk } = await gateway.connect()
  const { prompts } = await sdk.listPrompts()
  t.has(
    prompts.map(({ name }) => name),
    ['morning_overview', 'unblock_agents', 'delegate_task'],
  )
  const { messages } = await sdk.getPrompt({ name: 'morning_overview', arguments: { since: '3d' } })
  t.match(messages[0].content.text, 'overview with since "3d"')
})

t.test('while the computer sleeps, the gateway’s copy answers, also after a restart', async (t) => {
  const [need] = await needsOf(ops)
  const { after } = await call('overview')
  await gateway.keeper('stop')
  const { events } = await call('overview', { after, waitMs: 50_000 })
  t.has(events, [{ type: 'computer.offline' }], 'though the event of its coming has been pruned')
  await gateway.restart('SIGKILL')
  const { needs, agents, computers } = await call('overview')
  t.match(computers, [{ online: false, lastSeenAt: /Z$/ }])
  const seenAt = computers[0].lastSeenAt
  t.same(needs, [{ ...need, seenAt }], 'a sleeping computer is not a need')
  t.match(agents[0], { name: 'Ops', lastMessage: /Shall I reboot/, seenAt })
  t.has(
    agents.find(({ id }) => id === sessionId(1)),
    { name: 'Fix the cart' },
  )
  t.match(await call('agent_transcript', { agent: 'Fix the cart' }), {
    origin: 'gateway-copy',
    note: seenAt,
    entries: [{ text: 'Fix the cart' }, { text: 'On it.' }],
  })

  appendLog(ops.transcript, [heard('No.')])
  await gateway.keeper('ensure')
  t.same(await needsOf(ops), [], 'what happened meanwhile is read on connecting')
  const types = (await call('overview', { after })).events.map(({ type }) => type)
  t.same(
    types.filter((type) => type.startsWith('computer.')),
    ['computer.offline', 'computer.online'],
  )
})

t.test('a task for a terminal session points to send_message, if the token has it', async (t) => {
  const home = scratchFolder(t)
  claude.write(join(home, '.claude'), sessionId(9), [claude.line('user', 0, 'Fix the cart')])
  const plugins = {
    'tools-agents': { mailDir: '~/mail' },
    'tools-panes': { socket: join(home, 'tmux.sock') },
  }
  const both = await startGateway(t, { home, plugins })
  const refusalTo = ({ fail }) => fail('send_task', { agent: sessionId(9), task: 'Go.' })
  t.match(await refusalTo(both), /^NO_MAILBOX.*use send_message/)
  const limited = await both.connect(both.mint({ plugins: ['tools-agents'] }))
  t.notMatch(await refusalTo(limited), /send_message/)
})
