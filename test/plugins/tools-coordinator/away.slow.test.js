import { fileURLToPath } from 'node:url'
import t from 'tap'
import {
  holdTurn,
  newSender,
  scriptedAgent,
  startCoordinator,
  toolsOf,
} from '#fixtures/coordinator.js'
import { until } from '#fixtures/processes.js'

const UNGUARDED = fileURLToPath(import.meta.resolve('#fixtures/unguarded-plugin.js'))
const agent = scriptedAgent(t)
const options = { via: 'tunnel', plugins: { [UNGUARDED]: null } }
const gateway = await startCoordinator(t, { command: agent.command }, options)
const turn = await holdTurn(t, agent, await newSender(gateway))
const tools = await toolsOf(t, agent)
const entriesOf = (name) => gateway.audit().filter(({ tool }) => tool === name)

async function wake() {
  await gateway.keeper('ensure')
  await gateway.untilOnline()
}

t.test('a call while the link is down fails, and does not run once it is back', async (t) => {
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  const refusal = await tools.fail('send_message', { text: 'Lost' })
  t.match(refusal, /^GATEWAY_OFFLINE: .*did not run/)
  t.ok((await tools.list()).length > 0)
  await wake()
  t.has(await tools.call('send_message', { text: 'Back' }), { text: 'Back' })
  t.match(
    entriesOf('send_message')
      .map((entry) => entry.arguments)
      .join(),
    /^[^,]*Back[^,]*$/,
  )
})

t.test('each time that the link drops under a call, it ends and is not repeated', async (t) => {
  for (let count = 1; count <= 3; count++) {
    const ended = tools.fail('start_agent', {})
    await until(() => entriesOf('start_agent').length === count, 'the call to begin')
    await gateway.keeper('stop')
    t.match(await ended, /^OUTCOME_UNKNOWN/)
    await until(() => entriesOf('start_agent').at(-1).outcome !== 'running', 'the call to end')
    await wake()
  }
  t.has(await turn.end(), { status: 'done' })
  t.equal(entriesOf('start_agent').length, 3)
})
