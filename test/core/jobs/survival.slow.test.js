import t from 'tap'
import { loadConfig } from '#core/config/config.js'
import { GangwayError } from '#protocol/errors.js'
import { Server } from '#core/server.js'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { isAlive, until } from '#fixtures/processes.js'
import { gate, jobsOn, stubborn } from '#fixtures/jobs.js'

t.test('through a tunnel', async (t) => {
  const gateway = await startGateway(t, { via: 'tunnel' })
  const { start, finish, open, runnerOf, treeIn, listed, untilProgress } = jobsOn(gateway)

  await t.test('a job outlives the link, and a wait that is cut still names it', async (t) => {
    let isWaiting = false
    const onprogress = () => (isWaiting = true)
    const input = { command: `echo before; ${gate('link')}; echo after`, timeoutMs: 120_000 }
    const call = gateway.call('run_command', input, { onprogress })
    await until(() => isWaiting)
    await gateway.keeper('stop')
    const { job, ...reply } = await call
    t.match(reply, { state: 'running', progress: /cut short/ })
    t.match(await gateway.fail('get_job', { job }), /^COMPUTER_OFFLINE: /)
    t.match(await gateway.fail('run_command', { ...input, command: 'true' }), /^COMPUTER_OFFLINE: /)
    t.same(
      (await listed()).map((each) => each.job),
      [job],
    )

    open('link')
    await gateway.keeper('ensure')
    t.has(await finish(job), { state: 'done', result: { stdout: 'before\nafter\n' } })
  })

  await t.test('jobs outlive a killed gateway, and keep their time limits meanwhile', async (t) => {
    const job = await start(`echo before; ${gate('restart')}; echo after`)
    const { after } = await untilProgress(job, /before/)
    const limited = await start(stubborn('limited'), { timeoutMs: 4000 })
    const processes = [runnerOf(limited), ...(await treeIn('limited'))]
    await gateway.stop('SIGKILL')
    await until(() => !processes.some(isAlive), 'the time limit')

    await gateway.start()
    await gateway.untilOnline()
    t.has(await listed(), [{ job }])
    t.has(await finish(limited), { state: 'timed_out', result: { stdout: 'so far\n' } })
    open('restart')
    t.has(await finish(job, { after }), { state: 'done', progress: 'after\n' })
  })
})

t.test('when the link dies under a start', async (t) => {
  const setup = new TestGateway(t)
  await setup.configure({ config: { logLevel: 'silent' } })
  setup.token = setup.mint().token
  const gateway = await Server.start(loadConfig(setup.configFile))
  t.teardown(() => gateway.close())
  const link = gateway.core.fleet.link('bots')
  const { start, finish, linesOf } = jobsOn(setup)

  let lostStart
  /** Loses the next start's request, or only its answer, and with it the link. */
  async function loseStart({ arrives, staysDown }) {
    const { session } = await link.connect()
    const request = session.request.bind(session)
    session.request = async (name, ...rest) => {
      if (name !== 'startJob') return request(name, ...rest)
      if (arrives) await request(name, ...rest)
      if (staysDown)
        link.connect = () => Promise.reject(new GangwayError('COMPUTER_OFFLINE', '', ''))
      lostStart = rest[0]
      // Whatever is written may still arrive, so a ping stands in for the one that does not.
      const unanswered = arrives ? request(name, ...rest) : request('ping', null, rest[1])
      session.close('a test cut it')
      return unanswered
    }
  }

  for (const arrives of [true, false]) {
    const lost = arrives ? 'answer' : 'request'
    await t.test(`a lost ${lost} is made good, and the job runs once`, async (t) => {
      await loseStart({ arrives })
      t.has(await finish(await start(`echo ran >> once-${lost}`)), { state: 'done' })
      t.same(linesOf(`once-${lost}`), ['ran'])
    })

    await t.test(`with the link still down, get_job later tells of a lost ${lost}`, async (t) => {
      await loseStart({ arrives, staysDown: true })
      const input = { command: `echo ran >> down-${lost}`, background: true }
      const [, job] = /^OUTCOME_UNKNOWN: .*(job_\w+)/.exec(await setup.fail('run_command', input))
      delete link.connect
      const expected = arrives ? { state: 'done' } : { state: 'failed', error: /never started/ }
      t.match(await finish(job), expected)
      await link.current.session.request('startJob', lostStart)
      t.match(await finish(job), expected, 'a start that arrives late changes nothing')
      t.same(linesOf(`down-${lost}`), arrives ? ['ran'] : [])
    })
  }
})
