import fp from 'fastify-plugin'
import type { Tabs } from '../tools-panes/public.js'
import { Coordinators } from './coordinators.js'
import { Dispatcher } from './dispatcher.js'
import { agentOptions, checkCommand, type Options } from './options.js'
import { MessageStore } from './store.js'
import { coordinatorTools } from './tools.js'

export { options } from './options.js'

const WITHOUT_PANES: Tabs = { list: async () => [] }

export default fp<Options>(
  async (app, options) => {
    const { gangway } = app
    const agent = agentOptions(options)
    const store = new MessageStore(gangway)
    const dialects = () => app.agents.kinds.flatMap(({ acp }) => acp ?? [])
    const dispatcher = agent && new Dispatcher({ gangway, store, agent, dialects, log: app.log })
    // Looked up at each call, because tools-panes may load later, or not at all.
    const tabs = () => (app.hasDecorator('tabs') ? app.getDecorator<Tabs>('tabs') : WITHOUT_PANES)
    const tools = coordinatorTools(new Coordinators(store, dispatcher, tabs))
    gangway.addTools(tools.map((tool) => ({ ...tool, masked: true })))
    if (!dispatcher) {
      // Messages from when it was on would otherwise go once it is on again.
      gangway.onWithdraw((callerId) => store.withdraw(callerId))
      return
    }

    gangway.addCheck((computer) => checkCommand(computer, agent))
    gangway.onConnect(async (computer) => dispatcher.resume(computer))
  },
  { name: 'tools-coordinator', fastify: '5.x' },
)
