import { defineAgent } from '../../define.js'
import { withCopies } from '../../homes.js'

/** Gangway does not follow it, but keeps its files from `read_file`. */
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
})
