import { once } from 'node:events'
import { createServer } from 'node:http'
import fc from 'fast-check'
import t from 'tap'
import { Tickets } from '#core/oauth/tickets.js'
import { startGateway } from '#fixtures/gateway.js'
import {
  Browser,
  CLAUDE,
  CLAUDE_CODE,
  OAuthClient,
  OWNER,
  person,
  startGoogle,
} from '#fixtures/sign-in.js'

const google = await startGoogle(t)
const allow = [' Owner@Example.com ', 'kim@example.com, pat@example.com']
const gateway = await startGateway(t, { config: { auth: google.auth({ allow }) } })
const { origin } = gateway
const claude = new OAuthClient(origin)
const pageOnly = (status) => ({ status, location: null })
const approveAs = (someone) => {
  google.person = someone
  return new Browser().approve(claude.authorizeUrl())
}
t.afterEach(() => (google.person = person(OWNER)))

t.test('an allowed address passes in any letter case', async (t) => {
  for (const address of ['OWNER@example.COM', 'pat@example.com'])
    t.ok((await approveAs(person(address))).location.searchParams.get('code'), address)
})

t.test('anybody else is refused, and the audit log says who and why', async (t) => {
  await approveAs(person(OWNER))
  for (const [someone, reason] of [
    [person('stranger@example.com'), 'not on the allow list'],
    [person(`${OWNER}.example.org`), 'not on the allow list'],
    [person('\u212Aim@example.com'), 'not on the allow list'],
    [person(OWNER, { email_verified: false }), 'not verified'],
    [person(OWNER, { email_verified: 'false' }), 'not verified'],
    [person(OWNER, { email_verified: undefined }), 'not verified'],
    [person(OWNER, { sub: 'its next holder' }), 'a different account'],
  ]) {
    t.match(await approveAs(someone), { ...pageOnly(403), text: reason })
    const entry = { account: someone.email, client: 'Claude', outcome: 'FORBIDDEN' }
    t.match(gateway.audit().at(-1), { ...entry, tool: 'sign-in', arguments: reason })
  }
})

t.test('an answer from the provider that names nobody lets nobody in', async (t) => {
  for (const answer of [person(OWNER, { sub: undefined }), { sub: 'x' }, [], 'text'])
    t.has(await approveAs(answer), pageOnly(403))
  google.service.once('beforeUserinfo', (answer) => (answer.statusCode = 401))
  t.has(await approveAs({ error: 'invalid_token' }), pageOnly(403))
})

t.test('a code that the provider turns down ends on a page that says so', async (t) => {
  const refusal = { statusCode: 400, body: { error: 'invalid_grant' } }
  google.service.once('beforeResponse', (answer) => Object.assign(answer, refusal))
  t.match(await approveAs(person(OWNER)), { ...pageOnly(400), text: 'did not accept' })
})

t.test('the provider is asked for identity alone, with PKCE', async (t) => {
  const browser = new Browser()
  const { status, location } = await browser.submit(await browser.visit(claude.authorizeUrl()))
  t.equal(status, 303)
  t.has(Object.fromEntries(location.searchParams), {
    scope: 'openid email',
    code_challenge_method: 'S256',
    redirect_uri: `${origin}/oauth/callback`,
  })
})

t.test('denying, here or at the provider, returns access_denied to the client', async (t) => {
  const browser = new Browser()
  const here = await browser.submit(await browser.visit(claude.authorizeUrl()), {
    decision: 'deny',
  })
  const callback = await browser.untilCallback(claude.authorizeUrl())
  callback.searchParams.delete('code')
  callback.searchParams.set('error', 'access_denied')
  for (const { status, location } of [here, await browser.visit(callback)]) {
    t.equal(status, 303)
    const answer = Object.fromEntries(location.searchParams)
    t.has(answer, { error: 'access_denied', state: 'the state', iss: origin, code: undefined })
  }
  t.has(gateway.audit().at(-1), { client: 'Claude', outcome: 'ACCESS_DENIED' })
})

