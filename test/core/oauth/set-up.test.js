import { once } from 'node:events'
import { createServer } from 'node:net'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { Config } from '#core/config/config.js'
import { checkCredentials, checkUrl } from '#core/oauth/checks.js'
import { readPolicy } from '#core/oauth/policy.js'
import { GOOGLE_ISSUER } from '#core/oauth/settings.js'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'
import { freePort, run } from '#fixtures/processes.js'
import { Browser, OAuthClient, OWNER, person, startGoogle } from '#fixtures/sign-in.js'

const google = await startGoogle(t)
const publishedPort = await freePort()
await google.stop()
const gateway = await startGateway(t, {
  plugins: { [fileURLToPath(import.meta.resolve('./published-plugin.js'))]: null },
  config: { auth: google.auth({ clientSecret: '${GOOGLE_CLIENT_SECRET}' }) },
  env: { GOOGLE_CLIENT_SECRET: 'the client secret', PUBLISHED_PORT: publishedPort },
})
const claude = new OAuthClient(gateway.origin)
const check = async (name) => (await gateway.call('status')).checks.find((c) => c.name === name)

async function restartWith(config) {
  await gateway.configure({ config })
  await gateway.restart()
}

async function pressAllow() {
  const browser = new Browser()
  return browser.submit(await browser.visit(claude.authorizeUrl()))
}

t.test('with the provider down at start, tokens work and sign-in recovers', async (t) => {
  t.equal(await claude.tryToken(gateway.token), 200)
  t.match(await check('sign-in provider'), { ok: false, detail: 'ECONNREFUSED', fix: 'issuer' })
  t.match(await pressAllow(), { status: 503, text: 'Try again' })

  const silent = createServer((socket) => t.teardown(() => socket.destroy()))
  await once(silent.listen(Number(new URL(google.issuer).port), '127.0.0.1'), 'listening')
  t.equal((await pressAllow()).status, 503, 'nor does one that never answers hang it')
  silent.close()

  await google.start()
  t.equal(await claude.tryToken((await claude.signIn()).access_token), 200)
  t.ok((await gateway.call('status')).ok)
})

t.test('status prints the redirect URI, and reports a secret that was refused', async (t) => {
  t.match((await gateway.cli('status')).stdout, `${gateway.origin}/oauth/callback\n`)
  const refusal = { statusCode: 401, body: { error: 'invalid_client' } }
  google.service.once('beforeResponse', (answer) => Object.assign(answer, refusal))
  t.match((await new Browser().approve(claude.authorizeUrl())).text, 'client id or secret')
  t.match(await check('sign-in client'), { ok: false, fix: 'clientSecret' })
  await claude.signIn()
  t.ok((await check('sign-in client')).ok)
  t.notMatch(gateway.log + JSON.stringify(gateway.audit()), 'the client secret')
})

t.test('status spots a mistyped client id, and a URL that claude.ai cannot reach', (t) => {
  const policy = { issuer: GOOGLE_ISSUER, clientId: '1.apps.googleusercontent.com' }
  t.ok(checkCredentials({ ...policy, clientSecret: 's' }, false).ok)
  t.notOk(checkCredentials({ ...policy, clientSecret: '' }, false).ok)
  t.notOk(checkCredentials({ ...policy, clientSecret: 's', clientId: 'GOCSPX-1' }, false).ok)
  t.ok(checkUrl('https://gangway.example.com').ok)
  t.has(checkUrl('https://gangway.example.com:8443'), { ok: false, optional: true })
  t.end()
})

t.test('a grant made through a relay works and refreshes only there', async (t) => {
  const send = (url, init) => fetch(url.replace(`:${gateway.port}/`, `:${publishedPort}/`), init)
  const relayed = new OAuthClient(gateway.origin, { send })
  t.equal(await relayed.tryToken('none yet'), 401, 'sign-in alone keeps the gateway published')
  for (const [own, other] of [
    [relayed, claude],
    [claude, relayed],
  ]) {
    const { access_token, refresh_token } = await own.signIn()
    t.same([await own.tryToken(access_token), await other.tryToken(access_token)], [200, 401])
    t.equal((await other.refresh(refresh_token)).body.error, 'invalid_grant')
    t.equal(await own.tryToken((await own.refresh(refresh_token)).body.access_token), 200)
  }
})

