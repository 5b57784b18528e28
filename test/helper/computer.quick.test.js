// What plugins get from `Computer`, through a real helper.
import * as fs from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import t from 'tap'
import { escapeGlob } from '#protocol/files.js'
import { loadConfig } from '#core/config/config.js'
import { Server } from '#core/server.js'
import { TestGateway } from '#fixtures/gateway.js'
import { isAlive, until } from '#fixtures/processes.js'

const setup = new TestGateway(t)
await setup.configure({ config: { logLevel: 'silent' } })
const gateway = await Server.start(loadConfig(setup.configFile))
t.teardown(() => gateway.close())
const link = gateway.core.fleet.link('bots')
const computer = gateway.core.fleet.handle(link)
const { files } = computer
const at = (name) => join(setup.home, name)

function put(name, content = '') {
  fs.mkdirSync(dirname(at(name)), { recursive: true })
  fs.writeFileSync(at(name), content)
  return at(name)
}
const jsonl = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('')
const valuesOf = ({ records }) => records.map(({ value }) => value)

t.test('scan describes every match, with heads and last records', async (t) => {
  put('bots/a/log.jsonl', jsonl(['é', 2, 3]))
  put('bots/.b\nc/log.jsonl')
  put('bots/d/other')
  put('bots/file')
  const entries = await files.scan(['~/bots/*/log.jsonl', 'none/*'], {
    headBytes: 2,
    tail: { limit: 2 },
  })
  t.has(entries, [
    { path: at('bots/.b\nc/log.jsonl'), size: 0, head: '' },
    { path: at('bots/a/log.jsonl'), type: 'file', head: '"' },
  ])
  t.same(entries.map(valuesOf), [[], [2, 3]])
})

t.test('scan takes an escaped path literally, and can leave links unread', async (t) => {
  const odd = 'a\\[1] (x|y) {p,q}*!'
  put(`${odd}/file`, 'text')
  fs.symlinkSync('file', at(`${odd}/link`))
  const entries = await files.scan([`${escapeGlob(at(odd))}/*`], {
    headBytes: 9,
    followLink: false,
  })
  t.has(entries, [{ head: 'text' }, { type: 'link', head: undefined }])
})

t.test('scan returns more entries than one batch holds', async (t) => {
  for (let index = 0; index < 450; index++) put(`crowd/${index}`)
  t.equal(new Set((await files.scan(['crowd/*'])).map(({ path }) => path)).size, 450)
})

t.test('tail pages backwards to the top, while the log grows', async (t) => {
  const values = Array.from({ length: 2500 }, (_, index) => ({ index, text: '≤ '.repeat(20) }))
  const path = put('long.jsonl', jsonl(values))
  const seen = []
  let before
  do {
    const page = await files.tail(path, { limit: 700, before })
    seen.unshift(...valuesOf(page))
    fs.appendFileSync(path, jsonl(['later']))
    before = page.start
  } while (before > 0)
  t.strictSame(seen, values)
  await t.rejects(files.tail(path, { limit: 1, before: 5 }), { problem: /rewritten/ })
})

t.test('tail survives torn and huge lines, and leaves bulk behind', async (t) => {
  const huge = { image: 'QUJD'.repeat(2_500_000), text: 'word '.repeat(100) }
  const path = put('rough.jsonl', `\uFEFF{"a":1}\r\n\nnot json\n${jsonl([huge])}{"torn`)
  t.strictSame(valuesOf(await files.tail(path, { limit: 9, maxTextChars: 50 })), [
    { a: 1 },
    undefined,
    {
      image: '[10000000 characters of encoded data]',
      text: `${'word '.repeat(10)}… [450 more characters]`,
    },
    undefined,
  ])
})

t.test('tail searches text rather than keys, and says where it stopped', async (t) => {
  const path = put(
    'search.jsonl',
    jsonl([{ a: ['The Éclair'] }, { éclair: 1 }, ...Array(50).fill('x')]),
  )
  t.same(valuesOf(await files.tail(path, { limit: 5, contains: 'éCLAIR' })), [
    { a: ['The Éclair'] },
  ])
  const stopped = await files.tail(path, { limit: 5, contains: 'éclair', maxScanBytes: 20 })
  t.ok(stopped.records.length === 0 && stopped.start > 0)
})

