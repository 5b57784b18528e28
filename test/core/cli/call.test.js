import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'
import { run, spawnClean } from '#fixtures/processes.js'

const gateway = await startGateway(t)
const call = (input, ...args) => run([...GANGWAY, 'call', ...args], { env: gateway.env, input })

t.test('the arguments can come from standard input, with or without -', async (t) => {
  // Longer than one argument of a program may be.
  const input = JSON.stringify({ path: 'big', content: 'é'.repeat(200_000) })
  const written = await call(input, 'write_file', '-')
  t.has(JSON.parse(written.stdout), { bytes: 400_000 })
  const ran = await call('{"command":"echo piped"}\n', 'run_command')
  t.has(JSON.parse(ran.stdout), { stdout: 'piped\n' })
})

t.test('input that is empty, or stays open and silent, means no arguments', async (t) => {
  t.match(await call('', 'status'), { status: 0, stdout: /"bots"/ })
  const child = spawnClean([...GANGWAY, 'call', 'status'], { env: gateway.env })
  const [stdout, stderr] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'exit'),
  ])
  t.match(stdout, /"bots"/)
  t.match(stderr, /No input came/)
})

t.test('bad input is refused, with its cause', async (t) => {
  t.match(await call('{"command":', 'run_command', '-'), { status: 2, stderr: /not JSON/ })
  t.match(await call(Buffer.from([0xff]), 'run_command', '-'), { status: 2, stderr: /not UTF-8/ })
  t.match((await call(' '.repeat(40e6), 'run_command', '-')).stderr, /TOO_LARGE.* `gangway cp`/s)
})
