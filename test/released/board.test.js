// What 0.2.0 stored when its core signed browsers in to the board: a session, and links not yet spent.
import { createHash, randomBytes } from 'node:crypto'
import t from 'tap'
import { restored, setPlugins } from './releases.js'

const { gateway, insert } = await restored(t, '0.2.0')
const newSecret = () => randomBytes(32).toString('base64url')
const hashOf = (secret) => createHash('sha256').update(secret).digest('hex')
const createdAt = new Date().toISOString()
const expiresAt = new Date(Date.now() + 900_000).toISOString()

function addSession(id, more) {
  const token = `${id}_${newSecret()}`
  const board = { client: 'board', clientId: 'board', resource: 'board' }
  const terms = { name: 'owner', scope: 'control', remote: 0, createdAt, expiresAt }
  insert('grants', { id, ...terms, ...board, ...more })
  insert('access_tokens', { hash: hashOf(token), grantId: id })
  return token
}

const session = addSession('gw_0000000a')
const signedOut = addSession('gw_0000000b', { revokedAt: createdAt })
const link = newSecret()
insert('sign_in_links', { hash: hashOf(link), account: 'owner', expiresAt })
const gatewayId = gateway.withStore((store) => store.gatewayId)
setPlugins(gateway, { board: null })
await gateway.start()

/** Over plain HTTP, 0.2.0 left a token's last 22 characters with the page, and the rest in its cookie. */
function post(path, body, token = '') {
  const headers = {
    'content-type': 'application/json',
    cookie: `gangway-${gatewayId}=${token.slice(0, -22)}`,
    'x-gangway-board': token.slice(-22) || '1',
  }
  return fetch(gateway.origin + path, { method: 'POST', headers, body: JSON.stringify(body) })
}

const describeBoard = (token) => post('/board/call', { tool: 'describe_board', input: {} }, token)

t.test('a session is still signed in, as the owner', async (t) => {
  t.has(await (await describeBoard(session)).json(), { result: { session: 'gw_0000000a' } })
})

t.test('one that had ended is not, and nor is a control token', async (t) => {
  t.equal((await describeBoard(signedOut)).status, 401)
  t.equal((await describeBoard(gateway.token)).status, 401)
})

t.test('a link still works, once', async (t) => {
  t.equal((await post('/session', { secret: link })).status, 200)
  t.equal((await post('/session', { secret: link })).status, 401)
})
