import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'

const plugin = fileURLToPath(import.meta.resolve('#fixtures/queue-plugin.js'))
const gateway = await startGateway(t, { plugins: { [plugin]: null } })
const leave = (lane, text, client = gateway) => client.call('leave_note', { lane, text })
const linesOf = (name) => {
  const path = join(gateway.home, name)
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []
}

t.test('a lane that fails ten times holds up no other, and then delivers in order', async (t) => {
  await leave('later/notes', 'one')
  await leave('later/notes', 'two')
  await until(() => linesOf('tries').length >= 10, 'ten failures')
  await leave('other', 'three')
  await until(() => linesOf('other').length === 1)
  mkdirSync(join(gateway.home, 'later'))
  await until(() => linesOf('later/notes').length === 2)
  t.same(linesOf('later/notes'), ['one', 'two'])
})

t.test('a pause holds the work over a restart, and a revoked token’s never goes', async (t) => {
  const leaver = gateway.mint({ name: 'leaver' })
  await gateway.cliJson('pause')
  await leave('held', 'withdrawn', await gateway.connect(leaver))
  await leave('held', 'kept')
  await gateway.restart()
  await gateway.untilOnline()
  await gateway.cliJson('token', 'revoke', leaver.id)
  t.same(linesOf('held'), [])
  await gateway.cliJson('resume')
  await until(() => linesOf('held').includes('kept'))
  t.same(linesOf('held'), ['kept'])
})

t.test('a round that never ends does not keep the gateway from reloading', async (t) => {
  await leave('hangs', 'never')
  await gateway.cliJson('reload')
  await leave('reloaded', 'served')
  await until(() => linesOf('reloaded').length === 1)
  t.match(gateway.log, 'queued work did not stop in time')
})
