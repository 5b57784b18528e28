// The board's side of the gateway, without a browser.
import { createPublicKey, verify } from 'node:crypto'
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { WATCH_INTERVALS_MS } from '#plugins/board/protocol.js'
import { openSession } from '#fixtures/board.js'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'
import { KEYS } from '#fixtures/keys.js'
import { startPushService } from '#fixtures/push-service.js'

const service = await startPushService(t)
const gateway = await startGateway(t, {
  plugins: {
    'tools-shell': null,
    board: { pushServices: [service.origin] },
    [join(import.meta.dirname, 'needs-plugin.js')]: null,
  },
})
const session = await openSession(gateway)

const raise = (key, more) =>
  gateway.call('raise', { key, summary: `About ${key}`, agent: 'Ops', ...more })

t.test('the page is small, needs no session, and may run only its own script', async (t) => {
  const page = await fetch(gateway.origin)
  t.equal(page.headers.get('content-encoding'), 'gzip')
  t.ok(Number(page.headers.get('content-length')) < 60_000)
  t.match(
    page.headers.get('content-security-policy'),
    /^default-src 'none';script-src 'sha256-[^' ]+';style-src 'sha256-[^' ]+';.*frame-ancestors 'none'/,
  )
  const { icons, display } = await (await fetch(`${gateway.origin}/board.webmanifest`)).json()
  t.equal(display, 'standalone')
  for (const { src, type } of icons)
    t.match((await fetch(gateway.origin + src)).headers.get('content-type'), type)
  t.notOk((await fetch(`${gateway.origin}/healthz`)).headers.has('content-security-policy'))
})

t.test(
  'neither a stranger, an MCP token nor another site can call a tool through it',
  async (t) => {
    const { cookie, ...withoutCookie } = session.headers
    const attempts = [
      [401, withoutCookie],
      [401, { ...withoutCookie, authorization: `Bearer ${gateway.token}` }],
      [401, { ...session.headers, 'x-gangway-board': '1' }],
      [403, { cookie, 'content-type': 'application/json' }],
      [403, { ...session.headers, origin: 'https://example.com' }],
    ]
    const body = JSON.stringify({
      tool: 'status',
      input: {},
      watches: [{ tool: 'status', input: {} }],
    })
    for (const path of ['/board/call', '/board/watch'])
      for (const [status, headers] of attempts)
        t.equal(
          (await fetch(gateway.origin + path, { method: 'POST', headers, body })).status,
          status,
        )
    const { tools } = await gateway.connect()
    t.notOk(
      tools.some(({ name }) => /board|push|changes/.test(name)),
      'its tools are the owner’s',
    )
  },
)

t.test('a tool that acts cannot be watched, and a failure keeps its code', async (t) => {
  const watches = [{ tool: 'run_command', input: { command: 'true' } }]
  t.equal((await session.post('/board/watch', { watches })).status, 400)
  t.match(await session.call('read_file', { path: 'absent' }), { error: { code: 'NOT_FOUND' } })
  const { tools } = (await session.call('describe_board')).result
  t.ok(tools.includes('read_changes') && !tools.includes('overview'))
})

t.test('twenty boards share each read, and the audit log notes it once', async (t) => {
  const done = new AbortController()
  const seen = Array.from({ length: 20 }, () => new Set())
  const watches = [{ tool: 'read_pane', input: { paneId: 'p' } }]
  const watching = seen.map((texts) =>
    session.watch(watches, done.signal, ({ result }) => texts.add(result.text)),
  )
  await until(() => seen.every(({ size }) => size >= 3), 'every board to see three screens')
  done.abort()
  await Promise.all(watching)
  const { reads } = await gateway.call('pane_calls')
  const gaps = reads.slice(1).map((time, index) => time - reads[index])
  t.ok(Math.min(...gaps) > WATCH_INTERVALS_MS.read_pane / 2, 'no two reads come together')
  t.equal(gateway.audit().filter(({ tool }) => tool === 'read_pane').length, 1)

  await session.post('/board/watch', { watches: [{ tool: 'read_pane', input: { paneId: 'q' } }] })
  const audited = () => gateway.audit().filter(({ tool }) => tool === 'read_pane')
  t.match(await until(() => audited()[1]), { arguments: /"q"/ }, 'another pane is another read')
})

