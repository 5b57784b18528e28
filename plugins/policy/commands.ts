import type { PluginCommand } from 'gangway-mcp/plugin'

const check: PluginCommand = {
  name: 'policy check',
  description: 'explain what the rules in the config file say of a command, without running it',
  arguments: [{ name: '<COMMAND>', description: 'a line of bash, in quotes' }],
  options: [
    { flags: '--token <NAME>', description: 'as this token or address (default: owner)' },
    { flags: '--computer <NAME>', description: 'on this computer (default: the first)' },
  ],
  run: async (options, context) => (await import('./explain.js')).explain(options, context),
}

export const commands = [check]
