import { fileURLToPath } from 'node:url'
import t from 'tap'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'
import { asOwner, untilAsked } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'

const plugin = fileURLToPath(new URL('hooks-plugin.js', import.meta.url))
const gateway = await startGateway(t, {
  plugins: { 'tools-shell': null, board: null, [plugin]: null },
})
const timesRun = async (note) =>
  (await gateway.call('heard')).ran.filter((each) => each === note).length
const newClient = (name) => gateway.connect({ token: gateway.mint({ name }).token })

/** Makes a request and leaves it waiting, as a client does that times out. */
async function leaveWaiting(client, input, count = 1) {
  const control = new AbortController()
  const before = gateway.audit().filter(({ outcome }) => outcome === 'CANCELLED').length
  const call = client.raw('act', { hook: 'ask', ...input }, { signal: control.signal })
  const approvals = await untilAsked(gateway, count)
  control.abort()
  await call.catch(() => {})
  await until(
    () => gateway.audit().filter(({ outcome }) => outcome === 'CANCELLED').length > before,
  )
  return approvals.at(-1)
}

t.test('a hook that denies, throws, hangs or talks nonsense stops the call', async (t) => {
  const hooks = ['deny', 'throw', 'hang', 'perhaps']
  const texts = await Promise.all(hooks.map((hook) => gateway.fail('act', { hook, note: 'no' })))
  for (const text of texts) t.match(text, /^POLICY_DENIED: .* did not run/)
  t.match(texts[0], 'It was told to.')
  t.equal(await timesRun('no'), 0)
  const denial = gateway.audit().find((entry) => JSON.parse(entry.arguments).hook === 'deny')
  t.match(denial, { outcome: 'POLICY_DENIED', details: 'It was told to' })
})

t.test(
  'a call that is approved while it waits runs, and one that is denied does not',
  async (t) => {
    const running = gateway.call('act', { hook: 'ask', note: 'first' })
    const [{ id }] = await untilAsked(gateway)
    t.equal(await timesRun('first'), 0)
    t.match((await gateway.cli('approve', id)).stdout, /note: "first".*Approved/s)
    await running
    t.equal(await timesRun('first'), 1)
    t.match(JSON.parse(gateway.audit().findLast(({ tool }) => tool === 'act').details), {
      approval: id,
      approvedBy: 'owner',
    })
    await t.rejects(asOwner(gateway, 'approve', { id }), { code: 'NOT_FOUND' })

    const again = gateway.fail('act', { hook: 'ask', note: 'first' })
    const [second] = await untilAsked(gateway)
    t.match(await gateway.cli('deny', second.id), { status: 0, stdout: /note: "first".*Denied/s })
    t.match(await again, /^POLICY_DENIED: The owner denied/)
    t.equal(await timesRun('first'), 1)
    t.same((await gateway.call('heard')).needs, [])
  },
)

t.test('a late approval serves only the identical call of the same caller, once', async (t) => {
  const [asker, other] = await Promise.all([newClient('twin'), newClient('twin')])
  const { id } = await leaveWaiting(asker, { note: 'late' })
  await asOwner(gateway, 'approve', { id })
  t.equal(await timesRun('late'), 0, 'approving does not start a call that has left')

  for (const [client, input] of [
    [other, { note: 'late' }],
    [asker, { note: 'late', more: 1 }],
  ]) {
    const refused = client.fail('act', { hook: 'ask', ...input })
    await asOwner(gateway, 'deny', { id: (await untilAsked(gateway))[0].id })
    t.match(await refused, /^POLICY_DENIED/)
  }
  const result = await asker.call('act', { note: 'late', computer: 'bots', hook: 'ask' })
  t.notOk(result.replayed)
  t.equal(await timesRun('late'), 1)
})

t.test('of two identical calls that wait together, one approval runs one', async (t) => {
  const heard = []
  const send = () =>
    gateway.raw('act', { hook: 'ask', note: 'pair' }, { onprogress: (p) => heard.push(p) })
  const both = Promise.all([send(), send()])
  await until(() => heard.length === 2)
  await asOwner(gateway, 'approve', { id: (await untilAsked(gateway))[0].id })
  const refused = (await both).filter(({ isError }) => isError)
  t.match(refused, [{ content: [{ text: /^APPROVAL_NEEDED: This call has not run/ }] }])
  t.equal(await timesRun('pair'), 1)
})

