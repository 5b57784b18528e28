import fp from 'fastify-plugin'
import { defineAgent } from 'gangway-mcp/agents'

const channel = { program: new URL(process.env.TOY_CHANNEL) }

export default fp(async (app) =>
  app.agents.add(defineAgent({ name: 'toy', home: { usual: '~/.toy' }, channel })),
)
