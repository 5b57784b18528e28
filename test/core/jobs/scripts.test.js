import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { jobsOn, stubborn } from '#fixtures/jobs.js'
import { descendants, isAlive, until } from '#fixtures/processes.js'

const plugin = join(import.meta.dirname, '../../fixtures/script-plugin.js')
const gateway = await startGateway(t, { plugins: { [plugin]: null } })
const { at, treeIn, finish } = jobsOn(gateway)

let count = 0
function runScript(source, more) {
  const file = at(`script-${++count}.cjs`)
  writeFileSync(file, source)
  return gateway.call('run_script', { file, ...more })
}

t.test('a script gets its input, folder and environment', async (t) => {
  mkdirSync(at('work'))
  const source = `exports.run = async (stdin, print) => {
    print(stdin)
    print(require('child_process').execSync('printf "%s %s" "$PWD" "$COLOUR"'))
  }`
  t.has(await runScript(source, { stdin: 'é', cwd: 'work', env: { COLOUR: 'red' } }), {
    state: 'done',
    exitCode: 0,
    stdout: `é\n${at('work')} red\n`,
  })
})

t.test('a script that throws exits with 1, and one that cannot load never starts', async (t) => {
  t.has(await runScript('exports.run = () => { throw new Error("no luck") }'), {
    state: 'done',
    exitCode: 1,
    stderr: 'no luck\n',
  })
  await t.rejects(runScript('exports.run = ('), /^FAILED: .*Unexpected end/)
})

t.test('a cancel or the time limit ends all that a script started', async (t) => {
  const source = `exports.run = (stdin) => new Promise(() => {
    require('child_process').spawn('bash', ['-c', stdin], { detached: true })
  })`
  const { job } = await runScript(source, { stdin: stubborn('tree'), waitMs: 0 })
  const tree = await treeIn('tree')
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
  await until(() => !tree.some(isAlive))

  const late = await runScript(source, { stdin: 'sleep 60', timeoutMs: 100, waitMs: 0 })
  t.has(await finish(late.job), { state: 'timed_out' })
})

t.test('a script that throws in a callback exits with 1, and leaves nothing running', async (t) => {
  const source = `exports.run = (stdin) => new Promise(() => {
    require('child_process').spawn('bash', ['-c', stdin], { detached: true })
    setInterval(() => {
      if (require('fs').existsSync('crash')) throw new Error('no luck')
    }, 20).unref()
  })`
  const { job } = await runScript(source, { stdin: stubborn('orphans'), waitMs: 0 })
  const tree = await treeIn('orphans')
  writeFileSync(at('crash'), '')
  t.has(await finish(job), { state: 'done', result: { exitCode: 1, stderr: 'no luck\n' } })
  t.notOk(tree.some(isAlive))
})

t.test(
  'a spare runner takes the next job, is not missed if it dies, and goes with the helper',
  async (t) => {
    const spare = () =>
      until(
        () =>
          descendants(gateway.process.pid).find(({ command }) => /runner\.program/.test(command))
            ?.pid,
      )
    const ownPid = async () =>
      Number((await runScript('exports.run = async (_, print) => print(process.pid)')).stdout)
    const waiting = await spare()
    t.equal(await ownPid(), waiting)

    const killed = await spare()
    process.kill(killed, 'SIGTERM')
    await until(() => !existsSync(`/proc/${killed}`))
    t.ok((await ownPid()) > 0)

    const last = await spare()
    await gateway.stop()
    await until(() => !isAlive(last))
  },
)

t.test('a spare runner that dies just as it gets its orders is replaced', async (t) => {
  const other = await startGateway(t, { plugins: { [plugin]: null } })
  const file = join(other.home, 'script.cjs')
  writeFileSync(file, 'exports.run = async (_, print) => print("ran")')
  // The second runner to start is the spare, and it waits for its orders only to exit.
  const starts = join(other.home, 'starts')
  const dying = `require('fs').appendFileSync('${starts}', '.')
    if (require('fs').statSync('${starts}').size === 2) {
      require('fs').readFileSync(0)
      process.exit(1)
    }`
  const programs = '.gangway/programs'
  const name = readdirSync(at(programs)).find((each) => each.endsWith('-runner.program.cjs'))
  mkdirSync(join(other.home, programs), { recursive: true })
  writeFileSync(join(other.home, programs, name), `${dying}\n${readFileSync(at(programs, name))}`)

  for (const runner of ['a new runner', 'the spare’s replacement'])
    t.has(await other.call('run_script', { file }), { state: 'done', stdout: 'ran\n' }, runner)
})
