import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeBot, writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { KEYS, pieceOf } from '#fixtures/keys.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { MailDirs } from '#plugins/tools-agents/mail/mailbox.js'

const home = scratchFolder(t)
const [ops, research, inbox, , newcomer, builder, billing] = writeTeam(home)
const mailDir = join(home, 'our (mail)')
const gateway = await startGateway(t, {
  home,
  plugins: { 'tools-agents': { mailDir: '~/our (mail)', mailboxes: { 'Night shift': null } } },
})
const { call, fail } = gateway
const place = ({ id }, ...path) => join(mailDir, id, ...path)
const send = (bot, taskId, more) =>
  call('send_task', { agent: bot.id, task: `Do ${taskId}.`, taskId, ...more })
const write = (bot, name, content) => fs.writeFileSync(place(bot, 'outbox', name), content)
const look = async (taskId, waitMs) => (await call('agent_replies', { taskId, waitMs })).tasks[0]
const replyOf = (taskId) => look(taskId, 50_000)
const listed = async ({ id }) => (await call('list_agents')).agents.find((each) => each.id === id)

t.test('a task to a Bot that would never see it is refused, and leaves nothing', async (t) => {
  const refusal = await fail('send_task', { agent: 'newcomer', task: 'Hello.', taskId: 'hello' })
  t.match(refusal, /^NO_MAILBOX: Newcomer .* nothing was sent.*own app.*agent_mail_setup/)
  t.notOk(fs.existsSync(mailDir))
  t.same((await call('agent_replies')).tasks, [])

  const limited = await gateway.connect({ token: gateway.mint({ scope: 'message' }).token })
  t.match(await limited.fail('send_task', { agent: 'Ops', task: 'Go.' }), /^NO_MAILBOX.*own app\.$/)
})

t.test('an agent that is known to look in its inbox needs no setting up', async (t) => {
  const sent = await call('send_task', { agent: 'Night shift', task: 'Hello.' })
  t.match(sent, { status: 'pending', doorbell: 'none', note: /agent_mail_setup/ }, 'in the config')

  fs.mkdirSync(place(newcomer, 'done'), { recursive: true })
  t.match(await fail('send_task', { agent: 'newcomer', task: 'Hello.' }), /^NO_MAILBOX/)
  fs.writeFileSync(place(newcomer, 'done/earlier.md'), 'A task from another gateway.')
  t.has(await send(newcomer, 'hello'), { status: 'pending', computer: 'bots' }, 'it has taken one')
  t.same(fs.readdirSync(place(newcomer, 'inbox')), ['hello.md'])
})

t.test('a key is delivered whole, and masked before any cut below control', async (t) => {
  // With no capitals or digits, what a cut left of it would pass for a word.
  const key = `ghp_${'abcdef'.repeat(6)}`
  const task = `${'x '.repeat(45)}${key} ${KEYS.xai}`
  await send(newcomer, 'keys', { task })
  t.match(fs.readFileSync(place(newcomer, 'inbox/keys.md'), 'utf8'), task)
  fs.rmSync(place(newcomer, 'inbox/keys.md'))
  write(newcomer, 'keys.md', `status: failed\n\n${`${key} `.repeat(30)}`)
  t.match((await replyOf('keys')).reply, key)
  fs.rmSync(place(newcomer, 'outbox/keys.md'))

  const reader = await gateway.connect(gateway.mint({ scope: 'read' }))
  const overview = await until(async () => {
    const shown = await reader.call('overview', { after: '0' })
    return shown.needs.some(({ taskId }) => taskId === 'keys') && shown
  })
  for (const shown of [overview, await reader.call('agent_replies'), gateway.audit()])
    t.same([pieceOf(key, shown), pieceOf(KEYS.xai, shown)], [undefined, undefined])
})

