// A command with no timeoutMs that outlasts its call.
import { existsSync, readdirSync } from 'node:fs'
import Sqlite from 'better-sqlite3'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { gate, impatient, jobsOn, stubborn, toldOf } from '#fixtures/jobs.js'
import { asOwner } from '#fixtures/owner.js'
import { isAlive, until } from '#fixtures/processes.js'

const gateway = await startGateway(t, { plugins: { [impatient]: null } })
const { at, linesOf, folderOf, get, finish, open, treeIn, listed, runnerOf, untilProgress } =
  jobsOn(gateway)
const run = (command, more) => gateway.call('run_command', { command, ...more })
const told = (job) => until(() => toldOf(gateway, job).events.length > 0 && toldOf(gateway, job))
const helper = async () => Number((await run('echo $PPID', { timeoutMs: 50_000 })).stdout)

t.test('a short command leaves no job, record or folder', async (t) => {
  const result = await run('echo hi', { timeoutMs: 50_000 })
  t.has(result, { state: 'done', exitCode: 0, stdout: 'hi\n', job: undefined, note: undefined })
  t.notOk(existsSync(at('.gangway/jobs')))
})

t.test('it goes on as a job, and everything says that it is running', async (t) => {
  const { job, ...reply } = await run(
    `echo one; sleep 1.5; ${gate('go')}; echo two; echo oops >&2; exit 3`,
  )
  t.match(reply, { state: 'running', exitCode: null, note: /not finished/ })
  t.same(JSON.parse(gateway.audit().at(-1).details), { job, exitCode: null, state: 'running' })
  t.match(await listed(), [{ job, label: /^echo one/ }])
  t.has(await untilProgress(job, /one/), { state: 'running', result: undefined })
  t.same(toldOf(gateway, job).events, [])

  open('go')
  const ended = await finish(job)
  t.has(ended, { state: 'done', result: { exitCode: 3, stdout: 'one\ntwo\n', stderr: 'oops\n' } })
  t.ok(ended.elapsedMs >= 1500, 'its time counts from its start')
  t.has(await told(job), { events: [{ state: 'done', exitCode: 3 }], needs: [{ job }] })
  t.same(await listed(), [])
})

t.test('an explicit timeoutMs still ends it, however long the call waits', async (t) => {
  t.has(await run('sleep 100', { timeoutMs: 1500 }), { state: 'timed_out', job: undefined })
})

t.test('one in a terminal goes on too', async (t) => {
  const { job, state } = await run(`${gate('tty')}; echo end`, { tty: true })
  t.equal(state, 'running')
  open('tty')
  t.has(await finish(job), { state: 'done', result: { stdout: 'end\n' } })
})

t.test('commands that end just as they would go on give one result each', async (t) => {
  const outcome = async (_, index) => {
    const reply = await run(`sleep ${0.8 + index / 100}; echo ${index}`)
    return reply.state === 'running' ? (await finish(reply.job)).result : reply
  }
  const results = await Promise.all(Array.from({ length: 25 }, outcome))
  t.has(
    results,
    results.map((_, index) => ({ state: 'done', exitCode: 0, stdout: `${index}\n` })),
  )
})

t.test('one that has not even begun when the wait ends still goes on', async (t) => {
  const pid = await helper()
  process.kill(pid, 'SIGSTOP')
  const call = run(gate('late'))
  // The helper then finds the command and the request to go on together.
  await gateway.onComputer(`sleep 1.5; kill -CONT ${pid}`)
  const { job, state } = await call
  t.equal(state, 'running')
  open('late')
  t.has(await finish(job), { state: 'done' })
})

t.test('cancel_job ends its tree, and not the helper', async (t) => {
  const { job } = await run(stubborn('cancelled'))
  const tree = await treeIn('cancelled')
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
  t.same(tree.filter(isAlive), [])
  t.has(await get(job), { result: { exitCode: null, stdout: 'so far\n' } })
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
  t.equal(await helper(), runnerOf(job))
  t.same((await told(job)).needs, [])
})

t.test('pause --cancel ends it; revoking lists it, or ends it', async (t) => {
  const { job } = await run('sleep 100')
  t.has(await asOwner(gateway, 'pause', { cancel: true }), { jobs: { cancelled: [job] } })
  await asOwner(gateway, 'resume')

  const { id, token } = gateway.mint({ name: 'leaver' })
  const left = await (await gateway.connect({ token })).call('run_command', { command: 'sleep 99' })
  t.has(await asOwner(gateway, 'revoke_token', { token: id }), { running: [{ job: left.job }] })
  t.has(await get(left.job), { state: 'running' })
  t.has(await asOwner(gateway, 'revoke_token', { token: id, cancelWork: true }), {
    jobs: { cancelled: [left.job] },
  })
})

t.test('a reload that would end it is refused', async (t) => {
  const { job } = await run(gate('reload'))
  t.match((await gateway.cli('reload')).stderr, `would cut short ${job}`)
  open('reload')
  t.has(await finish(job), { state: 'done' })
  t.equal((await gateway.cli('reload')).status, 0)
  t.has(await get(job), { state: 'done', result: { exitCode: 0 } })
})

t.test('it goes on while the database is locked', async (t) => {
  const other = new Sqlite(`${gateway.dataDir}/gangway.db`)
  t.teardown(() => other.close())
  const call = run(`echo > begun; ${gate('locked')}`)
  await until(() => linesOf('begun').length > 0)
  other.exec('BEGIN IMMEDIATE')
  const { job } = await call
  t.has(await listed(), [{ job }])
  open('locked')
  t.has(await finish(job), { state: 'done' })
  other.exec('COMMIT')
  t.has((await told(job)).events, [{ exitCode: 0 }])
  t.same(await listed(), [])
})

t.test('if the helper is killed it is lost, and nothing of it runs on', async (t) => {
  const { job } = await run(stubborn('orphans'))
  const tree = await treeIn('orphans')
  await untilProgress(job, /so far/)
  process.kill(runnerOf(job), 'SIGKILL')
  t.has(await told(job), { events: [{ state: 'lost' }], needs: [{ job }] })
  t.same(tree.filter(isAlive), [])
  t.has(await get(job), { state: 'lost', result: { exitCode: null, stdout: 'so far\n' } })
})

t.test('after a restart it is lost, and what was never recorded is removed', async (t) => {
  const [{ job }, stray] = await Promise.all([run(stubborn('restart')), run('seq 50000')])
  const tree = await treeIn('restart')
  await finish(stray.job)
  await gateway.stop()
  gateway.withStore(({ db }) => db.prepare('DELETE FROM jobs WHERE id = ?').run(stray.job))
  await until(() => !isAlive(runnerOf(job)))
  const kept = readdirSync(folderOf('')).filter((id) => id !== stray.job)
  await gateway.start()
  t.has((await told(job)).events, [{ state: 'lost' }])
  t.same(tree.filter(isAlive), [])
  await until(() => !existsSync(folderOf(stray.job)))
  t.same(readdirSync(folderOf('')), kept)
})
