// Links, copy_file and `gangway cp`, with one computer behind a real SSH tunnel and one local.
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import pty from 'node-pty'
import t from 'tap'
import { ask as askGateway } from '#core/cli/control-client.js'
import { GANGWAY, TestGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'
import { PATH, run, scratchFolder, until } from '#fixtures/processes.js'

const EVENTS = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
const [laptop, here] = [scratchFolder(t), scratchFolder(t)]
// Root may write anywhere, unless it gives that up.
const asUser = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : []
const gateway = new TestGateway(t, { via: 'tunnel', command: [...asUser, ...GANGWAY] })
await gateway.configure({
  plugins: { 'tools-shell': null, [EVENTS]: null, 'transport-local': null },
  config: {
    computers: {
      bots: { transport: 'ssh', identity: { file: gateway.idFile }, env: { HOME: gateway.home } },
      laptop: { transport: 'local', env: { HOME: laptop }, allowRead: ['~/open'] },
    },
  },
})
await gateway.start()
await gateway.enrol()
await gateway.untilOnline()

const { call, fail } = gateway
const at = (...names) => join(gateway.home, ...names)
const sha256 = (data) => createHash('sha256').update(data).digest('hex')
const hashOf = (path) => sha256(fs.readFileSync(path))
const DATA = randomBytes(3_000_000)
const COPIED = { bytes: DATA.length, sha256: sha256(DATA) }
const AS_BROWSER = { headers: { accept: 'text/html' } }
fs.writeFileSync(at('data.bin'), DATA, { mode: 0o750 })
fs.mkdirSync(join(laptop, 'open'))

const share = async (path, more) => (await call('share_file', { path, ...more })).url
const ask = async (path, more) => (await call('request_file', { path, ...more })).url
const put = (url, body, headers) => fetch(url, { method: 'PUT', body, headers })
const bodyOf = async (response) => Buffer.from(await response.arrayBuffer())
const refusalOf = async (response) => `${response.status} ${(await response.json()).code}`
const uses = () => gateway.audit().filter(({ tool }) => tool.endsWith('_link'))

function folder(name) {
  fs.mkdirSync(at(name))
  return at(name)
}

/** Far larger than all the buffers on its way, and it takes no room on the disk. */
function largeFile(name, size = 2_000_000_000) {
  fs.writeFileSync(at(name), '')
  fs.truncateSync(at(name), size)
  return at(name)
}

/** Sends half of a file, and waits until that has reached the computer. */
async function beginUpload(url, into) {
  const outgoing = request(url, { method: 'PUT', headers: { 'content-length': 2 * DATA.length } })
  outgoing.on('error', () => {}).write(DATA)
  await until(() => fs.readdirSync(into).length > 0, 'the upload to begin')
  return outgoing
}

t.test('a shared file is served whole or by ranges, and each use is audited', async (t) => {
  const { url, size, expiresAt, note } = await call('share_file', { path: 'data.bin' })
  t.match(url, new RegExp(`^${gateway.origin}/files/[\\w-]{32}/data.bin$`))
  t.equal(size, DATA.length)
  t.match(note, /only on the gateway’s own machine/)
  t.equal(Math.round((Date.parse(expiresAt) - Date.now()) / 600_000), 6)
  t.equal(sha256(await bodyOf(await fetch(url))), COPIED.sha256)

  for (const [range, start, end] of [
    ['10-19', 10, 19],
    ['2999990-', 2999990, 2999999],
    ['-5', 2999995, 2999999],
    ['0-0', 0, 0],
  ]) {
    const response = await fetch(url, { headers: { range: `bytes=${range}` } })
    t.equal(response.status, 206)
    t.equal(response.headers.get('content-range'), `bytes ${start}-${end}/3000000`)
    t.same(await bodyOf(response), DATA.subarray(start, end + 1))
  }
  t.equal((await fetch(url, { headers: { range: 'bytes=3000000-' } })).status, 416)
  const stale = { method: 'HEAD', headers: { range: 'bytes=1-2', 'if-range': '"another"' } }
  t.equal((await fetch(url, stale)).headers.get('content-length'), '3000000')
  t.equal(await refusalOf(await put(url, 'x')), '403 FORBIDDEN')

  await until(() => uses().length === 8)
  t.match(uses()[0], { tool: 'download_link', account: 'tester', computer: 'bots', outcome: 'ok' })
  t.match(JSON.parse(uses()[0].arguments), { path: at('data.bin'), bytes: DATA.length })
  const secret = url.split('/')[4]
  for (const name of fs.readdirSync(gateway.dataDir).filter((each) => each.includes('.db')))
    t.notOk(fs.readFileSync(join(gateway.dataDir, name)).includes(secret), `${name} has no secret`)
  t.notMatch(gateway.log, secret)
  t.equal(await refusalOf(await fetch(url.replace(secret, 'x'.repeat(32)))), '404 NOT_FOUND')
})

t.test('an empty file, and one with an awkward name, are served', async (t) => {
  const name = 'été "1" (100%)?#\n测.txt'
  fs.writeFileSync(at(name), '')
  const response = await fetch(await share(name))
  t.equal(await response.text(), '')
  t.match(response.headers.get('content-disposition'), /^inline; .*%E6%B5%8B\.txt$/)
})

t.test('a file is judged when it is shared, and again when it is fetched', async (t) => {
  fs.writeFileSync(at('.env'), 'TOKEN=1')
  t.match(await fail('share_file', { path: '.env' }), /^FORBIDDEN/)
  t.match(await fail('share_file', { path: '~' }), /^INVALID_ARGUMENTS.*folder/)
  t.match(
    await fail('share_file', { path: largeFile('vast', 10_000_000_001) }),
    /^TOO_LARGE.*10 GB/,
  )

  fs.writeFileSync(at('report.txt'), 'version 1')
  const url = await share('report.txt')
  const { atime, mtime } = fs.statSync(at('report.txt'))
  fs.writeFileSync(at('report.txt'), 'version 2')
  fs.utimesSync(at('report.txt'), atime, mtime)
  t.equal(await refusalOf(await fetch(url)), '409 FILE_CHANGED')
  fs.rmSync(at('report.txt'))
  t.same(await (await fetch(url)).json(), {
    code: 'NOT_FOUND',
    message: 'The file has been moved or deleted since it was shared. Ask for a new link.',
  })
  fs.symlinkSync('.env', at('report.txt'))
  t.equal(await refusalOf(await fetch(url)), '403 FORBIDDEN')
})

t.test('a download whose file changes under it does not look complete', async (t) => {
  const path = largeFile('changing', 100_000_000)
  const response = await fetch(await share(path))
  fs.writeFileSync(path, 'new', { flag: 'r+' })
  await t.rejects(response.arrayBuffer())
})

t.test('curl uploads one file, which makes an event', async (t) => {
  const { after } = await call('look')
  const url = await ask(folder('inbox'))
  fs.writeFileSync(join(here, 'my photo.jpg'), DATA)
  const curl = () => run(['curl', '-sS', '-T', 'my photo.jpg', url], { cwd: here })
  const path = at('inbox/my photo.jpg')
  t.same(JSON.parse((await curl()).stdout), { path, ...COPIED })
  t.equal(hashOf(path), COPIED.sha256)
  const { events } = await call('look', { after })
  t.has(events, [{ type: 'file.received', computer: 'bots', path, ...COPIED }])
  t.match(JSON.parse((await curl()).stdout), { code: 'LINK_EXPIRED' })

  const piped = await run(['curl', '-sS', '-T', '-', await ask('new/deep/note')], { input: 'hi' })
  t.has(JSON.parse(piped.stdout), { path: at('new/deep/note'), bytes: 2 })
  const asJson = await put(await ask('a.json'), '{ not JSON', {
    'content-type': 'application/json',
  })
  t.has(await asJson.json(), { bytes: 10 })
  t.has(await (await put(await ask('empty'), '')).json(), { bytes: 0 })
})

t.test('the rest of a file, or a form around it, is not taken for the file', async (t) => {
  const into = folder('wrapped')
  const url = await ask(join(into, 'file'))
  for (const [flags, message] of [
    [['-C', '1000', '-T', 'data.bin'], /cannot be resumed/],
    [['-F', 'file=@data.bin'], /curl -T/],
    [['-X', 'PUT', '-F', 'file=@data.bin'], /curl -T/],
  ]) {
    const { stdout } = await run(['curl', '-sS', ...flags, url], { cwd: gateway.home })
    t.match(JSON.parse(stdout), { code: 'INVALID_ARGUMENTS', message }, flags.join(' '))
  }
  t.same(fs.readdirSync(into), [])
  t.has(await (await put(url, DATA)).json(), COPIED)
})

t.test('a place that cannot take a file is refused before anybody sends one', async (t) => {
  fs.mkdirSync(join(laptop, 'locked'), { mode: 0o555 })
  for (const path of ['locked', 'locked/new/file'])
    t.match(await fail('request_file', { computer: 'laptop', path }), /^PERMISSION_DENIED/)
  t.match(await fail('request_file', { path: '/dev/null' }), /^INVALID_ARGUMENTS.*device/)

  const url = await ask('overtaken')
  fs.writeFileSync(at('overtaken'), 'first')
  t.match(await (await fetch(url, AS_BROWSER)).text(), '<h1>That name is taken')
  t.equal(await refusalOf(await put(url, 'second')), '409 FILE_EXISTS')
})

t.test('a name cannot leave the folder, or replace a file unasked', async (t) => {
  const into = folder('drop')
  for (const [name, saved] of [
    ['../a', 'a'],
    [at('b'), 'b'],
    ['C:\\x\\..\\c', 'c'],
    ['d\n\u202E', 'd'],
  ]) {
    const response = await put(`${await ask(into)}?name=${encodeURIComponent(name)}`, 'x')
    t.has(await response.json(), { path: join(into, saved) })
  }
  const url = await ask(into)
  for (const name of ['', '..', 'x/', 'é'.repeat(200)])
    t.equal(await refusalOf(await put(`${url}?name=${name}`, 'x')), '400 INVALID_ARGUMENTS')
  t.equal(await refusalOf(await put(`${url}a`, DATA)), '409 FILE_EXISTS')

  fs.symlinkSync('../outside', join(into, 'link'))
  const replacing = await ask(into, { ifExists: 'overwrite' })
  t.equal(await refusalOf(await put(`${replacing}link`, 'x')), '409 FILE_EXISTS')
  t.equal((await put(`${replacing}a`, 'new')).status, 201)
  t.equal(fs.readFileSync(join(into, 'a'), 'utf8'), 'new')
  t.match(await fail('request_file', { path: 'data.bin' }), /^FILE_EXISTS/)
  t.match(await fail('request_file', { path: 'no-folder/' }), /^NOT_FOUND/)
})

t.test(
  'an upload that is cut, damaged or too large leaves nothing, and may be tried again',
  async (t) => {
    const into = folder('cut')
    const url = await ask(join(into, 'file'))
    const outgoing = await beginUpload(url, into)
    t.notOk(fs.existsSync(join(into, 'file')))
    t.equal(await refusalOf(await put(url, 'a rival')), '429 RATE_LIMITED')
    outgoing.destroy()
    await until(() => fs.readdirSync(into).length === 0 && uses().at(-1).outcome === 'CANCELLED')

    t.notOk((await put(url, 'damaged', { 'repr-digest': `sha-256=:${btoa('x'.repeat(32))}:` })).ok)
    const vast = request(url, { method: 'PUT', headers: { 'content-length': 10_000_000_001 } })
    vast.on('error', () => {}).flushHeaders()
    t.equal((await once(vast, 'response'))[0].statusCode, 413)
    vast.destroy()
    t.same(fs.readdirSync(into), [])
    t.equal((await put(url, DATA)).status, 201)
  },
)

t.test('a link ends when it expires, and with its token even in mid-transfer', async (t) => {
  const brief = await share('data.bin', { expiresMs: 1 })
  await until(async () => (await fetch(brief, { method: 'HEAD' })).status === 410)

  const { token, id } = gateway.mint({ name: 'guest' })
  const guest = await gateway.connect({ token })
  const { url } = await guest.call('share_file', { path: largeFile('guest') })
  const upload = await guest.call('request_file', { path: 'from-guest' })
  const response = await fetch(url)
  await gateway.cliJson('token', 'revoke', id)
  await until(() => uses().at(-1).account === 'guest')
  t.has(uses().at(-1), { outcome: 'LINK_EXPIRED' })
  await t.rejects(response.arrayBuffer())
  t.equal(await refusalOf(await fetch(url)), '410 LINK_EXPIRED')
  t.equal(await refusalOf(await put(upload.url, 'x')), '410 LINK_EXPIRED')
})

t.test('a pause stops uploads, even one under way, but not downloads', async (t) => {
  const into = folder('paused')
  const [download, upload] = [await share('data.bin'), await ask(join(into, 'file'))]
  const outgoing = await beginUpload(upload, into)
  const answered = once(outgoing, 'response')
  await asOwner(gateway, 'pause')
  t.equal((await answered)[0].statusCode, 503)
  outgoing.destroy()
  t.same(fs.readdirSync(into), [])
  t.equal(await refusalOf(await put(upload, 'x')), '503 PAUSED')
  t.equal((await fetch(download, { method: 'HEAD' })).status, 200)
  await asOwner(gateway, 'resume')
  t.equal((await put(upload, 'x')).status, 201)
})

t.test(
  'a database that cannot be written stops an upload, or else does not belie it',
  async (t) => {
    const into = folder('unrecorded')
    const url = await ask(into)
    const failing = (when) =>
      `CREATE TRIGGER failing BEFORE ${when} BEGIN SELECT raise(FAIL, 'full'); END`
    const alter = (sql) => gateway.withStore(({ db }) => db.exec(sql))
    alter(failing('INSERT ON audit'))
    t.equal(await refusalOf(await put(`${url}a`, 'x')), '502 AUDIT_FAILED')
    alter(`DROP TRIGGER failing; ${failing('UPDATE ON file_links')}`)
    t.equal((await put(`${url}b`, 'x')).status, 201)
    t.equal((await put(`${url}c`, 'x')).status, 410)
    alter('DROP TRIGGER failing')
    t.same(fs.readdirSync(into), ['b'])
  },
)

t.test('copy_file copies within a computer and to another', async (t) => {
  t.has(await call('copy_file', { from: 'data.bin', to: 'copies/a' }), {
    path: at('copies/a'),
    ...COPIED,
    job: undefined,
  })
  const across = { from: 'data.bin', to: 'open', toComputer: 'laptop' }
  const path = join(laptop, 'open/data.bin')
  t.has(await call('copy_file', across), { path, ...COPIED })
  for (const copy of [path, at('copies/a')]) {
    t.equal(hashOf(copy), COPIED.sha256)
    t.equal(fs.statSync(copy).mode & 0o777, 0o750)
  }
  t.equal(gateway.audit().at(-1).computer, 'bots,laptop')
  t.match(await fail('copy_file', across), /^FILE_EXISTS/)

  const { job } = await call('copy_file', { ...across, ifExists: 'overwrite', background: true })
  t.has(await call('get_job', { job, waitMs: 50_000 }), {
    state: 'done',
    result: { path, ...COPIED },
  })
  t.match(await fail('copy_file', { ...across, to: 'open/data.bin/under' }), /^NOT_FOUND/)
})

t.test('copy_file obeys the deny list, allowRead and the token’s computers', async (t) => {
  t.match(await fail('copy_file', { from: '.env', to: 'env.txt' }), /^FORBIDDEN/)
  fs.writeFileSync(join(laptop, 'closed'), 'x')
  t.match(await fail('copy_file', { computer: 'laptop', from: 'closed', to: 'open' }), /allowRead/)
  const limited = await gateway.connect({ token: gateway.mint({ computers: ['bots'] }).token })
  const input = { from: 'data.bin', to: 'x', toComputer: 'laptop' }
  t.match(await limited.fail('copy_file', input), /^FORBIDDEN/)
  t.match(await fail('copy_file', { ...input, toComputer: 'nowhere' }), /^NOT_FOUND/)
})

/** Starts a long copy, and waits until bytes are arriving. */
async function beginCopy(name) {
  const to = join(laptop, name)
  fs.mkdirSync(to)
  const from = largeFile(name, 500_000_000)
  const { job } = await call('copy_file', { from, to, toComputer: 'laptop', background: true })
  await until(async () => {
    const { progress, fractionDone } = await call('get_job', { job })
    return /% of 500 MB/.test(progress) && fractionDone > 0
  })
  return { job, untilClean: () => until(() => fs.readdirSync(to).length === 0) }
}

t.test('a long copy shows in status, and leaves nothing if it is cancelled', async (t) => {
  const { job, untilClean } = await beginCopy('cancelled')
  t.match(JSON.stringify(await call('status')), job)
  await t.rejects(askGateway(gateway, 'reload'), { message: new RegExp(`would cut short ${job}`) })
  t.has(await call('cancel_job', { job }), { state: 'cancelled' })
  await untilClean()
})

t.test('a copy whose source changes under it fails, and leaves nothing', async (t) => {
  const { job, untilClean } = await beginCopy('rewritten')
  fs.writeFileSync(at('rewritten'), 'new', { flag: 'r+' })
  t.match(await call('get_job', { job, waitMs: 50_000 }), {
    state: 'failed',
    error: /FILE_CHANGED/,
  })
  await untilClean()
})

t.test('gangway cp shows a progress bar in a terminal, and Ctrl-C leaves nothing', async (t) => {
  const into = scratchFolder(t)
  const [program, ...args] = [...GANGWAY, 'cp', `bots:${largeFile('bar', 500_000_000)}`, into]
  const terminal = pty.spawn(program, args, { env: { PATH, ...gateway.env } })
  let screen = ''
  terminal.onData((text) => (screen += text))
  const exited = new Promise((resolve) => terminal.onExit(resolve))
  await until(() => /█░+ \d+%/.test(screen), 'the bar to move')
  terminal.write('\x03')
  t.has(await exited, { exitCode: 1 })
  t.match(screen, 'Stopped. Nothing was copied.')
  t.same(fs.readdirSync(into), [])
})

t.test('gangway cp copies up, down and across', async (t) => {
  const local = join(here, 'my photo.jpg')
  t.same(await gateway.cliJson('cp', local, 'bots:'), { path: at('my photo.jpg'), ...COPIED })
  const down = join(here, 'data.bin')
  t.same(await gateway.cliJson('cp', 'bots:data.bin', here), { path: down, ...COPIED })
  t.equal(hashOf(down), COPIED.sha256)
  const across = join(laptop, 'open/b')
  t.same(await gateway.cliJson('cp', 'bots:data.bin', 'laptop:open/b'), { path: across, ...COPIED })

  fs.writeFileSync(down, 'mine')
  t.match(await gateway.cli('cp', 'bots:data.bin', down), {
    status: 1,
    stderr: /FILE_EXISTS.*--force/,
  })
  t.match(await gateway.cli('cp', '-f', 'bots:data.bin', down), {
    status: 0,
    stdout: /Copied 3 MB/,
  })
  t.match(await gateway.cli('cp', join(here, 'absent'), 'bots:'), {
    status: 1,
    stderr: /NOT_FOUND/,
  })
  t.same(fs.readdirSync(here).sort(), ['data.bin', 'my photo.jpg'])
})

t.test('when the computer goes to sleep, transfers fail and links say why', async (t) => {
  const into = folder('asleep')
  const [download, upload] = [await share(largeFile('long')), await ask(join(into, 'file'))]
  const response = await fetch(download)
  const outgoing = await beginUpload(upload, into)
  const answered = once(outgoing, 'response')
  const { job, untilClean } = await beginCopy('interrupted')
  await gateway.keeper('stop')
  await t.rejects(response.arrayBuffer())
  t.ok((await answered)[0].statusCode >= 500)
  outgoing.destroy()
  t.notOk(fs.existsSync(join(into, 'file')))
  t.match(await call('get_job', { job, waitMs: 50_000 }), {
    state: 'failed',
    error: /COMPUTER_OFFLINE/,
  })
  await untilClean()

  await gateway.untilOnline(false)
  for (const url of [download, upload]) {
    const page = await fetch(url, AS_BROWSER)
    t.equal(page.status, 503)
    t.match(await page.text(), '<h1>The computer is asleep or offline')
  }
  await gateway.keeper('ensure')
  await gateway.untilOnline()
  t.equal((await put(upload, 'awake')).status, 201)
})

t.test('links survive a restart, and a copy that it cut is lost', async (t) => {
  const [download, upload, spent] = [await share('data.bin'), await ask('later'), await ask('once')]
  await put(spent, 'x')
  const { job, untilClean } = await beginCopy('restarted')
  await gateway.restart('SIGKILL')
  await gateway.untilOnline()
  t.equal(sha256(await bodyOf(await fetch(download))), COPIED.sha256)
  t.equal((await put(upload, 'x')).status, 201)
  t.equal((await put(spent, 'x')).status, 410)
  t.match(await call('get_job', { job }), { state: 'lost', result: { note: /copy again/ } })
  await untilClean()
})
