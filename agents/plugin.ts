// The registry, as a Fastify plugin. Every gateway loads it first, and it is idle until another plugin uses it.
import fp from 'fastify-plugin'
import { Agents } from './registry/agents.js'

export default fp(async (app) => void app.decorate('agents', new Agents(app)), {
  name: 'agents',
  fastify: '5.x',
})
