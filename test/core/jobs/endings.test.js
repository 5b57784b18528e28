// The gateway notices a background job's end by itself, and tells of it once.
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { gate, jobsOn } from '#fixtures/jobs.js'
import { isAlive, until } from '#fixtures/processes.js'

const gateway = await startGateway(t)
const { start, open, runnerOf } = jobsOn(gateway)
const select = (query, job) =>
  gateway
    .withStore(({ db }) => db.prepare(query).all(job))
    .map((row) => ({ ...row, ...JSON.parse(row.body) }))
const eventsOf = (job) =>
  select("SELECT * FROM events WHERE type = 'job.ended' AND body ->> 'job' = ?", job)
const needsOf = (job) => select('SELECT * FROM needs WHERE key = ?', job)
const ended = (job) => until(() => eventsOf(job)[0])

t.test('success makes an event, and a failure also a need that lasts a day', async (t) => {
  const [good, bad] = [await start('true'), await start('exit 3')]
  t.has(await ended(good), {
    computer: 'bots',
    tool: 'run_command',
    state: 'done',
    exitCode: 0,
    raisesNeed: undefined,
  })
  t.has(await ended(bad), { summary: 'A job failed with exit code 3: exit 3', raisesNeed: true })
  t.same(needsOf(good), [])
  const [need] = needsOf(bad)
  t.has(need, { kind: 'failed', job: bad, tool: 'run_command' })
  t.equal(Math.round((Date.parse(need.expiresAt) - Date.parse(need.since)) / 3_600_000), 24)
})

t.test(
  'a job that runs out of time or is lost needs the owner, and a cancelled one does not',
  async (t) => {
    const [late, lost, cancelled] = [
      await start('sleep 100', { timeoutMs: 100 }),
      await start('sleep 100'),
      await start('sleep 100'),
    ]
    process.kill(runnerOf(lost), 'SIGKILL')
    await gateway.call('cancel_job', { job: cancelled })
    t.has(
      [await ended(late), await ended(lost), await ended(cancelled)],
      [{ state: 'timed_out' }, { state: 'lost' }, { state: 'cancelled', quiet: true }],
    )
    t.same(
      [late, lost, cancelled].map((job) => needsOf(job).length),
      [1, 1, 0],
    )
  },
)

t.test('an end is told once across a restart, and never if its own call reported it', async (t) => {
  const { job: reported } = await gateway.call('run_command', {
    command: 'exit 1',
    timeoutMs: 100_000,
  })
  const before = await start('exit 2')
  await ended(before)
  const meanwhile = await start(`${gate('away')}; exit 4`)
  const runner = runnerOf(meanwhile)
  await gateway.stop('SIGKILL')
  open('away')
  await until(() => !isAlive(runner))
  await gateway.start()
  t.has(await ended(meanwhile), { exitCode: 4 })
  t.same(
    [reported, before, meanwhile].map((job) => [eventsOf(job).length, needsOf(job).length]),
    [
      [0, 0],
      [1, 1],
      [1, 1],
    ],
  )
})
