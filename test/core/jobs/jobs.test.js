import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { isAlive, scratchFolder, until } from '#fixtures/processes.js'
import { gate, jobsOn, stubborn } from '#fixtures/jobs.js'

const painter = join(import.meta.dirname, '../../fixtures/painter-plugin.js')
const [home, otherHome] = [scratchFolder(t), scratchFolder(t)]
const computers = {
  bots: { transport: 'local', env: { HOME: home } },
  other: { transport: 'local', env: { HOME: otherHome } },
}
const gateway = await startGateway(t, {
  home,
  plugins: { 'tools-shell': null, [painter]: null },
  env: { HOOK_KEY: 'hunter2-hunter2' },
  config: { computers, allowedHosts: ['${HOOK_KEY}'] },
})
const { at, linesOf, folderOf, get, start, finish, untilProgress, open, runnerOf, treeIn, listed } =
  jobsOn(gateway)
const clientWith = (terms) => gateway.connect({ token: gateway.mint(terms).token })

t.test('a background command is listed, followed and collected', async (t) => {
  const command = `echo one; printf 'Code: ' >&2; ${gate('go')}; echo two; exit 3`
  const started = await gateway.call('run_command', { command, background: true })
  const { job } = started
  t.has(started, { state: 'running', exitCode: null })
  t.match(await listed(), [{ job, tool: 'run_command', label: /^echo one/ }])

  const first = await untilProgress(job, /one.*Code/s)
  t.has(first, { state: 'running', progress: 'one\nCode: ', result: undefined })
  t.has(await get(job, { after: first.after, waitMs: 100 }), {
    state: 'running',
    progress: '',
    after: first.after,
  })
  open('go')
  const last = await finish(job, { after: first.after })
  t.has(last, { state: 'done', progress: 'two\n' })
  t.has(last.result, { job, state: 'done', exitCode: 3, stdout: 'one\ntwo\n', stderr: 'Code: ' })
  t.same(await listed(), [])
  t.has(await gateway.call('cancel_job', { job }), { job, state: 'done' })
})

t.test('status drops a job that ended unwatched', async (t) => {
  const job = await start('true')
  await until(() => !isAlive(runnerOf(job)))
  t.same(await listed(), [])
})

t.test('a long timeoutMs makes a job, whose result comes at once if it can', async (t) => {
  const input = {
    cwd: '/tmp',
    env: { WORD: 'é', NODE_OPTIONS: '--no-such' },
    stdin: 'in',
    timeoutMs: 50_001,
  }
  const result = await gateway.call('run_command', {
    command: 'cat /dev/stdin; echo " $WORD $PWD"',
    ...input,
  })
  t.match(result, { job: /^job_/, state: 'done', exitCode: 0, stdout: 'in é /tmp\n' })
  t.same({ ...(await get(result.job)).result, computer: 'bots' }, result)
  t.has(await get(result.job), { progress: '', result: { stdout: 'in é /tmp\n' } })
  t.notOk((await gateway.call('run_command', { command: 'true', timeoutMs: 50_000 })).job)
})

t.test('a call that is cancelled leaves its job, and the re-sent call joins it', async (t) => {
  const input = {
    command: `echo ran >> resent; echo working; ${gate('resume')}`,
    timeoutMs: 100_000,
  }
  const cancel = new AbortController()
  const onprogress = ({ message }) => /^working \(\d+ s\)$/.test(message) && cancel.abort()
  await t.rejects(gateway.call('run_command', input, { signal: cancel.signal, onprogress }))
  await until(() => gateway.audit().at(-1).outcome === 'ok')
  const again = await gateway.call('run_command', input)
  t.match(again, { state: 'running', progress: 'working\n', replayed: String })
  open('resume')
  t.has(await finish(again.job), { state: 'done' })
  t.same(linesOf('resent'), ['ran'])
})

t.test('cancel_job ends a whole tree that ignores TERM, and keeps its output', async (t) => {
  const job = await start(stubborn('cancelled'))
  const tree = await treeIn('cancelled')
  const waiting = finish(job)
  t.has(await gateway.call('cancel_job', { job }), { job, state: 'cancelled' })
  t.same(tree.filter(isAlive), [])
  t.has(await waiting, { state: 'cancelled', result: { exitCode: null, stdout: 'so far\n' } })
})

