// When a sign-in goes wrong, the page says what happened and offers a way on.
import t from 'tap'
import { BUILT_IN_CLIENTS } from '#core/oauth/known-clients.js'
import { Tickets } from '#core/oauth/tickets.js'
import { startGateway } from '#fixtures/gateway.js'
import { Browser, CLAUDE_CODE, OAuthClient, OWNER, person, startGoogle } from '#fixtures/sign-in.js'

const google = await startGoogle(t)
const own = {
  id: 'https://app.example.com/id',
  name: 'Mine',
  redirectUris: ['https://app.example.com/back'],
}
const gateway = await startGateway(t, { config: { auth: { ...google.auth(), clients: [own] } } })
const claude = new OAuthClient(gateway.origin)

function link({ text }, label) {
  const [, href] = new RegExp(`href="([^"]*)">${label}<`).exec(text) ?? []
  return href && new URL(href.replaceAll('&amp;', '&'), gateway.origin)
}

t.test(
  'every known client signs in at each of its addresses, and so does the owner’s',
  async (t) => {
    t.equal(BUILT_IN_CLIENTS.length, 9)
    for (const { id, redirectUris } of [...BUILT_IN_CLIENTS, own]) {
      for (const redirect_uri of redirectUris) {
        const client = new OAuthClient(gateway.origin, {
          identity: { client_id: id, redirect_uri },
        })
        t.equal(await client.tryToken((await client.signIn()).access_token), 200, redirect_uri)
      }
    }
  },
)

t.test('a registration keeps the redirects that are allowed', async (t) => {
  const client = new OAuthClient(gateway.origin)
  const [foreign, loopback] = ['https://elsewhere.example/cb', 'http://localhost:8787/callback']
  const { body } = await client.register({ redirect_uris: [foreign, loopback] })
  t.same(body.redirect_uris, [loopback])
  t.equal((await new Browser().visit(client.authorizeUrl({ redirect_uri: foreign }))).status, 400)
  t.equal((await client.register({ redirect_uris: [foreign] })).status, 400)
})

t.test('a long name ends in an ellipsis, and a blank one is said to be missing', async (t) => {
  const nameOf = async (client_name) =>
    (await new OAuthClient(gateway.origin).register({ client_name })).body.client_name
  t.equal(await nameOf('wonderful '.repeat(20)), `${'wonderful '.repeat(8).trim()}…`)
  t.equal(await nameOf('x'.repeat(200)), `${'x'.repeat(79)}…`)
  t.equal(await nameOf('\u3164\u2800\u200b '), 'an unnamed app')
})

t.test('a fault at the provider is not reported as the owner’s refusal', async (t) => {
  const browser = new Browser()
  const callback = await browser.untilCallback(claude.authorizeUrl())
  callback.searchParams.set('error', 'server_error')
  const page = await browser.visit(callback)
  t.match(page, { status: 503, location: null, text: /could not sign you in \(server_error\)/ })
  t.ok((await browser.approve(link(page, 'Try again'))).location.searchParams.get('code'))
})

t.test('after the token endpoint fails, Try again works, also from a reload', async (t) => {
  const browser = new Browser()
  const callback = await browser.untilCallback(claude.authorizeUrl())
  const fail = (answer) => Object.assign(answer, { statusCode: 500, body: {} })
  google.service.on('beforeResponse', fail)
  t.ok(link(await browser.visit(callback), 'Try again'))
  const reloaded = await browser.visit(callback)
  google.service.off('beforeResponse', fail)
  t.notMatch(reloaded.text, /cookies/)
  t.ok((await browser.approve(link(reloaded, 'Try again'))).location.searchParams.get('code'))
})

t.test('Try another account offers all that was asked, and makes the provider ask', async (t) => {
  const browser = new Browser()
  google.person = person('stranger@example.com')
  const refused = await browser.approve(claude.authorizeUrl(), { scope: 'read' })
  google.person = person(OWNER)
  const consent = await browser.visit(link(refused, 'Try another account'))
  t.match(consent.text, 'value="control" checked')
  t.equal((await browser.submit(consent)).location.searchParams.get('prompt'), 'login')
})

t.test('connecting again with less access offers to end the wider grant', async (t) => {
  const client = new OAuthClient(gateway.origin, { identity: CLAUDE_CODE })
  const { access_token: full } = await client.signIn()
  for (const [earlier, status] of [
    ['keep', 200],
    ['end', 401],
  ]) {
    const browser = new Browser()
    const page = await browser.approve(client.authorizeUrl(), { scope: 'read' })
    t.match(page.text, /already has more access[^]*Read-only[^]*Full control/)
    t.equal((await new Browser().submit(page, { earlier })).status, 400, 'from another browser')
    const { location } = await browser.submit(page, { earlier })
    t.equal((await browser.submit(page, { earlier })).status, 400, 'a second time')
    t.equal((await client.redeem(location.searchParams.get('code'))).body.scope, 'read')
    t.equal(await client.tryToken(full), status, earlier)
  }
})

t.test('on a page that has expired, Deny goes back, and Allow offers to start again', async (t) => {
  const browser = new Browser()
  const page = await browser.visit(claude.authorizeUrl())
  const tie = browser.cookies.get('gangway-browser')
  const ticket = gateway.withStore((store) => {
    const tickets = new Tickets(store)
    const { authorization } = tickets.read(
      'asked',
      tie,
      /name="ticket" value="([^"]*)"/.exec(page.text)[1],
    )
    return tickets.write('asked', tie, authorization, 0)
  })
  const { location } = await browser.submit(page, { ticket, decision: 'deny' })
  t.equal(location.searchParams.get('error'), 'access_denied')
  const expired = await browser.submit(page, { ticket })
  t.match(expired, { status: 400, text: /has expired/ })
  t.equal(link(expired, 'Back to the app').host, 'claude.ai')
})

t.test('status says that the provider is down, even after a good sign-in', async (t) => {
  await google.stop()
  const { checks } = await gateway.call('status')
  t.equal(checks.find(({ name }) => name === 'sign-in provider').ok, false)
})
