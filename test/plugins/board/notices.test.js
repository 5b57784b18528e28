// From a notice to its need, and the session in between: Chromium, behind the nginx example.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import t from 'tap'
import {
  follow,
  inspect,
  newPage,
  press,
  showInChat,
  shown,
  snap,
  startBehindNginx,
  startBrowser,
} from '#fixtures/board.js'
import { until } from '#fixtures/processes.js'
import { startPushService } from '#fixtures/push-service.js'
import { OWNER, startGoogle } from '#fixtures/sign-in.js'
import { startWebhook } from '#fixtures/webhook.js'

const [google, ntfy, service] = await Promise.all(
  [startGoogle, startWebhook, startPushService].map((start) => start(t)),
)
const plugins = {
  'tools-shell': null,
  'tools-agents': null,
  policy: { ask: ['touch'] },
  notices: { to: [{ url: ntfy.url, format: 'ntfy' }] },
  board: { pushServices: [service.origin] },
  [join(import.meta.dirname, 'needs-plugin.js')]: null,
}
const [{ gateway, nginx }, browser] = await Promise.all([
  startBehindNginx(t, { plugins, config: { auth: google.auth() } }),
  startBrowser(t),
])
const page = await newPage(browser)
const raise = (key, more) => gateway.call('raise', { key, summary: key, agent: 'Ops', ...more })