t.test('cancel_job works even if the runner is frozen', async (t) => {
  const job = await start(stubborn('frozen'))
  const tree = await treeIn('frozen')
  process.kill(runnerOf(job), 'SIGSTOP')
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
  t.same(tree.filter(isAlive), [])
  // A runner writes the ending before it exits.
  await until(() => !isAlive(runnerOf(job)))
})

for (const signal of ['SIGKILL', 'SIGTERM']) {
  t.test(`a job whose runner gets ${signal} is lost, and nothing of it runs on`, async (t) => {
    const job = await start(stubborn(signal))
    const tree = await treeIn(signal)
    await untilProgress(job, /so far/)
    const waiting = finish(job)
    process.kill(runnerOf(job), signal)
    t.has(await waiting, { state: 'lost', result: { exitCode: null, stdout: 'so far\n' } })
    t.same(tree.filter(isAlive), [])
  })
}

t.test('a process that has a lost job’s id is neither taken for it nor ended', async (t) => {
  const [job, bystander] = [await start('true'), await start(gate('enough'))]
  await finish(job)
  const [pid, startedAt, boot] = fs.readlinkSync(join(folderOf(bystander), 'runner')).split(':')
  for (const name of [`${pid}:${startedAt - 1}:${boot}`, `${pid}:${startedAt}:lastboot`]) {
    for (const fact of ['ending', 'runner', 'command']) fs.unlinkSync(join(folderOf(job), fact))
    for (const fact of ['runner', 'command']) fs.symlinkSync(name, join(folderOf(job), fact))
    t.has(await gateway.call('cancel_job', { job }), { state: 'lost' })
  }
  open('enough')
  t.has(await finish(bystander), { state: 'done' })
})

t.test('a job whose runner is stopped still keeps its time limit', async (t) => {
  const job = await start(stubborn('stopped'), { timeoutMs: 3000 })
  const processes = [runnerOf(job), ...(await treeIn('stopped'))]
  process.kill(processes[0], 'SIGSTOP')
  await until(() => !processes.some(isAlive), 'the job to end with nobody asking')
  t.has(await get(job), { state: 'timed_out' })
})

t.test(
  'a job runs on when Gangway’s folder is deleted, and counts the output it lost',
  async (t) => {
    const job = await start(`echo early; ${gate('wiped')}; exit 4`)
    await untilProgress(job, /early/)
    await fs.promises.rm(at('.gangway'), { recursive: true, maxRetries: 5 })
    t.ok((await listed()).some((each) => each.job === job))
    t.has(await get(job), { state: 'running' })
    open('wiped')
    t.has(await finish(job), { state: 'done', result: { exitCode: 4, omittedBytes: 6 } })
  },
)

t.test('a job is lost if its folder is deleted after its runner has gone', async (t) => {
  const job = await start('true')
  const runner = runnerOf(job)
  await until(() => !isAlive(runner))
  await fs.promises.rm(folderOf(job), { recursive: true, maxRetries: 5 })
  t.has(await get(job), { state: 'lost' })
})

t.test('a fault in reading a job’s output neither hides the job nor calls it failed', async (t) => {
  // A folder in the place of the screen's file makes every read of the output fail.
  const spoil = 'mkdir .gangway/jobs/v1/$GANGWAY_TREE/screen'
  const command = `${spoil}; echo spoilt; ${gate('unreadable')}`
  const { job, state } = await gateway.call('run_command', { command, timeoutMs: 100_000 })
  t.equal(state, 'running')
  open('unreadable')
  await until(() => !isAlive(runnerOf(job)))
  t.match(await gateway.fail('cancel_job', { job }), /^OUTCOME_UNKNOWN: job_\w+ has ended, but/)
  fs.rmdirSync(join(folderOf(job), 'screen'))
  t.has(await get(job), { state: 'done', result: { exitCode: 0, stdout: 'spoilt\n' } })
})

