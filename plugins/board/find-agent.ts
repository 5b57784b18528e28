import { May, STATES, type Agents } from 'gangway-mcp/agents'
import { defineTool, Type } from 'gangway-mcp/plugin'

const Text = Type.Optional(Type.String())

/** A link may be older than its agent's present id, and the overview has only the active agents. */
export function findAgent(agents: Agents) {
  return defineTool({
    name: 'find_agent',
    title: 'Find an agent',
    description: 'Tells the board’s page which agent a link means, even while its computer sleeps.',
    effect: 'read',
    ownerOnly: true,
    input: Type.Object({
      agent: Type.String({
        minLength: 1,
        maxLength: 500,
        description: 'Any id that it has had, its pane’s id, or its whole name.',
      }),
    }),
    output: Type.Object({
      id: Type.String(),
      name: Type.String(),
      source: Type.String(),
      computer: Type.String(),
      state: Type.Enum(STATES),
      lastActiveAt: Type.Union([Type.String(), Type.Null()]),
      paneId: Text,
      program: Text,
      folder: Text,
      may: May,
    }),
    async run({ agent }, { computer }) {
      const found = await agents.find(agent, { computers: [computer], exact: true })
      const { id, name, source, state, lastActiveAt = null, paneId, program, folder } = found
      const where = { computer: computer.name, paneId, program, folder }
      return { id, name, source, state, lastActiveAt, ...where, may: agents.may(found, {}) }
    },
  })
}
