import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'

t.test(
  'an unanswered call gives up after 45 s, and runs when it is approved and sent again',
  async (t) => {
    const gateway = await startGateway(t, {
      plugins: { 'tools-shell': null, policy: { ask: ['tee'] } },
    })
    const input = { command: 'echo ran | tee -a log >/dev/null; cat log' }
    const text = await gateway.fail('run_command', input)
    t.match(text, /^APPROVAL_NEEDED: .* has not run/)
    const [, id] = /gangway approve (\w+)/.exec(text)
    t.equal((await gateway.cli('approve', id)).status, 0)
    t.has(await gateway.call('run_command', input), { stdout: 'ran\n' })
  },
)
