import { rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { mailboxes, newSender, scriptedAgent, startCoordinator } from '#fixtures/coordinator.js'
import { isAlive, until } from '#fixtures/processes.js'

const agent = scriptedAgent(t)
const options = { command: agent.command, permissions: 'deny' }
const gateway = await startCoordinator(t, options)
const ask = async (message) => (await newSender(gateway)).ask(message)

async function reconfigure(changes) {
  await gateway.configure({ plugins: { 'tools-coordinator': { ...options, ...changes } } })
  await gateway.restart()
}

/** The next message must start the agent, which then behaves like this. */
async function restartAgent(behaviour) {
  agent.behave(behaviour)
  await agent.kill()
}

async function checkRecovers(t) {
  agent.behave({})
  const answer = await ask('Are you there?')
  t.match(answer, { status: 'done', reply: /^turn \d+$/ }, 'the next message works')
  t.notOk(answer.note, 'in the same conversation')
}

t.test('without tools-panes there is only the Coordinator for all', async (t) => {
  t.has((await gateway.call('list_coordinators')).coordinators, {
    length: 1,
    0: { project: 'all' },
  })
})

t.test('deny refuses a permission, and the answer says so', async (t) => {
  t.has(await ask('do:permission'), {
    reply: 'May I?\n\nreject_once',
    note: 'The agent was refused permission for: rm -r build.',
  })
})

t.test('deny names what the agent did without asking', async (t) => {
  t.has(await ask('do:unasked'), {
    status: 'done',
    note: 'The agent did not ask, so permissions: deny could not stop: rm -r build.',
  })
})

t.test('deny says so if the agent has no mode in which it asks', async (t) => {
  await restartAgent({ fault: 'no-modes' })
  t.match(await ask('Hello'), { status: 'done', note: 'cannot be made to ask' })
})

t.test('an agent that will not enter the mode in which it asks gets no message', async (t) => {
  await restartAgent({ fault: 'stuck-in-mode' })
  t.match(await ask('Held back'), { status: 'failed', error: /The mode is locked/ })
  t.same(agent.prompts('Held back'), [])
  await checkRecovers(t)
})

t.test('a crash fails the turn with the agent’s own words, and is not retried', async (t) => {
  t.has(await ask('do:crash'), {
    status: 'failed',
    reply: 'I was saying',
    error: 'The agent exited with status 3. Its stderr ends: out of memory',
  })
  await checkRecovers(t)
  t.equal(agent.prompts('do:crash').length, 1)
})

t.test('an error gives the cause that its data holds', async (t) => {
  t.match(await ask('do:error'), { status: 'failed', error: /Internal error \(quota spent\)/ })
  await checkRecovers(t)
})

t.test('a turn that stops early is not done', async (t) => {
  for (const reason of ['refusal', 'cancelled', 'max_tokens', 'max_turn_requests'])
    t.match(await ask(`do:stop=${reason}`), { status: 'failed', error: `(${reason})` })
})

for (const [what, fault, error] of [
  ['crashes as it starts', 'crash', /status 3.*no model is configured/],
  ['is signed out', 'signed-out', /not signed in: Authentication required/],
  ['speaks another version', 'version', /version 7 of ACP/],
]) {
  t.test(`an agent that ${what} fails with that reason`, async (t) => {
    await restartAgent({ fault })
    t.match(await ask('Hello'), { status: 'failed', error })
    await checkRecovers(t)
  })
}

t.test('history that session/load replays is not the reply', async (t) => {
  await restartAgent({ restore: 'load' })
  t.match((await ask('Again')).reply, /^turn \d\d?$/)
  t.equal(agent.requests('session/load').length, 1)
})

t.test('a conversation that cannot be restored starts anew, briefed, and says so', async (t) => {
  for (const behaviour of [{ fault: 'crash-on-resume' }, { restore: 'never' }]) {
    await restartAgent(behaviour)
    t.match(await ask('Remember me?'), { status: 'done', reply: 'turn 1', note: 'began a new one' })
    t.match(agent.prompts().at(-1).text, 'You are the Coordinator')
  }
})

t.test('an error does not cost the conversation of an agent that cannot restore one', async (t) => {
  t.has(await ask('do:error'), { status: 'failed' })
  t.has(await ask('Still there?'), { reply: 'turn 3' })
  await restartAgent({})
})

t.test('if the runner dies, its turn fails without a repeat, and the queue goes on', async (t) => {
  const sender = await newSender(gateway)
  const begun = await sender.send('do:hold=never')
  const { ppid } = await agent.untilPrompted('do:hold=never')
  const queued = await sender.send('Next')
  process.kill(ppid, 'SIGKILL')
  t.match(await sender.outcome(begun), { status: 'failed', error: /stopped during this turn/ })
  t.has(await sender.outcome(queued), { status: 'done' })
  t.equal(agent.prompts('do:hold=never').length, 1)
})

t.test('a message whose mailbox is wiped fails, and the next one works', async (t) => {
  const sender = await newSender(gateway)
  const sent = await sender.send('do:hold=wiped')
  const { ppid } = await agent.untilPrompted('do:hold=wiped')
  rmSync(mailboxes(gateway)[0], { recursive: true })
  t.match(await sender.outcome(sent), { status: 'failed', error: /vanished/ })
  agent.release('wiped')
  await until(() => !isAlive(ppid), 'the runner to end')
  t.has(await sender.ask('Hello again'), { status: 'done', reply: 'turn 1' })
})

t.test('a runner that cannot work fails the message with its reason', async (t) => {
  const obstacle = join(mailboxes(gateway)[0], '.runner.tmp')
  symlinkSync('missing/folder', obstacle)
  t.match(await ask('Undeliverable'), {
    status: 'failed',
    error: /does not work on bots: .*ENOENT/,
  })
  rmSync(obstacle)
  await checkRecovers(t)
  t.same(agent.prompts('Undeliverable'), [])
})

t.test('a turn whose answer cannot be written says that it may have acted', async (t) => {
  const sender = await newSender(gateway)
  const begun = await sender.send('do:hold=unwritten')
  await agent.untilPrompted('do:hold=unwritten')
  const queued = await sender.send('Never seen')
  const obstacle = join(mailboxes(gateway)[0], '.runner.tmp')
  symlinkSync('missing/folder', obstacle)
  agent.release('unwritten')
  t.match(await sender.outcome(begun), { status: 'failed', note: /may have acted/ })
  t.notOk((await sender.outcome(queued)).note)
  rmSync(obstacle)
  await checkRecovers(t)
})

t.test('a change of permissions holds from the next turn', async (t) => {
  await reconfigure({ permissions: 'allow', silenceTimeoutMs: 2000 })
  t.match((await ask('do:permission')).reply, 'allow_once')
})

t.test('an agent that falls silent is stopped, but one that keeps thinking is not', async (t) => {
  t.has(await ask('do:murmur=30'), { status: 'done' })
  t.match(await ask('do:hang'), { status: 'failed', error: /said nothing for 2 s/ })
  t.equal(agent.requests('session/cancel').length, 1)
  t.notOk(isAlive(agent.prompts('do:hang')[0].pid))
  await checkRecovers(t)
})

t.test('an agent that never answers at all fails at its deadline', async (t) => {
  agent.behave({ fault: 'mute' })
  await reconfigure({ startTimeoutMs: 500 })
  t.match(await ask('Hello'), { status: 'failed', error: /did not answer within 0.5 s/ })
})

t.test('a missing program is named, and works once it is installed', async (t) => {
  await reconfigure({ command: ['~/my agent'] })
  const path = join(gateway.home, 'my agent')
  t.match(await ask('Hello'), { status: 'failed', error: `not be started (spawn ${path} ENOENT)` })
  const [{ checks }] = (await gateway.call('status')).computers
  t.has(
    checks.find(({ name }) => name === 'coordinator'),
    { ok: false, detail: `There is no program ${path}.` },
  )
  writeFileSync(path, `#!/bin/sh\nexec ${agent.command.join(' ')}\n`, { mode: 0o755 })
  await checkRecovers(t)
})

t.test('with no command the Coordinator is off, and old replies can still be read', async (t) => {
  const sender = await newSender(gateway)
  const answer = await sender.ask('Last words')
  await gateway.configure({ plugins: { 'tools-coordinator': null } })
  await gateway.restart()
  t.same(await sender.call('list_coordinators'), { enabled: false, coordinators: [] })
  t.match(await sender.fail('ask_coordinator', { message: 'Hi' }), /^NOT_CONFIGURED: .*command/)
  t.same(await sender.outcome(answer), answer)
})

t.test('a command without permissions stops the gateway from starting', async (t) => {
  await gateway.stop()
  await gateway.configure({ plugins: { 'tools-coordinator': { command: agent.command } } })
  const { status, stderr } = await gateway.cli('serve')
  t.equal(status, 2)
  t.match(stderr, /tools-coordinator.*permissions has no default/)
})
