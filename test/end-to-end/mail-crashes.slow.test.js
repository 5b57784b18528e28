import { readdirSync, readFileSync, renameSync, rmSync, watch } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder } from '#fixtures/processes.js'

const TASKS = 200
const ROUNDS = 10
const SEED = 20_261

t.test('of 200 tasks sent amid crashes, none is lost and none arrives twice', async (t) => {
  const home = scratchFolder(t)
  writeTeam(home, 1)
  const gateway = await startGateway(t, {
    via: 'tunnel',
    home,
    plugins: { 'tools-agents': { mailDir: '~/mail' } },
  })
  const [{ inbox, done }] = (await gateway.call('agent_mail_setup')).agents

  // The agent takes each task out of its inbox at once, so that a second copy would show as one.
  const arrived = []
  let onArrival = () => {}
  const takeMail = () => {
    for (const name of readdirSync(inbox)) {
      renameSync(join(inbox, name), join(done, name))
      arrived.push(/^Number (\d+)\.$/m.exec(readFileSync(join(done, name), 'utf8'))?.[1])
      rmSync(join(done, name))
      onArrival()
    }
  }
  const watcher = watch(inbox, takeMail)
  t.teardown(() => watcher.close())

  // Only a task that was never acknowledged is sent again, so a lost one would stay lost.
  const unacknowledged = new Set()
  const send = async (number) => {
    unacknowledged.add(number)
    const input = { agent: 'Ops', task: `Number ${number}.`, taskId: `n${number}` }
    const result = await gateway.raw('send_task', input, { timeout: 10_000 }).catch(() => undefined)
    if (result && !result.isError) unacknowledged.delete(number)
  }

  const perRound = TASKS / ROUNDS
  const crash = fc.record({ after: fc.integer({ min: 1, max: perRound / 2 }), delayMs: fc.nat(20) })
  const crashes = fc.sample(fc.noBias(crash), { seed: SEED, numRuns: ROUNDS })
  const sending = []
  let interrupted = 0
  for (const [round, { after, delayMs }] of crashes.entries()) {
    const target = arrived.length + after
    const moment = new Promise(
      (resolve) => (onArrival = () => arrived.length >= target && resolve()),
    )
    sending.push(...Array.from({ length: perRound }, (_, at) => send(round * perRound + at)))
    await moment
    await sleep(delayMs)
    await (round % 2 === 0 ? gateway.stop('SIGKILL') : gateway.keeper('stop'))
    if (arrived.length < (round + 1) * perRound) interrupted++
    if (round % 2 === 0) await gateway.start()
    await gateway.keeper('stop')
    await gateway.keeper('ensure')
  }
  await Promise.all(sending)
  for (let tries = 0; tries < 5; tries++) await Promise.all([...unacknowledged].map(send))
  t.has(await gateway.keeper('ensure'), { status: 0 })
  takeMail()

  t.ok(interrupted > 0, `${interrupted} crashes fell in the middle of a delivery`)
  t.same(
    arrived.map(Number).sort((a, b) => a - b),
    Array.from({ length: TASKS }, (_, number) => number),
  )
})