t.test('setting up makes folders for each Bot and mailbox, and can be repeated', async (t) => {
  const first = await call('agent_mail_setup')
  t.equal(first.agents.length, 11, 'ten Bots and a mailbox, but not the group')
  for (const agent of first.agents) {
    for (const name of ['inbox', 'outbox', 'done']) {
      t.equal(agent[name], place(agent, name))
      t.ok(fs.statSync(agent[name]).isDirectory() && agent.instruction.includes(agent[name]))
    }
  }
  t.notMatch(first.agents[0].instruction, 'keeper', 'this computer has none')
  t.match(first.webhookSteps.join(), /webhook.*doorbells/)
  t.match(first.fallback, /weekly usage/)
  t.same(await call('agent_mail_setup'), first)
  t.equal(fs.readdirSync(place(newcomer, 'inbox')).length, 1, 'mail is left alone')
  t.notMatch((await send(ops, 'set-up')).note, 'agent_mail_setup')
})

t.test('a task explains itself, and its text stays text', async (t) => {
  const task = `--help $(touch x) "é" '😀'\n---\nstatus: done`
  await send(ops, 'explained', { task })
  const letter = fs.readFileSync(place(ops, 'inbox/explained.md'), 'utf8')
  t.ok(letter.includes(task))
  t.match(letter, /^from: "tester, through test-client \(gw_\w+\)"\nsentAt: 20\S+Z$/m)
  t.ok(letter.includes(`then rename it to ${place(ops, 'outbox/explained.md')}\n`))
  t.ok(letter.includes(place(ops, 'done')))
  t.match(letter, /first line must be exactly "status: done"/)
  t.same(fs.readdirSync(place(ops, '.staging')), [])
  t.has(gateway.audit().at(-1), { tool: 'send_task', computer: 'bots', outcome: 'ok' })
})

t.test('a mailbox from the config takes tasks like a Bot', async (t) => {
  await call('send_task', { agent: 'night SHIFT', task: 'Sweep.', taskId: 'sweep' })
  write({ id: 'Night-shift' }, 'sweep.md', 'status: done\nSwept.')
  t.has(await replyOf('sweep'), { agent: 'Night shift', status: 'done', reply: 'Swept.' })
})

t.test('a taskId is delivered once, even after its file has gone', async (t) => {
  const sent = await Promise.all(Array.from({ length: 10 }, () => send(research, 'once')))
  t.equal(sent.filter(({ duplicate }) => !duplicate).length, 1)
  fs.rmSync(place(research, 'inbox/once.md'))
  t.has(await send(research, 'ONCE', { task: 'Do once.' }), { taskId: 'once', duplicate: true })
  t.same(fs.readdirSync(place(research, 'inbox')), [])
  t.match(await look('once'), { status: 'missing', note: /gone with no reply/ })
  const other = { agent: research.id, taskId: 'once', task: 'Something else.' }
  t.match(await fail('send_task', other), /^INVALID_ARGUMENTS.*not sent/)
})

t.test('bad input is refused, and nothing is sent', async (t) => {
  const refusal = (input) => fail('send_task', { agent: 'Inbox', task: 'Go.', ...input })
  for (const id of ['../x', 'a/b', '.hidden', '-rf', 'a b', 'a\n', 'x'.repeat(101)]) {
    t.match(await refusal({ taskId: id }), /^INVALID_ARGUMENTS: taskId/)
    t.match(await refusal({ replyTo: id }), /^INVALID_ARGUMENTS: replyTo/)
    t.match(await fail('agent_replies', { taskId: id }), /^INVALID_ARGUMENTS: taskId/)
  }
  t.match(await refusal({ task: ' \n' }), /^INVALID_ARGUMENTS: task/)
  t.match(await refusal({ task: 'x'.repeat(200_001) }), /^INVALID_ARGUMENTS: task/)
  t.match(await refusal({ replyTo: 'explained' }), /^NOT_FOUND: replyTo/, 'another agent’s task')
  t.match(await refusal({ agent: 'Inb' }), /^NOT_FOUND.*Did you mean "Inbox"/, 'only a whole name')
  t.match(await fail('agent_replies', { taskId: 'nope', waitMs: 50_000 }), /^NOT_FOUND/)
  t.same(fs.readdirSync(place(inbox, 'inbox')), [])
})

