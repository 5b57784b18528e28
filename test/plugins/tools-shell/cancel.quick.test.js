import t from 'tap'
import { GangwayError } from '#protocol/errors.js'
import { runCommand } from '#plugins/tools-shell/run-command.js'

t.test('a cancelled tty command that cannot be reached is not reported as never run', async (t) => {
  const running = { job: 'job_1', state: 'running', progress: '' }
  const tool = runCommand({
    start: async () => running.job,
    wait: async () => running,
    cancel: () => Promise.reject(new GangwayError('COMPUTER_OFFLINE', 'It is away.', 'Try again.')),
  })
  t.has(
    await tool.run({ command: 'make', tty: true }, { audit() {}, signal: AbortSignal.abort() }),
    running,
  )
})
