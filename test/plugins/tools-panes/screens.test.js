// The screens of Claude Code, Codex and Gemini here are written out, not captured from the programs.
import t from 'tap'
import { BUILT_IN_AGENTS } from '#plugins/tools-panes/agents/built-in.js'
import { recognise } from '#plugins/tools-panes/agents/foreground.js'
import { readScreen } from '#plugins/tools-panes/agents/state.js'
import { compileAgents } from '#plugins/tools-panes/agents/rules.js'
import { parseRows } from '#plugins/tools-panes/tmux/screen.js'

const agents = compileAgents(BUILT_IN_AGENTS)
const RULE = '─'.repeat(40)
const ruled = (line = '❯ ') => `${RULE}\n${line}\n${RULE}\n  ? for shortcuts`
const boxed = (line) => `╭${RULE}╮\n│ ${line}   │\n╰${RULE}╯`
const CODEX = '\n› \x1b[2mExplain this codebase\x1b[0m\n\n  100% context left'
const CHOICES = 'Do you want to proceed?\n❯ 1. Yes\n  2. No'

function read(name, title, screen, cursorRow) {
  return readScreen({ title, rows: parseRows(screen), cursorRow }, recognise([name], agents))
}

const SCREENS = {
  claude: [
    ['idle', '✳ Fix tests', `● Done.\n✻ Worked for 12s\n${ruled()}`],
    ['idle', '✳ Fix tests', `● Do you want to proceed?\n${ruled()}`],
    ['idle', '✳ Fix tests', `● Press esc to interrupt a turn.\n${ruled()}`],
    ['idle', '✳ Fix tests', `${CHOICES}\n${'● Later.\n'.repeat(12)}${ruled()}`],
    ['idle', '✳ Fix tests', ruled('❯ it said\n  Do you want to proceed?\n  1. Yes')],
    ['working', '⠂ Fix tests', ruled()],
    ['working', '◐ Fix tests', ruled()],
    ['working', '✳ Fix tests', `✻ Pondering… (12s · ↓ 1.2k tokens)\n${ruled()}`],
    ['working', '✳ Fix tests', `⍟ Reading files… (1m 3s)\n${ruled()}`],
    ['blocked', '⠂ Fix tests', `${RULE}\n Bash command\n${CHOICES}`],
    ['blocked', '✳ Fix tests', 'Which one?\n  Red\n  Blue\nEnter to select · Esc to cancel'],
    ['blocked', '✳ Fix tests', 'Trust this folder?\nEsc to cancel · Enter to confirm'],
    ['unknown', '◢ Fix tests', ruled()],
    ['unknown', 'my-host', ruled()],
  ],
  codex: [
    ['idle', 'shop', `• Done.${CODEX}`],
    ['idle', '.dotfiles', CODEX],
    ['working', '⠹ shop', CODEX],
    ['working', 'shop', `• Working (3s • esc to interrupt)${CODEX}`],
    ['blocked', '[ ! ] Action Required | shop', 'Run it?'],
    ['blocked', '⠹ shop', 'Allow command?\n  $ rm -rf build\n› 1. Yes\n  2. No'],
    ['unknown', '◢ shop', CODEX],
    ['unknown', '| shop', CODEX],
  ],
  grok: [
    ['idle', 'grok', `⠀⣼⡟⠁ Grok Build\n${boxed('❯')}`],
    ['idle', 'Fix tests - grok', boxed('❯')],
    ['working', '⠦ - Thinking… - grok', boxed('❯')],
    ['working', 'grok', `  ⠸ Thinking… 1.5s     [stop]\n${boxed('❯')}`],
    ['working', 'grok', `${boxed('❯')}\n  Shift+Tab:mode  │  Esc:cancel`],
    ['blocked', '⚠ Action Required - ⠸ - grok', 'Run it?'],
    ['blocked', '⠸ - grok', '┃  1 (●) Yes\n┃  2 (○) No\nCtrl+c:cancel'],
    ['unknown', '◢ - Thinking… - grok', boxed('❯')],
  ],
  gemini: [
    ['working', 'Gemini', `⠏ Thinking (esc to cancel, 3s)\n${boxed('>')}`],
    ['blocked', 'Gemini', boxed('Apply this change?')],
    ['blocked', 'Gemini', `${boxed("Allow execution of: 'rm'?")}\n(esc to cancel)`],
    ['unknown', 'Gemini', boxed('>   Type your message')],
  ],
}

for (const [name, screens] of Object.entries(SCREENS)) {
  t.test(`the screens of ${name} are told apart`, async (t) => {
    for (const [state, title, screen] of screens) {
      t.match(
        read(name, title, screen).verdict,
        { state, evidence: /\w/ },
        JSON.stringify([title, screen]),
      )
    }
  })
}

t.test('a draft is told from a hint, a suggestion and an old message', async (t) => {
  const draft = (name, screen, cursorRow) => read(name, '', screen, cursorRow).composer?.draft
  t.equal(draft('claude', ruled('❯\u00a0\x1b[2mrun the tests\x1b[0m')), '')
  t.equal(draft('claude', ruled('❯ \x1b[7mr\x1b[0;2mun the tests\x1b[0m')), '')
  t.equal(draft('claude', ruled('❯ \x1b[38;2;2;3;2mcoloured\x1b[0m')), 'coloured')
  t.equal(draft('claude', ruled('❯ \n  on line two')), 'on line two')
  t.equal(draft('claude', ruled('❯ \x1b[2m[Pasted text #1]\x1b[0m')), '[Pasted text #1]')
  t.equal(draft('claude', `❯ an old message\n${ruled()}`), '')
  t.equal(draft('claude', `❯ \x1b[2mold\x1b[0m\n${ruled('! ')}`), undefined, 'shell mode')
  t.equal(draft('codex', CODEX, 1), '')
  t.equal(draft('codex', '›\n  on line two\n\n  100% context left', 1), 'on line two')
  t.equal(draft('grok', boxed('❯ \x1b[3mA suggestion\x1b[0m')), '')
  t.equal(draft('gemini', boxed('>   Type your message or @path')), '')
})

t.test('an agent is known by its program or script, not by an argument', async (t) => {
  const commands = {
    '/home/ann/.local/share/claude/versions/2.1.3': 'claude',
    'node --no-warnings /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js': 'claude',
    'node -r ./hook.js /usr/lib/node_modules/@openai/codex/bin/codex.js': 'codex',
    '/opt/codex-x86_64-unknown-linux-musl resume': 'codex',
    '/bin/sh /home/ann/.grok/bin/grok': 'grok',
    'node /usr/bin/gemini': 'gemini',
    'vim claude': undefined,
    'bash -lc claude': undefined,
    'node server.js grok': undefined,
    'node /home/ann/claude/server.js': undefined,
    ngrok: undefined,
    bash: undefined,
  }
  for (const [command, name] of Object.entries(commands)) {
    t.equal(recognise(command.split(' '), agents)?.agent.name, name, command)
  }
})
