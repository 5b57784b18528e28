import '#fixtures/only-loopback.js'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { testRequestFromLog } from '../../channels/real-suite.js'

const rig = await startAnywhere(t, 'codex', { daemon: false })

await t.test('in tmux, its request comes from its log', (t) =>
  testRequestFromLog(t, rig, 'Yes, proceed'),
)

await t.test('outside tmux it is read, but cannot be steered', async (t) => {
  const agent = await rig.open(t, 'terminal')
  await agent.enter(rig.model.script('Say hello', 'Hello.'))
  const { id, may } = await agent.untilState('idle')
  t.same(may, [])
  t.match(
    await rig.gateway.fail('send_message', { agent: id, message: 'Hi' }),
    /^NO_AGENT.*takes no message/,
  )
})
