// Lets a test ask a source which of its sessions are running, which no tool shows by itself.
import fp from 'fastify-plugin'
import { defineTool, Type } from 'gangway-mcp/plugin'

const probe = (agents) =>
  defineTool({
    name: 'running_sessions',
    title: 'Running sessions',
    description: 'The ids of the sessions whose program is known to be running.',
    effect: 'read',
    input: Type.Object({ source: Type.String() }),
    output: Type.Object({ ids: Type.Array(Type.String()) }),
    async run({ source: name }, { computer }) {
      const source = agents.logsOf(name)
      const running = await source.running(
        computer,
        await source.list(computer, { namesOnly: true }),
      )
      return { ids: [...running.keys()].filter((id) => running.get(id)) }
    },
  })

export default fp(async (app) => app.gangway.addTools([probe(app.agents)]), { name: 'probe' })