t.test('a question stays open until it is answered, and the answer quotes it', async (t) => {
  await send(builder, 'deploy')
  t.has(await listed(builder), { openTasks: 1, unansweredQuestions: 0 })
  const waiting = replyOf('deploy')
  write(builder, 'deploy.md.tmp', 'status: question\nWhich region?')
  fs.renameSync(place(builder, 'outbox/deploy.md.tmp'), place(builder, 'outbox/deploy.md'))
  t.match(await waiting, { status: 'question', reply: 'Which region?', repliedAt: /Z$/ })
  t.has(await listed(builder), { openTasks: 0, unansweredQuestions: 1 })

  await send(builder, 'region', { task: 'Europe.', replyTo: 'deploy' })
  const letter = fs.readFileSync(place(builder, 'inbox/region.md'), 'utf8')
  t.match(letter, /replyTo: deploy[^]*Europe\.[^]*> Do deploy\.[^]*> Which region\?/)
  t.has(await listed(builder), { openTasks: 1, unansweredQuestions: 0 })
  const { tasks } = await call('agent_replies', { agent: 'buil', open: true })
  t.match(tasks, { length: 1, 0: { taskId: 'region', replyTo: 'deploy' } })
})

t.test('a question is not closed by a follow-up that was sent before it', async (t) => {
  await send(research, 'survey')
  await send(research, 'afterthought', { replyTo: 'survey' })
  write(research, 'survey.md', 'status: question\nWhich year?')
  t.notOk((await replyOf('survey')).followUp)
  t.has(await listed(research), { unansweredQuestions: 1 })
})

t.test('a wait on the open tasks ends when one is finished, and shows it', async (t) => {
  await send(research, 'closing')
  const input = { agent: research.id, open: true }
  write(research, 'closing.md', 'status: done\nClosed.')
  const { timedOut, tasks } = await call('agent_replies', { ...input, waitMs: 20_000 })
  t.match({ timedOut, last: tasks.at(-1) }, { timedOut: false, last: { reply: 'Closed.' } })
  t.notOk((await call('agent_replies', input)).tasks.some(({ status }) => status === 'done'))
})

t.test('a reply is read as it was saved, and reading changes nothing there', async (t) => {
  await send(ops, 'Saved')
  write(ops, 'saved.TXT', '\uFEFF**Status:** FAILED\r\n\r\nNo disk.\r\nSorry.\r\n')
  const snapshot = () =>
    fs
      .readdirSync(mailDir, { recursive: true })
      .map((name) => [name, fs.lstatSync(join(mailDir, name)).ctimeMs])
  const before = snapshot()
  t.has(await look('Saved'), { status: 'failed', reply: 'No disk.\nSorry.' }, 'with no wait')
  t.same(snapshot(), before)
  fs.rmSync(place(ops, 'outbox/saved.TXT'))
  t.has(await look('Saved'), { status: 'failed' }, 'it outlasts its file')
})

t.test('a taskId that looks like a file name still gets its reply', async (t) => {
  for (const taskId of ['notes.md', 'backup.tmp']) {
    await send(ops, taskId)
    write(ops, `${taskId}.md`, 'Here.')
    t.has(await replyOf(taskId), { taskId, reply: 'Here.' })
  }
})

t.test('mail goes in /workspace where that exists, and otherwise in home', async (t) => {
  const defaultWith = (found) =>
    new MailDirs().on({
      facts: async () => ({ home: '/home/box' }),
      files: { scan: async () => found },
    })
  t.equal(await defaultWith([{ type: 'folder' }]), '/workspace/gangway-mail')
  t.equal(await defaultWith([]), '/home/box/gangway-mail')
})

