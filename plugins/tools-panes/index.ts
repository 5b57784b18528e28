import fp from 'fastify-plugin'
import { Type, type Static } from 'gangway-mcp/plugin'
import { BUILT_IN_AGENTS } from './agents/built-in.js'
import { AgentRules, compileAgents } from './agents/rules.js'
import { Receipts } from './messages/receipts.js'
import type { Tabs } from './public.js'
import { Terminals } from './terminals.js'
import { LineNumbers } from './tmux/line-numbers.js'
import { checkTmux, listPanes as panesIn, tabsOf } from './tmux/panes.js'
import { listPanes, listTabs } from './tools/list.js'
import { readPane } from './tools/read.js'
import { searchPanes } from './tools/search.js'
import { sendMessage } from './tools/send.js'
import { waitForAny, waitForPane } from './tools/wait.js'

export const options = Type.Object({
  socket: Type.Optional(
    Type.String({
      description: 'The socket of tmux, on the computer. Default: the user’s server.',
    }),
  ),
  agents: Type.Optional(
    Type.Record(Type.String(), AgentRules, {
      description:
        'Rules for more agents, or keys that replace those of claude, codex, grok or gemini.',
    }),
  ),
})

export default fp<Static<typeof options>>(
  async (app, { socket, agents }) => {
    const terminals = new Terminals(socket, compileAgents(BUILT_IN_AGENTS, agents))
    const receipts = new Receipts(app.gangway)
    const numbers = new LineNumbers()
    const tabs: Tabs = {
      list: async (computer) => tabsOf(await panesIn(terminals.tmux(computer))),
      tmuxCommand: (computer) => terminals.tmux(computer).command(),
    }
    app.decorate('tabs', tabs)
    app.gangway.addCheck((computer) => checkTmux(terminals.tmux(computer)))
    app.gangway.addTools([
      listTabs(tabs),
      listPanes(terminals),
      searchPanes(terminals, numbers),
      readPane(terminals, numbers),
      sendMessage(terminals, receipts),
      waitForPane(terminals, receipts),
      waitForAny(terminals, receipts),
    ])
  },
  { name: 'tools-panes', fastify: '5.x' },
)