t.test('watch reports a folder that appears, its files, and its replacement', async (t) => {
  const stop = new AbortController()
  const seen = new Set()
  const watching = files.watch(
    ['mail/*/outbox'],
    (paths) => paths.forEach((path) => seen.add(path)),
    stop.signal,
  )
  for (const round of ['first', 'second']) {
    fs.rmSync(at('mail'), { recursive: true, force: true })
    seen.clear()
    fs.mkdirSync(at('mail/a/outbox'), { recursive: true })
    await until(() => seen.has(at('mail/a/outbox')), `the ${round} folder`)
    const reply = put(`mail/a/outbox/${round}.md`)
    await until(() => seen.has(reply), `the ${round} file`)
  }
  stop.abort()
  await t.resolves(watching)
})

t.test('an upload is named by its content, and comes back if it is removed', async (t) => {
  const [one, two] = ['1', '2'].map((text) => pathToFileURL(put(`v${text}/tool.cjs`, text)))
  const [path, again, other] = await Promise.all([one, one, two].map((url) => computer.upload(url)))
  t.match(basename(path), /^[0-9a-f]{16}-tool\.cjs$/)
  t.equal(again, path)
  t.not(other, path)
  fs.rmSync(path)
  fs.utimesSync(other, 0, 0)
  t.equal(fs.readFileSync(await computer.upload(one), 'utf8'), '1')
  t.notOk(fs.existsSync(other), 'one that has long gone unused is removed')
})

