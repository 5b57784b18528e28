import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeBot, writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const [first, second, empty] = [scratchFolder(t), scratchFolder(t), scratchFolder(t)]
writeTeam(first, 2)
writeBot(second, 30, 'Ops')
writeBot(second, 31, 'Elsewhere')
const local = (HOME, more) => ({ transport: 'local', env: { HOME }, ...more })
const gateway = await startGateway(t, {
  plugins: { 'tools-shell': null, 'tools-agents': { mailDir: 'mail' } },
  config: {
    computers: {
      bots: local(first),
      spare: local(second),
      empty: local(empty),
      broken: local(empty, { node: '/nonexistent/node' }),
    },
  },
})
const { call, fail } = gateway

t.test(
  'the list covers every computer, and one that is unreachable does not fail it',
  async (t) => {
    const { agents, unreachable } = await call('list_agents')
    t.same(agents.map(({ computer }) => computer).sort(), ['bots', 'bots', 'spare', 'spare'])
    t.match(unreachable, { length: 1, 0: { computer: 'broken' } })
    t.match(await fail('list_agents', { computer: 'broken' }), /"broken" is not connected/)
  },
)

t.test('a tool finds an agent’s computer, and the audit log names it', async (t) => {
  await call('agent_mail_setup', { agent: 'Elsewhere' })
  t.has(await call('send_task', { agent: 'Elsewhere', task: 'Go.', taskId: 'far' }), {
    computer: 'spare',
    status: 'pending',
  })
  t.has(gateway.audit().at(-1), { tool: 'send_task', computer: 'spare' })
  t.match(await fail('agent_activity', { agent: 'Ops' }), /^AGENT_AMBIGUOUS(?=.*on bots).*on spare/)
  t.has(await call('agent_activity', { agent: 'Ops', computer: 'spare' }), { origin: 'none' })
  t.match(
    await fail('agent_activity', { agent: 'Nobody' }),
    /^NOT_FOUND.*"broken" is not connected/,
  )
})

t.test('a token for one computer learns nothing of another’s agents or mail', async (t) => {
  const limited = await gateway.connect({ token: gateway.mint({ computers: ['bots'] }).token })
  t.equal((await limited.call('list_agents')).total, 2)
  t.same((await limited.call('agent_replies')).tasks, [])
  t.match(await limited.fail('agent_replies', { taskId: 'far' }), /^NOT_FOUND/)
  t.match(
    await limited.fail('send_task', { agent: 'Elsewher', task: 'Go.' }),
    /There are: (?!.*Else)/,
  )
})

t.test('a computer with no Bots does not spoil status', async (t) => {
  const { ok, computers } = await call('status', { computer: 'empty' })
  t.ok(ok)
  t.has(
    computers[0].checks.find(({ name }) => name === 'grok-bot'),
    { ok: false, optional: true },
  )
})

t.test('secret files are refused under a configured folder too', async (t) => {
  const home = scratchFolder(t)
  mkdirSync(join(home, 'my [bots]/agents/a1'), { recursive: true })
  writeFileSync(join(home, 'my [bots]/box-secrets.json'), 'secret')
  const sources = { 'grok-bot': { dir: 'my [bots]/' } }
  const other = await startGateway(t, {
    home,
    plugins: { 'tools-shell': null, 'tools-agents': { sources } },
  })
  t.match((await other.call('list_agents')).agents, [{ id: 'a1' }])
  t.match(await other.fail('read_file', { path: 'my [bots]/box-secrets.json' }), /^FORBIDDEN/)
})

t.test('a full or read-only disk leaves a task queued, says why, and is got over', async (t) => {
  // The gateway gets a mount namespace of its own, with a tiny file system for the mail.
  const home = scratchFolder(t)
  writeTeam(home, 1)
  const small = await startGateway(t, {
    home,
    command: ['unshare', '--map-root-user', '--mount', ...gateway.command],
    plugins: { 'tools-shell': null, 'tools-agents': { mailDir: 'mail' } },
  })
  const sh = (command) => small.call('run_command', { command })
  t.has(await sh('mkdir mail && mount -t tmpfs -o size=64k tmpfs mail'), { exitCode: 0 })
  await small.call('agent_mail_setup')
  const faults = [
    ['full', 'cat /dev/zero > mail/filler', 'rm mail/filler', /the disk is full/],
    ['locked', 'mount -o remount,ro,bind mail', 'mount -o remount,rw,bind mail', /read-only/],
  ]
  for (const [taskId, cause, cure, reason] of faults) {
    await sh(cause)
    const queued = { status: 'queued', note: reason }
    const look = async () => (await small.call('agent_replies', { taskId })).tasks[0]
    t.match(await small.call('send_task', { agent: 'Ops', task: 'Go.', taskId }), queued)
    t.match(await look(), queued)
    const { checks } = (await small.call('status')).computers[0]
    t.match(
      checks.find(({ name }) => name === 'tasks'),
      { ok: false, detail: reason },
    )
    await sh(cure)
    await until(async () => (await look()).status === 'pending')
    t.match((await sh(`cat mail/*/inbox/${taskId}.md`)).stdout, 'Go.')
  }
})
