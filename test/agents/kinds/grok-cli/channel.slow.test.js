import '#fixtures/only-loopback.js'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { longScript, testRequestFromLog } from '../../channels/real-suite.js'

const rig = await startAnywhere(t, 'grok')
const { model, gateway, open } = rig

await t.test('in tmux, its request comes from its log', (t) =>
  testRequestFromLog(t, rig, 'Yes, proceed'),
)

await t.test('outside tmux its dialogs show, and it cannot be steered', async (t) => {
  const agent = await open(t, 'terminal')
  const command = longScript('sum')
  await agent.enter(model.script('Add up', { run: command }))
  const need = await agent.need()
  t.has(need, { request: { kind: 'command', text: command }, unanswerable: 'keyboard' })
  t.match(await agent.all(), [{ id: need.agentId, state: 'blocked' }])
  t.same((await agent.all())[0].may, [])
  const { questionId, agentId } = need
  t.match(
    await gateway.fail('answer_pane', { questionId, choice: 'Yes' }),
    /^NO_CHANNEL.*own keyboard/,
  )
  t.match(await gateway.fail('interrupt_pane', { agent: agentId }), /^NO_AGENT.*takes no interrupt/)
  await agent.shows('Yes, proceed')
  await agent.press('C-c')
  await agent.untilNoNeed()
  await agent.untilState('idle')
  t.match(
    await gateway.fail('send_message', { agent: agentId, message: 'Hi' }),
    /^NO_AGENT.*takes no message/,
  )

  await agent.enter(
    model.script('Ask me', { ask: [{ question: 'Which colour?', options: ['Red', 'Blue'] }] }),
  )
  t.match(await agent.need(), {
    question: 'Which colour?',
    options: [{ label: 'Red' }, { label: 'Blue' }],
  })
  await agent.shows('Go with Blue')
  await agent.press('2')
  await agent.untilNoNeed()
})
