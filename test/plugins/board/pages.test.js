// The board as its owner uses it: Chromium, behind the nginx example, with Bots across the tunnel.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import {
  confirm,
  DESKTOP,
  follow,
  inspect,
  newPage,
  PHONE,
  press,
  shown,
  startBehindNginx,
  startBrowser,
} from '#fixtures/board.js'
import { appendLog, heard, said, writeBot, writeTeam } from '#fixtures/bots.js'
import { startDisplay } from '#fixtures/display.js'
import { scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'

// Most of the time goes to axe, which is slow on a busy machine.
t.setTimeout(600_000)

const home = scratchFolder(t)
const mailDir = join(home, 'mail')
const plugins = {
  'tools-shell': null,
  'tools-agents': { mailDir },
  'tools-desktop': null,
  policy: { ask: ['touch'] },
  board: null,
}
const [{ gateway, nginx }, browser] = await Promise.all([
  startBehindNginx(t, { via: 'tunnel', home, plugins }),
  startBrowser(t),
])

const page = await newPage(browser)
const open = (place = '') => page.goto(`${nginx.origin}/#/${place}`)
const card = (text) => page.getByRole('article').filter({ hasText: text })
const inbox = ({ id }) => {
  const folder = join(mailDir, id, 'inbox')
  const names = readdirSync(folder).filter((name) => /^[^.].*\.md$/.test(name))
  return names.map((name) => ({ name, text: readFileSync(join(folder, name), 'utf8') }))
}
const untilTask = (bot, words) => until(() => inbox(bot).find(({ text }) => text.includes(words)))
const reply = (bot, { name }, text) => writeFileSync(join(mailDir, bot.id, 'outbox', name), text)
let ops, research

t.test('a link signs in once, by its button, and leads to what to do first', async (t) => {
  await open()
  await shown(page, 'gangway board')
  await inspect(t, page, 'signed-out')

  const { url } = await gateway.cliJson('board')
  await page.goto(url)
  await page.getByRole('button', { name: 'Sign in' }).waitFor()
  await inspect(t, page, 'sign-in')
  await page.reload()
  await press(page, 'Sign in')
  await shown(page, 'Get started')
  t.equal(page.url(), `${nginx.origin}/`)
  await inspect(t, page, 'first-steps')

  const late = await newPage(browser)
  await late.goto(url)
  await press(late, 'Sign in')
  await shown(late, 'has been used already')
  await late.context().close()
})

t.test('agents and their questions appear by themselves, and a reply goes once', async (t) => {
  ;[ops, research] = writeTeam(gateway.home, 3)
  await gateway.call('agent_mail_setup')
  await shown(page, 'Ops finished its work.')
  await shown(page, 'Nothing needs you')
  await inspect(t, page, 'home-calm')

  await gateway.call('send_task', { agent: 'Ops', task: 'Pay the bills', taskId: 'bills' })
  reply(
    ops,
    await untilTask(ops, 'Pay the bills'),
    `status: question\n\n${'Read a bill. '.repeat(80)}\n\nOne is for **$900**. Pay it?`,
  )
  await card('Pay it?').getByRole('textbox').fill('Yes, pay it')
  await gateway.call('send_task', { agent: 'Research', task: 'Back up', taskId: 'backup' })
  reply(research, await untilTask(research, 'Back up'), 'status: failed\n\nThe disk is full.')
  await card('The disk is full.').waitFor()
  t.equal(await page.title(), '(2) Gangway')
  await inspect(t, page, 'home-needs')

  await page.reload()
  t.equal(await card('Pay it?').getByRole('textbox').inputValue(), 'Yes, pay it')
  await card('Pay it?').getByRole('button', { name: 'Send' }).dblclick()
  await card('Pay it?').waitFor({ state: 'detached' })
  const { tasks } = await gateway.call('agent_replies', { agent: 'Ops' })
  t.match(tasks.slice(1), [{ replyTo: 'bills', task: 'Yes, pay it' }])
  t.equal(tasks.length, 2)
})

t.test('the answer to a Bot’s own question closes it, or says that it cannot arrive', async (t) => {
  const stranger = writeBot(gateway.home, 40, 'Stranger')
  appendLog(stranger.transcript, said('Shall I renew it?', Date.now()))
  await card('Shall I renew it?').getByRole('textbox').fill('Renew it')
  await press(card('Shall I renew it?'), 'Send')
  await shown(page, 'set up its mail under its Tasks')
  await press(page, 'Close')
  await gateway.call('agent_mail_setup', { agent: 'Stranger' })
  await press(card('Shall I renew it?'), 'Send')
  await card('Shall I renew it?').waitFor({ state: 'detached' })
  t.match((await untilTask(stranger, 'Renew it')).text, '> Shall I renew it?')
})

t.test('a notice’s link opens its need, which can be dismissed', async (t) => {
  const [{ url }] = (await gateway.call('overview')).needs
  await page.goto(url)
  await card('The disk is full.').waitFor()
  await inspect(t, page, 'need')
  await press(page, 'Dismiss')
  await shown(page, 'This no longer needs you')
  t.same((await gateway.call('overview')).needs, [])
})

t.test('a tap on a need that has only just appeared does nothing, and says so', async (t) => {
  await open()
  await page.evaluate(`new MutationObserver((_, observer) => {
    const dismiss = document.querySelector('article footer button')
    if (dismiss) observer.disconnect()
    dismiss?.click()
  }).observe(document.body, { childList: true, subtree: true })`)
  await gateway.call('run_command', { command: 'echo Broken; exit 3', background: true })
  await shown(page, 'so that tap did nothing')
  await press(page, 'Close')
  await follow(page, 'See its output')
  await shown(page, 'exit code 3')
  await follow(page, 'Back')
  await press(page, 'Dismiss')
  await shown(page, 'Nothing needs you')
  t.equal(gateway.audit().filter(({ tool }) => tool === 'dismiss_need').length, 2)
})

t.test('an agent’s page follows its conversation, and sends a task with a file', async (t) => {
  await open()
  await follow(page, 'Research')
  await shown(page, 'Research finished its work.')
  const table =
    '## Offers\n\n| Host | Price |\n|-|-|\n| A | $5 |\n| B | $7 |\n\n- See https://example.com/a\n\n```sh\ndf -h\n```'
  await page.getByRole('textbox').fill('Read this')
  appendLog(research.transcript, [heard('Compare them'), ...said(table, Date.now())])
  await page.getByRole('cell', { name: '$7' }).waitFor()
  const file = { name: 'my photo.png', mimeType: 'image/png', buffer: Buffer.alloc(10_000_000, 7) }
  await page.locator('input[type=file]').setInputFiles(file)
  await inspect(t, page, 'conversation')

  await press(page, 'Send')
  const task = await untilTask(research, 'Read this')
  const [, path] = /Attached file: (\/.*my_photo\.png)/.exec(task.text)
  t.ok(readFileSync(path).equals(file.buffer))
  await follow(page, 'Tasks')
  await card('Read this').getByText('Pending').waitFor()
  await shown(page, 'The disk is full.')
  await inspect(t, page, 'tasks')
  await press(card('Read this'), 'Withdraw')
  await card('Read this').getByText('Cancelled').waitFor()
})

t.test('a task whose answer was lost on the way back is delivered once', async (t) => {
  await page.evaluate(`const real = fetch
    fetch = (path, options) => {
      if (path !== '/board/call') return real(path, options)
      fetch = real
      return real(path, options).then(() => Promise.reject(new TypeError('lost')))
    }; 0`)
  await page.getByRole('textbox').fill('Only once')
  await press(page, 'Send')
  await shown(page, 'The gateway did not answer')
  await untilTask(research, 'Only once')
  await press(page, 'Send')
  await until(async () => (await page.getByRole('textbox').inputValue()) === '', 'it to be sent')
  t.equal(inbox(research).filter(({ text }) => text.includes('Only once')).length, 1)
})

t.test('text that is too long to store or to send is kept, and the page says why', async (t) => {
  const box = page.locator('textarea')
  // Hidden, since laying it out would take most of this file's time.
  await box.evaluate((box) => {
    Object.assign(box.style, { display: 'none' })
    Object.assign(box, { value: 'Ten bytes '.repeat(1_000_000) }).dispatchEvent(new Event('input'))
  })
  await press(page, 'Send')
  await shown(page, 'That is too long, so it was not sent')
  t.equal(await box.evaluate(({ value }) => value.length), 10_000_000)
  t.same(page.faults, [])
})

t.test('earlier messages join on with no gap and no repeat', async (t) => {
  const say = (from, count) =>
    appendLog(
      ops.transcript,
      Array.from({ length: count }, (_, at) => heard(`Line ${from + at}.`)),
    )
  say(0, 40)
  await open(`agent/bots/${ops.id}`)
  await shown(page, 'Line 39.')
  await press(page, 'Show earlier')
  await shown(page, 'Line 0.')
  say(40, 5)
  await shown(page, 'Line 44.')
  const lines = await page.getByText(/^Line \d+\.$/).allTextContents()
  t.same(
    lines,
    Array.from({ length: 45 }, (_, at) => `Line ${at}.`),
  )
})

t.test('what an agent writes stays text, however long', async (t) => {
  const rogue = writeBot(gateway.home, 50, `<img src=x>\u202e${'W'.repeat(300)}`)
  const tricks = [
    '<script>document.title = "ran"</script><button>Approve</button> <input> <style>*{}</style>',
    `![pixel](${nginx.origin}/pixel) [Approve](javascript:alert(1)) [Settings](${nginx.origin}/#/settings)`,
    '[Your bank](https://example.com/login)\n\n# Needs you\n\n- [ ] Allow',
    '>'.repeat(900),
    '['.repeat(15_000),
    'Ten bytes '.repeat(1_000_000),
    'The end.',
  ]
  appendLog(
    rogue.transcript,
    tricks.flatMap((text) => said(text, Date.now())),
  )
  await open(`agent/bots/${rogue.id}`)
  const log = page.getByRole('log')
  await shown(log, 'The end.')
  await shown(log, '<button>Approve</button>')
  t.equal(await log.locator('script, button, input, style, img, h1, h2').count(), 0)
  t.same(await log.getByRole('link').allTextContents(), ['example.com/login'])
  t.notMatch(nginx.accessLog(), 'pixel')
  await shown(page, /Long text was cut. All of it is in \/.*jsonl/)
  t.notMatch(await page.getByRole('main').textContent(), /limit 1/, 'a model’s advice is not shown')
  await inspect(t, page, 'hostile')
})

t.test('a Bot’s desktop takes taps, keys and a password that no log keeps', async (t) => {
  const display = await startDisplay(t, { width: 800, height: 500 })
  const assignments = { [ops.id]: display.number }
  writeFileSync(
    join(gateway.home, '.sand-window-assignments.json'),
    JSON.stringify({ assignments }),
  )
  const xev = spawnClean(['stdbuf', '-oL', 'xev', '-geometry', '800x500+0+0'], { env: display.env })
  t.teardown(() => stop(xev))
  let events = ''
  xev.stdout.on('data', (chunk) => (events += chunk))
  await until(() => events.includes('Expose'), 'the window')
  const keys = () =>
    [...events.matchAll(/KeyPress.*?keysym \w+, (\w+)/gs)].map(([, key]) => key).join(' ')

  await page.goto((await gateway.call('desktop_screenshot', { agent: 'Ops' })).boardUrl)
  await press(page, 'Zoom 2×')
  const picture = page.getByRole('img', { name: /The screen/ })
  const { width, height } = await picture.boundingBox()
  await picture.tap({ position: { x: width / 4, y: height / 2 } })
  const [, x, y] = await until(() => /ButtonPress.*?root:\((\d+),(\d+)/s.exec(events), 'the click')
  t.ok(Math.abs(x - 200) <= 2 && Math.abs(y - 250) <= 2, `it lands where it was aimed: ${x}, ${y}`)
  await page.getByLabel('Password', { exact: true }).fill('hunter')
  await press(page, 'Type the password')
  await until(() => keys() === 'h u n t e r', 'the password')
  await press(page, 'Enter')
  await until(() => keys().endsWith('Return'), 'the key')
  await press(page, 'Zoom 1×')
  await inspect(t, page, 'desktop')

  const typed = gateway.audit().find(({ tool }) => tool === 'desktop_type')
  t.match({ ...typed, ...JSON.parse(typed.arguments) }, { text: '[secret]', unanswered: null })
  const stored = readdirSync(gateway.dataDir).filter((name) => name.startsWith('gangway.db'))
  for (const name of stored) t.notOk(readFileSync(join(gateway.dataDir, name)).includes('hunter'))
  t.notMatch(gateway.log + (await page.evaluate('JSON.stringify(localStorage)')), 'hunter')
  t.match(
    await gateway.fail('desktop_type', { agent: 'Ops', text: 'x', secret: true }),
    /FORBIDDEN/,
  )

  const setHidden = (hidden) =>
    page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true })
      document.dispatchEvent(new Event('visibilitychange'))`)
  const asked = []
  await setHidden(true)
  page.on('request', (request) => asked.push(request.url()))
  await shown(page, 'Catching up')
  await inspect(t, page, 'stale')
  t.same(asked, [], 'a hidden tab asks for nothing')
  await setHidden(false)
  await page.getByText('Catching up').waitFor({ state: 'detached' })
})

t.test('an approval shows the whole input, and runs it or not', async (t) => {
  await page.setViewportSize(DESKTOP)
  await open()
  const allowed = gateway.call('run_command', { command: 'touch allowed # \u202eharmless' })
  await shown(card('touch allowed'), 'touch allowed # \\u{202e}harmless')
  await inspect(t, page, 'approval')
  await press(page, 'Approve')
  await allowed
  const denied = gateway.fail('run_command', { command: 'touch denied' })
  await press(card('touch denied'), 'Deny')
  await denied
  t.same(
    ['allowed', 'denied'].map((name) => existsSync(join(gateway.home, name))),
    [true, false],
  )
})

t.test('a job is followed and cancelled, with the keyboard alone', async (t) => {
  const command = 'echo Compiling; sleep 600'
  const { job } = await gateway.call('run_command', { command, background: true })
  await page.getByRole('link', { name: /Compiling/ }).press('Enter')
  await shown(page.getByRole('group', { name: 'Output' }), 'Compiling')
  await inspect(t, page, 'job')
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key)
  await page.getByRole('button', { name: 'Cancel it', disabled: false }).waitFor()
  await inspect(t, page, 'confirm')
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key)
  await page.getByText('Cancelled', { exact: true }).waitFor()
  t.equal((await gateway.call('get_job', { job })).state, 'cancelled')
})

t.test('the owner pauses, resumes, revokes a token, and finds it in the audit log', async (t) => {
  const { token } = gateway.mint({ name: 'old laptop' })
  await follow(page, 'Settings')
  await confirm(page, 'Pause')
  await shown(page, 'Nothing acts through the gateway')
  t.match(await gateway.fail('run_command', { command: 'true' }), /PAUSED/)
  await inspect(t, page, 'settings-paused')
  await press(page, 'Resume')
  await page.getByRole('button', { name: 'Pause' }).waitFor()
  await confirm(page, 'Revoke old laptop', 'Revoke')
  await page.getByRole('button', { name: 'Revoke old laptop' }).waitFor({ state: 'detached' })
  await t.rejects(gateway.connect({ token }))

  await follow(page, 'Audit')
  await page.locator('summary', { hasText: 'resume' }).click()
  await inspect(t, page, 'audit')
  await page.getByLabel('Tool').fill('revoke_token')
  await press(page, 'Show')
  await until(async () => (await page.locator('li summary').count()) === 1, 'the filter')
  for (let call = 0; call < 105; call++) await gateway.call('list_dir', { path: mailDir })
  await page.getByLabel('Tool').fill('list_dir')
  await press(page, 'Show')
  await press(page, 'Show older (5)')
  // The oldest entry that was shown is shown again, so that none of the same instant is skipped.
  await until(async () => (await page.locator('li summary').count()) === 6, 'the older ones')
  await page.getByLabel('Since').fill('yesterday-ish')
  await press(page, 'Show')
  await page.locator('.notice.bad').waitFor()
})

t.test('550 agents can be searched, and a quiet one has its page', async (t) => {
  await page.setViewportSize(PHONE)
  for (let number = 101; number < 646; number++) writeBot(gateway.home, number, `Worker ${number}`)
  await until(async () => (await gateway.call('list_agents', { limit: 1 })).total === 550)
  await follow(page, 'Agents')
  await shown(page, '550 agents')
  await page.getByRole('searchbox').fill('worker 64')
  await shown(page, '6 agents')
  await inspect(t, page, 'agents')
  await follow(page, 'Worker 645')
  await follow(page, 'Tasks')
  await press(page, 'Set up its mail')
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write'])
  await press(page, 'Copy')
  await shown(page, 'Copied.')
  t.match(await page.evaluate('navigator.clipboard.readText()'), mailDir)
  await inspect(t, page, 'mail-setup')
})

t.test('a sleeping computer and a lost gateway say so, and typed text is kept', async (t) => {
  await gateway.keeper('stop')
  await open()
  await shown(page, 'Asleep or offline')
  await shown(page, 'There is no news from bots.')
  await inspect(t, page, 'asleep')
  await follow(page, 'Computers')
  await shown(page, 'keeper')
  await inspect(t, page, 'computers')
  const quiet = (await gateway.call('list_agents', { limit: 100 })).agents.at(-1)
  await open(`agent/bots/${quiet.id}/tasks`)
  await page.getByRole('heading', { level: 1, name: quiet.name }).waitFor()

  await open(`agent/bots/${ops.id}/tasks`)
  await page.getByRole('textbox').fill('Typed in a tunnel')
  await gateway.stop()
  await shown(page, 'No connection to the gateway')
  await press(page, 'Send')
  await shown(page, 'The gateway did not answer')
  await inspect(t, page, 'lost')
  await gateway.start()
  await page.getByText('No connection to the gateway').waitFor({ state: 'detached' })
  await press(page, 'Send')
  await card('Typed in a tunnel').getByText('Queued').waitFor()
})

t.test('signing out ends the session', async (t) => {
  await follow(page, 'Settings')
  await confirm(page, 'Sign out')
  await shown(page, 'gangway board')
  await page.reload()
  await shown(page, 'gangway board')
  t.equal(gateway.audit().filter(({ tool }) => tool === 'sign-out').length, 1)
})