t.test('a tap on an ntfy notice leads through Google’s sign-in to its need', async (t) => {
  const options = [
    { label: 'Ham', detail: 'Smoked' },
    { label: 'Egg' },
    { label: 'Corn' },
    { label: 'Something else', takesText: true },
  ]
  await raise('Which toppings?', { paneId: 'p', questionId: 'q', options, multiple: true })
  const { click } = (await until(() => ntfy.requests[0], 'the notice')).headers
  await page.goto(click)
  await shown(page, 'Sign in with Google')
  await inspect(t, page, 'google')
  await follow(page, 'Sign in with Google')
  await page.waitForURL(/sign-in#/)
  await press(page, 'Sign in')
  await shown(page, 'Which toppings?')
  t.equal(page.url(), click)
  t.match(
    (await page.context().cookies()).filter(({ sameSite }) => sameSite === 'Strict'),
    [{ name: /^__Host-/, secure: true, httpOnly: true }],
  )
})

t.test('several options can be ticked, with words of one’s own', async (t) => {
  for (const name of ['Ham', 'Corn']) await page.getByRole('checkbox', { name }).check()
  await inspect(t, page, 'several')
  await press(page, 'Answer')
  await shown(page, 'Answered: Ham, Corn')
  await page.getByRole('textbox').fill('Figs')
  await press(page, 'Answer')
  await shown(page, 'Answered: Ham, Corn, Figs')
  t.match((await gateway.call('pane_calls')).answers, [
    { questionId: 'q', choice: ['Ham', 'Corn'], text: undefined },
    { choice: ['Ham', 'Corn', 'Something else'], text: 'Figs' },
  ])
  await gateway.call('clear', { key: 'Which toppings?' })
})

const device = service.newDevice('phone')
const inWorker = (script) => page.context().serviceWorkers()[0].evaluate(script)
const notifications = () =>
  inWorker('registration.getNotifications().then((all) => all.map(({ body }) => body))')

/** Hands a need's push to the worker, and waits for it, since Chromium forgets a notification that is listed too soon. */
async function deliver(summary) {
  const isIt = ({ notification }) => notification.body === summary
  const push = await until(() => device.pushes().find(isIt), 'the push')
  const event = `new PushEvent('push', ${JSON.stringify({ data: JSON.stringify(push) })})`
  await inWorker(
    `new Promise((waitUntil) => dispatchEvent(Object.assign(${event}, { waitUntil })))`,
  )
  return push.notification
}

t.test('a push is shown, opens its need, and goes when the need does', async (t) => {
  await page.context().grantPermissions(['notifications'])
  // Chromium here can reach no push service, so the stand-in's subscription takes the place of its own.
  await page.evaluate(
    `PushManager.prototype.subscribe = async () => ({ toJSON: () => (${JSON.stringify(device.subscription)}) }); 0`,
  )
  await until(async () => (await page.title()) === 'Gangway', 'the last need to go')
  await follow(page, 'Settings')
  await press(page, 'Turn on')
  await shown(page, 'This device is told')
  await raise('Pay it?')
  const { navigate } = await deliver('Pay it?')
  t.same(await notifications(), ['Pay it?'])
  await inWorker(`registration.getNotifications().then(([notification]) =>
    dispatchEvent(new NotificationEvent('notificationclick', { notification })))`)
  await page.waitForURL(navigate)
  await shown(page.getByRole('article'), 'Pay it?')

  await deliver('Pay it?')
  t.same(await notifications(), ['Pay it?'])
  await press(page, 'Dismiss')
  await until(async () => (await notifications()).length === 0, 'it to be taken down')
})

t.test('a push that comes before the page hears of its need is not taken down', async (t) => {
  await follow(page, 'Settings')
  await shown(page, 'This device is told')
  await raise('Old?')
  await deliver('Old?')
  await until(async () => (await page.title()) === '(1) Gangway', 'the need')
  // The page's next watch is held up, and then tells of the moment between the two needs.
  const held = []
  await page.route('**/board/watch', (route) => held.push(route))
  await page.evaluate('dispatchEvent(new Event("online"))')
  const watch = await until(() => held[0], 'the watch')
  await gateway.call('clear', { key: 'Old?' })
  const outcome = { result: await gateway.call('overview') }
  await raise('New?')
  await deliver('New?')
  const index = watch
    .request()
    .postDataJSON()
    .watches.findIndex(({ tool }) => tool === 'overview')
  await watch.fulfill({ json: { changes: [{ index, version: 'between', outcome }] } })
  await until(async () => !(await notifications()).includes('Old?'), 'the old one to go')
  t.same(await notifications(), ['New?'])

  await page.unrouteAll()
  await gateway.call('clear', { key: 'New?' })
  await press(page, 'Turn off')
  await shown(page, 'Off on this device')
})

t.test('another site that the owner visits can neither make it act nor frame it', async (t) => {
  const server = createServer((_, response) =>
    response.setHeader('content-type', 'text/html').end(`<iframe src="${nginx.origin}"></iframe>`),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  const other = await page.context().newPage()
  await other.goto(`http://localhost:${server.address().port}`)
  t.not(await other.frames()[1].title(), 'Gangway')

  const pause = { method: 'POST', credentials: 'include', body: '{"tool":"pause","input":{}}' }
  const send = (options) =>
    other.evaluate(
      ([url, options]) => fetch(url, options).then(({ type }) => type, String),
      [`${nginx.origin}/board/call`, { ...pause, ...options }],
    )
  t.equal(await send({ mode: 'no-cors' }), 'opaque')
  const headers = { 'content-type': 'application/json', 'x-gangway-board': '1' }
  t.match(await send({ headers }), 'Failed to fetch')
  await until(() => nginx.accessLog().includes('POST "/board/call" 403'), 'the refusal')
  t.notOk((await gateway.call('overview')).paused)
  await other.close()
})

t.test('under a name that the gateway does not answer to, the page says so', async (t) => {
  const astray = await newPage(browser)
  await astray.goto(`http://other.test:${gateway.port}`)
  t.match(await astray.locator('.notice.bad').textContent(), /refused.*allowedHosts/)
  await astray.context().close()
})

t.test('in a chat, an approval only links to the board', async (t) => {
  const denied = gateway.fail('run_command', { command: 'touch denied' })
  const { url } = await until(async () => (await gateway.call('overview')).needs[0], 'the need')
  const { chat, frame } = await showInChat(browser, await gateway.connect(), { theme: 'light' })
  t.same(await frame.getByRole('button').allTextContents(), ['Refresh'])
  await snap(chat, 'chat-approval')
  await follow(frame, 'Open on the board')
  t.equal(await until(() => chat.evaluate('opened[0]')), url)
  await chat.context().close()
  await page.goto(url)
  await press(page, 'Deny')
  await denied
})

t.test('needs that do not fit are counted, and are not said to have gone', async (t) => {
  for (let number = 0; number < 40; number++)
    await raise(`Question ${number}`, { question: 'Why? '.repeat(200) })
  const { needs, leftOut } = await gateway.call('overview')
  t.equal(needs.length + leftOut.needs, 40)
  await page.goto(`${nginx.origin}/#/need/one-of-the-rest`)
  await shown(page, `${leftOut.needs} more will show`)
  await until(async () => (await page.title()) === '(40) Gangway', 'the count')
  t.equal(await page.getByText('This no longer needs you').count(), 0)
})

t.test('the installed app opens while the gateway is down, and says so', async (t) => {
  await gateway.stop()
  await page.goto(nginx.origin)
  await shown(page, 'No connection to the gateway')
  await inspect(t, page, 'down')
  await gateway.start()
  await shown(page, 'Why?')
})

t.test('a session that is revoked while its page is open is signed out', async (t) => {
  const { id, name } = (await gateway.cliJson('token', 'list')).find(({ kind }) => kind === 'board')
  t.equal(name, OWNER)
  await gateway.cliJson('token', 'revoke', id)
  await shown(page, 'Sign in with Google')
  await page.getByLabel('Sign-in link').fill((await gateway.cliJson('board')).url)
  await page.keyboard.press('Enter')
  await shown(page, 'Why?')
})
