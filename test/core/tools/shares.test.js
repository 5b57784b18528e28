import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { Shares } from '#core/tools/shares.js'
import { BareClient } from '#fixtures/bare-client.js'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'

const probe = fileURLToPath(import.meta.resolve('#fixtures/probe-plugin.js'))
const gateway = await startGateway(t, { plugins: { 'tools-shell': null, [probe]: null } })
const load = async (client = gateway) =>
  (await client.call('status')).checks.filter(({ name }) => name === 'calls')

t.test('a token that asks for 1,000 waits gets 500, and loses them when revoked', async (t) => {
  const { id, token } = gateway.mint({ name: 'greedy', scope: 'read' })
  const greedy = new BareClient({ url: gateway.url, token })
  t.teardown(() => greedy.close())
  const codes = []
  const waits = []
  for (let batch = 0; batch < 10; batch++) {
    for (let call = 0; call < 100; call++)
      waits.push(greedy.call('waits').then(({ code }) => codes.push(code)))
    await gateway.call('whoami')
  }
  await until(() => codes.length === 500)
  t.same(new Set(codes), new Set(['RATE_LIMITED']))

  t.match(await load(), [{ detail: `greedy (${id}) has 500 calls`, fix: `token revoke ${id}` }])
  const viewer = await gateway.connect(gateway.mint({ scope: 'read' }))
  t.match(await load(viewer), [{ detail: /^Another token has 500/ }])
  t.has(await gateway.cliJson('call', 'run_command', '{"command":"true"}'), { exitCode: 0 })

  await gateway.cliJson('token', 'revoke', id)
  await Promise.all(waits)
  t.same(new Set(codes.slice(500)), new Set(['UNAUTHORIZED']))
  t.same(await load(), [])
})

t.test('callsPerToken sets the limit, for each token apart', async (t) => {
  const gateway = await startGateway(t, { config: { callsPerToken: 1 } })
  const first = gateway.call('run_command', {
    command: 'touch begun; until [ -e done ]; do sleep 0.05; done',
  })
  await until(() => existsSync(join(gateway.home, 'begun')))
  t.match(await gateway.fail('run_command', { command: 'true' }), /^RATE_LIMITED/)
  const other = await gateway.connect(gateway.mint())
  t.has(await other.call('run_command', { command: 'touch done' }), { exitCode: 0 })
  t.has(await first, { exitCode: 0 })
})

t.test('revoking a token ends its command, and says so', async (t) => {
  const { id, token } = gateway.mint()
  const client = await gateway.connect({ token })
  const call = client.call('run_command', { command: 'touch begun; sleep 40' })
  await until(() => existsSync(join(gateway.home, 'begun')))
  gateway.withStore(({ db }) =>
    db.prepare("UPDATE grants SET revokedAt = 'now' WHERE id = ?").run(id),
  )
  t.match(await call, { state: 'cancelled', interruption: /revoked during this call/ })
})

t.test('however many tokens crowd the gateway, another still has room', async (t) => {
  const shares = new Shares(
    () => 500,
    () => false,
  )
  const take = (id) => {
    const places = []
    try {
      for (;;) places.push(shares.enter({ principal: { id } }))
    } catch (error) {
      t.equal(error.code, 'RATE_LIMITED')
      return places
    }
  }
  const held = ['a', 'b', 'c', 'owner'].map(take)
  t.same(
    held.map(({ length }) => length),
    [500, 500, 20, 20],
  )
  for (const leave of held.flat()) leave()
  t.same(shares.holders(), [])
})
