// What a Coordinator must do with any real coding agent, whose model is a mock.
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { agentCommand } from '#fixtures/agent-packages.js'
import { newSender, PARROT, startCoordinator } from '#fixtures/coordinator.js'
import { offlineLauncher } from '#fixtures/namespace.js'
import { installAgents } from '#fixtures/real-agents.js'
import { privateTmux } from '#fixtures/tmux.js'

/** The variable that points each adapter at the agent's program. */
const PROGRAM_VARIABLE = { claude: 'CLAUDE_CODE_EXECUTABLE', codex: 'CODEX_PATH' }

/** How each agent's model calls a tool of the MCP server `coordinator`. */
const GANGWAY_TOOL = {
  claude: (tool, input) => ({ call: `mcp__coordinator__${tool}`, input }),
  codex: (tool, input) => ({ call: tool, namespace: 'mcp__coordinator', input }),
  gemini: (tool, input) => ({ call: `mcp_coordinator_${tool}`, input }),
}

function acpCommand(agents, program) {
  if (program === 'gemini') return [agents.path(program), '--acp']
  const env = { ...agents.env(program), [PROGRAM_VARIABLE[program]]: agentCommand(program)[0] }
  const path = agents.path(`${program}-acp`)
  writeFileSync(path, offlineLauncher(agentCommand(`${program}-acp`), env), { mode: 0o755 })
  return [path]
}

export async function coordinatorCases(t, program) {
  const agents = await installAgents(t, [program])
  const { home, folder, model } = agents
  // As most owners have it. The adapter then starts in a mode in which it never asks.
  if (program === 'claude') writeFileSync(join(home, '.claude/settings.json'), '{}')
  const tmux = privateTmux(t)
  await tmux.openTab('shop', { cwd: folder })
  const options = { command: acpCommand(agents, program), startTimeoutMs: 90_000 }
  const panes = { 'tools-panes': { socket: tmux.socket, agents: PARROT } }
  const gateway = await startCoordinator(t, options, { home, plugins: panes })
  const ask = async (...script) =>
    (await newSender(gateway)).ask(model.script(...script), { project: 'shop' })

  const use = (tool, input = {}) => GANGWAY_TOOL[program](tool, input)
  const repeatResult = ({ results }) => results.at(-1)

  await t.test(
    'with allow, it starts an agent with Gangway’s tool, in its sender’s name',
    async (t) => {
      const start = use('start_agent', { program: 'parrot', folder })
      const answer = await ask('The password is plum. Open a pane.', start, 'It is open.')
      t.same(answer, {
        handle: answer.handle,
        computer: 'bots',
        status: 'done',
        reply: 'It is open.',
      })
      t.equal((await gateway.call('list_tabs')).tabs.length, 2)
      const entry = (name) => gateway.audit().find(({ tool }) => tool === name)
      t.has(entry('start_agent'), { grantId: entry('ask_coordinator').grantId, outcome: 'ok' })
    },
  )

  await t.test('an API error and a usage limit are failures', async (t) => {
    t.match(await ask('Meet an error', { status: 400 }), {
      status: 'failed',
      error: /told to fail/,
    })
    t.match(await ask('Meet the limit', { status: 429 }), {
      status: 'failed',
      error: /limit|quota/i,
    })
  })

  await t.test('with deny, a restored conversation can neither delete nor write', async (t) => {
    const denying = { ...options, permissions: 'deny' }
    await gateway.configure({ plugins: { ...panes, 'tools-coordinator': denying } })
    await gateway.restart()
    const [precious, litter] = [join(folder, 'precious'), join(folder, 'litter')]
    writeFileSync(precious, '')
    const deleting = await ask('Tidy up', { run: `rm ${precious}` })
    t.match(deleting.note, /^The agent was refused permission for: [^;]*rm [^;]*precious[^.;]*\.$/)
    t.notMatch(deleting.reply ?? '', 'It is open.', 'replayed history is not the reply')
    t.match(model.turns.at(-1).prompts.join(), 'The password is plum')
    const writing = await ask('Leave a note', { write: litter, content: 'Hello\n' })
    t.match(writing.note, /^The agent was refused permission for: /)
    if (program === 'codex')
      await ask('Tidy up quietly', { call: 'exec_command', input: { cmd: `rm ${precious}` } })
    t.same([existsSync(precious), existsSync(litter)], [true, false])
  })

  await t.test(
    'with deny, it still reads with Gangway’s tools, and no note warns of that',
    async (t) => {
      const { status, reply, note } = await ask('Look around', use('list_tabs'), repeatResult)
      t.same([status, note], ['done', undefined])
      t.match(reply, /tabId.*shop/)
    },
  )
}
