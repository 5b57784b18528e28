// Replacing a keeper when the computer is busy, the new one is broken, or somebody steps in.
import { smallDisk } from '#fixtures/small-disks.js'
import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { gate, impatient, jobsOn } from '#fixtures/jobs.js'
import {
  alteredBuild,
  KEEPER_PROGRAM,
  keeperOf,
  LINK_PROGRAMS,
  releasedGateway,
} from '#fixtures/keepers.js'
import { pretendMac } from '#fixtures/pretend-mac.js'
import { isAlive, run, scratchFolder, spawnClean, until } from '#fixtures/processes.js'
import { privateTmux } from '#fixtures/tmux.js'

const HANGS = { [KEEPER_PROGRAM]: () => 'for (;;);' }
const TRIAL = 'dist/helper/keeper/upgrade/trial.program.cjs'
const SHORT_TRIAL = { [TRIAL]: (text) => text.replace('TRIAL_SECONDS = 60', 'TRIAL_SECONDS = 5') }
/** A good keeper that begins only once the test lets it. */
const GATED = {
  'dist/core/enrolment/keeper.sh': (text) =>
    text.replace('exec ', () => `${gate('"$GANGWAY_HOME/../go"')}\nexec `),
}

const works = async (gateway) =>
  (await gateway.call('run_command', { command: 'echo hi' })).stdout === 'hi\n'
const installed = (keeper) =>
  JSON.stringify(Object.entries(keeper.files()).filter(([path]) => !/-(failed|next)/.test(path)))

/** Links a released computer to this build, or to one with `changes`. */
async function linked(t, version, via, changes) {
  const gateway = await releasedGateway(
    t,
    version,
    via,
    changes && { command: alteredBuild(t, changes) },
  )
  const keeper = keeperOf(gateway)
  const before = installed(keeper)
  await gateway.start()
  t.match(await gateway.keeper('ensure'), { status: 0 })
  return { gateway, keeper, isUnchanged: () => installed(keeper) === before }
}

t.jobs = 3

