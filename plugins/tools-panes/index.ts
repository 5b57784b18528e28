import fp from 'fastify-plugin'
import { GangwayError, type Check, type Computer } from 'gangway-mcp/plugin'
import { Idempotency } from './idempotency.js'
import { MIGRATIONS } from './migrations.js'
import { Options, partsOf } from './options.js'
import type { Tabs } from './public.js'
import { Terminals } from './terminals.js'
import { answerPane } from './tools/answer.js'
import { interruptPane } from './tools/interrupt.js'
import { LineNumbers } from './tools/line-numbers.js'
import { listPanes, listTabs, tabsOf } from './tools/list.js'
import { sendMessage } from './tools/message.js'
import { readPane } from './tools/read.js'
import { searchPanes } from './tools/search.js'
import { setUpAgents } from './tools/set-up.js'
import { startAgent } from './tools/start.js'
import { waitForAny, waitForPane } from './tools/wait.js'
import { FirstPrompts } from './typing/first-prompts.js'
import { Receipts } from './typing/receipts.js'
import type { Watcher } from './watcher.js'

export const options = Options

export default fp<Options>(
  async (app, { agents, ...reach }) => {
    const { gangway } = app
    const db = gangway.migrate('tools-panes', MIGRATIONS)
    for (const [program, rules] of Object.entries(agents ?? {}))
      app.agents.configure(program, partsOf(rules))
    const terminals = new Terminals(app.agents, reach)
    // Later plugins may add kinds.
    gangway.onLoaded(() => terminals.learnKinds())
    const receipts = new Receipts(db, gangway)
    const prompts = new FirstPrompts({ db, gangway, terminals, receipts })
    const services = { terminals, receipts, prompts, idempotency: new Idempotency(db, gangway) }
    const numbers = new LineNumbers()

    const tools = [
      listTabs(terminals),
      listPanes(terminals),
      searchPanes(terminals, numbers),
      readPane(terminals, numbers),
      sendMessage(services),
      waitForPane(terminals, receipts),
      waitForAny(terminals, receipts),
      answerPane(services),
      interruptPane(services),
    ]
    gangway.addTools(tools.map((tool) => ({ ...tool, masked: true })))
    gangway.addTools(() => [{ ...startAgent(services), masked: true }])
    gangway.addTools([setUpAgents(app.agents)])
    gangway.addCheck((computer) => checkTmux(terminals.watcher(computer.name), computer))
    gangway.whileLinked((computer, signal) =>
      terminals.watcher(computer.name).follow(computer, signal),
    )

    const tabs: Tabs = {
      list: async (computer) =>
        tabsOf((await terminals.watcher(computer.name).refresh(computer)).values()),
    }
    app.decorate('tabs', tabs)
  },
  { name: 'tools-panes', fastify: '5.x' },
)

/** The line in `status`. An empty list of panes does not say whether tmux is missing or only unused. */
async function checkTmux(watcher: Watcher, computer: Computer): Promise<Check[]> {
  const check = { name: 'tmux', optional: true }
  try {
    const [version, panes] = await Promise.all([
      watcher.program.call(computer, 'version', undefined),
      watcher.refresh(computer),
    ])
    if (!version)
      return [{ ...check, ok: false, detail: 'It is not installed.', fix: 'Install tmux.' }]
    return [{ ...check, ok: true, detail: `${version.trim()}. Open panes: ${panes.size}.` }]
  } catch (error) {
    if (!(error instanceof GangwayError) || error.code !== 'TMUX_FAILED') throw error
    return [{ ...check, ok: false, detail: error.problem, fix: error.fix }]
  }
}
