import { appendFileSync, readFileSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'
import { gate, jobsOn } from '#fixtures/jobs.js'
import { asOwner, untilAsked } from '#fixtures/owner.js'
import { isAlive, until } from '#fixtures/processes.js'
import { OAuthClient, OWNER, person, startGoogle } from '#fixtures/sign-in.js'
import { privateTmux } from '#fixtures/tmux.js'
import { startWebhook } from '#fixtures/webhook.js'

const GUEST = 'guest@example.com'

const google = await startGoogle(t)
const hook = await startWebhook(t)
const allowing = (...allow) => ({ auth: google.auth({ allow }) })
const withRules = (policy) => ({
  'tools-shell': null,
  'tools-agents': { mailDir: '~/mail', mailboxes: { night: null } },
  notices: { to: [{ url: hook.url, events: ['computer.offline', 'job.ended'] }] },
  policy,
})
const gateway = await startGateway(t, {
  via: 'tunnel',
  plugins: withRules({}),
  config: allowing(OWNER, GUEST),
})
const { start, finish, open, linesOf } = jobsOn(gateway)
const client = new OAuthClient(gateway.origin)
const owners = await client.signIn()
google.person = person(GUEST)
const guests = await client.signIn()

t.test('a reload applies new rules, and jobs, sign-ins and the link go on', async (t) => {
  const job = await start(`${gate('job')}; echo survived`)
  await gateway.configure({ plugins: withRules({ deny: ['uname'] }) })
  t.same(await gateway.cliJson('reload'), { file: gateway.configFile, away: [] })

  t.match(await gateway.fail('run_command', { command: 'uname' }), /^POLICY_DENIED/)
  t.equal(await client.tryToken(guests.access_token), 200)
  open('job')
  t.match(await finish(job), { state: 'done', result: { stdout: 'survived\n' } })
  await until(() => hook.requests.length > 0)
  const told = hook.requests.map(({ body }) => JSON.parse(body).type)
  t.same(told, ['job.ended'], 'the computer is not reported as offline')
})

t.test('a call that is acting finishes first, and no other starts meanwhile', async (t) => {
  const command = `echo started > log; ${gate('call')}; echo finished`
  const running = gateway.call('run_command', { command })
  await until(() => linesOf('log').length > 0)
  const reloading = gateway.cliJson('reload')
  const tryAnother = () => gateway.raw('run_command', { command: 'true' })
  await until(async () => /reloading its config/.test(JSON.stringify(await tryAnother())))
  open('call')
  t.has(await running, { stdout: 'finished\n' })
  await reloading
  t.has(await gateway.call('run_command', { command: 'echo on' }), { stdout: 'on\n' })
})

t.test('a call that waits for approval does not hold a reload up, and has not run', async (t) => {
  await gateway.configure({ plugins: withRules({ deny: ['uname'], ask: ['touch'] }) })
  await gateway.cliJson('reload')
  const asking = gateway.fail('run_command', { command: 'touch asked' })
  await untilAsked(gateway)
  await gateway.cliJson('reload')
  t.match(await asking, /^GATEWAY_OFFLINE: .* did not start this call/)
  await untilAsked(gateway, 0)
  t.same(linesOf('asked'), [])
})

t.test('a task that is queued for a sleeping computer is delivered after a reload', async (t) => {
  await gateway.call('list_agents')
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  const sent = await gateway.call('send_task', { agent: 'night', task: 'Go.' })
  t.has(sent, { status: 'queued' })
  t.has(await gateway.cliJson('reload'), { away: [] })
  await gateway.keeper('ensure')
  const { tasks } = await gateway.call('agent_replies', { taskId: sent.taskId })
  t.has(tasks, [{ status: 'pending' }])
})

t.test('a wrong config is refused whole, and the old one keeps running', async (t) => {
  const good = readFileSync(gateway.configFile, 'utf8')
  t.teardown(() => writeFileSync(gateway.configFile, good))
  const withoutGuest = good.replace(GUEST, 'other@example.com')
  const taken = `:${new URL(hook.url).port}`
  const mistakes = [
    [`${withoutGuest}\n[`, /gangway\.yaml/],
    [withoutGuest.replace('uname', 'a | b'), /gangway\.yaml:\d+.* could never match/],
    [withoutGuest.replace('clientSecret: secret', 'clientSecret: ${UNSET}'), /UNSET/],
    [withoutGuest.replace('tools-shell', 'tools-shel'), /tools-shel\b/],
    [withoutGuest.replace(`:${gateway.port}`, taken), /EADDRINUSE/],
    // This shows only once the old gateway has closed, so it is started again.
    [withoutGuest.replace(`:${gateway.tunnelPort}`, taken), /EADDRINUSE/],
  ]
  for (const [text, cause] of mistakes) {
    writeFileSync(gateway.configFile, text)
    const { status, stderr } = await gateway.cli('reload')
    t.not(status, 0)
    t.match(stderr, cause)
    t.match(stderr, /Nothing was reloaded|goes on with the config that it had/)
    t.match(await gateway.fail('run_command', { command: 'uname' }), /^POLICY_DENIED/)
    t.equal(await client.tryToken(guests.access_token), 200)
  }
  await gateway.untilOnline()
})

t.test('SIGHUP reloads, and ends only the sign-ins of an address taken off the list', async (t) => {
  const hangUp = async (answer) => {
    gateway.log = ''
    gateway.process.kill('SIGHUP')
    await until(() => gateway.log.includes(answer))
  }
  appendFileSync(gateway.configFile, 'dataDirr: x\n')
  await hangUp('The config was not reloaded')
  await gateway.configure({ config: { ...allowing(OWNER), dataDir: './other' } })
  await hangUp('can be changed only by a restart')

  await asOwner(gateway, 'pause')
  await gateway.configure({ config: allowing(OWNER) })
  await hangUp('The config was reloaded')
  t.equal(await client.tryToken(guests.access_token), 401)
  t.equal((await client.refresh(guests.refresh_token)).status, 400)
  t.equal(await client.tryToken(owners.access_token), 200)
  t.equal((await client.refresh(owners.refresh_token)).status, 200)
  t.match(await gateway.fail('run_command', { command: 'true' }), /^PAUSED/)
  await asOwner(gateway, 'resume')
})

t.test('enroll says to reload for a computer that the gateway has not read', async (t) => {
  const added = 'computers:\n  laptop: { transport: ssh }\n'
  const text = readFileSync(gateway.configFile, 'utf8').replace('computers:\n', added)
  writeFileSync(gateway.configFile, text)
  const { stderr } = await gateway.cli('enroll', 'laptop')
  t.match(stderr, /has not read the new config.*`gangway reload`/s)
  await gateway.cliJson('reload')
  t.match(await gateway.cliJson('enroll', 'laptop'), { command: /enroll/ })
})

t.test('reloads are audited, and leave the chain whole', async (t) => {
  const outcomes = gateway
    .audit()
    .flatMap(({ tool, outcome }) => (tool === 'reload' ? outcome : []))
  t.same(new Set(outcomes), new Set(['ok', 'INVALID_CONFIG', 'CANNOT_LISTEN']))
  t.has(await gateway.cliJson('audit', '--verify'), { ok: true })
  t.equal(await gateway.stop(), 0)
})

t.test('in a terminal, SIGHUP reloads, but closing the terminal stops the gateway', async (t) => {
  const tmux = privateTmux(t)
  const command = ['GANGWAY_LISTEN=127.0.0.1:0', ...GANGWAY, 'serve', '--json']
  const pane = await tmux.openTab('gateway', { command })
  await tmux.untilShown(pane, '/mcp')
  const pid = Number(await tmux.run('display', '-p', '-t', pane, '#{pane_pid}'))
  process.kill(pid, 'SIGHUP')
  await tmux.untilShown(pane, 'The config was reloaded.')
  await tmux.closeTab('gateway')
  await t.resolves(until(() => !isAlive(pid), 'the gateway to stop'))
})
