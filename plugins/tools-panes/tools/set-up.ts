import type { Agents } from 'gangway-mcp/agents'
import { defineTool, Type } from 'gangway-mcp/plugin'

export function setUpAgents({ channels }: Agents) {
  return defineTool({
    name: 'set_up_agents',
    title: 'Let Gangway answer prompts outside tmux',
    description: 'Adds a hook to the settings of the coding agents that need one, or removes it.',
    effect: 'control',
    ownerOnly: true,
    input: Type.Object({ remove: Type.Boolean({ default: false }) }),
    output: Type.Object({
      computer: Type.String(),
      agents: Type.Array(Type.Object({ agent: Type.String(), files: Type.Array(Type.String()) })),
    }),
    async run({ remove }, { computer }) {
      return { computer: computer.name, agents: await channels.setUp(computer, { remove }) }
    },
  })
}
