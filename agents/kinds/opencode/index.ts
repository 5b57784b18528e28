import { defineAgent } from '../../define.js'
import { withCopies } from '../../homes.js'
import { named, pattern } from '../../patterns.js'
import { opencodeLogs } from './logs.js'

/** Version 2, which runs its sessions in a service. */
export default defineAgent({
  name: 'opencode',
  home: {
    usual: '~/.local/share/opencode',
    variable: 'XDG_DATA_HOME',
    inside: 'opencode',
    places: ['**/.local/share/opencode'],
  },
  secrets: {
    logins: [
      withCopies('auth.json', 'mcp-auth.json', 'account.json', 'opencode.db', 'opencode-*.db'),
      `**/.local/state/opencode/${withCopies('service.json')}`,
      `$XDG_STATE_HOME/opencode/${withCopies('service.json')}`,
      '$OPENCODE_DB{,-*}',
    ],
    logs: ['{storage,tool-output,log}'],
  },
  process: {
    path: named('opencode2?'),
    headless: ['serve', 'service', 'run', 'acp', 'api', 'auth', 'mcp', 'session', 'upgrade'],
    argument: pattern`(?:^| )(?:--session|-s)[ =](ses[\w-]+)`,
  },
  channel: { program: new URL('channel/main.program.cjs', import.meta.url) },
  // The id on its command line tells it from another that starts in the same folder.
  start: { command: ['opencode', '--session', 'ses_{uuid}'], folders: ['.opencode/bin'] },
  logs: opencodeLogs,
  screen: {
    blocked: [{ screen: pattern`\benter (confirm|submit|toggle)\b`, composer: false }],
    working: [{ screen: pattern`\besc (again to )?interrupt\b(?![^]*╹)` }],
    idle: [{ composer: true }],
    failed: '^ {4,}Error: ',
    prompt: '^ *┃ {0,2}',
    placeholder: '^Ask anything…',
    multiline: true,
    toggleKey: 'Enter',
    dialogs: { explains: '^This will always allow' },
  },
})