t.test('a file that is empty is not a reply yet, and one that changes is read again', async (t) => {
  await send(ops, 'slow')
  write(ops, 'slow.md', '')
  t.match(await look('slow'), { status: 'pending', note: /empty so far/ })
  write(ops, 'slow.md', 'status: in progress\nHalf way.')
  t.has(await call('agent_replies', { taskId: 'slow', waitMs: 600 }), { timedOut: true })
  write(ops, 'slow.md', 'status: done\nFirst part.')
  t.has(await replyOf('slow'), { status: 'done', reply: 'First part.' })
  fs.appendFileSync(place(ops, 'outbox/slow.md'), ' Second part.')
  await until(async () => (await look('slow')).reply === 'First part. Second part.')
})

t.test('a wait with no taskId ends at a reply that has not been shown', async (t) => {
  const wait = (waitMs) => call('agent_replies', { agent: 'Billing', waitMs })
  await Promise.all([send(billing, 'b1'), send(billing, 'b2')])
  write(billing, 'b1.md', 'status: done\nOne.')
  t.match(await wait(50_000), { timedOut: false, tasks: { 1: { reply: 'One.' } } })
  t.has(await wait(300), { timedOut: true })
  const waiting = wait(50_000)
  write(billing, 'b2.md', 'status: done\nTwo.')
  t.match(await waiting, { timedOut: false, tasks: { 1: { reply: 'Two.' } } })
})

t.test('a reply that one caller has read is still news to another', async (t) => {
  const viewer = await gateway.connect({ token: gateway.mint({ scope: 'read' }).token })
  await send(billing, 'b3')
  write(billing, 'b3.md', 'status: done\nThree.')
  await viewer.call('agent_replies', { taskId: 'b3', waitMs: 50_000 })
  const input = { agent: 'Billing', open: true, waitMs: 300 }
  t.match(await call('agent_replies', input), { timedOut: false, tasks: [{ reply: 'Three.' }] })
  t.has(await call('agent_replies', input), { timedOut: true })
})

t.test('a second wait on an id that went to two Bots waits for the other', async (t) => {
  const wait = (waitMs) => call('agent_replies', { taskId: 'pair', waitMs })
  await Promise.all([send(billing, 'pair'), send(ops, 'pair')])
  write(billing, 'pair.md', 'status: done\nFirst.')
  t.has(await wait(50_000), { timedOut: false })
  t.has(await wait(300), { timedOut: true })
  write(ops, 'pair.md', 'Second.')
  t.match(await wait(50_000), { tasks: [{ reply: 'First.' }, { reply: 'Second.' }] })
  t.has(await wait(50_000), { timedOut: false }, 'with both in, there is nothing to wait for')
})

t.test('a reply with an unknown status, or none, stays open', async (t) => {
  await Promise.all([send(billing, 'odd'), send(billing, 'bare')])
  write(billing, 'odd.md', 'status: purple')
  write(billing, 'bare.md', 'All is well.')
  t.has(await replyOf('odd'), { status: 'unclear', reply: 'status: purple' })
  t.match(await replyOf('bare'), { status: 'unclear', note: /gives no status/ })
  const { tasks } = await call('agent_replies', { agent: 'Billing', open: true })
  t.same(tasks.map(({ taskId }) => taskId).sort(), ['bare', 'odd'])
})

t.test('a file that answers no task is shown, but a draft is not', async (t) => {
  write(inbox, 'a note*.md', 'status: question\nMay I?')
  write(inbox, 'chart.png', Buffer.from([137, 80, 0, 0]))
  for (const draft of ['.x.md.swp', 'x.md.tmp', 'x.md~']) write(inbox, draft, 'Not yet.')
  const { tasks } = await call('agent_replies', { agent: 'Inbox' })
  t.match(
    tasks.toSorted((a, b) => a.taskId.localeCompare(b.taskId)),
    {
      length: 2,
      0: { taskId: 'a note*', agent: 'Inbox', sentAt: null, status: 'question', reply: 'May I?' },
      1: { taskId: 'chart.png', reply: '[4 bytes that are not UTF-8 text]' },
    },
  )
  t.has(await listed(inbox), { openTasks: 0, unansweredQuestions: 1 }, 'a chart needs no status')
})

