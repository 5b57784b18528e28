// Dialogs are known by their structure (see dialog.ts), so these rules hardly name any.
import type { AgentRules } from '../options.js'

const pattern = String.raw

const BRAILLE = pattern`[\u2800-\u28ff]`
/** The start of a title that has no spinner, of whatever kind. */
const NO_GLYPH = pattern`^(?=$|[\p{L}\p{N}~]|[!-~]\S)`
/** The agent has said nothing since. A spinner that it has written below is history. */
const LATEST = pattern`(?![^]*\n ?[●⏺•✦✻■] )`
/** Any glyph but a bullet. */
const GLYPH = pattern`[^\s\p{L}\p{N}●⏺❯›>∷■•-]`
const TIMED_SPINNER = pattern`^ *${GLYPH} +\p{L}.*… *\(?(.* · )?\d+(\.\d)?[hms]\b${LATEST}`
/** The hint itself, in brackets or in a footer, and not a sentence that mentions it. */
const hint = (words: string) => pattern`(^ *|\(|[·•│] +)${words}(\)|, \d| *[·•│]|$)${LATEST}`
/** The name itself, or as Nix and other launchers decorate it. */
const named = (name: string) => pattern`(^|/)\.?${name}(-(un)?wrapped_*|-raw)?(\.[cm]?js|\.exe)?$`

export const BUILT_IN_AGENTS: Record<string, AgentRules> = {
  claude: {
    program: pattern`${named('claude(-code|_local_launcher)?')}|/claude-code/cli\.m?js$|/claude/versions/[^/]+$`,
    headless: ['-p', '--print', 'mcp'],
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
  codex: {
    program: named(pattern`codex(-(x86_64|aarch64)-[\w-]+)?`),
    // Without its daemon, Codex ends with its pane and holds its own log open, which links the two.
    command: ['codex', '-c', 'features.daemon_auto_start=false'],
    headless: ['exec', 'e', 'review', 'mcp-server', 'app-server', 'login'],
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
  grok: {
    program: named(pattern`grok(-(\d|linux|macos|darwin)[\w.-]*)?`),
    headless: ['-p', '--single', '--prompt-file', '--output-format', 'agent', 'login'],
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
  },
  gemini: {
    program: pattern`${named('gemini')}|/gemini-cli/(dist|bundle)/[^/]+\.js$`,
    // The session's id on its command line is all that links it to its log.
    command: ['gemini', '--session-id', '{uuid}'],
    headless: ['-p', '--prompt', '--acp', '--experimental-acp'],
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
  },
}
