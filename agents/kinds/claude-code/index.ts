import { defineAgent } from '../../define.js'
import { anywhere, withCopies } from '../../homes.js'
import { sessionLogs } from '../../logs/sessions/index.js'
import {
  BRAILLE,
  GLYPH,
  hint,
  LATEST,
  named,
  NO_GLYPH,
  pattern,
  TIMED_SPINNER,
} from '../../patterns.js'
import { claudeCodeLogs } from './logs.js'

export default defineAgent({
  name: 'claude-code',
  title: 'Claude Code',
  program: 'claude',
  home: { usual: '~/.claude', variable: 'CLAUDE_CONFIG_DIR', places: anywhere('.claude') },
  secrets: {
    logins: [
      withCopies('.credentials.json', 'sessions/*.key', 'ide/*.lock'),
      '**/.claude.json{,*}',
    ],
    logs: [
      '{projects/**/*.jsonl,projects/*/*/tool-results,history.jsonl,file-history,paste-cache,debug}',
    ],
  },
  process: {
    path: pattern`${named('claude(-code|_local_launcher)?')}|/claude-code/cli\.m?js$|/claude/versions/[^/]+$`,
    headless: ['-p', '--print', 'mcp'],
    statusFile: {
      path: 'sessions/{pid}.json',
      sessionId: 'sessionId',
      startedAt: 'procStart',
      state: 'status',
      states: { busy: 'working', waiting: 'blocked', idle: 'idle', shell: 'idle' },
      changedAt: 'statusUpdatedAt',
      waitingFor: 'waitingFor',
    },
  },
  channel: {
    program: new URL('channel/main.program.cjs', import.meta.url),
    hook: new URL('channel/hook.program.cjs', import.meta.url),
  },
  start: { folders: ['.claude/local'] },
  logs: sessionLogs(claudeCodeLogs),
  screen: {
    working: [
      { title: `^(${BRAILLE}|[◐◑◒◓])` },
      { screen: TIMED_SPINNER },
      { screen: pattern`^${GLYPH} (\p{L}.*…( \(.*)?$|Waiting for \d+ )${LATEST}` },
      { screen: hint('esc to interrupt') },
    ],
    idle: [{ title: `^✳|${NO_GLYPH}`, composer: true }],
    failed: pattern`^ *[∷⎿●⏺] +(API Error|(You['’]ve (hit|reached) your|Claude usage) .*limit)`,
    prompt: pattern`^ ?(│ )?[❯>](\s|$)`,
    multiline: true,
    interruptKey: 'Escape',
  },
  acp: {
    askingMode: 'default',
    insteadOfSelfReview: { auto: 'default' },
    toolCall: {
      title: 'mcp__{server}__{tool}',
      _meta: { claudeCode: { mcpServer: { name: '{server}' } } },
    },
  },
})
