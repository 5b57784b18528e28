import '#fixtures/only-loopback.js'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { until } from '#fixtures/processes.js'
import { testRequestFromLog } from '../../channels/real-suite.js'

const rig = await startAnywhere(t, 'codex', { daemon: false })

await t.test('in tmux, its request comes from its log', (t) =>
  testRequestFromLog(t, rig, 'Yes, proceed'),
)

await t.test('a new one is never taken for the one whose lock it clears away', async (t) => {
  const ended = async () => (await rig.gateway.call('list_agents')).agents.map(({ id }) => id)
  for (let round = 0; round < 3; round++) {
    const earlier = await ended()
    const agent = await rig.open(t, 'tmux')
    await agent.enter(rig.model.script(`Round ${round}`, `Answer ${round}.`))
    await agent.shows(`Answer ${round}.`)
    const { id, paneId } = await until(
      async () => (await agent.all()).find(({ source, paneId }) => paneId && source === 'codex'),
      'its log',
    )
    t.notOk(earlier.includes(id))
    for (const old of earlier)
      t.match(await rig.gateway.fail('read_pane', { agent: old }), /^NO_AGENT/)
    await rig.gateway.call('interrupt_pane', { paneId, close: true })
  }
})

await t.test('outside tmux it is read, but cannot be steered', async (t) => {
  const agent = await rig.open(t, 'terminal')
  await agent.enter(rig.model.script('Say hello', 'Hello.'))
  const { id, may } = await agent.untilState('idle')
  t.same(may, [])
  t.match(
    await rig.gateway.fail('send_message', { agent: id, message: 'Hi' }),
    /^NO_AGENT.*not in a terminal pane/,
  )
})
