import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { isAlive, scratchFolder, until } from '#fixtures/processes.js'

const home = scratchFolder(t)
const team = writeTeam(home)
const gateway = await startGateway(t, {
  via: 'tunnel',
  home,
  plugins: { 'tools-shell': null, 'tools-agents': { mailDir: '~/mail' } },
})
const clients = [await gateway.connect({ era: '2025' }), await gateway.connect({ era: '2026' })]
const pins = () =>
  gateway.withStore(({ db }) => db.prepare('SELECT machineId, keys FROM computers').all())
const pinned = pins()

/** Which Bots worked overnight, and what did they do? */
async function checkOverview(t) {
  const overnight = team.slice(0, 8).flatMap(({ name, activeAt }) => (activeAt ? [name] : []))
  for (const { call } of clients) {
    t.equal((await call('list_agents')).total, 11)
    const { agents, unreachable } = await call('list_agents', { activeSince: '510m' })
    t.same([agents.map(({ name }) => name), unreachable], [overnight, undefined])
    for (const { id: agent, name } of agents) {
      const [{ events }, { entries }] = await Promise.all([
        call('agent_activity', { agent }),
        call('agent_transcript', { agent }),
      ])
      t.match(events.at(-1).summary, /^df -h|finished its work/)
      t.has(entries.at(-1), { role: 'assistant', text: `${name} finished its work.` })
    }
    t.has(await call('run_command', { command: 'echo $HOME' }), { stdout: `${home}\n` })
  }
}

t.test('both SDK clients get the overview through the tunnel', checkOverview)

t.test('after the gateway restarts, the same clients work with no new pin', async (t) => {
  await gateway.restart()
  await gateway.untilOnline()
  await checkOverview(t)
  t.same(pins(), pinned)
})

t.test('after the computer’s processes restart, they work with no new pin', async (t) => {
  const keeper = Number(readFileSync(join(home, '.gangway/run/keeper.pid'), 'utf8'))
  const helper = Number((await gateway.call('run_command', { command: 'echo $PPID' })).stdout)
  for (const pid of [keeper, helper]) process.kill(pid, 'SIGKILL')
  await until(() => !isAlive(keeper) && !isAlive(helper))
  await gateway.untilOnline(false)
  t.match(await gateway.fail('agent_activity', { agent: 'Ops' }), /^COMPUTER_OFFLINE/)

  t.has(await gateway.keeper('ensure'), { status: 0 })
  await checkOverview(t)
  t.same(pins(), pinned)
})