t.test('a need is pushed, encrypted and signed, until the session ends', async (t) => {
  const other = await openSession(gateway)
  const [phone, tablet] = [service.newDevice('phone'), service.newDevice('tablet')]
  await session.call('subscribe_push', phone.subscription)
  await other.call('subscribe_push', tablet.subscription)
  await raise('first', { summary: `Pay “€14”? ${KEYS.stripe} ${'😀'.repeat(5000)}` })
  await until(() => phone.pushes()[0] && tablet.pushes()[0], 'both pushes')
  const [{ web_push, notification }] = phone.pushes()
  t.equal(web_push, 8030)
  t.match(notification, { title: 'Ops asks', body: /^Pay “€14”\? \[secret\] 😀/ })
  t.equal(notification.navigate, `${gateway.origin}/#/need/${notification.tag}`)

  const [{ headers, body }] = phone.requests()
  t.ok(body.length <= 4096)
  t.match(headers, { urgency: 'high', ttl: '43200' })
  const [, signed, signature, publicKey] = /^vapid t=(.+)\.(.+), k=(.+)$/.exec(
    headers.authorization,
  )
  const { pushKey, subscribed } = (await session.call('describe_board')).result
  t.same([pushKey, subscribed], [publicKey, true])
  const point = Buffer.from(publicKey, 'base64url')
  const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((part) =>
    part.toString('base64url'),
  )
  const key = createPublicKey({ key: { kty: 'EC', crv: 'P-256', x, y }, format: 'jwk' })
  const terms = { key, dsaEncoding: 'ieee-p1363' }
  t.ok(verify('sha256', Buffer.from(signed), terms, Buffer.from(signature, 'base64url')))
  t.notMatch(JSON.stringify(gateway.audit()), phone.subscription.keys.auth)

  await gateway.cli('token', 'revoke', (await other.call('describe_board')).result.session)
  await raise('second')
  const count = ({ db }) =>
    db.prepare('SELECT count(*) FROM board_push_subscriptions').pluck().get()
  await until(
    () => phone.pushes()[1] && gateway.withStore(count) === 1,
    'one subscription to be left',
  )
  t.equal(tablet.requests().length, 1)
})

t.test(
  'a push that fails shows in status and outlives a restart, unless its need closes',
  async (t) => {
    const device = service.newDevice('flaky')
    await session.call('subscribe_push', device.subscription)
    service.status = 503
    await raise('dealt with')
    await raise('still waiting')
    const failing = async () =>
      (await gateway.call('status')).checks.find(({ name }) => /push/.test(name))
    t.match(await until(failing), { ok: false, detail: /HTTP 503/ })
    await gateway.call('clear', { key: 'dealt with' })
    await gateway.stop()
    service.status = 201
    await gateway.start()
    await until(async () => device.pushes()[0] && !(await failing()), 'the retries')
    t.same(
      device.pushes().map(({ notification }) => notification.body),
      ['About still waiting'],
    )

    service.status = 410
    await raise('to a browser that has gone')
    await until(
      async () => !(await session.call('describe_board')).result.subscribed,
      'it to be dropped',
    )
  },
)

t.test('a device that has unsubscribed gets no more pushes, and the others still do', async (t) => {
  const other = await openSession(gateway)
  const [leaving, staying] = [service.newDevice('leaving'), service.newDevice('staying')]
  service.status = 201
  await session.call('subscribe_push', leaving.subscription)
  await other.call('subscribe_push', staying.subscription)
  await session.call('unsubscribe_push')
  t.notOk((await session.call('describe_board')).result.subscribed)
  await raise('after unsubscribing')
  await until(() => staying.pushes()[0], 'the other device’s push')
  t.same(leaving.requests(), [])
})

t.test('a subscription is refused unless it is to a known push service', async (t) => {
  const { subscription } = service.newDevice('unused')
  const attempt = async (more) =>
    (await session.call('subscribe_push', { ...subscription, ...more })).error
  t.match(await attempt({ endpoint: `${gateway.origin}/healthz` }), {
    code: 'FORBIDDEN',
    fix: /pushServices/,
  })
  t.match(await attempt({ endpoint: 'nonsense' }), { code: 'FORBIDDEN' })
  t.match(await attempt({ keys: { ...subscription.keys, p256dh: 'AAAA' } }), {
    code: 'INVALID_ARGUMENTS',
  })
})

t.test('read_changes gives each uncommitted change, but no secret', async (t) => {
  const folder = join(gateway.home, 'repo')
  const write = (name, content) => writeFileSync(join(folder, name), content)
  const changes = (more) => session.call('read_changes', { folder: '~/repo/src', ...more })
  mkdirSync(join(folder, 'src'), { recursive: true })
  t.match((await changes()).error.problem, /is not in a git repository/)

  await gateway.onComputer('cd repo && git init -q -b main')
  write('kept.txt', 'one\ntwo\n')
  write('gone.txt', 'bye\n')
  t.match(
    (await changes()).result.files[1],
    { change: 'added', diff: /\+one\n\+two$/ },
    'before any commit',
  )
  await gateway.onComputer(
    'cd repo && git add . && git -c user.name=A -c user.email=a@example.com commit -qm One',
  )
  t.same((await changes()).result, { branch: 'main', files: [], total: 0 })

  write('kept.txt', 'one\n2\n')
  rmSync(join(folder, 'gone.txt'))
  write('src/-né *.txt', 'new\n')
  write('.env', 'KEY=hunter2\n')
  write('photo.png', Buffer.from([0, 1, 2]))
  write('long.txt', 'a line of text\n'.repeat(700_000))
  const { files } = (await changes()).result
  const file = (path) => files.find((each) => each.path === path)
  t.match(file('kept.txt'), { change: 'changed', diff: '@@ -1,2 +1,2 @@\n one\n-two\n+2' })
  t.match(file('gone.txt'), { change: 'deleted', diff: /\n-bye$/ })
  t.match(file('src/-né *.txt'), { change: 'added', diff: /\n\+new$/ })
  t.match(file('.env'), { diff: undefined, note: /secrets/ })
  t.match(file('photo.png'), { note: 'It is not text.' })
  t.same(file('long.txt'), { path: 'long.txt', change: 'added' })
  t.match((await changes({ path: 'long.txt' })).result.files, [{ diff: /text$/, note: /too long/ }])
  t.notOk(readdirSync(join(folder, '.git')).includes('index.lock'))
})
