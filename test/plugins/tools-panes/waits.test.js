import { setMaxListeners } from 'node:events'
import t from 'tap'
import { startPanes } from '#fixtures/panes.js'

const { tmux, gateway, open, openAgent } = await startPanes(t)
const BRIEF = { timeoutMs: 700 }

/** Starts a wait, and returns once it has had time to take its first look. */
async function begin(tool, input, agent) {
  const result = gateway.call(tool, input)
  await agent.wait({ pattern: 'never printed', ...BRIEF })
  return { result }
}

t.test('one pane', async (t) => {
  t.jobs = 3

  t.test('a wait ends when the agent finishes, and a timeout ends only the wait', async (t) => {
    const agent = await openAgent(t, { held: true })
    const { after } = await agent.send('go')
    t.has(await agent.wait({ after, ...BRIEF }), { state: 'working', timedOut: true })
    agent.set({ held: false })
    const finished = { paneId: agent.paneId, state: 'idle', timedOut: false, reason: 'finished' }
    t.match(await agent.wait({ after }), { ...finished, text: /● Finished/ })
    t.has(await agent.wait({ after }), finished, 'it can be asked again')
    t.has(await agent.wait(), finished, 'with no after, being idle is enough')
  })

  t.test('the idle from before a message is not its end', async (t) => {
    const agent = await openAgent(t, { startMs: 600_000 })
    const { after } = await agent.send('go')
    t.has(await agent.wait({ after, timeoutMs: 3000 }), { state: 'idle', timedOut: true })
  })

  t.test('a turn too quick to be seen still ends a wait, also with the same answer', async (t) => {
    const agent = await openAgent(t, { workMs: 0 })
    for (const message of ['go', 'go']) {
      t.has(await agent.wait({ after: (await agent.send(message)).after }), { reason: 'finished' })
    }
  })

  t.test('a wait ends when the agent blocks, and shows the question', async (t) => {
    const agent = await openAgent(t, { working: true })
    const waiting = agent.wait()
    agent.set({ dialog: true })
    t.match(await waiting, { state: 'blocked', timedOut: false, question: /want to proceed/ })
  })

  t.test('a wait ends when the agent exits, whether or not its pane closes', async (t) => {
    const wrapped = (argv) => ['sh', '-c', '"$@"; sleep 600', 'sh', ...argv]
    for (const launch of [undefined, wrapped]) {
      const agent = await openAgent(t, { held: true, launch })
      const waiting = agent.wait({ after: (await agent.send('go')).after })
      agent.set({ exit: true })
      t.has(await waiting, { state: 'none', timedOut: false, reason: 'exited' })
    }
  })

  t.test('a spinner that no rule knows is never idle', async (t) => {
    const agent = await openAgent(t, { working: true, spinner: '◢◣◤◥▖▘▝▗▚▞▙' })
    t.has(await agent.listed(), { state: 'working', evidence: 'the screen is changing' })
    t.has(await agent.wait({ timeoutMs: 2500 }), { state: 'working', timedOut: true })
  })

  t.test('work and then a still screen ends a wait as unknown', async (t) => {
    const agent = await openAgent(t, { held: true })
    const { after } = await agent.send('go')
    agent.set({ held: false, idleTitle: '◢ something new' })
    t.has(await agent.wait({ after }), { state: 'unknown', timedOut: false, reason: 'still' })
    t.has(await agent.wait(BRIEF), { state: 'unknown', timedOut: true }, 'but not without work')
  })

  t.test('a pattern matches the answer, not the message or an older answer', async (t) => {
    const agent = await openAgent(t, { answer: 'ALL DONE' })
    await agent.wait({ after: (await agent.send('first')).after })
    agent.set({ held: true })
    const { after } = await agent.send('When you finish, say\nALL DONE')
    t.has(await agent.wait({ after, pattern: 'ALL DONE', ...BRIEF }), { timedOut: true })
    agent.set({ held: false })
    t.has(await agent.wait({ after, pattern: 'ALL D\\w+' }), {
      reason: 'pattern',
      match: 'ALL DONE',
    })
  })

  t.test('a pattern is found in a plain pane, even if it scrolls past', async (t) => {
    const script = 'echo old news; seq 100; read go; echo listening on 8080; seq 200; sleep 600'
    const { paneId, target } = await open({ command: ['sh', '-c', script] })
    await tmux.untilShown(target, '100')
    const wait = (input) => gateway.call('wait_for_pane', { paneId, ...input })
    const waiting = wait({ pattern: '^listening on \\d+$' })
    t.has(await wait({ pattern: 'old news', ...BRIEF }), { timedOut: true })
    await tmux.type(target, '\n')
    t.has(await waiting, { state: 'none', timedOut: false, match: 'listening on 8080' })
  })
})