t.test('a link is not followed, whether it is a reply or the outbox itself', async (t) => {
  fs.mkdirSync(join(home, 'private'))
  fs.writeFileSync(join(home, 'private/linked.md'), 'a-secret')
  await Promise.all([send(ops, 'linked'), send(newcomer, 'linked')])
  fs.symlinkSync(join(home, 'private/linked.md'), place(ops, 'outbox/linked.md'))
  fs.rmdirSync(place(newcomer, 'outbox'))
  fs.symlinkSync(join(home, 'private'), place(newcomer, 'outbox'))
  const result = await call('agent_replies', { taskId: 'linked', waitMs: 1500 })
  t.match(result, { timedOut: true, tasks: [{ status: 'pending' }, { status: 'pending' }] })
  t.match(result.tasks.find(({ agent }) => agent === 'Ops').note, 'is a link')
})

t.test('a huge reply is cut, with its path', async (t) => {
  await send(ops, 'huge')
  // Written in place, it could be read before it is whole.
  write(ops, 'huge.md.tmp', `status: done\n${'😀 word '.repeat(2_000_000)}`)
  fs.renameSync(place(ops, 'outbox/huge.md.tmp'), place(ops, 'outbox/huge.md'))
  const task = await replyOf('huge')
  t.match(task, { path: place(ops, 'outbox/huge.md'), note: /all 20000013 bytes/ })
  t.match(task.reply, /^(😀 word ){3000}[^\uFFFD]*$/u)
  const [short] = (await call('agent_replies', { limit: 1 })).tasks
  t.match(short, { reply: /more characters\]$/, note: /this taskId alone/ })
})

t.test('tasks are paged backwards', async (t) => {
  const { tasks: all } = await call('agent_replies', { limit: 500 })
  const newer = await call('agent_replies', { limit: 5 })
  const older = await call('agent_replies', { limit: 500, cursor: newer.nextCursor })
  t.same([...older.tasks, ...newer.tasks], all)
  t.notOk(older.nextCursor)
})

t.test('status warns of a task that has waited long', async (t) => {
  const check = async () =>
    (await call('status')).computers[0].checks.find(({ name }) => name === 'tasks')
  t.notOk(await check())
  const sentAt = new Date(Date.now() - 3.5 * 3_600_000).toISOString()
  gateway.withStore(({ db }) =>
    db.prepare("UPDATE agents_tasks SET sentAt = ? WHERE taskId = 'region'").run(sentAt),
  )
  t.match(await check(), { ok: false, detail: /region for Builder \(pending, sent 3 h ago\)/ })
})

t.test('a message token may send, and a read token may not', async (t) => {
  const toolsOf = async (scope) => {
    const { tools } = await gateway.connect({ token: gateway.mint({ scope }).token })
    return tools.map(({ name }) => name).filter((name) => /task|replies|mail/.test(name))
  }
  t.same(await toolsOf('read'), ['agent_replies'])
  t.same((await toolsOf('message')).sort(), ['agent_replies', 'cancel_task', 'send_task'])
})

t.test('a large team is set up a page at a time', async (t) => {
  for (let number = 12; number <= 70; number++) writeBot(home, number, `Bot ${number}`)
  const ids = new Set()
  let cursor
  do {
    const page = await call('agent_mail_setup', { cursor })
    t.notOk(page.cut)
    for (const { id } of page.agents) ids.add(id)
    cursor = page.nextCursor
  } while (cursor)
  t.same([ids.size, fs.readdirSync(mailDir).length], [70, 70])
})
