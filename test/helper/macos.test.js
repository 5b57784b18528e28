// No Mac is at hand. The parsers get output in the form of macOS's manual pages, and the rest of its code
// runs on Linux: Node is told that it is on macOS, and PATH holds only what a Mac has.
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { startTestGateway, transportContract } from 'gangway-mcp/testing'
import t from 'tap'
import { parseLsof, parsePs } from '#helper/platform/macos.js'
import { parseIoreg } from '#protocol/machine-id.js'
import { gate, jobsOn } from '#fixtures/jobs.js'
import { pretendMac, which, writeScript } from '#fixtures/pretend-mac.js'
import { isAlive, scratchFolder, until } from '#fixtures/processes.js'

const UUID = '564D1A2B-3C4D-5E6F-7081-92A3B4C5D6E7'
const IOREG = `+-o J314sAP  <class IOPlatformExpertDevice, id 0x100000221, registered, matched, active, busy 0 (9 ms), retain 36>
    {
      "IOPolledInterface" = "AppleARMWatchdogTimerHibernateHandler is not serializable"
      "IOPlatformSerialNumber" = "C02XXXXXXXXX"
      "IOPlatformUUID" = "${UUID}"
      "model" = <"MacBookPro18,3">
    }
`

const bin = scratchFolder(t)
for (const name of ['sh', 'bash', 'cat', 'env', 'lsof', 'mkfifo', 'printf', 'sleep'])
  fs.symlinkSync(which(name), join(bin, name))
pretendMac(bin)
writeScript(bin, 'ioreg', `printf %s '${IOREG}'`)
writeScript(bin, 'profileless', 'exec sh -c "$2"')

const home = scratchFolder(t)
const gateway = await startTestGateway({
  plugins: { 'tools-shell': null, 'tools-desktop': null },
  computer: {
    node: join(bin, 'node'),
    env: { HOME: home, SHELL: join(bin, 'profileless') },
    identity: { file: '/etc/machine-id', expect: UUID },
  },
})
t.teardown(() => gateway.close())
const { computer } = gateway
const { at, linesOf, start, finish, open, runnerOf, get } = jobsOn({ home, call: gateway.call })

t.test('the output of ps, lsof and ioreg is understood', async (t) => {
  const ps = `    1     0     1     0 Ss   Mon Mar  2 08:00:01 2026     /sbin/launchd
  812   801   812   940 S    Tue Mar 17 09:15:00 2026     -zsh
  940   812   940   940 S+   Tue Mar 17 09:16:42 2026     node /opt/homebrew/bin/codex résumé
  941   940   940   940 Z+   Tue Mar 17 09:16:43 2026     <defunct>
99998     1 99998     0 ?Es  Tue Mar 17 23:59:59 2026     (sleep)
`
  t.has(parsePs(ps), [
    { pid: 1, foregroundGroup: -1, startedAt: 'Mon Mar  2 08:00:01 2026', argv: ['/sbin/launchd'] },
    { pid: 812, parent: 801, group: 812, foregroundGroup: 940, argv: ['-zsh'] },
    { pid: 940, argv: ['node', '/opt/homebrew/bin/codex', 'résumé'] },
    { pid: 99998 },
  ])
  const lsof =
    'p940\nfcwd\nn/Users/ada\nftxt\nn/usr/lib/dyld\nf0\nn/dev/ttys001\nf4\nn->0x9a3c\nf12\nn/Users/ada/a log.jsonl\nf13\nn*:8080\n'
  t.same(parseLsof(lsof), ['/dev/ttys001', '/Users/ada/a log.jsonl'])
  t.equal(parseIoreg(IOREG), UUID)
  t.equal(parseIoreg('ioreg: error'), '')
})

t.test('the transport contract holds without flock, setsid or setpriv', async (t) => {
  t.has(await computer.facts(), { platform: 'darwin' })
  const found = await computer.exec([
    'sh',
    '-c',
    'for p in flock setsid setpriv timeout; do command -v $p; done',
  ])
  t.equal(found.stdout, '')
  for (const { name, run } of transportContract) await t.resolves(run(computer), name)
})

