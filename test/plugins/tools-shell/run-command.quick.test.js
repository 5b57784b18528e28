import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { isAlive, run, scratchFolder, until } from '#fixtures/processes.js'

const home = scratchFolder(t)
mkdirSync(join(home, 'tools'))
writeFileSync(join(home, 'tools/only-in-profile'), '#!/bin/sh\necho found\n', { mode: 0o755 })
writeFileSync(join(home, '.profile'), 'echo Welcome\nexport HOOK_KEY=from-profile\n. ~/.bashrc\n')
writeFileSync(join(home, '.bashrc'), 'case $- in *i*) PATH=$HOME/tools:$PATH ;; esac\n')
const gateway = await startGateway(t, {
  home,
  env: { HOOK_KEY: 'hunter2-hunter2', PLAIN: 'kept' },
  config: { allowedHosts: ['${HOOK_KEY}'] },
})
const sh = (command, more, options) => gateway.call('run_command', { command, ...more }, options)
const pidsIn = (name) => readFileSync(join(home, name), 'utf8').trim().split('\n').map(Number)

t.test('a command gives what bash itself gives', async (t) => {
  const commands = [
    'cat <<EOF\none $((1 + 1))\nEOF',
    'echo hi # a trailing comment',
    'echo out; echo err >&2; exit 3',
    'echo "unclosed',
    'no-such-program',
    '--version',
  ]
  for (const command of commands) {
    const { status, stdout, stderr } = await run(['bash', '-c', '--', command], {
      env: { HOME: '/nonexistent' },
    })
    t.has(await sh(command), { state: 'done', exitCode: status, stdout, stderr }, command)
  }
})

t.test('the standard streams can be opened by name', async (t) => {
  const result = await sh('cat /dev/stdin > /dev/stdout; echo oops > /dev/stderr', { stdin: 'é\n' })
  t.has(result, { exitCode: 0, stdout: 'é\n', stderr: 'oops\n' })
})

t.test('cat with no stdin returns', async (t) => {
  t.has(await sh('cat'), { state: 'done', stdout: '' })
})

t.test('a command of a megabyte runs, and still has its own stdin', async (t) => {
  const command = `${'n=$((n + 1)) # ≤ padding to make it long\n'.repeat(25_000)}echo $n; cat`
  t.has(await sh(command, { stdin: 'input' }), { exitCode: 0, stdout: '25000\ninput' })
})

t.test('a background child does not hold the call, and stays alive while it prints', async (t) => {
  const loop = 'while [ ! -e enough ]; do echo tick; echo >> ticks; sleep 0.02; done'
  const result = await sh(`touch ticks; (${loop}) & echo ok`)
  t.match(result, { state: 'done', stdout: /ok/ })
  const before = statSync(join(home, 'ticks')).size
  await until(() => statSync(join(home, 'ticks')).size > before + 10)
  writeFileSync(join(home, 'enough'), '')
})

const stubborn = (file) => `
  trap '' TERM
  sleep 600 & echo $! >> ${file}
  setsid sleep 600 & echo $! >> ${file}
  (setsid sleep 600 & echo $! >> ${file})
  echo so far; echo $$ >> ${file}; wait`

t.test('a timeout ends a tree that ignores TERM, and gives the output so far', async (t) => {
  t.has(await sh(stubborn('timed'), { timeoutMs: 2000 }), {
    state: 'timed_out',
    exitCode: null,
    stdout: 'so far\n',
  })
  t.same(pidsIn('timed').map(isAlive), [false, false, false, false])
})

for (const era of ['2025', '2026']) {
  t.test(`cancelling from a ${era} client ends the tree`, async (t) => {
    const client = await gateway.connect({ era })
    const cancel = new AbortController()
    const call = client.call('run_command', { command: stubborn(era) }, { signal: cancel.signal })
    await until(() => existsSync(join(home, era)) && pidsIn(era).length === 4)
    cancel.abort()
    await t.rejects(call)
    await until(() => !pidsIn(era).some(isAlive), 'the tree to end', 20_000)
    await until(() => gateway.audit().at(-1).outcome === 'cancelled')
  })
}

