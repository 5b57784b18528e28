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

t.test(
  'a call that needs no arguments leaves standard input to the script around it',
  async (t) => {
    const loop =
      'printf "a\\nb\\n" | while read -r line; do "$@" call status; echo "read $line"; done'
    const result = await run(['sh', '-c', loop, 'sh', ...GANGWAY], { env: gateway.env })
    t.match(result, { stdout: /"bots".*read a.*"bots".*read b/s, stderr: /add - after status/ })
  },
)

t.test('input that stays open and silent is not waited for', async (t) => {
  const child = spawnClean([...GANGWAY, 'call', 'run_command'], { env: gateway.env })
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'exit')])
  t.match({ status, stderr }, { status: 2, stderr: /No input came.*INVALID_ARGUMENTS/s })
})

t.test('bad input is refused, with its cause', async (t) => {
  t.match(await call('{"command":', 'run_command', '-'), { status: 2, stderr: /not JSON/ })
  t.match(await call(Buffer.from([0xff]), 'run_command', '-'), { status: 2, stderr: /not UTF-8/ })
  t.match((await call(' '.repeat(40e6), 'run_command', '-')).stderr, /TOO_LARGE.* `gangway cp`/s)
})