t.test('a pattern cannot hang the gateway', async (t) => {
  const { paneId, target } = await open({ command: ['sh', '-c', `echo ${'a'.repeat(60)}!; cat`] })
  await tmux.untilShown(target, 'a!')
  const fail = (pattern) => gateway.fail('wait_for_pane', { paneId, pattern })
  t.match(await fail('^(a+)+$'), /^INVALID_ARGUMENTS: pattern takes too long/)
  t.match(await fail('(unclosed'), /^INVALID_ARGUMENTS: pattern is not a regular expression/)
  t.match(await gateway.fail('wait_for_any'), /^NOT_FOUND: No pane on bots has an agent/)
})

t.test('200 waits on one idle pane share their looks at it', async (t) => {
  const { paneId, target } = await open({ command: ['cat'] })
  await tmux.run('set-hook', '-t', target, 'after-capture-pane', 'set-option -ga @captures x')
  const input = { paneId, pattern: 'never printed', timeoutMs: 2000 }
  const ends = await Promise.all(
    Array.from({ length: 200 }, () => gateway.call('wait_for_pane', input)),
  )
  t.ok(ends.every(({ timedOut }) => timedOut))
  const { length } = await tmux.run('show-options', '-gv', '@captures')
  t.ok(length < 400, `${length} captures, where each wait alone needs four`)
})

t.test('200 patterns that backtrack delay nobody else, and end with their calls', async (t) => {
  const { paneId, target } = await open({ command: ['sh', '-c', `echo ${'a'.repeat(60)}!; cat`] })
  await tmux.untilShown(target, 'a!')
  const other = await gateway.connect({ token: gateway.mint({ scope: 'read' }).token })
  const control = new AbortController()
  setMaxListeners(200, control.signal)
  const refusals = []
  const waits = Array.from({ length: 200 }, async (_, n) => {
    const input = { paneId, pattern: `^(a+)+${n}$`, timeoutMs: 100_000 }
    refusals.push(await other.raw('wait_for_pane', input, { signal: control.signal }))
  })
  await Promise.race(waits)
  t.match(refusals[0].content[0].text, /pattern takes too long/)
  const input = { paneId, pattern: 'a!$' }
  t.has(await gateway.call('wait_for_pane', input), { match: 'a!' })
  t.ok(refusals.length < 100, 'it did not wait behind them')
  control.abort()
  await Promise.allSettled(waits)
  t.has(await other.call('wait_for_pane', input), { match: 'a!' })
})

t.test('wait_for_any gives the first to finish or block, not one that was at rest', async (t) => {
  const [idle, blocked, first, second] = await Promise.all(
    [{}, { dialog: true }, { working: true }, { working: true }].map((each) => openAgent(t, each)),
  )
  const all = await begin('wait_for_any', {}, idle)
  second.set({ working: false })
  t.has(await all.result, { paneId: second.paneId, state: 'idle', timedOut: false })

  const paneIds = [idle, second, first].map(({ paneId }) => paneId)
  t.has(await gateway.call('wait_for_any', { paneIds, ...BRIEF }), { timedOut: true })
  first.set({ dialog: true })
  t.has(await gateway.call('wait_for_any', { paneIds }), { paneId: first.paneId, state: 'blocked' })
  t.match(await gateway.fail('wait_for_any', { paneIds: [`${blocked.paneId}99`] }), /^NOT_FOUND/)
})

t.test('an after works in wait_for_any, across a restart, and only for its own pane', async (t) => {
  const [slow, quick] = await Promise.all([openAgent(t, { startMs: 600_000 }), openAgent(t)])
  const after = [(await slow.send('go')).after, (await quick.send('go')).after]
  await gateway.restart()
  t.has(await gateway.call('wait_for_any', { after }), { paneId: quick.paneId, state: 'idle' })
  const fail = (given) => gateway.fail('wait_for_pane', { paneId: slow.paneId, after: given })
  t.match(await fail(after[1]), /^INVALID_ARGUMENTS.*another pane/)
  t.match(await fail('nonsense'), /^NOT_FOUND/)
})
