// The program that keeps Python running for the Bots' search index, with a script that runs each request.
import { ProgramClient } from 'gangway-mcp/program'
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

const SCRIPT =
  'import json, os, sys, time\nfor line in sys.stdin: exec(json.loads(line)); sys.stdout.flush()'
const bundle = new URL(
  '../../../dist/agents/kinds/grok-bot/search-index.program.cjs',
  import.meta.url,
)
const program = new ProgramClient(bundle, SCRIPT)
const ask = (request, { timeoutMs = 30_000, signal } = {}) =>
  program.call(computer, 'ask', { request, timeoutMs }, { signal })
const pid = () => ask('print(os.getpid())')

t.test('Python is kept between questions, and replaced each time that it ends', async (t) => {
  for (let round = 0; round < 10; round++) {
    const first = await pid()
    t.equal(await pid(), first)
    await t.rejects(ask('sys.exit("first\\nno luck")'), {
      code: 'FAILED',
      problem: 'python3 gave no answer: no luck',
    })
    t.not(await pid(), first)
  }
})

t.test('a slow question holds up no other, and only one copy stays', async (t) => {
  const slow = ask('while not os.path.exists("go"): time.sleep(0.02)\nprint(os.getpid())')
  const quick = await pid()
  await computer.files.write('go', '')
  const kept = await slow
  await until(() => !isAlive(quick))
  t.equal(await pid(), kept)
})

t.test('200 questions at once are each answered, by a few copies', async (t) => {
  const numbers = Array.from({ length: 200 }, (_, number) => number)
  const answers = await Promise.all(numbers.map((number) => ask(`print([${number}, os.getpid()])`)))
  const column = (index) => answers.map((answer) => answer[index])
  t.same(column(0), numbers)
  t.ok(new Set(column(1)).size < 50)
})

t.test('an answer that is late, cancelled or unasked for never passes for the next', async (t) => {
  const late = await pid()
  await t.rejects(ask('time.sleep(60); print(1)', { timeoutMs: 50 }), /took too long/)
  await until(() => !isAlive(late))

  const asked = await pid()
  const control = new AbortController()
  const cancelled = ask('open("asked", "w"); time.sleep(60)', { signal: control.signal })
  await until(async () => (await computer.files.scan(['asked'])).length > 0)
  control.abort()
  await t.rejects(cancelled, { code: 'CANCELLED' })
  await until(() => !isAlive(asked))

  await t.rejects(ask('print("hello", flush=True); time.sleep(60); print(1)'), /printed: hello/)
  await t.rejects(ask('print("1\\n2")'), /printed: 1\n2/)
  t.equal(await ask('print(3)'), 3)
})

t.test('a flood is cut off', async (t) => {
  await t.rejects(ask('while True: sys.stdout.write("y" * 65536)'), /too long/)
  t.equal(await ask('print(4)'), 4)
})