t.test('the consent page forbids scripts and frames, but not where its form leads', async (t) => {
  const { headers } = await new Browser().visit(claude.authorizeUrl())
  t.match(headers.get('content-security-policy'), /default-src 'none'.*frame-ancestors 'none'/)
  t.notMatch(headers.get('content-security-policy'), 'form-action')
  t.equal(headers.get('cache-control'), 'no-store')
})

t.test('consent counts only in the browser that was shown the page', async (t) => {
  const [first, second] = [new Browser(), new Browser()]
  const page = await first.visit(claude.authorizeUrl())
  t.has(await second.submit(page), pageOnly(400), 'with no cookie')
  await second.visit(claude.authorizeUrl())
  t.has(await second.submit(page), pageOnly(400), 'with a cookie of its own')
  t.has(await first.submit(page, {}, { origin: 'http://127.0.0.1:1' }), pageOnly(403))
  t.has(await first.submit({ ...page, text: page.text.replace('value="', 'value="A') }), {
    status: 400,
  })
  t.equal((await first.submit(page)).status, 303)
})

t.test('a sign-in approved in one browser cannot be finished in another', async (t) => {
  const callback = await new Browser().untilCallback(claude.authorizeUrl())
  const owner = new Browser()
  t.has(await owner.visit(callback), pageOnly(400))
  await owner.untilCallback(claude.authorizeUrl())
  t.has(await owner.visit(callback), pageOnly(400), 'even one with a sign-in of its own')
})

t.test('one approval yields one code, even if the provider would answer twice', async (t) => {
  const browser = new Browser()
  const callback = await browser.untilCallback(claude.authorizeUrl())
  const { cookies } = browser
  browser.cookies = new Map(cookies)
  t.equal((await browser.visit(callback)).status, 303)

  const again = new Browser()
  const fresh = await again.untilCallback(claude.authorizeUrl())
  fresh.searchParams.set('state', callback.searchParams.get('state'))
  for (const name of ['gangway-approval', 'oauth2-redirect-state'])
    again.cookies.set(name, cookies.get(name))
  t.match(await again.visit(fresh), { ...pageOnly(400), text: 'already finished' })
})

t.test('a ticket expires, and serves only its own step', (t) => {
  const tickets = gateway.withStore((store) => new Tickets(store))
  const asked = { clientId: 'a', clientName: 'b', redirectUri: 'c', challenge: 'd', scope: 'read' }
  t.same(tickets.read('asked', 'tie', tickets.write('asked', 'tie', asked)).authorization, asked)
  t.throws(() => tickets.read('approved', 'tie', tickets.write('asked', 'tie', asked)), /expired/)
  const old = tickets.write('asked', 'tie', asked, Date.now() - 16 * 60_000)
  t.equal(tickets.read('asked', 'tie', old).expired, true)
  t.end()
})

t.test('an unknown client or redirect gets a page, never a redirect', async (t) => {
  const { redirect_uri: uri } = CLAUDE
  for (const changes of [
    { client_id: 'nobody' },
    { client_id: undefined },
    { redirect_uri: undefined },
    { redirect_uri: [uri, uri] },
    { redirect_uri: `${uri}/` },
    { redirect_uri: `${uri}?next=1` },
    { redirect_uri: 'https://other.example/', response_type: 'token' },
    { redirect_uri: CLAUDE_CODE.redirect_uri },
    { ...CLAUDE_CODE, redirect_uri: 'http://localhost:1/other' },
    { ...CLAUDE_CODE, redirect_uri: 'http://localhost:99999/callback' },
    { ...CLAUDE_CODE, redirect_uri: 'http://localhost:1@other.example/callback' },
  ]) {
    const answer = await new Browser().visit(claude.authorizeUrl(changes))
    t.has(answer, pageOnly(400), JSON.stringify(changes))
  }
})

