import { readdirSync } from 'node:fs'
import t from 'tap'
import { mailboxes, newSender, scriptedAgent, startCoordinator } from '#fixtures/coordinator.js'
import { until } from '#fixtures/processes.js'
import { MessageStore } from '#plugins/tools-coordinator/store.js'

const agent = scriptedAgent(t)
const gateway = await startCoordinator(t, { command: agent.command }, { via: 'tunnel' })
const untilAnsweredOnComputer = ({ handle }) =>
  until(() => readdirSync(mailboxes(gateway)[0]).includes(`${handle}.answer`), 'an answer')

/** Puts the store of the stopped gateway in the state that a death at one exact moment leaves. */
const rewind = (sql, ...values) => gateway.withStore(({ db }) => db.prepare(sql).run(...values))

t.test('through the tunnel, a turn and its queue go on while the link is down', async (t) => {
  const sender = await newSender(gateway)
  const begun = await sender.send('do:hold=link')
  await agent.untilPrompted('do:hold=link')
  const queued = await sender.send('Queued behind it')
  await gateway.keeper('stop')
  await gateway.untilOnline(false)

  t.match(await sender.call('get_coordinator_reply', { handle: begun.handle }), {
    status: 'pending',
    note: /do not send it again.*bots/,
  })
  t.match(await sender.fail('ask_coordinator', { message: 'While away' }), /^COMPUTER_OFFLINE/)
  agent.release('link')
  await untilAnsweredOnComputer(queued)

  await gateway.keeper('ensure')
  t.has(await sender.outcome(begun), { status: 'done', reply: 'turn 1' })
  t.has(await sender.outcome(queued), { status: 'done', reply: 'turn 2' })
  t.same(agent.prompts('While away'), [])
})

t.test(
  'a turn outlives a killed gateway, and a client that lost its handle can find it',
  async (t) => {
    const sender = await newSender(gateway)
    const control = new AbortController()
    const call = t.rejects(sender.ask('do:hold=killed', {}, { signal: control.signal }))
    await agent.untilPrompted('do:hold=killed')
    await gateway.stop('SIGKILL')
    control.abort()
    await call
    await gateway.start()
    await gateway.keeper('ensure')

    const resent = { message: 'do:hold=killed', timeoutMs: 100_000 }
    t.match(await sender.fail('ask_coordinator', resent), /^OUTCOME_UNKNOWN/)
    const [message] = (await sender.call('list_coordinators')).recent
    t.equal(message.answered, false)
    agent.release('killed')
    t.has(await sender.outcome(message), { status: 'done', reply: 'turn 3' })
    t.equal(agent.prompts('do:hold=killed').length, 1)
  },
)

t.test('a message accepted just before the gateway died is delivered unasked', async (t) => {
  const sender = await newSender(gateway)
  await gateway.stop('SIGKILL')
  const accepted = gateway.withStore((store) => {
    const migrate = (name, steps) => store.migrate(`plugin/${name}`, steps)
    const conversation = store.db.prepare('SELECT * FROM coordinator_conversations').get()
    const message = { caller: sender.id, sender: 'Grok', text: 'Only in the store' }
    return new MessageStore({ migrate, cutoff: () => 0 }).accept({ ...conversation, ...message })
  })
  await gateway.start()
  await gateway.keeper('ensure')
  await agent.untilPrompted('Only in the store')
  t.has(await sender.outcome(accepted), { status: 'done', reply: 'turn 4' })
})

t.test(
  'a gateway that died before noting that a letter had gone does not deliver it twice',
  async (t) => {
    const sender = await newSender(gateway)
    const sent = await sender.send('do:hold=unnoted')
    await agent.untilPrompted('do:hold=unnoted')
    await gateway.stop('SIGKILL')
    const unpost = 'UPDATE coordinator_messages SET unposted_text = ? WHERE handle = ?'
    rewind(unpost, 'do:hold=unnoted', sent.handle)
    await gateway.start()
    await gateway.keeper('ensure')

    const next = await sender.send('After it')
    t.has(next, { status: 'pending' })
    agent.release('unnoted')
    t.has(await sender.outcome(sent), { status: 'done', reply: 'turn 5' })
    t.has(await sender.outcome(next), { status: 'done', reply: 'turn 6' })
    t.equal(agent.requests('initialize').length, 1, 'one agent served every message')
  },
)

t.test('a restart does not forget the messages of the last minute', async (t) => {
  const sender = await newSender(gateway)
  for (let count = 0; count < 10; count++) await sender.send('One of ten')
  await gateway.restart()
  await gateway.keeper('ensure')
  const askedAgo = (ms) =>
    rewind('UPDATE coordinator_messages SET asked_at = ?', new Date(Date.now() - ms).toISOString())
  askedAgo(0)
  t.match(await sender.fail('ask_coordinator', { message: 'One more' }), /^RATE_LIMITED/)
  askedAgo(60_000)
  t.has(await sender.ask('A minute later'), { status: 'done' })
  askedAgo(-3_600_000)
  t.has(await sender.ask('The clock was set back'), { status: 'done' })
})

t.test('an answer is kept for 30 days', async (t) => {
  const sender = await newSender(gateway)
  const [old, young] = [await sender.ask('Old'), await sender.ask('Young')]
  const age = 'UPDATE coordinator_messages SET answered_at = ? WHERE handle = ?'
  const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString()
  rewind(age, daysAgo(31), old.handle)
  rewind(age, daysAgo(29), young.handle)
  await sender.ask('New')
  t.match(await sender.fail('get_coordinator_reply', { handle: old.handle }), /^NOT_FOUND/)
  t.same(await sender.outcome(young), young)
})