t.test('a tree is ended, with children that left its group or lost its mark', async (t) => {
  const command = `trap '' TERM; set -m; (sleep 100 & echo $! >> tree); env -i sleep 100 & echo $! >> tree; wait`
  const control = new AbortController()
  const running = computer.exec(['bash', '-c', command.replace('-i sleep', `-i ${bin}/sleep`)], {
    signal: control.signal,
  })
  await until(() => linesOf('tree').length === 2)
  control.abort()
  t.has(await running, { state: 'cancelled' })
  t.same(linesOf('tree').map(Number).filter(isAlive), [])
})

t.test('jobs end, are cancelled, and are found to be lost', async (t) => {
  const [ending, cancelled, lost] = [
    await start(`${gate('go')}; exit 3`),
    await start('sleep 100'),
    await start('sleep 100'),
  ]
  t.match(fs.readlinkSync(at('.gangway/jobs/v1', ending, 'runner')), /^\d+:\w{3} \w{3} /)
  t.has(await get(ending), { state: 'running' })
  open('go')
  t.has(await finish(ending), { state: 'done', result: { exitCode: 3 } })
  t.has(await gateway.call('cancel_job', { job: cancelled }), { state: 'cancelled' })
  process.kill(runnerOf(lost), 'SIGKILL')
  t.has(await finish(lost), { state: 'lost' })
})

t.test('an overwrite keeps the ACL that `cp -p` carries, and none of the content', async (t) => {
  const aclOf = () => execFileSync('getfacl', ['-p', at('shared')], { encoding: 'utf8' })
  fs.writeFileSync(at('shared'), 'the old, longer content')
  execFileSync('setfacl', ['-m', 'u:1234:rw', at('shared')])
  const [acl, { ino }] = [aclOf(), fs.statSync(at('shared'))]
  await computer.files.write('shared', 'new', { ifExists: 'overwrite' })
  t.same([fs.readFileSync(at('shared'), 'utf8'), aclOf()], ['new', acl])
  t.not(fs.statSync(at('shared')).ino, ino, 'it was renamed into place')
})

t.test('a program sees a process and its open files', async (t) => {
  const { pid } = await computer.detach('holder', ['sleep', '100'], { log: 'held.log' })
  t.teardown(() => process.kill(pid))
  t.has(
    (await computer.processes()).find((each) => each.pid === pid),
    { group: pid, foregroundGroup: -1, argv: ['sleep', '100'] },
  )
  fs.writeFileSync(at('look.cjs'), 'exports.run = (pid, { openFiles }) => openFiles(pid)')
  t.ok((await computer.run(pathToFileURL(at('look.cjs')), pid)).includes(at('held.log')))
})

t.test('the deny list ignores letter case, and still sees through links', async (t) => {
  const read = (name) => computer.files.read(name, { guarded: true })
  for (const name of [
    '.SSH/ID_ed25519',
    'app/.Env',
    'library/keychains/login.keychain-db',
    '.GANGWAY/link/key',
    'LIBRARY/Application Support/firefox/logins.json',
  ]) {
    fs.mkdirSync(dirname(at(name)), { recursive: true })
    fs.writeFileSync(at(name), 'secret')
    await t.rejects(read(name), { code: 'FORBIDDEN' }, name)
  }
  fs.symlinkSync('app/.Env', at('notes.txt'))
  await t.rejects(read('notes.txt'), { code: 'FORBIDDEN' })
  fs.writeFileSync(at('app/.ENV.Example'), 'plain')
  t.equal((await read('app/.ENV.Example')).data.toString(), 'plain')
})

t.test('the desktop tools and status say that they need X11', async (t) => {
  for (const input of [{}, { display: ':0' }])
    await t.rejects(gateway.call('desktop_screenshot', input), {
      code: 'NO_DISPLAY',
      message: /need X11/,
    })
  const { checks } = (await gateway.call('status')).computers[0]
  t.match(
    checks.find(({ name }) => name === 'displays'),
    { ok: false, optional: true, detail: /need X11/ },
  )
  t.notMatch(JSON.stringify(checks), 'xdotool')
})
