import { defineAgent } from '../../define.js'
import { anywhere, withCopies } from '../../homes.js'
import { sessionLogs } from '../../logs/sessions/index.js'
import { BRAILLE, hint, named, NO_GLYPH, pattern, TIMED_SPINNER, UUID } from '../../patterns.js'
import { codexLogs } from './logs.js'

export default defineAgent({
  name: 'codex',
  title: 'Codex',
  home: { usual: '~/.codex', variable: 'CODEX_HOME', places: anywhere('.codex') },
  secrets: {
    logins: [
      withCopies('auth.json', '.credentials.json', 'mcp_credentials.json', 'shell_snapshots'),
    ],
    logs: ['{sessions,archived_sessions,history.jsonl,session_index.jsonl,log,*.sqlite*}'],
  },
  process: {
    path: named(pattern`codex(-(x86_64|aarch64)-[\w-]+)?`),
    headless: ['exec', 'e', 'review', 'mcp-server', 'app-server', 'login'],
    // It holds a thread's lock from its start, and its log from the first prompt. Once an earlier prompt
    // has been edited, the log's name has a second id, after the thread's.
    openFile: pattern`/(?:thread-writer-locks/|rollout-[^/_]*-)(${UUID})(?:_[^/]+)?\.(?:lock|jsonl)$`,
    daemon: 'app-server',
    keepsLeftOpen: true,
    subAgent: pattern`^.*?[{,]\s*"(?:parent_thread_id":\s*"|source":\s*\{\s*"subagent")`,
  },
  channel: { program: new URL('channel/main.program.cjs', import.meta.url) },
  // A daemon keeps the environment of the terminal that starts it, for all of the owner's later threads.
  start: { command: ['codex', '-c', 'features.daemon_auto_start=false'] },
  logs: sessionLogs(codexLogs),
  screen: {
    // The title comes first, since a dialog is held back for a moment after any typing.
    blocked: [{ title: pattern`^\[ . \] Action Required`, composer: false }],
    working: [
      { title: BRAILLE },
      { screen: hint('[Ee]sc to interrupt') },
      { screen: TIMED_SPINNER },
    ],
    idle: [{ title: NO_GLYPH, composer: true }],
    failed: '^■ (?!Conversation interrupted)',
    prompt: pattern`^ ?(│ )?[›❯>▌](\s|$)`,
    multiline: true,
    interruptKey: 'Escape',
  },
  acp: {
    askingMode: 'read-only',
    insteadOfSelfReview: { agent: 'workspace-write' },
    // Its adapter ends a failed turn as it ends a good one, unless the client asks for this report.
    capabilities: { jetbrains: { air: { version: 1, capabilities: ['sessionFailure'] } } },
    failure: {
      when: { _meta: { jetbrains: { air: { sessionFailure: { severity: 'error' } } } } },
      reason: '/_meta/jetbrains/air/sessionFailure/title',
    },
    toolCall: { title: '{server}: {tool}', _meta: { is_mcp_tool_call: true } },
  },
})
