// The terms on which the Coordinator has Gangway's tools. A stand-in plugin has the pane tools' names.
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import {
  holdTurn,
  mailboxes,
  newSender,
  scriptedAgent,
  startCoordinator,
  toolsOf,
} from '#fixtures/coordinator.js'
import { KEYS } from '#fixtures/keys.js'
import { asOwner, untilAsked } from '#fixtures/owner.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const UNGUARDED = fileURLToPath(import.meta.resolve('#fixtures/unguarded-plugin.js'))
const agent = scriptedAgent(t)
const only = [
  { tokens: ['barred'], tools: { answer_pane: 'deny' } },
  { tokens: ['watched'], tools: { answer_pane: 'ask' } },
]
// Too deep for a socket's path.
const home = join(scratchFolder(t), 'deep'.repeat(30))
mkdirSync(home)
const plugins = { [UNGUARDED]: null, policy: { only } }
const gateway = await startCoordinator(t, { command: agent.command }, { home, plugins })
await (await newSender(gateway)).ask('Hello')
const tools = await toolsOf(t, agent)

const text = 'Hi'
const starts = ({ id }) =>
  gateway.audit().filter(({ grantId, tool }) => grantId === id && tool === 'start_agent')

/** Begins a call that acts until it is ended. `ended` gives its error. */
async function startActing(sender, options) {
  const ended = tools.fail('start_agent', {}, options)
  await until(() => starts(sender).length > 0, 'the call to begin')
  return { ended }
}

async function namedSender(name, terms) {
  const { id, token } = gateway.mint({ name, scope: 'message', ...terms })
  const { call } = await gateway.connect({ token })
  return { id, send: (message) => call('ask_coordinator', { message, wait: false }) }
}

/** Holds one turn that answers all of these senders. */
async function holdSharedTurn(t, senders) {
  const earlier = await holdTurn(t, agent, await newSender(gateway))
  const gate = `shared-${senders[0].id}`
  for (const sender of senders) await sender.send(`do:hold=${gate}`)
  await earlier.end()
  await agent.untilPrompted(gate)
  t.teardown(() => agent.release(gate))
}

t.test('the acp part of a plugin’s kind is applied', async (t) => {
  t.has(agent.requests('initialize')[0].params.clientCapabilities._meta, { stranger: true })
})

t.test('outside a turn a call is refused, and the end of a turn ends its calls', async (t) => {
  t.match(await tools.fail('send_message', { text }), /^FORBIDDEN: This call did not run/)
  const sender = await newSender(gateway)
  const turn = await holdTurn(t, agent, sender)
  const { ended } = await startActing(sender)
  await sender.send('do:hold=next')
  await turn.end()
  t.match(await ended, /^OUTCOME_UNKNOWN/)
  await until(() => starts(sender)[0].outcome !== 'running', 'the call to end')
  agent.release('next')
  await sender.ask('The last')
  t.match(await tools.fail('send_message', { text }), /^FORBIDDEN: This call did not run/)
})

t.test('verbatim and acceptCut are neither listed nor taken, even for control', async (t) => {
  await holdTurn(t, agent, await newSender(gateway, { scope: 'control' }))
  const listed = JSON.stringify(await tools.list())
  t.match(listed, '"text"')
  for (const [name, flag] of [
    ['send_message', 'verbatim'],
    ['answer_pane', 'acceptCut'],
  ]) {
    t.notMatch(listed, flag)
    for (const value of [true, 'true'])
      t.match(
        await tools.fail(name, { text, [flag]: value }),
        `FORBIDDEN: You may not give ${flag}`,
      )
    t.has(await tools.call(name, { text }), { [flag]: false })
    t.has(await gateway.call(name, { text, [flag]: true }), { [flag]: true })
    t.ok(gateway.audit().some(({ tool, outcome }) => tool === name && outcome === 'FORBIDDEN'))
  }
})

t.test('a result is masked as its sender’s own would be', async (t) => {
  for (const [scope, shown] of [
    ['message', '[secret]'],
    ['control', KEYS.openai],
  ]) {
    const turn = await holdTurn(t, agent, await newSender(gateway, { scope }))
    t.has(await tools.call('answer_pane', { text: KEYS.openai }), { text: shown }, scope)
    await turn.end()
  }
})

t.test('the pause holds for a turn that is under way, which may still read', async (t) => {
  await holdTurn(t, agent, await newSender(gateway))
  await asOwner(gateway, 'pause')
  t.match(await tools.fail('send_message', { text }), /^PAUSED/)
  t.has(await tools.call('read_pane', { text }), { text })
  await asOwner(gateway, 'resume')
  t.has(await tools.call('send_message', { text }), { text })
})

