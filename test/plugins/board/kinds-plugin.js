// Two kinds that the board has never heard of, of which one has a desktop. Each has one agent.
import fp from 'fastify-plugin'
import { defineAgent, NO_LOGS } from 'gangway-mcp/agents'

const logsOf = (name) => () => ({
  list: async () => [{ id: name.toLowerCase(), name, lastActiveAt: new Date().toISOString() }],
  activity: async () => NO_LOGS,
  transcript: async () => NO_LOGS,
})

export default fp(async ({ agents }) => {
  const desktops = { displays: async () => new Map() }
  agents.add(
    defineAgent({ name: 'heron', title: 'Heron "Pro" <2>', logs: logsOf('Ada'), desktops }),
  )
  agents.add(defineAgent({ name: 'wren', logs: logsOf('Ben') }))
})
