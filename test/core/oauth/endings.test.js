// What becomes of a sign-in's queued work when it ends, and of its records when the clock jumps.
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { Grants } from '#core/auth/grants.js'
import { openSession } from '#fixtures/board.js'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'
import { OAuthClient, startGoogle } from '#fixtures/sign-in.js'

const YEAR_MS = 365 * 86_400_000

const google = await startGoogle(t)
const plugin = fileURLToPath(new URL('../oversight/hooks-plugin.js', import.meta.url))
const gateway = await startGateway(t, {
  plugins: { [plugin]: null, board: null },
  config: { auth: google.auth() },
})
const claude = new OAuthClient(gateway.origin)
const idOf = ({ access_token }) => access_token.slice(0, 11)
const withdrawn = async () => (await gateway.call('heard')).withdrawn

t.test('signing out leaves queued work alone, and a replayed secret withdraws it', async (t) => {
  await claude.post('/revoke', { token: (await claude.signIn()).refresh_token })
  const { headers } = await openSession(gateway)
  const signOut = await fetch(`${gateway.origin}/session`, {
    method: 'DELETE',
    headers,
    body: '{}',
  })
  t.equal(signOut.status, 200)

  const code = await claude.code()
  const { body: byCode } = await claude.redeem(code)
  await claude.redeem(code)
  const byToken = await claude.signIn()
  await claude.refresh(byToken.refresh_token)
  const longAgo = "UPDATE oauth_refresh_tokens SET rotatedAt = '2020' WHERE rotatedAt IS NOT NULL"
  gateway.withStore(({ db }) => db.exec(longAgo))
  await claude.refresh(byToken.refresh_token)
  await until(async () => (await withdrawn()).includes(idOf(byToken)))
  t.same(await withdrawn(), [idOf(byCode), idOf(byToken)])
})

t.test('a clock that is a year ahead deletes no code and no sign-in link', async (t) => {
  const code = await claude.code()
  const { url } = await asOwner(gateway, 'link_board')
  await gateway.call('set_clock', { aheadMs: YEAR_MS })
  await claude.code()
  await asOwner(gateway, 'link_board')
  t.equal((await claude.redeem(code)).status, 400, 'though it has expired for now')

  await gateway.call('set_clock', { aheadMs: 0 })
  t.equal((await claude.redeem(code)).status, 200)
  const signIn = await fetch(`${gateway.origin}/session`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'x-gangway-board': '1' },
    body: JSON.stringify({ secret: new URL(url).hash.slice(1) }),
  })
  t.equal(signIn.status, 200)
})

t.test('a clock that is behind neither shortens a grant nor drops its new token', async (t) => {
  const first = await claude.signIn()
  gateway.withStore((store) => {
    const grants = new Grants(store)
    store.db.transaction(() => {
      for (let count = 0; count < 1000; count++) grants.issue(idOf(first), new Date().toISOString())
    })()
  })
  await gateway.call('set_clock', { aheadMs: -2 * YEAR_MS })
  const { body } = await claude.refresh(first.refresh_token)
  await gateway.call('set_clock', { aheadMs: 0 })
  t.equal(
    gateway.withStore((store) => new Grants(store).idOf(body.access_token)),
    idOf(first),
  )
  t.equal((await claude.refresh(body.refresh_token)).status, 200)
})

t.test('an account that is taken off the list has its work withdrawn', async (t) => {
  const tokens = await claude.signIn()
  await gateway.configure({ config: { auth: google.auth({ allow: [] }) } })
  await gateway.cliJson('reload')
  t.ok((await withdrawn()).includes(idOf(tokens)))
})
