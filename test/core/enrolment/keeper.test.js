// The keeper, through the relay, on a PATH without the programs that macOS lacks.
import {
  cpSync,
  writeFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { addAutostart } from '#core/helper/keeper/autostart.js'
import { startGateway } from '#fixtures/gateway.js'
import { isAlive, run, scratchFolder, until } from '#fixtures/processes.js'

const PATH = scratchFolder(t)
const missing = 'flock setsid setpriv timeout sha256sum getent base64 readlink npm node'
await run(['sh', '-c', `ln -s /usr/bin/* ${PATH}/ && cd ${PATH} && rm -f ${missing}`])
symlinkSync(process.execPath, join(PATH, 'node'))

const gateway = await startGateway(t, { via: 'relay', enrol: false })
const keeper = (command) =>
  run([gateway.keeperPath, command], { env: { HOME: gateway.home, PATH } })
const enrol = async () =>
  gateway.onComputer((await gateway.cliJson('enroll', 'bots')).command, { PATH })

t.test('it enrols with shasum, and with BusyBox’s sha256sum', async (t) => {
  t.match(await enrol(), { status: 0, stdout: /Linked/ })
  symlinkSync('/bin/busybox', join(PATH, 'sha256sum'))
  t.match(await enrol(), { status: 0, stdout: /Linked/ })
  t.match(await gateway.call('run_command', { command: 'tty', tty: true }), { stdout: '/dev/pts' })
})

t.test('several that ensure at once get one keeper', async (t) => {
  await keeper('stop')
  t.match(await keeper('status'), { status: 1, stdout: /^Stopped/ })
  const results = await Promise.all(['ensure', 'ensure', 'ensure'].map(keeper))
  t.same(
    results.map(({ stdout }) => stdout),
    Array(3).fill('Linked to the gateway.\n'),
  )
  const { stdout } = await run(['pgrep', '-cf', `${gateway.keeperPath}.cjs run`])
  t.equal(stdout, '1\n')
})

t.test('autostart writes a systemd user unit, or a launch agent', async (t) => {
  const env = { HOME: gateway.home, PATH, https_proxy: 'http://me:p%40ss@127.0.0.1:1', OTHER: 'x' }
  const { stdout } = await run([gateway.keeperPath, 'autostart'], { env })
  const [, unit] = /from (.*)\.$/m.exec(stdout)
  t.match(readFileSync(unit, 'utf8'), '"https_proxy=http://me:p%%40ss@127.0.0.1:1"')
  t.notMatch(readFileSync(unit, 'utf8'), 'OTHER')
  t.equal(statSync(unit).mode & 0o777, 0o600)
  t.match(readFileSync(unit, 'utf8'), `ExecStart=/bin/sh "${gateway.keeperPath}" run`)
  t.equal(readdirSync(join(unit, '../default.target.wants')).length, 1)

  const path = '/Users/R&D <1>/.gangway/bin/keeper'
  const plist = addAutostart({ path, userHome: scratchFolder(t) }, 'darwin')
  const read =
    'import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], "rb"))))'
  const parsed = JSON.parse((await run(['python3', '-c', read, plist])).stdout)
  t.has(parsed, { ProgramArguments: ['/bin/sh', path, 'run'], RunAtLoad: true })
  t.equal(parsed.EnvironmentVariables.PATH, process.env.PATH)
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
  t.same(readdirSync(join(gateway.home, '.config/systemd/user/default.target.wants')), [])
})