t.test('100 MB of output is bounded on disk, and every cut is counted', async (t) => {
  const job = await start('echo start; head -c 100000000 /dev/zero | tr "\\0" a; echo end')
  const { structuredContent: got, content } = await gateway.raw('get_job', {
    job,
    waitMs: 50_000,
    brief: false,
  })
  t.ok(content[0].text.length < 40_000 && !got.cut)
  t.match(got.progress, /^\[… 9999\d{4} earlier bytes.*\]\na+end\n$/)
  const [head, tail] = got.result.stdout.split(/\n\[… \d+ bytes omitted …\]\n/)
  t.match([head, tail], [/^start\na+$/, /^a+end\n$/])
  t.equal(head.length + tail.length + got.result.omittedBytes, 100_000_010)

  const sizes = fs
    .readdirSync(folderOf(job))
    .map((name) => fs.lstatSync(join(folderOf(job), name)).size)
  t.ok(sizes.reduce((sum, size) => sum + size) < 7_000_000)
  t.match(await get(job, { after: '0' }), { progress: /^start\na+$/, more: true })
  t.match(await get(job, { after: '50000000' }), { progress: /^\[… \d+ bytes were not kept/ })
})

t.test('a kind makes its own progress and result, the same through get_job', async (t) => {
  const script = `echo '{"step":"sky"}'; printf '{"step"'; echo noise >&2; ${gate('dry')}; echo ':"sea"}'`
  const heard = []
  const onprogress = ({ message }) => (heard.push(message), open('dry'))
  const direct = await gateway.raw('paint', { script }, { onprogress })
  const { job } = direct.structuredContent
  const result = { job, state: 'done', title: 'Dawn' }
  t.same(direct.structuredContent, { ...result, computer: 'bots' })
  t.match(heard.join('\n'), /^Dawn: sky \(\d+ s\)/m)

  const later = await gateway.raw('get_job', { job, brief: false })
  t.has(later.structuredContent, {
    result,
    progress: 'Dawn: sky\nDawn: sea',
  })
  t.same(later.content[1], { type: 'image', mimeType: 'image/png', data: btoa('Dawn') })
  t.same(direct.content[1], later.content[1])
})

t.test('a job that its kind rejects has failed, and says why', async (t) => {
  const error = 'NO_PAINT: It ran out. Buy more.'
  t.equal(await gateway.fail('paint', { script: 'exit 1' }), error)
  const { job } = await gateway.call('paint', { script: 'exit 1', waitMs: 0 })
  t.has(await finish(job), { state: 'failed', error, result: undefined })
  t.has(await gateway.call('cancel_job', { job }), { state: 'failed' })
})

t.test('a token that could not have started a job cannot see, read or cancel it', async (t) => {
  const job = await start(gate('allowed'))
  for (const terms of [
    { scope: 'read' },
    { scope: 'message' },
    { plugins: [painter] },
    { computers: ['other'] },
  ]) {
    const client = await clientWith(terms)
    for (const tool of ['get_job', 'cancel_job'])
      t.match(await client.fail(tool, { job }), /^FORBIDDEN: /, `${tool} ${JSON.stringify(terms)}`)
    t.same(await listed(client).catch(() => []), [])
  }
  const reader = await clientWith({ scope: 'read' })
  t.match(await reader.fail('read_file', { path: join(folderOf(job), 'stdout.0') }), /^FORBIDDEN/)
  t.match(await reader.fail('list_dir', { path: folderOf(job) }), /^FORBIDDEN/)
  t.notMatch(JSON.stringify(await reader.call('list_dir', { path: '.gangway', depth: 5 })), job)

  open('allowed')
  const colleague = await clientWith({ plugins: ['tools-shell'], computers: ['bots'] })
  t.has(await colleague.call('get_job', { job, waitMs: 50_000 }), { state: 'done' })
})

t.test('a token limited to plugins has the job tools only if one returns a job', async (t) => {
  const namesWith = async (plugin) =>
    (await clientWith({ plugins: [plugin] })).tools.map(({ name }) => name).sort()
  t.same(await namesWith(painter), ['cancel_job', 'get_job', 'paint'])
  t.same(await namesWith('transport-local'), [])
})

t.test('get_job finds a job’s computer by itself', async (t) => {
  const job = await start('echo $HOME', { computer: 'other' })
  t.has(await finish(job), { result: { stdout: `${otherHome}\n` } })
  t.equal(gateway.audit().at(-1).computer, 'other')
  t.match(await gateway.fail('get_job', { job, computer: 'bots' }), /^NOT_FOUND: .*is on "other"/)
})

t.test('a job’s input is not stored, and its label has no secret or token', async (t) => {
  const job = await start(`: hunter2-hunter2 ${gateway.token}; ${gate('hush')}`, {
    env: { A: 'private-1' },
    stdin: 'private-2',
  })
  t.match(await listed(), [{ label: /^: \[secret\] gw_\w{8}_\[secret\]; until/ }])
  const runner = ['cmdline', 'environ'].map((name) =>
    fs.readFileSync(`/proc/${runnerOf(job)}/${name}`),
  )
  const rows = gateway.withStore(({ db }) => db.prepare('SELECT * FROM jobs').all())
  t.notMatch(runner.join() + JSON.stringify(rows), /private-|hunter2/)
  t.equal(fs.statSync(folderOf(job)).mode & 0o777, 0o700)
  open('hush')
  await finish(job)
})

t.test('bad input names its cause, and leaves no job behind', async (t) => {
  const before = fs.readdirSync(at('.gangway/jobs/v1'))
  const fail = (more) => gateway.fail('run_command', { command: 'true', background: true, ...more })
  t.match(await fail({ cwd: 'nowhere' }), /^NOT_FOUND: The folder/)
  t.match(await fail({ env: { 'A=B': 'c' } }), /^INVALID_ARGUMENTS: The variable "A=B"/)
  t.match(await fail({ env: { PATH: '/nowhere' } }), /^PROGRAM_MISSING: The program bash/)
  t.match(await fail({ timeoutMs: 2 ** 31 }), /^INVALID_ARGUMENTS: timeoutMs/)
  t.same(fs.readdirSync(at('.gangway/jobs/v1')), before)
  t.same(await listed(), [])

  for (const tool of ['get_job', 'cancel_job'])
    t.match(await gateway.fail(tool, { job: '../..' }), /^NOT_FOUND: There is no job/)
  const job = await start('sleep 100')
  for (const after of ['soon', '999'])
    t.match(await gateway.fail('get_job', { job, after }), /^INVALID_ARGUMENTS: after/)
  await gateway.call('cancel_job', { job })
})

t.test('jobs are removed after a week, and beyond the last 200', async (t) => {
  const [old, crowded] = [await start('true'), await start('true')]
  await Promise.all([finish(old), finish(crowded)])
  const change = (sql, ...values) => gateway.withStore(({ db }) => db.prepare(sql).run(...values))
  change(`UPDATE jobs SET endSeenAt = '2020-01-01T00:00:00.000Z' WHERE id = ?`, old)
  await finish(await start('true'))
  t.same([old, crowded].map(folderOf).map(fs.existsSync), [false, true])
  t.match(await gateway.fail('get_job', { job: old }), /^NOT_FOUND: .*kept, for 7 days/)

  change(
    `WITH RECURSIVE count(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM count WHERE n < 200)
     INSERT INTO jobs (id, tool, computer, label, data, startedAt, confirmed, endSeenAt)
     SELECT 'job_' || n, 'run_command', 'bots', '', '{}', :now, 1, :now FROM count`,
    { now: new Date().toISOString() },
  )
  await finish(await start('true'))
  t.notOk(fs.existsSync(folderOf(crowded)))
})

t.test('a token’s 51st running job is refused, and the owner still has room', async (t) => {
  // Fifty real runners would take gigabytes, so 49 of the records share one.
  const job = await start('sleep 100')
  gateway.withStore(({ db }) => {
    const copy = db.prepare(
      `INSERT INTO jobs (id, tool, computer, label, data, startedAt, callerId)
       SELECT ?, tool, computer, '', '{}', '', callerId FROM jobs WHERE id = ?`,
    )
    for (let index = 0; index < 49; index++) {
      fs.symlinkSync(folderOf(job), folderOf(`job_copy${index}`))
      copy.run(`job_copy${index}`, job)
    }
  })
  t.match(await gateway.fail('run_command', { command: 'true', background: true }), /^RATE_LIMITED/)
  const input = JSON.stringify({ command: 'true', timeoutMs: 60_000 })
  t.match(await gateway.cliJson('call', 'run_command', input), { state: 'done', job: /^job_/ })
  await gateway.call('cancel_job', { job })
  t.has(await finish(await start('true')), { state: 'done' })
})
