// Chromium, nginx with the example config, and a real OpenID provider, all on loopback.
// To look at the pages, set SCREENSHOTS to a folder.
import { generateKeyPairSync } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import Provider from 'oidc-provider'
import { chromium } from 'playwright-core'
import t from 'tap'
import { TestGateway } from '#fixtures/gateway.js'
import { startNginx } from '#fixtures/nginx.js'
import { freePort, PATH, scratchFolder, until } from '#fixtures/processes.js'
import { CLAUDE, OAuthClient, OWNER } from '#fixtures/sign-in.js'

const PHONE = { width: 375, height: 667 }

const gateway = new TestGateway(t, { via: 'relay' })
await gateway.configure()
const nginx = await startNginx(t, gateway.port)
const google = { clientId: 'gangway', clientSecret: 'a secret', allow: [OWNER] }
google.issuer = await startProvider(`${nginx.origin}/oauth/callback`)
await gateway.configure({
  config: { publicUrl: nginx.origin, auth: { google }, allowedOrigins: ['https://claude.ai'] },
})
await gateway.start()

// The computer downloads its installer from /enroll/ and holds a WebSocket on /v1/, through nginx.
const trust = { CURL_CA_BUNDLE: nginx.certificateFile, NODE_EXTRA_CA_CERTS: nginx.certificateFile }
const { command: enrol } = await gateway.cliJson('enroll', 'bots')
const enrolment = await gateway.onComputer(enrol, trust)
if (enrolment.status !== 0) throw new Error(enrolment.stdout + enrolment.stderr)
await gateway.untilOnline()

const site = await startClientSite()
const browser = await chromium.launch({
  executablePath: '/usr/bin/chromium',
  env: { PATH, HOME: scratchFolder(t) },
  // claude.ai leads to the stand-in, and no other name leads anywhere.
  args: [
    '--no-proxy-server',
    `--host-resolver-rules=MAP claude.ai 127.0.0.1:${site.port},MAP localhost 127.0.0.1,MAP * ~NOTFOUND,EXCLUDE 127.0.0.1`,
  ],
})
t.teardown(() => browser.close())
const claude = new OAuthClient(nginx.origin, { send: nginx.fetch })

async function startProvider(callback) {
  const port = await freePort()
  const issuer = `http://127.0.0.1:${port}`
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 })
  const provider = new Provider(issuer, {
    clients: [
      { client_id: google.clientId, client_secret: google.clientSecret, redirect_uris: [callback] },
    ],
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    cookies: { keys: ['test'] },
    claims: { email: ['email', 'email_verified'] },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: sub, email_verified: true }),
    }),
  })
  const server = provider.listen(port, '127.0.0.1')
  await once(server, 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return issuer
}

async function startClientSite() {
  const visits = []
  const server = createServer(nginx.tls, ({ method, url }, response) => {
    visits.push({ method, url })
    response.setHeader('content-type', 'text/html').end('<p>The client')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return { port: server.address().port, visits }
}

async function openPhone(t, url, options) {
  const context = await browser.newContext({
    viewport: PHONE,
    deviceScaleFactor: 2,
    ignoreHTTPSErrors: true,
    javaScriptEnabled: false,
    ...options,
  })
  t.teardown(() => context.close())
  context.setDefaultTimeout(90_000)
  const page = await context.newPage()
  await page.goto(url)
  return page
}

async function signInAs(page, address) {
  await page.getByRole('button', { name: 'Allow' }).click()
  await page.locator('[name=login]').fill(address)
  await page.locator('[name=password]').fill('any')
  await page.getByRole('button', { name: 'Sign-in' }).click()
  await page.getByRole('button', { name: 'Continue' }).click()
}

async function answerToClient(page) {
  await page.waitForURL((url) => url.href.startsWith(CLAUDE.redirect_uri))
  return Object.fromEntries(new URL(page.url()).searchParams)
}

async function checkLooks(t, page, name) {
  const backgrounds = new Set()
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme })
    const { width, background } = await page.locator('body').evaluate((body) => ({
      width: body.parentElement.scrollWidth,
      background: globalThis.getComputedStyle(body).backgroundColor,
    }))
    t.equal(width, PHONE.width, `${name} fits a phone, ${colorScheme}`)
    backgrounds.add(background)
    const folder = process.env.SCREENSHOTS
    if (folder)
      await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`), fullPage: true })
  }
  t.equal(backgrounds.size, 2, `${name} follows the colour scheme`)
}

function callTool(token, name, input) {
  return nginx.fetch(`${nginx.origin}/mcp`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token}`,
      accept: 'application/json, text/event-stream',
      'accept-encoding': 'gzip',
      'content-type': 'application/json',
    },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name, arguments: input },
    }),
  })
}