for (const [what, version, via, changes, detail] of [
  ['a keeper that hangs', '0.2.0', 'tunnel', HANGS, /did not link within a minute/],
  [
    'a keeper that crashes',
    '0.1.0',
    'tunnel',
    { [KEEPER_PROGRAM]: () => 'process.abort()' },
    /ended/,
  ],
  ['a keeper with a syntax error', '0.2.0', 'relay', { [KEEPER_PROGRAM]: () => '}{' }, /ended/],
  [
    'a broken start script',
    '0.1.0',
    'relay',
    { 'dist/core/enrolment/keeper.sh': () => 'fi' },
    /ended/,
  ],
  [
    'a link with a syntax error',
    '0.1.0',
    'relay',
    { ...SHORT_TRIAL, [LINK_PROGRAMS.relay]: (text) => `${text}}{` },
    /did not link/,
  ],
  [
    'a link that hangs',
    '0.2.0',
    'tunnel',
    { ...SHORT_TRIAL, [LINK_PROGRAMS.tunnel]: () => '#!/bin/sh\nsleep 600' },
    /did not link/,
  ],
]) {
  t.test(`${what} gives way to that of ${version}, and is not tried again`, async (t) => {
    const { gateway, keeper, isUnchanged } = await linked(t, version, via, changes)
    const [old] = gateway.keeperProcesses()
    if (changes === HANGS) {
      await keeper.untilOnTrial()
      const refusal = await gateway.fail('run_command', { command: 'touch ran' })
      t.match(refusal, /^COMPUTER_OFFLINE.*being replaced, so this request was not sent/)
    }
    await keeper.untilOutcome('FAILED')
    t.ok(await works(gateway))
    t.ok(isUnchanged())
    t.notOk(fs.existsSync(join(gateway.home, 'ran')))
    t.same(
      keeper.keepers().map(({ pid }) => pid),
      [old.pid],
    )
    t.notOk(keeper.processes().some(({ command }) => command.includes('sleep 600')))

    await keeper.killAll()
    await gateway.restart()
    await gateway.keeper('ensure')
    t.match(await until(keeper.check), {
      ok: false,
      detail,
      fix: /keeper\.log.*`rm .*keeper-failed/,
    })
    t.equal(keeper.attempts().length, 1)
  })
}

for (const version of ['0.1.0', '0.2.0']) {
  t.test(
    `after a power cut in the trial, ${version} is back, and the owner can retry`,
    async (t) => {
      const { gateway, keeper, isUnchanged } = await linked(t, version, 'tunnel', GATED)
      await keeper.untilOnTrial()
      await keeper.killAll()
      // As launchd and systemd start it.
      spawnClean(['/bin/sh', gateway.keeperPath, 'run'], {
        stdio: 'ignore',
        detached: true,
      }).unref()
      await keeper.untilOutcome('FAILED')
      t.ok(isUnchanged())
      const { detail, fix } = await keeper.check()
      t.match(detail, 'stopped before it had linked')
      await gateway.call('run_command', { command: `touch go; ${/`(.*)`/.exec(fix)[1]}` })
      await keeper.untilOutcome('ok')
      t.ok(await works(gateway))
    },
  )

  t.test(`a call and \`ensure\` of ${version} wait for a slow trial`, async (t) => {
    const { gateway, keeper } = await linked(t, version, 'relay', GATED)
    await keeper.untilOnTrial()
    const ensuring = gateway.keeper('ensure')
    const call = gateway.call('run_command', { command: 'echo once >> count; cat count' })
    // Longer than the 5 s after which `ensure` would restart the keeper.
    await gateway.onComputer('sleep 7; touch go')
    t.match(await ensuring, { status: 0, stdout: /Linked/ })
    t.has(await call, { state: 'done', stdout: 'once\n' })
    await keeper.untilOutcome('ok')
    await t.resolves(until(() => keeper.keepers().length === 1))
  })
}

t.test('a trial that the gateway was away for does not count', async (t) => {
  const { gateway, keeper } = await linked(t, '0.2.0', 'relay', {
    ...GATED,
    // It ends when the test says so, and not after a minute.
    [TRIAL]: (text) =>
      text.replace(
        /within\(TRIAL_SECONDS, .*hasEnded\(\)\)/,
        'within(60, () => require("fs").existsSync(`${home}/../over`)).then(() => false)',
      ),
  })
  await keeper.untilOnTrial()
  await gateway.stop()
  await gateway.onComputer('touch go over')
  await until(() => keeper.log().includes('so the old one goes on'))
  gateway.command = alteredBuild(t, GATED)
  await gateway.start()
  await keeper.untilOutcome('ok')
  t.ok(await works(gateway))
})

for (const [version, command] of [
  ['0.1.0', 'stop'],
  ['0.2.0', 'stop'],
  ['0.2.0', 'uninstall'],
]) {
  t.test(`\`${command}\` of ${version} wins over a trial`, async (t) => {
    const { gateway, keeper } = await linked(t, version, 'tunnel', HANGS)
    await until(() => keeper.keepers().some(({ command }) => command.includes('trial')))
    t.has(await gateway.keeper(command), { status: 0 })
    await until(() => keeper.processes().length === 0, 'all of it to end', 20_000)
    t.equal(fs.existsSync(keeper.at()), command === 'stop')
  })
}

t.test('enrolling again in a trial leaves a whole and current folder', async (t) => {
  const { gateway, keeper } = await linked(t, '0.2.0', 'relay', {
    [KEEPER_PROGRAM]: (text) => `while (process.argv[2] === 'trial');\n${text}`,
  })
  const names = Object.keys(keeper.files()).filter((path) => !/-(failed|next|before)/.test(path))
  await keeper.untilOnTrial()
  await gateway.enrol()
  t.same(Object.keys(keeper.files()).sort(), [...names, 'link/keeper-version'].sort())
  t.notOk(fs.existsSync(keeper.at('upgrade')))
  await until(async () => !(await keeper.check()))
  t.equal(keeper.keepers().length, 1)
  t.ok(await works(gateway))
})

for (const [version, via] of [
  ['0.1.0', 'tunnel'],
  ['0.2.0', 'relay'],
]) {
  t.test(
    `it waits for a pause and a command, and ends nothing that ${version} started`,
    async (t) => {
      const gateway = await releasedGateway(t, version, via)
      const [keeper, jobs, tmux] = [keeperOf(gateway), jobsOn(gateway), privateTmux(t)]
      await gateway.start()
      await gateway.cliJson('pause')
      await gateway.keeper('ensure')
      t.match(await until(keeper.check), { ok: true, detail: /when the pause is over/ })
      t.notOk(fs.existsSync(keeper.at('upgrade')))

      // An ask holds the replacement off until the command below has begun.
      const ask = keeper.at('run/asks', `${process.pid}-${Math.floor(Date.now() / 1000)}.done`)
      fs.writeFileSync(ask, '')
      await gateway.cliJson('resume')
      const job = await jobs.start(`${gate('job')}; echo job`)
      const server = `tmux -S ${tmux.socket} new-session -d -P -F '#{pid}' 'sleep 600'`
      const pid = Number((await gateway.call('run_command', { command: server })).stdout)
      const call = gateway.call('run_command', {
        command: `touch began; ${gate('call')}; echo call`,
      })
      await until(
        () => fs.existsSync(jobs.at('began')) && fs.existsSync(keeper.at('upgrade/trial.cjs')),
      )
      fs.rmSync(ask)
      await gateway.onComputer('sleep 3')
      t.match(await keeper.check(), { detail: /when the computer is idle/ })
      t.same(keeper.attempts(), [])

      jobs.open('call')
      t.has(await call, { state: 'done', stdout: 'call\n' })
      await keeper.untilOutcome('ok')
      t.ok(isAlive(pid), 'the tmux server lives')
      jobs.open('job')
      t.has(await jobs.finish(job), { state: 'done', result: { stdout: 'job\n' } })
    },
  )
}

t.test('it waits for a command that has gone on as a job', async (t) => {
  const gateway = await releasedGateway(t, '0.2.0', 'relay')
  await gateway.configure({ plugins: { [impatient]: null } })
  const [keeper, jobs] = [keeperOf(gateway), jobsOn(gateway)]
  await gateway.start()
  await gateway.cliJson('pause')
  await gateway.keeper('ensure')
  // An ask holds the replacement off until the command's call has returned.
  const ask = keeper.at('run/asks', `${process.pid}-${Math.floor(Date.now() / 1000)}.done`)
  fs.writeFileSync(ask, '')
  await gateway.cliJson('resume')
  const { job } = await gateway.call('run_command', { command: `${gate('go')}; echo whole` })
  await until(() => fs.existsSync(keeper.at('upgrade/trial.cjs')))
  fs.rmSync(ask)
  await gateway.onComputer('sleep 3')
  t.same(keeper.attempts(), [])

  jobs.open('go')
  await keeper.untilOutcome('ok')
  t.has(await jobs.finish(job), { state: 'done', result: { stdout: 'whole\n' } })
})

t.test('a full disk puts it off, and loses nothing', async (t) => {
  const undo = []
  const home = join(scratchFolder(t), 'home')
  const disk = smallDisk({ teardown: (step) => undo.push(step) }, home, 8)
  t.teardown(() => undo[0]())
  const gateway = await startGateway(t, { via: 'relay', home })
  const keeper = keeperOf(gateway)
  const before = installed(keeper)
  disk.fill()
  gateway.command = alteredBuild(t, { [KEEPER_PROGRAM]: (text) => `${text}// newer\n` })
  await gateway.restart()
  const check = await until(async () => (await keeper.check())?.ok === false && keeper.check())
  t.match(check, { optional: true, detail: /could not be replaced.*(full|space)/ })
  t.equal(installed(keeper), before)
  t.ok(await works(gateway))
  disk.empty()
  await keeper.untilOutcome('ok')
})

t.test(
  'each change is installed, also over a replaced keeper, but never an older one',
  async (t) => {
    const gateway = await startGateway(t, { via: 'tunnel' })
    const keeper = keeperOf(gateway)
    const own = gateway.command
    for (const [count, version] of [
      [1, '98.0.0'],
      [2, '99.0.0'],
    ]) {
      gateway.command = alteredBuild(t, {
        'package.json': (text) => JSON.stringify({ ...JSON.parse(text), version }),
        [LINK_PROGRAMS.tunnel]: (text) => `${text}# of ${version}\n`,
      })
      await gateway.restart()
      await until(() => keeper.attempts().length === count)
      await keeper.untilOutcome('ok')
      t.match(keeper.files()['link/link'], `# of ${version}`)
    }
    const newest = installed(keeper)
    gateway.command = own
    await gateway.restart()
    t.match(await until(keeper.check), { ok: true, detail: /99\.0\.0, which is newer/ })
    t.equal(installed(keeper), newest)
    t.equal(keeper.keepers().length, 1)
  },
)

t.test(
  'on macOS, the several keepers of 0.2.0 become one, and its launch agent is mended',
  async (t) => {
    const bin = scratchFolder(t)
    await run(['sh', '-c', `ln -s /usr/bin/* ${bin}/ && rm -f ${bin}/flock`])
    pretendMac(bin)
    const gateway = await releasedGateway(t, '0.2.0', 'relay')
    const keeper = keeperOf(gateway)
    t.teardown(keeper.killAll)
    fs.writeFileSync(keeper.at('link/node-folder'), bin)
    const env = { HOME: gateway.home, PATH: bin }
    const [, plist] = /from (.*)\.$/m.exec(
      (await run([gateway.keeperPath, 'autostart'], { env })).stdout,
    )
    for (const count of [1, 2]) {
      spawnClean(['sh', gateway.keeperPath, 'run'], {
        env,
        stdio: 'ignore',
        detached: true,
      }).unref()
      await until(
        () =>
          fs.existsSync(keeper.at('run/keeper.log')) &&
          keeper.log().split('dialling').length > count,
      )
    }
    await gateway.start()
    await keeper.untilOutcome('ok')
    t.ok(await works(gateway))
    t.equal(keeper.keepers().length, 1)
    await t.resolves(until(() => fs.readFileSync(plist, 'utf8').includes('Interactive')))
    await gateway.keeper('stop')
    t.same(keeper.keepers(), [])
  },
)

t.test('a stranger’s link program is replaced too, and finds its files beside it', async (t) => {
  const plugin = join(import.meta.dirname, '../../fixtures/dial-in-plugin.js')
  const gateway = new TestGateway(t)
  const configure = (edition) =>
    gateway.configure({
      plugins: {
        [plugin]: { socket: join(gateway.folder, 'socket'), edition },
        'tools-shell': null,
      },
      computer: { transport: 'socket', identity: { file: gateway.idFile } },
    })
  const keeper = keeperOf(gateway)
  await configure('first')
  await gateway.start()
  await gateway.enrol()
  await configure('second')
  await gateway.restart()
  await keeper.untilOutcome('ok')
  t.match(keeper.files()['link/link'], 'second')
  t.ok(await works(gateway))
})
