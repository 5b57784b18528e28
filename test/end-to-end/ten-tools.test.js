import t from 'tap'
import { newSender, scriptedAgent } from '#fixtures/coordinator.js'
import { startPanes } from '#fixtures/panes.js'

for (const via of ['tunnel', 'relay']) {
  t.test(`a token for the two plugins uses all ten tools through the ${via}`, async (t) => {
    const coordinator = { command: scriptedAgent(t).command, permissions: 'deny' }
    const plugins = { 'tools-coordinator': coordinator }
    const { gateway, openAgent } = await startPanes(t, { via, plugins })
    const { tab, paneId, messages, set, untilState } = await openAgent(t, { held: true })
    const { id, call, ask, outcome } = await newSender(gateway, {
      plugins: ['tools-panes', 'tools-coordinator'],
    })

    t.has(await call('list_tabs'), { tabs: [{ title: tab }] })
    t.has(await call('list_panes'), { panes: [{ paneId, agent: 'claude', state: 'idle' }] })
    const { delivery, after } = await call('send_message', { paneId, message: 'Run the tests.' })
    t.equal(delivery, 'submitted')
    await untilState('working')
    t.same(messages(), [`Message from Grok (${id}): Run the tests.`])
    t.has(await call('wait_for_any', { timeoutMs: 700 }), { timedOut: true })
    set({ held: false })
    t.has(await call('wait_for_pane', { paneId, after }), { state: 'idle', timedOut: false })
    t.match(await call('read_pane', { paneId }), { text: /● Finished/ })
    t.has(await call('search_panes', { query: 'Finished' }), { matches: [{ paneId }] })

    t.has(await call('list_coordinators'), { coordinators: [{ project: 'all' }, { title: tab }] })
    const asked = await ask('Who is working?', { project: tab })
    t.has(asked, { status: 'done', reply: 'turn 1' })
    t.same(await outcome(asked), asked)
  })
}
