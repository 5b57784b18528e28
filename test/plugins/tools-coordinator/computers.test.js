import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { newSender, scriptedAgent, startCoordinator } from '#fixtures/coordinator.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { privateTmux } from '#fixtures/tmux.js'

const agent = scriptedAgent(t)
const tmux = privateTmux(t)
// The socket is in the spare computer's home, so only that computer has tabs.
const computers = {
  bots: { transport: 'local', env: { HOME: scratchFolder(t) } },
  spare: { transport: 'local', env: { HOME: tmux.folder } },
}
const gateway = await startCoordinator(
  t,
  { command: agent.command },
  { config: { computers }, plugins: { 'tools-panes': { socket: '~/tmux.sock' } } },
)

t.test('each computer has its own conversation, and a handle finds its computer', async (t) => {
  const sender = await newSender(gateway)
  t.has(await sender.ask('Hello'), { reply: 'turn 1' })
  const sent = await sender.send('Hello', { computer: 'spare' })
  t.has(await sender.outcome(sent), { reply: 'turn 1' })
  const folders = agent.requests('session/new').map(({ params }) => params.cwd)
  t.same(folders, [computers.bots.env.HOME, computers.spare.env.HOME])
})

t.test('a tab’s id leads to its computer, if the token may use that one', async (t) => {
  await tmux.openTab('shop')
  const { coordinators } = await gateway.call('list_coordinators', { computer: 'spare' })
  const { project } = coordinators[1]
  t.has(await (await newSender(gateway)).ask('Hello', { project }), {
    status: 'done',
    computer: 'spare',
  })
  const limited = await newSender(gateway, { computers: ['bots'] })
  t.match(await limited.fail('ask_coordinator', { message: 'Hello', project }), /^NOT_FOUND/)
})

t.test('a lost handle is found even if its message went to another computer', async (t) => {
  const sender = await newSender(gateway)
  const { handle } = await sender.ask('Hello', { computer: 'spare' })
  t.has((await sender.call('list_coordinators')).recent, [{ handle }])
  t.notOk((await sender.call('list_coordinators', { computer: 'bots' })).recent)
})

t.test('a pending message adds no dials to the back-off of a computer that is away', async (t) => {
  const [node, away, dials] = ['node', 'away', 'dials'].map((name) => join(tmux.folder, name))
  const script = `[ -e ${away} ] && { date +%s%3N >>${dials}; exit 1; }; exec ${process.execPath} "$@"`
  writeFileSync(node, `#!/bin/sh\n${script}\n`, { mode: 0o755 })
  const sender = await newSender(gateway)
  const sent = await sender.send('do:hold=away')
  await agent.untilPrompted('do:hold=away')
  writeFileSync(away, '')
  await gateway.configure({ config: { computers: { bots: { ...computers.bots, node } } } })
  await gateway.restart()
  t.match(await sender.call('get_coordinator_reply', { handle: sent.handle }), { note: /kept/ })

  const times = () => (existsSync(dials) ? readFileSync(dials, 'utf8').trim().split('\n') : [])
  const seen = times().length
  await until(() => times().length >= Math.max(seen + 1, 5), 'more dials', 60_000)
  const [before, last] = times().slice(-2)
  t.ok(last - before > 1500, 'the pause has grown past that between two syncs')

  rmSync(away)
  agent.release('away')
  t.has(await sender.outcome(sent), { status: 'done' })
})
