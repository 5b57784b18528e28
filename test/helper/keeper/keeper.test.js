// The keeper, through the relay, on a PATH without the programs that macOS lacks: as Linux, and as macOS.
import {
  cpSync,
  writeFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { addAutostart } from '#helper/keeper/autostart.js'
import { startGateway } from '#fixtures/gateway.js'
import { pretendMac } from '#fixtures/pretend-mac.js'
import { isAlive, run, scratchFolder, until } from '#fixtures/processes.js'

const AUTOSTARTED = {
  linux: '.config/systemd/user/default.target.wants',
  darwin: 'Library/LaunchAgents',
}

async function readPlist(file) {
  const read =
    'import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], "rb"))))'
  return JSON.parse((await run(['python3', '-c', read, file])).stdout)
}

t.test('a launch agent takes any path', async (t) => {
  const path = '/Users/R&D <1>/.gangway/bin/keeper'
  const parsed = await readPlist(addAutostart({ path, userHome: scratchFolder(t) }, 'darwin'))
  t.has(parsed, { ProgramArguments: ['/bin/sh', path, 'run'], RunAtLoad: true })
})

for (const system of ['linux', 'darwin']) await t.test(`on ${system}`, (t) => suite(t, system))

async function suite(t, system) {
  const PATH = scratchFolder(t)
  const missing = 'flock setsid setpriv timeout sha256sum getent base64 readlink npm node'
  await run(['sh', '-c', `ln -s /usr/bin/* ${PATH}/ && cd ${PATH} && rm -f ${missing}`])
  symlinkSync(process.execPath, join(PATH, 'node'))
  if (system === 'darwin') pretendMac(PATH)

  const gateway = await startGateway(t, { via: 'relay', enrol: false })
  const keeper = (command) =>
    run([gateway.keeperPath, command], { env: { HOME: gateway.home, PATH } })
  const countKeepers = async () =>
    Number((await run(['pgrep', '-cf', `${gateway.keeperPath}.cjs run`])).stdout)
  const enrol = async () =>
    gateway.onComputer((await gateway.cliJson('enroll', 'bots')).command, { PATH })

  t.test('it enrols with shasum, and with BusyBox’s sha256sum', async (t) => {
    t.match(await enrol(), { status: 0, stdout: /Linked/ })
    symlinkSync('/bin/busybox', join(PATH, 'sha256sum'))
    t.match(await enrol(), { status: 0, stdout: /Linked/ })
    // node-pty's build for macOS cannot be loaded here.
    const tty = system === 'linux'
    const { stdout } = await gateway.call('run_command', { command: 'tty', tty })
    t.match(stdout, tty ? '/dev/pts' : 'not a tty')
  })

  t.test('several that ensure at once get one keeper', async (t) => {
    await keeper('stop')
    t.match(await keeper('status'), { status: 1, stdout: /^Stopped/ })
    const results = await Promise.all(['ensure', 'ensure', 'ensure'].map(keeper))
    t.same(
      results.map(({ stdout }) => stdout),
      Array(3).fill('Linked to the gateway.\n'),
    )
    t.equal(await countKeepers(), 1)
  })

  t.test(
    'the lock keeps a second keeper out, and stop ends even one that has no lock',
    async (t) => {
      t.match(await keeper('run'), { stdout: /Another keeper/ })
      t.match(await keeper('status'), { status: 0, stdout: /^Running/ })
      rmSync(join(gateway.home, '.gangway/run/keeper.owner'))
      await keeper('stop')
      t.equal(await countKeepers(), 0)
      t.match(await keeper('ensure'), { status: 0 })
    },
  )

  t.test('autostart writes a systemd user unit, or a launch agent', async (t) => {
    const env = {
      HOME: gateway.home,
      PATH,
      https_proxy: 'http://me:p%40ss@127.0.0.1:1',
      OTHER: 'x',
    }
    const { stdout } = await run([gateway.keeperPath, 'autostart'], { env })
    const [, unit] = /from (.*)\.$/m.exec(stdout)
    const text = readFileSync(unit, 'utf8')
    t.notMatch(text, 'OTHER')
    t.equal(statSync(unit).mode & 0o777, 0o600)
    t.equal(readdirSync(join(gateway.home, AUTOSTARTED[system])).length, 1)
    if (system === 'linux') {
      t.match(text, '"https_proxy=http://me:p%%40ss@127.0.0.1:1"')
      t.match(text, `ExecStart=/bin/sh "${gateway.keeperPath}" run`)
      return
    }
    const EnvironmentVariables = { PATH, https_proxy: env.https_proxy }
    t.has(await readPlist(unit), { ProcessType: 'Interactive', EnvironmentVariables })

    writeFileSync(unit, text.replace(/.*ProcessType.*\n/, ''))
    await keeper('stop')
    await keeper('ensure')
    t.equal(readFileSync(unit, 'utf8'), text, 'one from 0.2.0 gains it, and keeps its variables')
  })

  t.test('uninstall keeps a folder that may hold other things', async (t) => {
    const shared = join(scratchFolder(t), 'srv')
    for (const part of ['bin', 'link'])
      cpSync(join(gateway.home, '.gangway', part), join(shared, part), { recursive: true })
    writeFileSync(join(shared, 'notes.txt'), 'Not Gangway’s.')
    const result = await run([join(shared, 'bin/keeper'), 'uninstall'])
    t.match(result, { status: 0, stdout: /delete its files yourself/ })
    t.ok(existsSync(join(shared, 'notes.txt')))
  })

  t.test('uninstall ends the link and the jobs, and removes the folder', async (t) => {
    const command = '/usr/bin/setsid sleep 600 & echo $$ $! > pids; sleep 600'
    await gateway.call('run_command', { command, background: true })
    const file = join(gateway.home, 'pids')
    const pids = await until(() => existsSync(file) && readFileSync(file, 'utf8').match(/\d+/g))
    const all = [...pids.map(Number), ...gateway.keeperProcesses().map(({ pid }) => pid)]

    t.match(await keeper('uninstall'), { status: 0, stdout: /Jobs ended: 1\./ })
    await until(() => !all.some(isAlive), 'all of its processes to end')
    t.notOk(existsSync(join(gateway.home, '.gangway')))
    t.same(readdirSync(join(gateway.home, AUTOSTARTED[system])), [])
  })
}
