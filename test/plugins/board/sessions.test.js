import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { run } from '#fixtures/processes.js'
import { Browser, OAuthClient, OWNER, person, startGoogle } from '#fixtures/sign-in.js'

const plugin = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
const google = await startGoogle(t)
const config = { auth: google.auth() }
const gateway = await startGateway(t, { plugins: { [plugin]: null, board: null }, config })

/** Sends what the board's page sends. */
class Page extends Browser {
  key = '1'

  async ask(method, path, body, headers) {
    const type = body && { 'content-type': 'application/json' }
    const { status, text, ...rest } = await this.visit(gateway.origin + path, {
      method,
      body: body && JSON.stringify(body),
      headers: { 'x-gangway-board': this.key, ...type, ...headers },
    })
    return { status, body: JSON.parse(text), headers: rest.headers }
  }

  async signIn(link) {
    const secret = new URL(link ?? (await gateway.cliJson('board')).url).hash.slice(1)
    const answer = await this.ask('POST', '/session', { secret })
    this.key = answer.body.key ?? this.key
    return answer
  }

  call = (tool, headers) => this.ask('POST', '/board/call', { tool, input: {} }, headers)
  look = async (headers) => (await this.call('look', headers)).status
}

t.test('a link signs in one browser, which is listed, audited and revocable', async (t) => {
  const page = new Page()
  t.equal(await page.look(), 401)
  const { url } = await gateway.cliJson('board')
  const { headers } = await page.signIn(url)
  t.match(headers.get('set-cookie'), /Max-Age=15552000; Path=\/; HttpOnly; SameSite=Strict/)
  const name = gateway.withStore(({ gatewayId }) => `gangway-${gatewayId}`)
  t.same([...page.cookies.keys()], [name], 'a new name would sign every browser out')
  t.match(await new Page().signIn(url), { status: 401, body: { message: /used already/ } })
  t.same((await page.ask('GET', '/session')).body, {
    signedIn: true,
    google: true,
    account: 'owner',
  })
  t.same([await page.look(), (await page.ask('GET', '/whose')).body], [200, { account: 'owner' }])

  const { id } = (await gateway.cliJson('token', 'list')).find(({ kind }) => kind === 'board')
  const audited = gateway.audit().filter(({ grantId }) => grantId === id)
  t.same(
    audited.map(({ tool }) => tool),
    ['sign-in', 'look'],
  )
  await gateway.cliJson('token', 'revoke', id)
  t.equal(await page.look(), 401)
  t.equal((await page.ask('GET', '/whose')).status, 401, 'nor on another plugin’s route')
})

t.test('a session is good for the board’s own page, and for nothing else', async (t) => {
  const page = new Page()
  await page.signIn()
  const [[name, value]] = page.cookies
  t.equal(await page.look({ 'x-gangway-board': '1' }), 401, 'the cookie alone, over plain HTTP')
  t.equal(await page.look({ origin: 'http://127.0.0.1:1' }), 403, 'another port’s page')
  t.equal(await page.look({ 'sec-fetch-site': 'same-site' }), 403)
  const form = await page.visit(`${gateway.origin}/board/call`, { method: 'POST' })
  t.equal(form.status, 403, 'a form')
  t.equal(await new OAuthClient(gateway.origin).tryToken(value + page.key), 401, '/mcp')
  for (const token of [
    gateway.token,
    (await new OAuthClient(gateway.origin).signIn()).access_token,
  ]) {
    const headers = { cookie: `${name}=${token.slice(0, -9)}`, 'x-gangway-board': token.slice(-9) }
    t.equal(await page.look(headers), 401, 'an MCP token')
  }
  await page.ask('DELETE', '/session')
  t.equal(await page.look({ cookie: `${name}=${value}` }), 401, 'after signing out')
})

t.test('only the owner’s own terminal makes links', async (t) => {
  const page = new Page()
  await page.signIn()
  t.has((await page.call('link_board')).body, { error: { code: 'FORBIDDEN' } }, 'not a session')
  await t.rejects(gateway.call('link_board'), /no tool/, 'not a token')
  const env = { ...gateway.env, GANGWAY_TREE: 'job_1' }
  for (const args of [['board'], ['call', 'link_board']])
    t.match(await run([...gateway.command, ...args], { env }), {
      stdout: /^$/,
      stderr: /^FORBIDDEN/,
    })

  const { url } = await gateway.cliJson('board')
  const secret = new URL(url).hash.slice(1)
  t.notMatch(JSON.stringify(gateway.audit()), secret, 'the audit log does not hold the link')
  const foreign = await new Page().ask(
    'POST',
    '/session',
    { secret },
    { origin: 'http://127.0.0.1:1' },
  )
  t.equal(foreign.status, 403)
  t.equal((await new Page().signIn(url)).status, 200, 'another page’s attempt did not spend it')
})

t.test('a paused gateway still lets its owner in', async (t) => {
  await gateway.cli('pause')
  t.teardown(() => gateway.cli('resume'))
  t.equal((await new Page().signIn()).status, 200)
})

t.test('an allowed Google account signs in, until it is taken off the list', async (t) => {
  const throughGoogle = async (page) => {
    const { location } = await page.visit(`${gateway.origin}/session/google`)
    return page.visit((await fetch(location, { redirect: 'manual' })).headers.get('location'))
  }
  google.person = person('stranger@example.com')
  t.match(await throughGoogle(new Page()), { status: 403, text: '/session/google?prompt=login' })

  google.person = person(OWNER)
  const [page, linked] = [new Page(), new Page()]
  await page.signIn((await throughGoogle(page)).location)
  await linked.signIn()
  t.equal((await page.ask('GET', '/session')).body.account, OWNER)
  const { location: unspent } = await throughGoogle(new Page())
  const { url: ownersLink } = await gateway.cliJson('board')
  await gateway.configure({ config: { auth: google.auth({ allow: [] }) } })
  await gateway.restart()
  t.same([await page.look(), await linked.look()], [401, 200])
  t.equal((await new Page().signIn(unspent)).status, 401, 'a link from before the removal')
  t.equal((await new Page().signIn(ownersLink)).status, 200)
})

t.test('without the board, no browser is the owner’s', async (t) => {
  const page = new Page()
  await page.signIn()
  await gateway.configure({ plugins: { [plugin]: null } })
  await gateway.restart()
  t.equal((await page.ask('GET', '/whose')).status, 401)
  t.equal((await page.visit(`${gateway.origin}/session/google`)).status, 404)
  t.match(await gateway.cli('board'), { status: 2, stderr: /Add `board:`/ })
})