t.test('a client id that is a URL is never fetched', async (t) => {
  let fetched = 0
  const server = createServer((_, response) => response.end(String(++fetched)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close())
  const client_id = `http://127.0.0.1:${server.address().port}/client.json`
  const page = await new Browser().visit(claude.authorizeUrl({ client_id }))
  t.has(page, pageOnly(400))
  t.match(page.text, 'auth.clients')
  t.equal(fetched, 0)
})

t.test('Zed and goose sign in, on any port and only at their own paths', async (t) => {
  for (const [host, path] of [
    ['zed.dev', 'callback'],
    ['goose-docs.ai', 'oauth_callback'],
  ]) {
    const client_id = `https://${host}/oauth/client-metadata.json`
    const identity = { client_id, redirect_uri: `http://127.0.0.1:51234/${path}` }
    const client = new OAuthClient(gateway.origin, { identity })
    t.equal(await client.tryToken((await client.signIn()).access_token), 200, host)
    const elsewhere = client.authorizeUrl({ redirect_uri: 'http://127.0.0.1:51234/other' })
    t.has(await new Browser().visit(elsewhere), pageOnly(400))
  }
})

t.test('a known client is sent its own mistakes, under the RFCs’ names', async (t) => {
  for (const [changes, error] of [
    [{ response_type: 'token' }, 'unsupported_response_type'],
    [{ response_type: undefined }, 'invalid_request'],
    [{ code_challenge: undefined }, 'invalid_request'],
    [{ code_challenge: 'short' }, 'invalid_request'],
    [{ code_challenge_method: 'plain' }, 'invalid_request'],
    [{ code_challenge_method: undefined }, 'invalid_request'],
    [{ scope: ['read', 'control'] }, 'invalid_request'],
    [{ state: ['a', 'b'] }, 'invalid_request'],
    [{ state: 'x'.repeat(2049) }, 'invalid_request'],
    [{ resource: 'https://other.example/mcp' }, 'invalid_target'],
    [{ resource: [gateway.url, `${gateway.url}/more`] }, 'invalid_target'],
  ]) {
    const { status, location } = await new Browser().visit(claude.authorizeUrl(changes))
    t.same([status, location.origin + location.pathname], [303, CLAUDE.redirect_uri])
    const state = 'state' in changes ? undefined : 'the state'
    t.has(Object.fromEntries(location.searchParams), { error, state, iss: origin })
  }
})

t.test('a body or method that makes no sense gets an OAuth error', async (t) => {
  const typed = (type, body) => ({ headers: { 'content-type': type }, body })
  for (const path of ['/token', '/revoke', '/register']) {
    for (const init of [
      {},
      typed('application/json', '{'),
      typed('application/json', 'null'),
      typed('application/json', `${'['.repeat(9000)}${']'.repeat(9000)}`),
      typed('image/png', 'x'),
      typed('application/x-www-form-urlencoded', 'a='.padEnd(40_000, 'x')),
      { method: 'GET' },
    ]) {
      const { status, body } = await claude.request(path, init)
      t.match(`${status} ${body.error}`, /^40[015] invalid_(request|client|client_metadata)$/)
    }
  }
})

t.test('no parameters cause a failure, or a redirect to anyone but the client', async (t) => {
  const value = fc.oneof(fc.string({ unit: 'binary' }), fc.webUrl(), fc.array(fc.string()))
  const names = `client_id redirect_uri state scope resource code_challenge response_type
    grant_type code code_verifier refresh_token token client_secret ticket __proto__`.split(/\s+/)
  const changes = fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 3 })
  const property = fc.asyncProperty(changes, async (fields) => {
    const browser = new Browser()
    const query = new URL(claude.authorizeUrl(fields)).searchParams
    const answers = await Promise.all([
      browser.visit(`${origin}/authorize?${query}`),
      browser.visit(`${origin}/authorize`, { method: 'POST', body: query }),
      browser.visit(`${origin}/oauth/callback?${query}`),
      claude.redeem('code', fields),
      claude.refresh('token', fields),
      claude.post('/revoke', { token: 'token', ...fields }),
    ])
    return answers.every(
      ({ status, location }) =>
        status < 500 && (!location || location.href.startsWith(`${CLAUDE.redirect_uri}?`)),
    )
  })
  await t.resolves(fc.assert(property, { seed: 3, numRuns: 80 }))
})
