import fc from 'fast-check'
import t from 'tap'
import { Clients, UNUSED_CLIENTS_KEPT } from '#core/oauth/clients.js'
import { isAllowed } from '#core/oauth/redirects.js'
import { readRegistration } from '#core/oauth/registration.js'
import { startGateway } from '#fixtures/gateway.js'
import { Browser, CLAUDE, OAuthClient, startGoogle } from '#fixtures/sign-in.js'

const ADDITION = 'https://app.example.com/done?from=gangway'

const google = await startGoogle(t)
const auth = { ...google.auth(), redirectUris: [ADDITION] }
const gateway = await startGateway(t, { config: { auth } })
const newClient = () => new OAuthClient(gateway.origin)

t.test('claude.ai registers as a public client, whatever else it says', async (t) => {
  const client = newClient()
  const { status, body } = await client.register({
    client_name: 'Claude',
    redirect_uris: [CLAUDE.redirect_uri],
    grant_types: ['authorization_code', 'urn:ietf:params:oauth:grant-type:jwt-bearer'],
    scope: 'claudeai',
    logo_uri: null,
  })
  t.equal(status, 201)
  t.has(body, { client_secret: undefined, grant_types: ['authorization_code', 'refresh_token'] })
  t.match((await new Browser().visit(client.authorizeUrl())).text, 'chose its own name')
  t.ok((await client.signIn({ redirect_uri: undefined })).refresh_token)
})

t.test('a client with a secret must show it, either way, and it never expires', async (t) => {
  const client = newClient()
  const { body } = await client.register({ token_endpoint_auth_method: undefined })
  t.has(body, { client_secret_expires_at: 0, token_endpoint_auth_method: 'client_secret_basic' })
  const { refresh_token } = await client.signIn()
  const refresh = (fields, headers) =>
    client.post('/token', { grant_type: 'refresh_token', refresh_token, ...fields }, headers)
  const basic = (secret) => ({ authorization: `Basic ${btoa(`${body.client_id}:${secret}`)}` })
  const unposted = { client_id: undefined, client_secret: undefined }

  t.equal((await refresh(unposted, basic(body.client_secret))).status, 200)
  for (const answer of [
    await refresh({ client_secret: undefined }),
    await refresh({ client_secret: 'wrong' }),
    await refresh(unposted, basic('%wrong')),
    await refresh(unposted, { authorization: 'Basic !' }),
    await refresh({ client_id: CLAUDE.client_id }, basic(body.client_secret)),
  ]) {
    t.has(answer, { status: 401, body: { error: 'invalid_client' } })
    t.match(answer.headers.get('www-authenticate'), /^Basic/)
  }
})

t.test('Grok Bot registers three redirects at once, and each works', async (t) => {
  const client = newClient()
  const redirect_uris = [
    'cursor://anysphere.cursor-mcp/oauth/callback',
    'https://www.cursor.com/agents/mcp/oauth/callback',
    'http://localhost:8787/callback',
  ]
  await client.register({ redirect_uris })
  for (const redirect_uri of redirect_uris) {
    const { location } = await new Browser().approve(client.authorizeUrl({ redirect_uri }))
    t.ok(location.href.startsWith(`${redirect_uri}?code=`))
  }
})

t.test('a redirect that is not on the list cannot be registered', async (t) => {
  for (const uri of [
    'https://other.example/callback',
    'https://claude.ai/elsewhere',
    'https://claude.ai.other.example/api/mcp/auth_callback',
    'http://localhost.other.example/',
    'http://127.0.0.1@other.example/',
    'http://localhost/#fragment',
    'http://localhost/a b',
    `http://localhost/${'x'.repeat(400)}`,
    'javascript:alert(1)',
    7,
  ]) {
    const answer = await newClient().register({ redirect_uris: [uri] })
    t.has(answer, { status: 400, body: { error: 'invalid_redirect_uri' } }, String(uri))
  }
  t.equal((await newClient().register({ redirect_uris: [] })).body.error, 'invalid_redirect_uri')
  for (const metadata of [{ client_name: {} }, { token_endpoint_auth_method: 'private_key_jwt' }])
    t.equal((await newClient().register(metadata)).body.error, 'invalid_client_metadata')
})

t.test('whatever passes as loopback is loopback to a browser too', (t) => {
  const piece = fc.constantFrom(...'@\\/:.?#%\t0', '80', 'other.example', 'localhost')
  const host = fc.constantFrom('localhost', '127.0.0.1', '[::1]')
  const property = fc.property(host, fc.array(piece, { maxLength: 5 }), (name, pieces) => {
    const uri = `http://${name}${pieces.join('')}`
    return !isAllowed(uri, []) || new URL(uri).hostname === name
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 5000 }))
  t.end()
})

t.test('a web page may read the metadata and register', async (t) => {
  const preflight = await fetch(`${gateway.origin}/register`, { method: 'OPTIONS' })
  t.equal(preflight.status, 204)
  t.equal(preflight.headers.get('access-control-allow-origin'), '*')
  const consent = await new Browser().visit(newClient().authorizeUrl())
  t.notOk(consent.headers.has('access-control-allow-origin'))
})

t.test('the owner’s own redirect works, until it is taken off the list', async (t) => {
  const client = newClient()
  await client.register({ redirect_uris: [ADDITION] })
  const { location } = await new Browser().approve(client.authorizeUrl())
  t.ok(location.href.startsWith(`${ADDITION}&code=`))
  await gateway.configure({ config: { auth: google.auth() } })
  await gateway.restart()
  t.has(await new Browser().visit(client.authorizeUrl()), { status: 400, location: null })
})

t.test('unused clients are bounded, and never push out one that is in use', async (t) => {
  const [used, unused] = [newClient(), newClient()]
  await Promise.all([used.register(), unused.register()])
  const { refresh_token } = await used.signIn()
  const count = gateway.withStore((store) => {
    const clients = new Clients(store)
    const registration = readRegistration({ redirect_uris: [CLAUDE.redirect_uri] }, [])
    store.db.transaction(() => {
      for (let made = 0; made < UNUSED_CLIENTS_KEPT + 10; made++) clients.register(registration)
    })()
    return store.db.prepare('SELECT count(*) FROM oauth_clients WHERE NOT signedIn').pluck().get()
  })
  t.equal(count, UNUSED_CLIENTS_KEPT)
  t.equal((await used.refresh(refresh_token)).status, 200)
  t.equal((await new Browser().visit(unused.authorizeUrl())).status, 400)
})

t.test('a flood is slowed, stores no sign-ins, and leaves the owner’s to finish', async (t) => {
  const [claude, owner] = [newClient(), new Browser()]
  const callback = await owner.untilCallback(claude.authorizeUrl())
  const answers = await Promise.all(Array.from({ length: 110 }, () => newClient().register()))
  const slowed = answers.find(({ status }) => status === 429)
  t.ok(Number(slowed.headers.get('retry-after')) > 0)

  const rows = () =>
    gateway.withStore(({ db }) =>
      db
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'oauth%'")
        .all()
        .map(({ name }) => db.prepare(`SELECT count(*) FROM ${name}`).pluck().get()),
    )
  const before = rows()
  const start = async (browser) => browser.submit(await browser.visit(claude.authorizeUrl()))
  await Promise.all(Array.from({ length: 100 }, () => start(new Browser())))
  t.same(rows(), before)
  t.ok((await owner.visit(callback)).location.searchParams.get('code'))
})