t.test('a request and an approval each lapse after ten minutes', async (t) => {
  const client = await newClient('slow')
  const approved = await leaveWaiting(client, { note: 'stale' })
  await asOwner(gateway, 'approve', { id: approved.id })
  const unanswered = await leaveWaiting(client, { note: 'unanswered' })
  await gateway.call('set_clock', { aheadMs: 601_000 })
  await t.rejects(asOwner(gateway, 'approve', { id: unanswered.id }), { code: 'NOT_FOUND' })
  const anew = await leaveWaiting(client, { note: 'stale' })
  t.not(anew.id, approved.id)
  t.equal(await timesRun('stale'), 0)
  await asOwner(gateway, 'deny', { id: anew.id })
  await gateway.call('set_clock', { aheadMs: 0 })
})

t.test('a request outlasts a jump of the clock', async (t) => {
  const { id } = await leaveWaiting(await newClient('patient'), { note: 'jump' })
  await gateway.call('set_clock', { aheadMs: 365 * 86_400_000 })
  await untilAsked(gateway, 0)
  await gateway.call('set_clock', { aheadMs: 0 })
  t.has(await asOwner(gateway, 'deny', { id }), { id })
})

t.test('the owner sees the whole input, and needs and events hold none of it', async (t) => {
  const [asker, other] = await Promise.all([newClient('asker'), newClient('other')])
  const note = `hunter2\u001b[2K\r\u202e\u200b\nap_fake ${'x'.repeat(60_000)} the end`
  const { id } = await leaveWaiting(asker, { note })
  t.match(await gateway.cliJson('approvals'), [
    { id, tool: 'act', computer: 'bots', account: 'asker', arguments: { note } },
  ])
  const { stdout } = await gateway.cli('approvals')
  t.match(stdout, String.raw`hunter2\u001b[2K\r\u202e\u200b\nap_fake x`)
  t.match(stdout, 'x the end')

  const aboutNeeds = (events) => events.filter(({ type }) => type.startsWith('need.'))
  const { needs, events } = await asker.call('heard')
  t.match(needs, [{ kind: 'approval', approvalId: id }])
  t.match(aboutNeeds(events), [{ type: 'need.opened' }])
  t.notMatch(JSON.stringify([needs, events]), /hunter2|told to/)
  const overheard = await other.call('heard')
  t.same([overheard.needs, aboutNeeds(overheard.events)], [[], []])
  t.match(await asker.fail('act', { hook: 'ask', note: 'x'.repeat(300_000) }), /^TOO_LARGE/)
  await asOwner(gateway, 'deny', { id })
})

t.test('a caller cannot flood the owner, and revoking it withdraws its requests', async (t) => {
  const client = await newClient('flooder')
  const calls = [1, 2, 3, 4, 5].map((note) => client.fail('act', { hook: 'ask', note }))
  await untilAsked(gateway, 5)
  t.match(await client.fail('act', { hook: 'ask', note: 6 }), /^RATE_LIMITED/)
  await asOwner(gateway, 'revoke_token', { token: 'flooder' })
  for (const text of await Promise.all(calls)) t.match(text, /did not run|has not run|revoked/)
  t.same((await asOwner(gateway, 'heard')).needs, [])
})

t.test('no token can approve, nor can a command that the gateway started', async (t) => {
  const client = await newClient('sly')
  const { id } = await leaveWaiting(client, { note: 'sly' })
  t.notOk(client.tools.some(({ name }) => /approv|resume|pause|token|audit/.test(name)))
  await t.rejects(client.raw('approve', { id }), /no tool "approve"/)

  const gangway = `${GANGWAY.join(' ')} --config ${gateway.configFile}`
  const tries = [`approve ${id}`, `call approve '{"id":"${id}"}'`, 'resume', 'reload', 'board']
  const results = await Promise.all(
    tries.map((words) => client.call('run_command', { command: `${gangway} ${words}` })),
  )
  for (const result of results)
    t.match(result, { exitCode: 1, stderr: /^FORBIDDEN: Only the owner/ })
  t.match(await untilAsked(gateway), [{ id }])
  t.match((await client.call('status')).checks, [{ name: 'approvals', detail: /only accidents/ }])
})

t.test('a restart drops the requests, and their needs', async (t) => {
  t.equal((await asOwner(gateway, 'heard')).needs.length, 1)
  await gateway.restart('SIGKILL')
  t.same((await asOwner(gateway, 'heard')).needs, [])
})