t.test('scan and tail refuse a secret when they are guarded', async (t) => {
  const login = put('.codex/auth.json', jsonl(['secret']))
  fs.symlinkSync(login, at('disguised.jsonl'))
  for (const path of [login, at('disguised.jsonl')]) {
    await t.rejects(files.tail(path, { limit: 1, guarded: true }), { code: 'FORBIDDEN' })
    const [entry] = await files.scan([path], { headBytes: 99, tail: { limit: 1 }, guarded: true })
    t.match(entry.error, /may hold secrets/)
    t.notMatch(JSON.stringify(entry), /"secret/)
  }
})

t.test('browsers’ cookies, git’s logins and every spelling of .env are secret', async (t) => {
  const isRefused = (name) =>
    files.read(put(`secrets/${name}`), { guarded: true }).then(
      () => false,
      ({ code }) => code === 'FORBIDDEN',
    )
  const secret = [
    'snap/chromium/common/chromium/Default/Cookies',
    '.config/BraveSoftware/Brave-Browser/Local State',
    '.config/microsoft-edge/Default/Cookies',
    '.var/app/any/Profile 2/Network/Cookies-journal',
    'Library/Keychains/login.keychain-db',
    'Library/Application Support/Google/Chrome/Local State',
    '.config/git/credentials',
    '.env~',
    '#.env#',
    '.env-local',
    '.env_test',
    '.env.local~',
    'prod.env',
    'deploy/prod.env~',
  ]
  const plain = [
    '.env.example',
    '.env-sample',
    'example.env',
    'env.js',
    'prod.env.js',
    '.environment',
    'src/Cookies/index.js',
    '.config/git/config',
  ]
  for (const name of secret) t.ok(await isRefused(name), name)
  for (const name of plain) t.notOk(await isRefused(name), name)
})

t.test(
  'a guard for secrets alone refuses a link to one, but reads a log that quotes a key',
  async (t) => {
    const options = { limit: 1, guarded: 'secrets' }
    await t.rejects(files.tail('disguised.jsonl', options), { code: 'FORBIDDEN' })
    const key = `-----BEGIN PRIVATE KEY-----\n${'A'.repeat(40)}`
    t.same(valuesOf(await files.tail(put('quoting.jsonl', jsonl([key])), options)), [key])
  },
)

t.test('list names the folders that it skips, and stays out of them', async (t) => {
  put('project/.git/HEAD')
  put('project/app/node_modules/left/index.js')
  const { entries } = await files.list('project', { depth: 9, skip: ['.git', 'node_modules'] })
  t.same(
    entries.map(({ name }) => name),
    ['.git', 'app', 'app/node_modules'],
  )
})

const PROGRAM = `let calls = 0
exports.run = async ({ act, path }, context) => {
  if (act === 'count') return ++calls
  if (act === 'refuse') throw { code: 'NOT_FOUND', problem: 'No luck.', fix: 'Look again.' }
  if (act === 'look') return Promise.all(path.map(context.mayRead))
  if (act === 'self') return (await context.processes()).find(({ pid }) => pid === process.pid)
  if (act === 'crash') setImmediate(() => null.field)
  context.emit('began')
  await require('node:timers/promises').setTimeout(600_000, null, context)
}`
const program = pathToFileURL(put('test.program.cjs', PROGRAM))

t.test('a program keeps its state for as long as the link lasts', async (t) => {
  const count = () => computer.run(program, { act: 'count' })
  t.same(await Promise.all([count(), count()]), [1, 2])
  link.current.session.close('a test cut it')
  t.equal(await count(), 1)
})

t.test('a program can fail, send events, be cancelled and run out of time', async (t) => {
  await t.rejects(computer.run(program, { act: 'refuse' }), {
    code: 'NOT_FOUND',
    fix: 'Look again.',
  })
  const stop = new AbortController()
  const watching = { timeoutMs: Infinity, signal: stop.signal, onEvent: () => stop.abort() }
  await t.rejects(computer.run(program, {}, watching), { code: 'CANCELLED' })
  await t.rejects(computer.run(program, {}, { timeoutMs: 20 }), {
    code: 'TIMED_OUT',
    advice: { tools: ['status'] },
  })
  await t.rejects(computer.run(program, {}, { timeoutMs: 20, acts: true }), {
    code: 'OUTCOME_UNKNOWN',
  })
})

t.test('a program that throws in a callback fails its call, and spares the helper', async (t) => {
  const calls = await computer.run(program, { act: 'count' })
  await t.rejects(computer.run(program, { act: 'crash' }), { code: 'FAILED', problem: /of null/ })
  t.equal(await computer.run(program, { act: 'count' }), calls + 1)
})

t.test('a program sees processes, and what a caller may read', async (t) => {
  t.has(await computer.run(program, { act: 'self' }), {
    parent: process.pid,
    argv: ['gangway-helper'],
  })
  const path = [put('plain.txt'), put('app/.env'), dirname(put('.aws/credentials')), 'app']
  t.same(await computer.run(program, { act: 'look', path }), [true, false, false, true])
})

t.test('a detached program runs once, and outlives the link', async (t) => {
  const argv = ['sh', '-c', 'cat; echo "$WORD" >&2; exec sleep 600']
  const options = { stdin: 'in ', env: { WORD: 'env' }, log: 'daemon.log' }
  const start = () => computer.detach('a/daemon', argv, options)
  const starts = await Promise.all([start(), start(), start()])
  const [{ pid }] = starts
  t.same(starts.map(({ started }) => started).sort(), [false, false, true])
  await until(() => fs.readFileSync(at('daemon.log'), 'utf8') === 'in env\n')

  link.current.session.close('a test cut it')
  t.same(await start(), { pid, started: false })
  t.ok(await computer.isDetachedAlive('a/daemon'))
  process.kill(pid)
  await until(() => !isAlive(pid))
  t.notOk(await computer.isDetachedAlive('a/daemon'))
  t.has(await computer.detach('a/daemon', ['true']), { started: true })
  await t.rejects(computer.detach('other', ['no-such-program']), { code: 'PROGRAM_MISSING' })
})

t.test('a link that dies leaves an action unknown, and a watch merely offline', async (t) => {
  const watching = files.watch(['~'], () => {}, new AbortController().signal)
  const acting = computer.exec(['sh', '-c', 'touch began; sleep 600'])
  await until(() => fs.existsSync(at('began')))
  link.current.session.close('a test cut it')
  await Promise.all([
    t.rejects(watching, { code: 'COMPUTER_OFFLINE' }),
    t.rejects(acting, { code: 'OUTCOME_UNKNOWN' }),
  ])
})
