import type { PluginCommand } from 'gangway-mcp/plugin'

export const commands: PluginCommand[] = [
  {
    name: 'cp',
    description: 'copy a file to, from or between computers, and check its hash',
    arguments: [
      { name: '<FROM>', description: 'a file here, or COMPUTER:PATH' },
      { name: '<TO>', description: 'a file or folder here, or COMPUTER:PATH' },
    ],
    options: [{ flags: '-f, --force', description: 'replace a file that exists' }],
    run: async (...given) => (await import('./transfer/cp.js')).cp(...given),
  },
]
