import t from 'tap'
import { writeBot } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const names = Array.from({ length: 30 }, (_, at) => `c${at}`)
const computers = Object.fromEntries(
  names.map((name, at) => {
    const HOME = scratchFolder(t)
    writeBot(HOME, at + 1, `Bot on ${name}`)
    return [name, { transport: 'local', env: { HOME } }]
  }),
)
const plugins = { 'tools-shell': null, 'tools-agents': { mailDir: '~/mail' } }
const { call } = await startGateway(t, { plugins, config: { computers } })
await until(
  async () => (await call('overview')).computers.every(({ online, note }) => online && !note),
  'all to be read',
  180_000,
)

t.test(
  'three frozen computers of thirty are marked, and their agents are still listed',
  async (t) => {
    const frozen = names.slice(0, 3)
    for (const computer of frozen) {
      const helper = Number((await call('run_command', { computer, command: 'echo $PPID' })).stdout)
      process.kill(helper, 'SIGSTOP')
      t.teardown(() => process.kill(helper, 'SIGCONT'))
    }
    const { agents, unreachable } = await call('list_agents')
    t.equal(agents.length, 30)
    for (const computer of frozen) {
      t.match(
        unreachable.find((each) => each.computer === computer),
        { error: /within 2.5 s/ },
      )
      t.ok(agents.find((each) => each.computer === computer).seenAt)
    }
  },
)