t.test('the owner signs in on a phone with no scripts, and the token calls a tool', async (t) => {
  const state = 's'.repeat(2048)
  const page = await openPhone(t, claude.authorizeUrl({ state }))
  t.match(await page.locator('main').innerText(), /Let Claude use.*go to claude\.ai/s)
  t.ok(await page.getByLabel('Full control').isChecked())
  await checkLooks(t, page, 'consent')
  await signInAs(page, OWNER)
  const answer = await answerToClient(page)
  t.has(answer, { state, iss: nginx.origin })
  t.ok(site.visits.every(({ method }) => method === 'GET'))

  const { body } = await claude.redeem(answer.code)
  const result = await callTool(body.access_token, 'run_command', { command: 'echo $((6 * 7))' })
  t.match(await result.text(), '"stdout":"42\\n"')
  const cookies = await page.context().cookies(nginx.origin)
  t.match(cookies, [{ name: '__Host-gangway-browser', secure: true, httpOnly: true }])
  t.equal(cookies.length, 1, 'the cookies of the trip are gone')
  t.match(nginx.accessLog(), '"/oauth/callback" 303')
  t.notMatch(nginx.accessLog(), 'code=')
})

t.test('choosing read-only on the page gives a read-only token', async (t) => {
  const page = await openPhone(t, claude.authorizeUrl())
  await page.getByLabel('Read-only').check()
  await signInAs(page, OWNER)
  await page.getByRole('heading', { name: 'Claude already has more access' }).waitFor()
  await checkLooks(t, page, 'earlier-access')
  await page.getByRole('button', { name: 'End the earlier access' }).click()
  t.equal((await claude.redeem((await answerToClient(page)).code)).body.scope, 'read')
})

t.test('a stranger is told so, and can try again or go back with a refusal', async (t) => {
  const page = await openPhone(t, claude.authorizeUrl())
  await signInAs(page, 'stranger@example.com')
  await page.getByRole('heading', { name: 'This account is not allowed' }).waitFor()
  await checkLooks(t, page, 'refused')
  const back = await page.getByRole('link', { name: 'Back to the app' }).getAttribute('href')
  t.match(back, `${CLAUDE.redirect_uri}?error=access_denied`)
  await page.getByRole('link', { name: 'Try another account' }).click()
  await page.getByRole('button', { name: 'Deny' }).click()
  t.has(await answerToClient(page), { error: 'access_denied', state: 'the state' })
})

t.test('a client’s name is shown as text, however long or odd', async (t) => {
  const app = new OAuthClient(nginx.origin, { send: nginx.fetch })
  const name = `<img src=x>"'&amp;${'W'.repeat(60)}`
  await app.register({ client_name: name })
  const page = await openPhone(t, app.authorizeUrl())
  t.match(await page.locator('h1').innerText(), name)
  t.equal(await page.locator('img, script').count(), 0)
  await checkLooks(t, page, 'registered')
  await page.goto(app.authorizeUrl({ redirect_uri: 'http://127.0.0.1:8123/elsewhere' }))
  await checkLooks(t, page, 'problem')
})

t.test('another site cannot frame the consent page', async (t) => {
  const page = await openPhone(t, 'https://claude.ai/', { javaScriptEnabled: true })
  const refusal = page.waitForEvent('console', (line) => line.text().includes('frame-ancestors'))
  await page.setContent(`<iframe src="${claude.authorizeUrl()}"></iframe>`)
  await refusal
  t.equal(await page.frameLocator('iframe').getByRole('button', { name: 'Allow' }).count(), 0)
})

t.test('through nginx, a quiet call sends bytes at once and keeps sending', async (t) => {
  const command = 'until [ -e ~/go ]; do sleep 0.1; done; echo finished'
  const response = await callTool(gateway.token, 'run_command', { command })
  let received = ''
  const sink = new WritableStream({ write: (text) => void (received += text) })
  const ended = response.body.pipeThrough(new TextDecoderStream()).pipeTo(sink)
  await until(() => received.match(/^:/gm)?.length >= 2, 'a keep-alive after the first comment')
  t.notMatch(received, 'data:')
  writeFileSync(join(gateway.home, 'go'), '')
  await ended
  t.match(received, '"stdout":"finished\\n"')
})

t.test('nginx passes an installer, the relay’s WebSocket and a large request', async (t) => {
  t.match(nginx.accessLog(), /"\/enroll\/\w+" 200/)
  t.match(nginx.accessLog(), /"\/v1\/\S+" 101/)
  const input = { path: '~/large', content: 'x'.repeat(4_000_000) }
  t.match(await (await callTool(gateway.token, 'write_file', input)).text(), '"bytes":4000000')
})

t.test('a page from allowedOrigins can call /mcp, and no other page can', async (t) => {
  const ping = ([url, token]) =>
    fetch(url, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' }),
    }).then((response) => response.status)
  const input = [`${nginx.origin}/mcp`, gateway.token]
  const page = await openPhone(t, 'https://claude.ai/', { javaScriptEnabled: true })
  t.equal(await page.evaluate(ping, input), 200)
  await page.goto(`https://127.0.0.1:${site.port}/`)
  await t.rejects(page.evaluate(ping, input), /Failed to fetch/)
})
