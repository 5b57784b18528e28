import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { CLAUDE_CODE, OAuthClient, startGoogle } from '#fixtures/sign-in.js'

const google = await startGoogle(t)
const gateway = await startGateway(t, { config: { auth: google.auth() } })
const claude = new OAuthClient(gateway.origin)
const other = new OAuthClient(gateway.origin, { identity: CLAUDE_CODE })
const refused = (error, status = 400) => ({ status, body: { error } })
const DAY = 24 * 60

/** Moves every stored time into the past, which to the gateway is the same as waiting. */
function passMinutes(minutes) {
  const columns = [
    ['grants', 'expiresAt'],
    ['access_tokens', 'expiresAt'],
    ['oauth_codes', 'expiresAt'],
    ['oauth_refresh_tokens', 'rotatedAt'],
  ]
  gateway.withStore(({ db }) => {
    for (const [table, column] of columns) {
      const earlier = `strftime('%Y-%m-%dT%H:%M:%fZ', ${column}, '-${minutes} minutes')`
      db.exec(`UPDATE ${table} SET ${column} = ${earlier}`)
    }
  })
}

t.test('a code is redeemed only by its client, with its verifier and redirect', async (t) => {
  const code = await claude.code()
  for (const [changes, expected] of [
    [{ code_verifier: other.verifier }, refused('invalid_grant')],
    [{ code_verifier: 'short' }, refused('invalid_grant')],
    [{ code_verifier: undefined }, refused('invalid_request')],
    [{ code: 'unknown' }, refused('invalid_grant')],
    [{ code: [code, code] }, refused('invalid_request')],
    [{ client_id: CLAUDE_CODE.client_id }, refused('invalid_grant')],
    [{ client_id: 'nobody' }, refused('invalid_client', 401)],
    [{ redirect_uri: 'https://claude.com/api/mcp/auth_callback' }, refused('invalid_grant')],
    [{ resource: 'https://other.example/mcp' }, refused('invalid_target')],
    [{ grant_type: 'client_credentials' }, refused('unsupported_grant_type')],
  ])
    t.has(await claude.redeem(code, changes), expected, JSON.stringify(changes))
  t.equal((await claude.redeem(code)).status, 200, 'none of which spends it')
})

t.test('a code works once, and its own client replaying it revokes the grant', async (t) => {
  const code = await claude.code()
  const { body } = await claude.redeem(code)
  await claude.redeem(code, { code_verifier: other.verifier })
  t.equal(await claude.tryToken(body.access_token), 200, 'the code alone revokes nothing')
  t.has(await claude.redeem(code), refused('invalid_grant'))
  t.equal(await claude.tryToken(body.access_token), 401)
})

t.test('of several redemptions at once, one succeeds', async (t) => {
  const code = await claude.code()
  const answers = await Promise.all([1, 2, 3].map(() => claude.redeem(code)))
  t.same(answers.map(({ status }) => status).sort(), [200, 400, 400])
})

t.test('a code expires', async (t) => {
  const code = await claude.code()
  passMinutes(6)
  t.has(await claude.redeem(code), refused('invalid_grant'))
})

t.test('parallel refreshes all succeed, and any of the answers carries on', async (t) => {
  const { refresh_token } = await claude.signIn()
  const answers = await Promise.all([1, 2, 3, 4].map(() => claude.refresh(refresh_token)))
  for (const { body } of answers) {
    t.not(body.refresh_token, refresh_token)
    t.equal(await claude.tryToken(body.access_token), 200)
  }
  passMinutes(60)
  t.equal((await claude.refresh(answers[1].body.refresh_token)).status, 200)
  passMinutes(3)
  t.has(await claude.refresh(answers[2].body.refresh_token), refused('invalid_grant'))
})

t.test('a rotated token has two minutes of grace, and then revokes its family', async (t) => {
  const first = await claude.signIn()
  const { body: second } = await claude.refresh(first.refresh_token)
  passMinutes(1.25)
  t.equal((await claude.refresh(first.refresh_token)).status, 200)
  passMinutes(1)
  t.has(await claude.refresh(first.refresh_token), refused('invalid_grant'))
  const signOut = gateway.audit().findLast(({ tool }) => tool === 'sign-out')
  t.match(signOut, { grantId: first.access_token.slice(0, 11), arguments: 'used again' })
  t.has(await claude.refresh(second.refresh_token), refused('invalid_grant'))
  t.equal(await claude.tryToken(second.access_token), 401)
})

t.test('a grant in use lasts for years without the provider; an idle one ends', async (t) => {
  let tokens = await claude.signIn()
  await google.stop()
  t.teardown(google.start)
  for (let round = 0; round < 3; round++) {
    passMinutes(300 * DAY)
    t.equal(await claude.tryToken(tokens.access_token), 401)
    tokens = (await claude.refresh(tokens.refresh_token)).body
    t.equal(await claude.tryToken(tokens.access_token), 200)
  }
  passMinutes(366 * DAY)
  t.has(await claude.refresh(tokens.refresh_token), refused('invalid_grant'))
})

t.test('each token serves its own purpose and its own client only', async (t) => {
  const { access_token, refresh_token } = await claude.signIn()
  t.equal(await claude.tryToken(refresh_token), 401)
  t.equal((await claude.request(`/mcp?access_token=${access_token}`)).status, 401)
  t.has(await claude.refresh(access_token), refused('invalid_grant'))
  t.has(await claude.refresh(gateway.token), refused('invalid_grant'))
  t.has(await other.refresh(refresh_token), refused('invalid_grant'))
  const resource = 'https://other.example/mcp'
  t.has(await claude.refresh(refresh_token, { resource }), refused('invalid_target'))
  t.equal((await claude.refresh(refresh_token)).status, 200)
})

t.test('a client can revoke its grant by either token, and nobody else’s', async (t) => {
  for (const kind of ['access_token', 'refresh_token']) {
    const tokens = await claude.signIn()
    t.has(await other.post('/revoke', { token: tokens[kind] }), refused('invalid_grant'))
    t.equal(await claude.tryToken(tokens.access_token), 200)
    t.equal((await claude.post('/revoke', { token: tokens[kind] })).status, 200)
    t.equal(await claude.tryToken(tokens.access_token), 401)
    t.has(await claude.refresh(tokens.refresh_token), refused('invalid_grant'))
  }
  t.has(await claude.post('/revoke', { token: gateway.token }), refused('invalid_grant'))
  t.equal((await claude.post('/revoke', { token: 'unknown' })).status, 200)
})

t.test('an expired token still gets its 401 during a flood of guesses', async (t) => {
  const { access_token } = await claude.signIn()
  passMinutes(61)
  for (let guess = 0; guess < 25; guess++) await claude.tryToken('guess')
  t.equal(await claude.tryToken('guess'), 429)
  const headers = { authorization: `Bearer ${access_token}` }
  const answer = await claude.request('/mcp', { headers })
  t.equal(answer.status, 401)
  t.match(answer.headers.get('www-authenticate'), 'error="invalid_token", resource_metadata=')
})
