import { defineAgent } from '../../define.js'
import { anchored, withCopies } from '../../homes.js'
import { desktops } from './desktops.js'
import { botLogs } from './logs.js'

const USUAL_HOME = '~/agent-data'

export default defineAgent({
  name: 'grok-bot',
  title: 'Grok Bot',
  home: { usual: USUAL_HOME, places: ['**/agent-data', '**/sand-data'] },
  secrets: {
    logins: [
      withCopies(
        'gateway.json',
        'box-secrets.json',
        'host-secrets.json',
        'webhook-keys.json',
        'teach-queue-key.json',
        'chrome-cookie-seed.json',
        'connector-secrets',
        'agents/*/store.db',
      ),
      '~/{chrome-profile,cli-config}',
      '**/.sand-window-assignments.json*',
      '/tmp/sand-*-tokens.d',
    ],
    logs: ['{agent-transcripts,agents/*/audit.jsonl,search-index.db*}'],
  },
  logs: (_, dir) => botLogs(anchored(dir ?? USUAL_HOME)),
  desktops,
})
