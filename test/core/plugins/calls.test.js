import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner, untilAsked } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'

const DEPUTY = fileURLToPath(import.meta.resolve('#fixtures/deputy-plugin.js'))
const PROBE = fileURLToPath(import.meta.resolve('#fixtures/probe-plugin.js'))
const gateway = await startGateway(t, {
  plugins: { [DEPUTY]: null, [PROBE]: null },
  config: { callsPerToken: 1 },
})

async function post(path, body) {
  const headers = { 'content-type': 'application/json', connection: 'close' }
  const request = { method: 'POST', headers, body: JSON.stringify(body) }
  return (await fetch(`${gateway.origin}/deputy/${path}`, request)).json()
}
const call = (caller, tool, input, options) => post('call', { caller, tool, input, ...options })
const toolsOf = async (caller) => (await post('tools', { caller })).map(({ name }) => name)
const entriesOf = (id) => gateway.audit().filter(({ grantId }) => grantId === id)

/** Starts a call that runs until it is ended, and waits until it fills its caller's share. */
async function startWaiting(id) {
  const ended = until(async () => {
    const answer = await call(id, 'waits')
    return answer.code !== 'RATE_LIMITED' && answer
  }, 'the call to end')
  await until(async () => (await call(id, 'whoami')).code === 'RATE_LIMITED', 'a full share')
  return { ended }
}

t.test('an id is enough, even after a restart, and the audit entry is that caller’s', async (t) => {
  const { id } = gateway.mint({ name: 'ada' })
  await gateway.restart()
  t.has(await call(id, 'act', { text: 'hi' }), { result: { text: 'hi', computer: 'bots' } })
  const details = JSON.stringify({ via: DEPUTY })
  t.has(entriesOf(id), [{ account: 'ada', tool: 'act', outcome: 'ok', details }])
  t.has(await call(id, 'shows'), { images: [{ mimeType: 'image/png' }] })
  t.has(await call(id, 'act', { other: 1 }), { code: 'INVALID_ARGUMENTS' })
  t.has(await call(id, 'act', {}, { cancelled: true }), { code: 'CANCELLED' })
})

t.test('the caller’s limits and masking hold, and the list is the client’s', async (t) => {
  const reader = gateway.mint({ scope: 'read' })
  t.has(await call(reader.id, 'act'), { code: 'FORBIDDEN' })
  const text = 'password=hunter2hunter2'
  t.notMatch((await call(reader.id, 'repeat', { text })).result.text, 'hunter2')
  t.has(await call(gateway.mint().id, 'repeat', { text }), { result: { text } })
  t.has(await call(gateway.mint({ plugins: [PROBE] }).id, 'act'), { code: 'FORBIDDEN' })
  const elsewhere = gateway.mint({ computers: ['other'] })
  t.has(await call(elsewhere.id, 'act', { computer: 'bots' }), { code: 'FORBIDDEN' })

  const shown = ({ name, description, inputSchema }) => ({ name, description, inputSchema })
  const { tools } = await gateway.connect(reader)
  t.same((await post('tools', { caller: reader.id })).map(shown), tools.map(shown))
})

t.test('an object cannot stand for a caller', async (t) => {
  const { id } = gateway.mint({ scope: 'read' })
  t.match(await call({ id, scope: 'control', owner: true }, 'act'), { message: /by its id/ })
  t.has(await call('tester', 'act'), { code: 'UNAUTHORIZED' }, 'nor can a name')
})

t.test('owner tools need the owner, in person', async (t) => {
  const inPerson = { inPerson: true }
  t.has(await call('owner', 'act'), { result: { computer: 'bots' } })
  t.has(await call('owner', 'list_approvals'), { code: 'UNKNOWN_TOOL' })
  t.notOk((await toolsOf('owner')).includes('list_approvals'))
  t.has(await call('owner', 'list_approvals', {}, inPerson), { result: { approvals: [] } })
  t.has(await call(gateway.mint().id, 'list_approvals', {}, inPerson), { code: 'UNKNOWN_TOOL' })
})

t.test('the pause, hooks and approvals hold', async (t) => {
  const { id } = gateway.mint()
  await asOwner(gateway, 'pause')
  t.has(await call(id, 'act'), { code: 'PAUSED' })
  await asOwner(gateway, 'resume')
  t.has(await call(id, 'act', { verdict: 'deny' }), { code: 'POLICY_DENIED' })
  const asking = call(id, 'act', { verdict: 'ask' })
  const [approval] = await untilAsked(gateway)
  await asOwner(gateway, 'approve', { id: approval.id })
  t.has(await asking, { result: { verdict: 'ask' } })
})

t.test('a loan replaces the caller’s tools, and lifts none of its other limits', async (t) => {
  const loan = { tools: ['act', 'list_approvals'], computer: 'bots', withheld: ['verdict'] }
  const { id } = gateway.mint({ scope: 'read', plugins: [PROBE] })
  t.has(await call(id, 'act', { text: 'hi' }, { loan }), { result: { text: 'hi' } })
  t.has(await call(id, 'whoami', {}, { loan }), { code: 'FORBIDDEN' })
  t.has(await call(id, 'act', { verdict: 'allow' }, { loan }), { code: 'FORBIDDEN' })
  t.has(await call('owner', 'list_approvals', {}, { loan, inPerson: true }), {
    code: 'UNKNOWN_TOOL',
  })
  const [listed, ...more] = await post('tools', { caller: loan })
  t.same([Object.keys(listed.inputSchema.properties), more], [['text', 'computer'], []])

  const elsewhere = gateway.mint({ computers: ['other'] }).id
  t.has(await call(elsewhere, 'act', {}, { loan }), { code: 'FORBIDDEN' })
  const shared = (other) =>
    call(
      'owner',
      'act',
      { text: 'password=hunter2hunter2' },
      { loan: { ...loan, alsoFor: [other] } },
    )
  t.has(await shared(elsewhere), { code: 'FORBIDDEN' })
  t.has(await shared('gw_unknown'), { code: 'UNAUTHORIZED' })
  t.has(await shared(id), { result: { text: 'password=[secret]' } })
})

t.test('watching spares the audit log only repeated reads', async (t) => {
  const { id } = gateway.mint()
  for (const tool of ['repeat', 'repeat', 'act', 'act'])
    await call(id, tool, {}, { watching: true })
  t.same(
    entriesOf(id)
      .map(({ tool }) => tool)
      .sort(),
    ['act', 'act', 'repeat'],
  )
})

t.test('a call ends with its token, and later ones are refused', async (t) => {
  const expire = "UPDATE grants SET expiresAt = '2001-01-01T00:00:00.000Z' WHERE id = ?"
  const endings = {
    revoked: (id) => asOwner(gateway, 'revoke_token', { token: id }),
    expired: (id) => gateway.withStore(({ db }) => db.prepare(expire).run(id)),
  }
  for (const [word, end] of Object.entries(endings)) {
    const { id } = gateway.mint({ name: word })
    const { ended } = await startWaiting(id)
    await end(id)
    t.match(await ended, { code: 'UNAUTHORIZED', message: `${word} during this call` })
    t.has(await call(id, 'act'), { code: 'UNAUTHORIZED' })
    t.same(await toolsOf(id), [])
    const refused = await until(() => entriesOf(id).find(({ tool }) => tool === 'act'), 'the entry')
    t.has(refused, { account: word, outcome: 'UNAUTHORIZED' })
  }
})
