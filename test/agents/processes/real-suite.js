// A real agent in a pane, seen by its screen and by its log at once.
import { startPanes } from '#fixtures/panes.js'
import { until } from '#fixtures/processes.js'
import { installAgents } from '#fixtures/real-agents.js'

export async function watchRealAgent(t, program, plugins) {
  const installed = await installAgents(t, [program])
  const { home, model } = installed
  const { tmux, gateway, open } = await startPanes(t, {
    home,
    plugins: { 'tools-agents': null, ...plugins },
  })
  // The gateway would otherwise start a server that reads this machine's own tmux.conf.
  await tmux.openTab('shell')

  /** Has the agent ask leave to run a command, and refuses. Resolves to the id that it had meanwhile. */
  async function provesOne(t, paneId, words) {
    const message = model.script(words, { run: 'rm -rf ./build' })
    const { after } = await gateway.call('send_message', { paneId, message })
    const asked = await gateway.call('wait_for_pane', { paneId, after, timeoutMs: 50_000 })
    t.has(asked, { reason: 'blocked' })
    const listed = async () => (await gateway.call('list_agents')).agents
    const { id } = await until(async () => {
      const agent = (await listed()).find((each) => each.paneId === paneId)
      const read = agent && (await gateway.call('agent_transcript', { agent: agent.id }))
      return read?.entries.some(({ text }) => text.includes(words)) && agent
    }, `the log with "${words}" to be the pane’s`)
    const busy = (await listed()).filter(({ state }) => ['working', 'blocked'].includes(state))
    t.match(busy, [{ id, paneId, source: program, state: 'blocked' }], words)
    t.equal(busy.length, 1, 'and it is listed once')

    const { questionId } = asked
    const answered = await gateway.call('answer_pane', { paneId, questionId, choice: 'No' })
    await gateway.call('wait_for_pane', { paneId, after: answered.after, timeoutMs: 50_000 })
    return id
  }

  /** Types a slash command as a person would, and waits until it has been taken. */
  async function command({ target }, text) {
    await tmux.type(target, text)
    await tmux.untilShown(target, text)
    const holdsIt = async () => new RegExp(`[›>] ${text} *$`, 'm').test(await tmux.screen(target))
    await until(async () => {
      if (!(await holdsIt())) return true
      await tmux.run('send-keys', '-t', target, 'Enter')
    }, `${text} to be taken`)
  }

  return { ...installed, tmux, gateway, open, provesOne, command }
}
