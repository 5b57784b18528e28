import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startPanes } from '#fixtures/panes.js'
import { isAlive, until } from '#fixtures/processes.js'

const asker = {
  blocked: [{ screen: '\\(y/n\\).*$(?!\\n)' }],
  idle: [{ screen: '^asker>$' }],
  prompt: '^asker> ?',
}
const agents = { asker }
const { tmux, gateway, open, openAgent } = await startPanes(t, { agents })
t.jobs = 3

t.test('an answer is chosen by label, spends its id, and is audited', async (t) => {
  const agent = await openAgent(t, { dialog: 2 })
  const input = await agent.answer(' NO ')
  const next = await gateway.call('answer_pane', input)
  t.match(next, { outcome: 'answered', state: 'blocked', options: [{ label: 'Yes' }] })
  t.match(await gateway.fail('answer_pane', input), /^QUESTION_CHANGED/)
  t.equal(agent.keys(), '\x1b[B\r')
  const last = { ...input, questionId: next.questionId, choice: 'y' }
  t.has(await gateway.call('answer_pane', last), { outcome: 'answered', state: 'idle' })
  t.same(agent.messages(), ['No', 'Yes'])
  const { details } = gateway.audit().find((row) => JSON.stringify(row).includes(input.questionId))
  t.match(JSON.parse(details), { question: /^rm -rf build\nDo you want/, label: 'No' })
})

t.test('a choice that fits no label, or two, lists the labels and types nothing', async (t) => {
  const agent = await openAgent(t, { dialog: true })
  const input = await agent.answer()
  const wrong = [{ choice: 'Maybe' }, { choice: 'N' }, { choice: '1' }, { choice: ' ' }, {}]
  for (const more of [...wrong, { choice: ['Yes', 'No'] }, { text: 'hello' }]) {
    const refused = await gateway.fail('answer_pane', { ...input, ...more })
    t.match(refused, /^INVALID_ARGUMENTS.*"Yes", "No", "Not now"/)
  }
  t.equal(agent.keys(), '')
  t.equal((await agent.listed()).questionId, input.questionId)
})

t.test('an id is stale once a person has answered, though the same prompt follows', async (t) => {
  const agent = await openAgent(t, { dialog: 2 })
  const input = await agent.answer('Yes')
  await tmux.run('send-keys', '-t', agent.target, 'Enter')
  await tmux.untilShown(agent.target, 'You chose')
  t.match(await gateway.fail('answer_pane', input), /^QUESTION_CHANGED/)
  t.equal(agent.keys(), '\r')
})

t.test('an agent that ignores Enter gets it once, also if it is answered again', async (t) => {
  const agent = await openAgent(t, { dialog: true, deaf: true })
  const input = await agent.answer('Yes')
  t.has(await gateway.call('answer_pane', input), { outcome: 'unconfirmed', state: 'blocked' })
  t.match(await gateway.fail('answer_pane', input), /^QUESTION_CHANGED/)
  const again = await gateway.call('answer_pane', await agent.answer('Yes'))
  t.match(again, { outcome: 'unconfirmed', detail: /did not respond/ })
  t.equal(agent.keys().split('\r').length, 2)
})

t.test('text printed above a dialog before the key is read is no new question', async (t) => {
  const agent = await openAgent(t, { dialog: true, lagMs: 800 })
  const answered = await gateway.call('answer_pane', await agent.answer('Yes'))
  t.has(answered, { outcome: 'answered', state: 'idle', questionId: undefined })
  t.same(agent.messages(), ['Yes'])
})

t.test('a frame that is caught half drawn does not stop an answer', async (t) => {
  const agent = await openAgent(t, { dialog: true, tears: true })
  t.has(await gateway.call('answer_pane', await agent.answer('Not now')), { outcome: 'answered' })
  t.equal(agent.keys(), '\x1b[B\x1b[B\r')
})

t.test('a plain prompt that the owner’s rules know takes text, under an old message', async (t) => {
  const script = join(tmux.folder, 'asker')
  const turn = 'read -p "Go on (y/n) " word; echo "got $word"'
  writeFileSync(script, `while read -p 'asker> ' message; do ${turn}; done`)
  const { paneId, untilState } = await open({ command: ['bash', script] })
  for (const text of ['y', 'n']) {
    await untilState('idle')
    const { after, delivery } = await gateway.call('send_message', { paneId, message: 'go' })
    t.equal(delivery, 'submitted')
    const { questionId, ...asked } = await gateway.call('wait_for_pane', { paneId, after })
    t.has(asked, { question: 'Go on (y/n)', questionCut: undefined })
    const answered = await gateway.call('answer_pane', { paneId, questionId, text })
    t.has(answered, { outcome: 'answered' })
    t.match(await gateway.call('wait_for_pane', { paneId }), { state: 'idle', text: `got ${text}` })
  }
})

t.test('an interrupt is one key, and none for an idle agent or a shell', async (t) => {
  const agent = await openAgent(t, { held: true })
  const interrupt = (more) => gateway.call('interrupt_pane', { paneId: agent.paneId, ...more })
  t.has(await interrupt(), { interrupted: false, state: 'idle' })
  t.equal(agent.keys(), '')
  await agent.send('go')
  await agent.untilState('working')
  t.has(await interrupt(), { interrupted: true, state: 'idle' })
  t.equal(agent.keys().split('\r').at(-1), '\x1b')
  t.has(await interrupt({ close: true }), { interrupted: false, state: 'none' })
  await until(() => !isAlive(agent.pid))

  const { paneId } = await open()
  t.match(await gateway.fail('interrupt_pane', { paneId, close: true }), /^NO_AGENT/)
})
