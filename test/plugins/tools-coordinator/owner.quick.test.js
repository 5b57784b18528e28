import { readdirSync } from 'node:fs'
import t from 'tap'
import { mailboxes, newSender, scriptedAgent, startCoordinator } from '#fixtures/coordinator.js'
import { asOwner } from '#fixtures/owner.js'
import { until } from '#fixtures/processes.js'

const agent = scriptedAgent(t)
const gateway = await startCoordinator(t, { command: agent.command })
const sender = await newSender(gateway)

t.test('a pause lets the turn end, and holds its queue until the owner resumes', async (t) => {
  const begun = await sender.send('do:hold=pause')
  await agent.untilPrompted('do:hold=pause')
  const queued = await sender.send('Held')
  await asOwner(gateway, 'pause')
  const look = (waitMs) => sender.call('get_coordinator_reply', { handle: queued.handle, waitMs })
  t.match(await look(0), { status: 'pending', note: /paused/ })
  agent.release('pause')
  t.has(await sender.outcome(begun), { status: 'done' })
  t.has(await look(500), { status: 'pending' })
  t.same(agent.prompts('Held'), [])
  await asOwner(gateway, 'resume')
  t.has(await sender.outcome(queued), { status: 'done' })
})

t.test('a withdrawn message never reaches the agent, and another sender’s does', async (t) => {
  await sender.send('do:hold=revoke')
  await agent.untilPrompted('do:hold=revoke')
  const revoked = await newSender(gateway)
  const { handle } = await revoked.send('Withdrawn')
  const kept = await sender.send('Kept')
  await asOwner(gateway, 'revoke_token', { token: revoked.id, cancelWork: true })
  const isQueued = () => readdirSync(mailboxes(gateway)[0]).includes(`${handle}.letter`)
  await until(() => !isQueued(), 'the letter to go')
  agent.release('revoke')
  t.has(await sender.outcome(kept), { status: 'done' })
  t.same(agent.prompts('Withdrawn'), [])
})
