import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'

const gateway = await startGateway(t)

async function statusWith(token) {
  const headers = { authorization: `Bearer ${token}` }
  const response = await fetch(gateway.url, { method: 'POST', headers })
  await response.arrayBuffer()
  return response.status
}

t.test('a token’s making, revocation and later use are audited under its id', async (t) => {
  const { id, token } = await gateway.cliJson('token', 'create', '--name', 'phone')
  await gateway.cliJson('token', 'revoke', id)
  await gateway.cliJson('token', 'revoke', id)
  t.equal(await statusWith(token), 401)

  const { stdout } = await gateway.cli('audit', '--account', id, '--json')
  const entries = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  t.equal(entries.length, 3)
  t.has(entries, [
    { tool: 'token-create', account: 'owner', arguments: { id, name: 'phone', scope: 'read' } },
    { tool: 'token-revoke', account: 'owner', arguments: { id, name: 'phone' } },
    { account: 'phone', outcome: 'UNAUTHORIZED' },
  ])
  t.notOk(stdout.includes(token))
})

t.test('a wrong token gets 401, not 500, when the audit log cannot be written', async (t) => {
  const sql = (statement) => gateway.withStore(({ db }) => db.exec(statement))
  sql("CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'disk full'); END")
  t.teardown(() => sql('DROP TRIGGER full'))
  t.equal(await statusWith('wrong'), 401)
})
