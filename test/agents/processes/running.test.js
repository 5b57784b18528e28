// Stand-ins under the agents' names, as real processes, seen through the helper.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { BUILT_IN_KINDS } from 'gangway-mcp/agents'
import { startTestGateway } from 'gangway-mcp/testing'
import t from 'tap'
import { scratchFolder } from '#fixtures/processes.js'
import { sessionId } from '#fixtures/session-logs.js'

const home = scratchFolder(t)
const gateway = await startTestGateway({ plugins: {}, computer: { env: { HOME: home } } })
t.teardown(() => gateway.close())
const kindOf = (name) => BUILT_IN_KINDS.find((kind) => kind.name === name)
const ids = [1, 2, 3].map(sessionId)

/** For each of `ids`: true, false, or undefined if that is not certain. */
async function running(kind, dir) {
  const sessions = ids.map((id) => ({ id }))
  const found = await kind.logs(kind, dir).running(gateway.computer, sessions)
  return ids.map((id) => found.get(id))
}

function put(path, content) {
  fs.mkdirSync(dirname(join(home, path)), { recursive: true })
  fs.writeFileSync(
    join(home, path),
    typeof content === 'string' ? content : JSON.stringify(content),
  )
  return join(home, path)
}

const HOLD = `for (const path of process.argv.slice(2)) if (path[0] === '/') require('fs').openSync(path)
  console.log('up'); process.stdin.resume()`

/** Runs a script of this name, which holds the files among its arguments open, until the test ends. */
async function start(t, script, args = [], { env, source = HOLD } = {}) {
  const child = spawn(process.execPath, [put(script, source), ...args], {
    env: { HOME: home, ...env },
  })
  const ended = once(child, 'close')
  const stop = () => (child.stdin.end(), ended)
  t.teardown(stop)
  await once(child.stdout, 'data')
  const procStart = fs.readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(') ')[1].split(' ')[19]
  return { pid: child.pid, procStart, stop }
}
const lock = (id) => put(`.codex/thread-writer-locks/${id}.lock`, '')

t.test('a program that only has an agent’s name in its path keeps no session open', async (t) => {
  await start(t, 'codex-notes/server.js')
  t.strictSame(await running(kindOf('codex')), [false, false, false])
  const own = { ...kindOf('codex'), process: { ...kindOf('codex').process, path: 'notes/server' } }
  t.strictSame(await running(own), [undefined, undefined, undefined], 'unless the owner names it')
})

t.test('an agent with another HOME is not heeded', async (t) => {
  await start(t, 'bin/codex', [lock(ids[0])], { env: { HOME: scratchFolder(t) } })
  t.strictSame(await running(kindOf('codex')), [false, false, false])
})

t.test(
  'a run with no known session leaves the rest in doubt, and a launcher does not',
  async (t) => {
    const inner = put('vendor/codex', HOLD)
    const source = `require('child_process').spawn(process.execPath,
    [${JSON.stringify(inner)}, ...process.argv.slice(2)], { stdio: 'inherit' })`
    const edited = put(`.codex/rollout-2027-01-02T10-00-00-${ids[1]}_${ids[2]}.jsonl`, '')
    await start(t, 'bin/codex.js', ['exec', lock(ids[0]), edited], { source })
    t.strictSame(await running(kindOf('codex')), ['headless', 'headless', false])
    await start(t, 'bin/codex')
    t.strictSame(await running(kindOf('codex')), ['headless', 'headless', undefined])
  },
)

t.test(
  'a status file counts only while its own process lives, whatever that is named',
  async (t) => {
    const claude = kindOf('claude-code')
    const [agent, embedded, other] = await Promise.all(
      ['bin/claude', 'sdk/cli.js', 'bin/editor'].map((script) => start(t, script)),
    )
    for (const [at, { pid, procStart }] of [
      agent,
      embedded,
      { ...other, procStart: '1' },
    ].entries()) {
      put(`.claude/sessions/${pid}.json`, { procStart, sessionId: ids[at] })
    }
    t.strictSame(await running(claude), [true, true, false])
    await agent.stop()
    t.strictSame(await running(claude), [false, true, false])
  },
)

t.test('a status file is found in the configured home, and in the process’s own', async (t) => {
  const agent = await start(t, 'bin/grok')
  const moved = await start(t, 'bin/grok', [], { env: { GROK_HOME: join(home, 'w [1]') } })
  put('kept/active_sessions.json', [{ pid: agent.pid, session_id: ids[0] }, null, { pid: 1 }])
  put('w [1]/active_sessions.json', [{ pid: moved.pid, session_id: ids[1] }])
  t.strictSame(await running(kindOf('grok-cli'), '~/kept'), [true, true, false])
  put('kept/active_sessions.json', '[{"pid":')
  t.strictSame(await running(kindOf('grok-cli'), '~/kept'), [undefined, true, undefined])
})
