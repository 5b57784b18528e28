// Kills something before each step of replacing a keeper. The computer must come back every time.
import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { keeperOf, releasedGateway, signalIfAlive } from '#fixtures/keepers.js'
import { writeScript } from '#fixtures/pretend-mac.js'
import { PATH, run, scratchFolder, until } from '#fixtures/processes.js'

const PRELOAD = join(import.meta.dirname, '../../fixtures/halt-at-step.cjs')
const readIfThere = (path) => fs.existsSync(path) && fs.readFileSync(path, 'utf8')
const keysOf = (keeper) => Object.entries(keeper.files()).filter(([path]) => /key$/.test(path))

/** Resolves to the step's name, or to undefined if the replacement has fewer steps. */
async function killBeforeStep(t, number, { version, via, victim }) {
  const gateway = await releasedGateway(t, version, via)
  const keeper = keeperOf(gateway)
  const keys = keysOf(keeper)
  const folder = scratchFolder(t)
  const halted = join(folder, 'halted')
  fs.writeFileSync(join(folder, 'halt-at'), String(number))
  // sshd passes on no variable but PATH, so the helper gets these from its `node`.
  const variables = { STEPS_FOLDER: folder, NODE_OPTIONS: `--require=${PRELOAD}` }
  const assignments = Object.entries(variables).map((pair) => pair.join('='))
  writeScript(folder, 'node', `${assignments.join(' ')} exec ${process.execPath} "$@"`)
  const env = {
    ...variables,
    HOME: gateway.home,
    GANGWAY_HOME: keeper.at(),
    PATH: `${folder}:${PATH}`,
  }
  fs.mkdirSync(keeper.at('run'), { recursive: true })

  await gateway.start()
  await run(['setsid', '-f', 'sh', '-c', 'exec sh "$0" run >/dev/null 2>&1', gateway.keeperPath], {
    env,
  })
  await until(() => readIfThere(halted) || keeper.attempts().at(-1)?.outcome === 'ok', 'the step')
  if (!fs.existsSync(halted)) return undefined
  const [, pid, name] = /(\d+) (.*)/.exec(readIfThere(halted))
  // Once the old keeper has gone, to kill the new one is to kill the only keeper, as on any other day.
  const isOnlyKeeper = /link-next|keeper-version|^rmSync upgrade/.test(name) && !/^write/.test(name)

  if (victim === 'process') signalIfAlive(Number(pid), 'SIGKILL')
  if (victim === 'computer') await keeper.killAll()
  if (victim === 'gateway') await gateway.stop('SIGKILL')
  fs.rmSync(halted)
  if (victim === 'gateway') await gateway.start()
  if (victim === 'computer' || (victim === 'process' && isOnlyKeeper))
    t.match(await gateway.keeper('ensure'), { status: 0 })

  const settle = async () => {
    const [{ online, checks }] = (await gateway.call('status')).computers
    const check = checks.find(({ name }) => name === 'keeper')
    if (!online) return undefined
    if (!check) return fs.existsSync(keeper.at('link/keeper-version')) && 'replaced'
    return /not tried again/.test(check.detail) && 'old'
  }
  const ending = await until(settle, `it to settle after ${name}`, 120_000)
  t.has(
    await gateway.call('run_command', { command: 'echo hi' }),
    { stdout: 'hi\n' },
    `${name}: ${ending}`,
  )
  if (victim === 'gateway') t.equal(ending, 'replaced')
  t.same(keysOf(keeper), keys)
  await until(() => keeper.keepers().length === 1, 'one keeper')
  await gateway.keeper('stop')
  await until(() => keeper.processes().length === 0, `\`stop\` to end everything after ${name}`)
  return name
}

t.jobs = 5
for (const [victim, version, via] of [
  ['process', '0.1.0', 'tunnel'],
  ['process', '0.2.0', 'relay'],
  ['computer', '0.1.0', 'relay'],
  ['computer', '0.2.0', 'tunnel'],
  ['gateway', '0.2.0', 'relay'],
]) {
  t.test(`the ${victim} is killed, with ${version} behind the ${via}`, async (t) => {
    const steps = []
    do {
      await t.test(`step ${steps.length + 1}`, async (t) => {
        const index = steps.push(undefined) - 1
        steps[index] = await killBeforeStep(t, steps.length, { version, via, victim })
      })
    } while (steps.at(-1))
    t.ok(steps.includes('renameSync upgrade/keeper-version'), 'up to the last step')
  })
}
