import t from 'tap'
import { runProcess } from '#core/helper/commands/supervise.js'
import { isAlive, PATH } from '#fixtures/processes.js'

t.test('a command’s time counts from its start, however late the helper runs again', async (t) => {
  const stallUntilEnded = (pid) => {
    while (isAlive(pid));
  }
  const command = { argv: ['sleep', '0.1'], cwd: '/', env: { PATH }, timeoutMs: 60_000 }
  const { durationMs } = await runProcess({ ...command, onStart: stallUntilEnded })
  t.ok(durationMs >= 100, `${durationMs} ms`)
})