t.test('the owner’s rules for the sender hold, and so does an approval', async (t) => {
  const barred = await holdTurn(t, agent, await namedSender('barred'))
  t.match(await tools.fail('answer_pane', { text }), /^POLICY_DENIED/)
  barred.release()
  await holdTurn(t, agent, await namedSender('watched'))
  const answered = tools.call('answer_pane', { text })
  const [{ id, account }] = await untilAsked(gateway)
  t.equal(account, 'watched')
  await asOwner(gateway, 'approve', { id })
  t.has(await answered, { text })
})

t.test('revoking the sender ends its running call, and refuses the next', async (t) => {
  const sender = await newSender(gateway)
  await holdTurn(t, agent, sender)
  const { ended } = await startActing(sender)
  await asOwner(gateway, 'revoke_token', { token: sender.id })
  t.match(await ended, /may have acted/)
  t.match(await tools.fail('start_agent', {}), /did not run/)
  t.equal(starts(sender).filter(({ outcome }) => outcome !== 'UNAUTHORIZED').length, 1)
})

t.test('so does the expiry of its token', async (t) => {
  const sender = await newSender(gateway)
  await holdTurn(t, agent, sender)
  const { ended } = await startActing(sender)
  const expire = "UPDATE grants SET expiresAt = '2001-01-01T00:00:00Z' WHERE id = ?"
  gateway.withStore(({ db }) => db.prepare(expire).run(sender.id))
  t.match(await ended, /expired during this call/)
  t.match(await tools.fail('send_message', { text }), /^UNAUTHORIZED/)
})

t.test('in a shared turn a call needs the rights of every sender, and names them', async (t) => {
  const [ann, barred] = [
    await namedSender('ann', { scope: 'control' }),
    await namedSender('barred'),
  ]
  await holdSharedTurn(t, [ann, barred])
  t.has(await tools.call('send_message', { text: KEYS.openai }), { text: '[secret]' })
  const { grantId, details } = gateway.audit().findLast(({ tool }) => tool === 'send_message')
  t.same(
    [grantId, JSON.parse(details)],
    [ann.id, { via: 'tools-coordinator', alsoFor: [barred.id] }],
  )
  t.match(await tools.fail('answer_pane', { text }), /^POLICY_DENIED/)

  const { ended } = await startActing(ann)
  await asOwner(gateway, 'revoke_token', { token: barred.id })
  t.match(await ended, /revoked during this call/)
  t.match(await tools.fail('send_message', { text }), /^UNAUTHORIZED/)
})

t.test('a call that the agent cancels is ended', async (t) => {
  const sender = await newSender(gateway)
  await holdTurn(t, agent, sender)
  const control = new AbortController()
  const { ended } = await startActing(sender, { signal: control.signal })
  control.abort()
  await t.rejects(ended)
  await until(() => starts(sender)[0].outcome !== 'running', 'the call to end')
})

t.test('a call whose answer is lost is not run again, and the turn keeps its tools', async (t) => {
  const sender = await newSender(gateway)
  const turn = await holdTurn(t, agent, sender)
  const waiting = tools.fail('wait_for_pane', {})
  const { ended } = await startActing(sender)
  await gateway.stop('SIGKILL')
  t.match(await ended, /^OUTCOME_UNKNOWN: .*may have acted/)
  t.match(await waiting, /^GATEWAY_OFFLINE/)
  const meanwhile = tools.call('send_message', { text })
  await gateway.start()
  t.has(await meanwhile, { text }, 'a call waits a little for the gateway')
  t.equal(starts(sender).length, 1)
  t.has(await turn.end(), { status: 'done' })
})

t.test('only the computer’s user can reach the socket, and no token lies beside it', async (t) => {
  const sender = await newSender(gateway)
  await holdTurn(t, agent, sender)
  await tools.call('send_message', { text })
  const [mailbox] = mailboxes(gateway)
  t.equal(statSync(join(mailbox, 'tools')).mode & 0o777, 0o700)
  const given = JSON.stringify(agent.requests('session/new'))
  t.notMatch(given + readFileSync(join(mailbox, 'settings.json'), 'utf8'), /gw_\w+/)
})

t.test('a conversation that was briefed to use tmux goes on, and is briefed anew', async (t) => {
  const sender = await newSender(gateway)
  await sender.ask('Before')
  await agent.kill()
  const { sessionId, ppid } = agent.prompts().at(-1)
  process.kill(ppid, 'SIGKILL')
  const saved = { sessionId, briefing: 'Use your shell. Always reach tmux as shown.' }
  writeFileSync(join(mailboxes(gateway)[0], 'session.json'), JSON.stringify(saved))
  t.has(await sender.ask('After'), { status: 'done' })
  t.match(agent.prompts().at(-1), { sessionId, text: /never from your shell/ })
  t.has(agent.requests('session/resume').at(-1).params.mcpServers, [{ name: 'coordinator' }])
})