t.test('commands need no secrets in their shell, but serving does', async (t) => {
  const { access_token } = await claude.signIn()
  await gateway.stop()
  const env = { ...gateway.env }
  delete env.GOOGLE_CLIENT_SECRET
  const cli = (...args) => run([...GANGWAY, ...args], { env })
  t.match(await cli('token', 'list'), { status: 0, stdout: OWNER })
  t.equal((await cli('token', 'create', '--name', 'far', '--remote')).status, 0)
  t.match(await cli('serve'), { status: 2, stderr: 'GOOGLE_CLIENT_SECRET' })
  await gateway.start()
  t.equal(await claude.tryToken(access_token), 200, 'and none of that ended a grant')
})

t.test('a token is good only for the URL that it was issued for', async (t) => {
  const { access_token, refresh_token } = await claude.signIn()
  await restartWith({ auth: google.auth(), publicUrl: `http://localhost:${gateway.port}` })
  t.equal(await claude.tryToken(access_token), 401)
  t.equal((await claude.refresh(refresh_token)).body.error, 'invalid_grant')
})

t.test('removing an address ends its grants and codes for good, and no others', async (t) => {
  const both = { auth: google.auth({ allow: [OWNER, 'kim@example.com'] }) }
  await restartWith(both)
  const owners = await claude.signIn()
  google.person = person('kim@example.com')
  const [kims, code] = [await claude.signIn(), await claude.code()]
  for (const config of [{ auth: google.auth() }, both]) {
    await restartWith(config)
    t.equal(await claude.tryToken(kims.access_token), 401)
    t.equal((await claude.refresh(kims.refresh_token)).body.error, 'invalid_grant')
    t.equal((await claude.redeem(code)).body.error, 'invalid_grant')
    t.equal(await claude.tryToken(owners.access_token), 200)
  }
  google.person = person('kim@example.com', { sub: 'a new account' })
  t.ok(await claude.signIn(), 'its pin is forgotten too')
  google.person = person(OWNER)
})

t.test('changing the provider ends the grants that the last one vouched for', async (t) => {
  const { access_token } = await claude.signIn()
  await restartWith({ auth: (await startGoogle(t)).auth() })
  t.equal(await claude.tryToken(access_token), 401)
  await restartWith({ auth: google.auth() })
})

t.test('turning sign-in off ends its grants and removes its routes', async (t) => {
  const { access_token } = await claude.signIn()
  await restartWith({})
  t.same([await claude.tryToken(access_token), await claude.tryToken(gateway.token)], [401, 200])
  t.equal((await claude.request('/mcp')).headers.get('www-authenticate'), 'Bearer')
  t.equal((await claude.request('/token')).status, 404)
})

t.test('an empty list lets nobody in, and status says so', async (t) => {
  await restartWith({ auth: google.auth({ allow: [] }) })
  t.has(await new Browser().approve(claude.authorizeUrl()), { status: 403, location: null })
  t.match(await check('sign-in accounts'), { ok: false, fix: 'auth.google.allow' })
})

t.test('a config that would be unsafe or useless is refused by its key', (t) => {
  const read = (config) => readPolicy(new Config(undefined, JSON.stringify(config), {}))
  const auth = google.auth()
  t.throws(() => read({ auth, publicUrl: 'http://gangway.example.com' }), /publicUrl must.*https/)
  t.throws(() => read({ auth, listen: '192.0.2.1:7420' }), /publicUrl must/)
  t.throws(() => read({ auth: google.auth({ issuer: 'http://id.example' }) }), /issuer must/)
  t.throws(() => read({ auth: google.auth({ allow: '*@example.com' }) }), /not one address/)
  t.throws(() => read({ auth: google.auth({ clientId: undefined }) }), /clientId is missing/)
  t.throws(() => read({ auth: { ...auth, redirectUris: ['/done'] } }), /redirectUris\.0 must/)
  t.equal(read({ publicUrl: 'http://gangway.example.com' }), undefined)
  t.end()
})
