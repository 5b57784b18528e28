import '#fixtures/only-loopback.js'
import { appendFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { appendLog, audited, said, writeTeam } from '#fixtures/bots.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { installAgents } from '#fixtures/real-agents.js'
import { claude, sessionId } from '#fixtures/session-logs.js'
import { startTwoComputers } from '#fixtures/two-computers.js'
import { startWebhook } from '#fixtures/webhook.js'

const home = scratchFolder(t)
const [ops, , , , , builder, billing] = writeTeam(home)
const laptop = await installAgents(t, ['codex'])
const hook = await startWebhook(t)
const { gateway, tmux, untilRead } = await startTwoComputers(
  t,
  { bots: home, laptop: laptop.home },
  { notices: { to: [{ url: hook.url, format: 'json' }] } },
)
const { call } = gateway
const needs = async () => (await call('overview')).needs
const notices = () => hook.requests.map(({ body }) => JSON.parse(body))
const allSent = () =>
  until(
    () => gateway.withStore(({ db }) => !db.prepare('SELECT 1 FROM outbox').get()),
    'the outbox to empty',
  )
const build = (exitCode, time = Date.now()) =>
  audited(builder.id, time, 'shell_command', { command: 'npm run build', exitCode })
const claudeLine = (type, text, more) =>
  claude.line(type, 0, [{ type: 'text', text }], { timestamp: new Date().toISOString(), ...more })
let claudeLog

t.test(
  'one call shows all five troubles and nothing false, though the gateway was killed',
  async (t) => {
    t.same(await needs(), [])
    await call('agent_mail_setup', { computer: 'bots' })
    await call('send_task', { agent: 'Ops', task: 'Run the backup.', taskId: 'backup' })
    appendLog(billing.transcript, said('The hosting bill is $420. Shall I pay it?', Date.now()))
    const prompt = laptop.model.script('Clean up', { run: 'rm -r build' }, 'Cleaned.')
    await tmux.laptop.openTab('codex', {
      cwd: laptop.folder,
      command: [laptop.path('codex'), '--', prompt],
    })
    await until(() => notices().length >= 2, 'the first two notices')
    await allSent()

    await gateway.stop('SIGKILL')
    writeFileSync(
      join(home, 'mail', ops.id, 'outbox/backup.md'),
      'Sorry.\nstatus: failed\nThe disk is full.',
    )
    appendLog(
      builder.audit,
      Array.from({ length: 40 }, (_, at) => build(1, Date.now() - 40 + at)),
    )
    claudeLog = claude.write(join(laptop.home, '.claude'), sessionId(1), [
      claudeLine('user', 'Write the release notes'),
      claudeLine('assistant', 'You’ve hit your usage limit.', {
        isApiErrorMessage: true,
        error: 'rate_limit',
      }),
    ])
    await gateway.start()
    await untilRead()
    await until(() => notices().length >= 5, 'five notices')

    const result = await call('overview')
    const by = (name) => result.needs.find(({ agent }) => agent === name)
    const dialog = result.needs.find(({ paneId }) => paneId)
    t.equal(result.needs.length, 5)
    t.match(by('Ops'), {
      kind: 'failed',
      computer: 'bots',
      taskId: 'backup',
      summary: /disk is full/,
    })
    t.match(by('Billing'), { kind: 'question', guessed: true, question: /Shall I pay it\?$/ })
    t.match(by('Builder'), { kind: 'stuck', summary: /40 times in a row: npm run build/ })
    t.match(by('Write the release notes'), {
      kind: 'failed',
      computer: 'laptop',
      summary: /usage limit/,
    })
    t.match(dialog, {
      kind: 'question',
      computer: 'laptop',
      question: /rm -r build/,
      questionId: String,
    })
    const blocked = await until(async () =>
      (await call('overview')).agents.find(({ source, paneId }) => source === 'codex' && paneId),
    )
    t.has(blocked, { state: 'blocked', paneId: dialog.paneId }, 'the session and its pane are one')
  },
)

t.test('each made exactly one notice, also after another kill', async (t) => {
  await allSent()
  await gateway.restart('SIGKILL')
  await untilRead()
  await until(async () => (await call('overview')).agents.some(({ state }) => state === 'blocked'))
  await allSent()
  t.same(
    notices()
      .map(({ need }) => need?.id)
      .sort(),
    (await needs()).map(({ id }) => id).sort(),
  )
})

t.test('each need closes when it is dealt with', async (t) => {
  const open = await needs()
  const { paneId, questionId, options } = open.find((need) => need.paneId)
  const cures = new Map([
    [
      'Ops',
      () => call('send_task', { agent: 'Ops', task: 'Free space, then retry.', replyTo: 'backup' }),
    ],
    [
      'Billing',
      ({ id }) => call('send_task', { agent: 'Billing', task: 'Yes, pay it.', replyTo: id }),
    ],
    ['Builder', () => appendLog(builder.audit, [build(0)])],
    [
      'Write the release notes',
      () => appendFileSync(claudeLog, `${JSON.stringify(claudeLine('user', 'Go on'))}\n`),
    ],
  ])
  const answer = () =>
    call('answer_pane', { computer: 'laptop', paneId, questionId, choice: options[0].label })
  for (const [at, need] of open.entries()) {
    await (cures.get(need.agent) ?? answer)(need)
    const left = await until(async () => {
      const ids = (await needs()).map(({ id }) => id)
      return !ids.includes(need.id) && ids
    }, `"${need.summary}" to close`)
    t.same(
      left,
      open.slice(at + 1).map(({ id }) => id),
      need.summary,
    )
  }
})
