import { defineAgent } from '../../define.js'
import { anywhere, withCopies } from '../../homes.js'
import { sessionLogs } from '../../logs/sessions/index.js'
import { hint, LATEST, named, NO_GLYPH, pattern, UUID } from '../../patterns.js'
import { geminiLogs } from './logs.js'

export default defineAgent({
  name: 'gemini',
  title: 'Gemini CLI',
  home: {
    usual: '~/.gemini',
    variable: 'GEMINI_CLI_HOME',
    inside: '.gemini',
    places: anywhere('.gemini'),
  },
  secrets: {
    logins: [
      withCopies(
        'oauth_creds.json',
        'google_accounts.json',
        'gemini-credentials.json',
        'mcp-oauth-tokens.json',
        'mcp-oauth-tokens-*.json',
        'a2a-oauth-tokens.json',
        'a2a-oauth-tokens-*.json',
      ),
    ],
    logs: ['tmp/*/{chats,logs.json,tool-outputs,shell_history}'],
  },
  process: {
    path: pattern`${named('gemini')}|/gemini-cli/(dist|bundle)/[^/]+\.js$`,
    headless: ['-p', '--prompt', '--acp', '--experimental-acp'],
    argument: `(?:^| )(?:--session-id|--resume|-r)[ =](${UUID})`,
    folderLogs: {
      marker: 'tmp/*/.project_root',
      logs: 'chats/session-*.jsonl',
      id: '"sessionId": *"([^"]+)"',
      // Not the file's time: as it starts, it adds a summary to the log of the session before.
      usedAt: '"lastUpdated": *"([^"]+)"',
      resumed: pattern`\{"\$set": *\{"sessionId":.*\s*$`,
    },
  },
  channel: { program: new URL('channel.program.cjs', import.meta.url) },
  // The id on its command line tells it from another that starts in the same folder.
  start: { command: ['gemini', '--session-id', '{uuid}'] },
  logs: sessionLogs(geminiLogs),
  screen: {
    blocked: [
      { title: '^✋', composer: false },
      { screen: 'Apply this change|Allow execution', composer: false },
    ],
    working: [
      { screen: hint('esc to cancel') },
      { title: '^[✦⏲]' },
      // While it starts, it queues a message under the title of an idle agent.
      { screen: pattern`^ *Queued \(press ↑ to edit\):${LATEST}` },
      // Its note about that is the last thing said until the message is shown as sent.
      {
        screen: pattern`^ℹ (Initializing|Waiting for MCP servers)(?![^]*\n( ?[>✦✕] |ℹ Request cancelled))`,
      },
    ],
    idle: [{ title: `^◇|${NO_GLYPH}`, composer: true }],
    failed: pattern`^ *✕ \[API Error`,
    prompt: pattern`^ ?(│ )?[>*](\s|$)`,
    placeholder: '^Type your message',
    multiline: true,
    interruptKey: 'Escape',
    toggleKey: 'Enter',
    dialogs: {
      // It shows these first, and draws its banner and its warnings above them a moment later.
      askedOnce:
        '^(Do you trust the (files|following)|Do you want to connect|How would you like to auth)',
      leaving: pattern`\bis restarting\b`,
    },
  },
  acp: {
    askingMode: 'default',
    toolCall: {
      _meta: { 'gemini-cli': { mcp: { server_name: '{server}', tool_name: '{tool}' } } },
    },
  },
})
