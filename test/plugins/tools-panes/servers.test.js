// The user's other tmux servers.
import { copyFileSync, mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { EVENTS, tellAgent } from '#fixtures/panes.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { privateTmuxFolder } from '#fixtures/tmux.js'

const home = scratchFolder(t)
const { env, server } = privateTmuxFolder(t)
const [usual, work] = [server('default'), server('work')]
await usual.openTab('own-shell')
await work.openTab('private-shell')
const start = (t, options) =>
  startGateway(t, { home, computer: { env }, plugins: { 'tools-panes': options, ...EVENTS } })
const gateway = await start(t, null)
const tabsOf = async ({ call }) => (await call('list_panes')).panes.map(({ tab }) => tab).sort()

/** Under a shell, which is left when it exits. */
async function openAgent(t, tmux, tab, settings, HOME = home) {
  const folder = mkdtempSync(join(home, 'agent-'))
  copyFileSync(
    new URL('../../fixtures/terminal-agent.cjs', import.meta.url),
    join(folder, 'claude'),
  )
  tellAgent(folder, settings)
  const target = await tmux.openTab(tab, {
    command: [`HOME=${HOME}`, `AGENT_FOLDER=${folder}`, 'bash', '--norc'],
  })
  t.teardown(() => tmux.closeTab(tab).catch(() => {}))
  await tmux.type(target, `${process.execPath} ${join(folder, 'claude')}\n`)
  await tmux.untilShown(target, '❯')
  return folder
}

t.test(
  'an agent in another server is found unasked, steered, and let go when it exits',
  async (t) => {
    const folder = await openAgent(t, work, 'asker', { dialog: true })
    const need = await until(async () => (await gateway.call('look')).needs[0], 'its need')
    t.same(await tabsOf(gateway), ['asker', 'own-shell'])
    t.has((await gateway.call('list_panes', { tab: 'asker' })).panes[0], {
      socket: work.socket,
      state: 'blocked',
    })
    const { paneId, questionId } = need
    t.has(await gateway.call('answer_pane', { questionId, choice: 'No' }), { outcome: 'answered' })
    t.has(await gateway.call('send_message', { paneId, message: 'Hello' }), {
      delivery: 'submitted',
    })
    t.match(readFileSync(join(folder, 'messages'), 'utf8'), /^"No"\n"Message from .*: Hello"\n$/)
    t.match(
      await gateway.fail('read_pane', { paneId: paneId.replace(/p\d+$/, 'p0') }),
      /^NOT_FOUND/,
      'its shells stay out of reach',
    )

    tellAgent(folder, { exit: true })
    await until(async () => !(await tabsOf(gateway)).includes('asker'), 'it to be let go')
    t.match(await gateway.fail('read_pane', { paneId }), /^NOT_FOUND/)
  },
)

t.test('closing one closes its pane, and no other server’s', async (t) => {
  await openAgent(t, work, 'closed', {})
  const [{ paneId }] = (await gateway.call('list_panes', { tab: 'closed' })).panes
  await gateway.call('interrupt_pane', { paneId, close: true })
  t.same(
    [await work.run('ls', '-F', '#S'), await usual.run('ls', '-F', '#S')],
    ['private-shell', 'own-shell'],
  )
})

t.test('one with another HOME is not heeded', async (t) => {
  await openAgent(t, work, 'stranger', {}, scratchFolder(t))
  t.same(await tabsOf(gateway), ['own-shell'])
})

t.test('a server that hangs holds up no other', async (t) => {
  const stuck = server('stuck')
  await openAgent(t, stuck, 'unreachable', {})
  const pid = Number(await stuck.run('display-message', '-p', '#{pid}'))
  await gateway.call('list_panes')
  process.kill(pid, 'SIGSTOP')
  try {
    await openAgent(t, work, 'healthy', {})
    await until(
      async () => String(await tabsOf(gateway)) === 'healthy,own-shell',
      'the others to be listed',
    )
    t.pass('they are listed')
  } finally {
    process.kill(pid, 'SIGCONT')
  }
})

t.test('with a socket only that server is followed, unless elsewhere is set', async (t) => {
  await openAgent(t, usual, 'in-default', {})
  t.same(await tabsOf(await start(t, { socket: work.socket })), ['private-shell'])
  t.same(await tabsOf(await start(t, { socket: work.socket, elsewhere: true })), [
    'in-default',
    'private-shell',
  ])
})
