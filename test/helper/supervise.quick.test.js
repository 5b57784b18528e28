import { execFileSync } from 'node:child_process'
import t from 'tap'
import { runProcess } from '#helper/commands/supervise.js'
import { platform } from '#helper/platform/index.js'
import { descendants, isAlive, PATH, until } from '#fixtures/processes.js'

t.test('a command’s time counts from its start, however late the helper runs again', async (t) => {
  const stallUntilEnded = (pid) => {
    while (isAlive(pid));
  }
  const command = { argv: ['sleep', '0.1'], cwd: '/', env: { PATH }, timeoutMs: 60_000 }
  const { durationMs } = await runProcess({ ...command, onStart: stallUntilEnded })
  t.ok(durationMs >= 100, `${durationMs} ms`)
})

t.test('a cancelled shell does not go on to its next command', async (t) => {
  // Process ids wrap, so a child may be listed before its parent.
  const list = platform.treeEntries.bind(platform)
  t.capture(platform, 'treeEntries', async () => (await list()).reverse())
  // The helper may be kept waiting between two signals.
  const kill = process.kill.bind(process)
  t.capture(process, 'kill', (pid, signal) => {
    kill(pid, signal)
    while (isAlive(pid));
    execFileSync('sleep', ['0.1'])
  })

  const cancel = new AbortController()
  const argv = ['sh', '-c', 'sleep 100; echo next']
  const command = { argv, cwd: '/', env: { PATH }, timeoutMs: 60_000, signal: cancel.signal }
  let shell
  const running = runProcess({ ...command, onStart: (pid) => (shell = pid) })
  await until(() => shell && descendants(shell).length > 0)
  cancel.abort()
  t.has(await running, { state: 'cancelled', stdout: '', stderr: '' })
})