t.test('a character written a byte at a time arrives whole', async (t) => {
  const { stdout } = await sh(
    String.raw`printf '\xe2'; sleep 0.05; printf '\x89'; sleep 0.05; printf '\xa4'`,
  )
  t.equal(stdout, '≤')
})

t.test('a cap that lands inside a character keeps whole ones, and counts truly', async (t) => {
  const { stdout, omittedBytes } = await sh(
    `printf a; yes 😀 | head -n 50000 | tr -d '\\n'; printf z`,
  )
  const [, head, said, tail] = /^(a(?:😀)+)\n\[… (\d+) bytes omitted …\]\n((?:😀)+z)$/u.exec(stdout)
  t.equal(Buffer.byteLength(head + tail) + omittedBytes, 200_002)
  t.equal(Number(said), omittedBytes)
})

t.test(
  'one line of 600 MB gives its head, tail and exit code, while other calls answer',
  async (t) => {
    const flood = gateway.raw('run_command', {
      command: 'printf start; head -c 600000000 /dev/zero; printf end; exit 4',
    })
    t.has(await sh('echo meanwhile'), { stdout: 'meanwhile\n' })
    const { structuredContent: result, content } = await flood
    t.match(result, { exitCode: 4, stdout: /^start[^]*end$/, cut: undefined })
    t.ok(result.omittedBytes > 599_990_000)
    t.ok(content[0].text.length < 40_000)
  },
)

t.test('200 calls at once all run, even identical ones', async (t) => {
  const results = await Promise.all(
    Array.from({ length: 200 }, () => sh('echo x >> many; echo hi')),
  )
  t.same(new Set(results.map(({ stdout }) => stdout)), new Set(['hi\n']))
  t.equal(statSync(join(home, 'many')).size, 400)
})

t.test('status answers while waits are open, and calls work after 50 timeouts', async (t) => {
  const waits = Array.from({ length: 50 }, () => sh('sleep 600', { timeoutMs: 1000 }))
  t.ok((await gateway.call('status')).computers[0].online)
  t.ok((await Promise.all(waits)).every(({ state }) => state === 'timed_out'))
  t.has(await sh('echo fine'), { stdout: 'fine\n' })
})

t.test(
  'a program that only the profile puts on PATH is found, without the profile’s chatter',
  async (t) => {
    t.has(await sh('only-in-profile'), { stdout: 'found\n', stderr: '' })
  },
)

t.test('local commands do not inherit the secrets that the config names', async (t) => {
  t.has(await sh('echo "${HOOK_KEY-unset} $PLAIN"'), { stdout: 'unset kept\n' })
})

t.test('cwd and env are data', async (t) => {
  const odd = `-$(touch pwned) "a'\nb`
  mkdirSync(join(home, odd))
  const { stdout } = await sh('printf "%s|%s" "$PWD" "$ODD"', { cwd: odd, env: { ODD: odd } })
  t.equal(stdout, `${join(home, odd)}|${odd}`)
  t.notOk(existsSync(join(home, 'pwned')))
})

t.test('bad input names its cause', async (t) => {
  const fail = (input) => gateway.fail('run_command', input)
  t.match(await fail({ command: 'true', cwd: 'nowhere' }), /^NOT_FOUND: The folder .*nowhere/)
  t.match(
    await fail({ comand: 'true' }),
    /^INVALID_ARGUMENTS: .*comand is not known. Did you mean "command"/,
  )
  t.match(await fail({ command: 'true', timeoutMs: 'soon' }), /timeoutMs must be a whole number/)
  t.match(await fail({ command: 'a\0b' }), /^INVALID_ARGUMENTS: .*NUL/)
  t.match(await fail({ command: 'true', env: { A: '\0' } }), /^INVALID_ARGUMENTS: .*NUL/)
  t.match(await fail({ command: 'true', computer: 'bot' }), /^NOT_FOUND: .*Did you mean "bots"/)
})
