import t from 'tap'
import { loadConfig } from '#core/config/config.js'
import { Server } from '#core/server.js'
import { TestGateway } from '#fixtures/gateway.js'
import { isAlive, until } from '#fixtures/processes.js'

const setup = new TestGateway(t)
await setup.configure({ config: { logLevel: 'silent' } })
const gateway = await Server.start(loadConfig(setup.configFile))
t.teardown(() => gateway.close())
const { fleet } = gateway.core
const link = fleet.link('bots')
const computer = fleet.handle(link)

const SHELL = ['sh', '-c', 'while read -r line; do eval "$line"; done']
const ask = (line, options) => computer.consult(SHELL, line, options)
const pid = async () => Number(await ask('echo $$'))

t.test('a program is kept between questions, and replaced once it has ended', async (t) => {
  const first = await pid()
  t.equal(await pid(), first)
  await t.rejects(ask('echo first >&2; echo no luck >&2; exit 1'), {
    code: 'FAILED',
    message: /^sh gave no answer: no luck\./,
  })
  t.not(await pid(), first)
})

t.test('a slow question holds up no other, and only one copy stays', async (t) => {
  const slow = ask('until [ -e go ]; do sleep 0.02; done; echo $$')
  const quick = await pid()
  await computer.files.write('go', '')
  const kept = Number(await slow)
  await until(() => !isAlive(quick))
  t.equal(await pid(), kept)
})

t.test('200 questions at once are each answered, by a few copies', async (t) => {
  const numbers = Array.from({ length: 200 }, (_, number) => String(number))
  const answers = await Promise.all(numbers.map((number) => ask(`echo ${number} $$`)))
  const column = (index) => answers.map((answer) => answer.split(' ')[index])
  t.same(column(0), numbers)
  t.ok(new Set(column(1)).size < 50)
})

t.test('an answer that is late, cancelled or unasked for never passes for the next', async (t) => {
  const late = await pid()
  await t.rejects(ask('sleep 60; echo late', { timeoutMs: 50 }), /took too long/)
  await until(() => !isAlive(late))

  const control = new AbortController()
  const cancelled = fleet
    .handle(link, { signal: control.signal })
    .consult(SHELL, 'touch asked; sleep 60')
  await until(async () => (await computer.files.scan(['asked'])).length > 0)
  control.abort()
  await t.rejects(cancelled, { code: 'CANCELLED' })

  t.equal(await ask('printf "one\\ntwo\\n"'), 'one')
  t.equal(await ask('echo three'), 'three')
})

t.test('a missing program, a flood and a question of two lines are refused', async (t) => {
  await t.rejects(computer.consult(['no-such-program'], ''), { code: 'PROGRAM_MISSING' })
  await t.rejects(ask('yes | tr -d "\\n"'), /too long/)
  await t.rejects(ask('echo one\necho two'), TypeError)
})
