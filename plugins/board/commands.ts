import type { PluginCommand } from 'gangway-mcp/plugin'

export const commands: PluginCommand[] = [
  {
    name: 'demo',
    description: 'try Gangway and its board on sample agents',
    run: async ({ json }) => (await import('./demo/run.js')).runDemo(json === true),
  },
]
