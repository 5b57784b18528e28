import { defineAgent } from '../../define.js'
import { anywhere, withCopies } from '../../homes.js'
import { sessionLogs } from '../../logs/sessions/index.js'
import { BRAILLE, hint, named, NO_GLYPH, pattern, UUID } from '../../patterns.js'
import { grokCliLogs } from './logs.js'

export default defineAgent({
  name: 'grok-cli',
  title: 'Grok CLI',
  program: 'grok',
  home: { usual: '~/.grok', variable: 'GROK_HOME', places: anywhere('.grok') },
  secrets: {
    logins: [withCopies('auth.json', 'mcp_credentials.json')],
    // The images and videos that it makes lie among these.
    logs: ['{sessions/**/*.{jsonl,json,log,txt},logs}'],
  },
  process: {
    path: named(pattern`grok(-(\d|linux|macos|darwin)[\w.-]*)?`),
    headless: ['-p', '--single', '--prompt-file', '--output-format', 'agent', 'login'],
    statusFile: { path: 'active_sessions.json', sessionId: 'session_id' },
    openFile: pattern`/sessions/[^/]+/(${UUID})/events\.jsonl$`,
  },
  channel: { program: new URL('channel.program.cjs', import.meta.url) },
  start: { folders: ['.grok/bin'] },
  logs: sessionLogs(grokCliLogs),
  screen: {
    blocked: [{ title: '^⚠ Action Required', composer: false }],
    working: [
      { screen: pattern`\[stop\]$` },
      { screen: hint(pattern`(Ctrl\+c|Esc):cancel`) },
      // The spinner can stay in the title after a turn has failed or been interrupted.
      { title: `^${BRAILLE}`, unless: pattern`Shift\+Tab:mode|Enter:send` },
    ],
    idle: [{ title: `^${BRAILLE}|${NO_GLYPH}`, composer: true }],
    failed: pattern`^ *┃ +(Retry failed|[\w ]+ \([45]\d\d\)):`,
    prompt: pattern`^ {0,2}(│ )?[❯>](\s|$)`,
    multiline: true,
    interruptKey: 'C-c',
    // Escape moves the keyboard from a dialog to the conversation.
    dialogs: { unfocused: 'Tab/Space:', hint: '^ *← → narrow scope' },
  },
  acp: {
    // It cuts a prompt of about 99 kB.
    longPrompt: { bytes: 90_000, meta: { verbatim: true } },
    toolCall: {
      rawInput: { tool_name: '{server}__{tool}' },
      _meta: { 'x.ai/tool': { name: 'use_tool', namespace: 'grok_build' } },
    },
  },
})
