// The screens in fixtures/screens were recorded from the real programs. Those here are written out.
import { readdirSync, readFileSync } from 'node:fs'
import fc from 'fast-check'
import { BUILT_IN_KINDS } from 'gangway-mcp/agents'
import { recogniser } from 'gangway-mcp/agents/processes'
import t from 'tap'
import { parseRows } from '#plugins/tools-panes/screen/rows.js'
import { paneKinds } from '#plugins/tools-panes/options.js'
import { compileAgent } from '#plugins/tools-panes/screen/rules.js'
import { readScreen } from '#plugins/tools-panes/screen/state.js'

const recognise = recogniser(paneKinds(BUILT_IN_KINDS))
const RULE = '─'.repeat(40)
const ruled = (line = '❯ ') => `${RULE}\n${line}\n${RULE}\n  ? for shortcuts`
const boxed = (line) => `╭${RULE}╮\n│ ${line}   │\n╰${RULE}╯`
const CODEX = '\n› \x1b[2mExplain this codebase\x1b[0m\n\n  100% context left'
const STARTING = 'ℹ Initializing... Prompts will be queued.'
const CHOICES = 'Do you want to proceed?\n❯ 1. Yes\n  2. No'

function read(name, title, screen, cursorRow, { width = 120, statusFile } = {}) {
  const occupant = { agent: compileAgent(recognise([name]).kind), statusFile }
  return readScreen({ title, rows: parseRows(screen), cursorRow, width }, occupant)
}
const labelsOf = ({ dialog }) => dialog.items.map(({ label }) => label)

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
    ['idle', 'my-host', ruled()],
    ['idle', '✳ Fix tests', `● Would you like to go on?\n\n  1. Yes\n  2. No\n${ruled()}`],
    ['idle', '✳ Fix tests', `✻ Musing… (4s · esc to interrupt)\n\n● Done.\n${ruled()}`],
    ['idle', '✳ Fix tests', `● You can press esc to interrupt, or wait.\n${ruled()}`],
    ['idle', '✳ Fix tests', ruled('❯ 1. first do this\n  2. then that')],
    ['working', '✳ Fix tests', `❯ Go\n\n✢ Musing…\n\n${ruled()}`],
    ['working', '✳ Fix tests', `● Started.\n\n✻ Waiting for 3 background agents\n${ruled()}`],
    [
      'blocked',
      '✳ Fix tests',
      `❯ Pay\n\n${RULE}\n  Pay it?\n\n  ❯ Accept    Decline\n\n  Esc to cancel`,
    ],
    ['blocked', '✳ Fix tests', `● Ready.\n\n${RULE}\n Weiter\n\n ❯ Ja\n   Nein`],
    ['blocked', '✳ Fix tests', '● Ready.\n\nWeiter\n\n❯ Ja\n  Nein'],
    ['unknown', '✳ Fix tests', '● Done.'],
  ],
  codex: [
    ['idle', 'shop', `• Done.${CODEX}`],
    ['idle', '.dotfiles', CODEX],
    ['working', '⠹ shop', CODEX],
    ['working', 'shop', `• Working (3s • esc to interrupt)${CODEX}`],
    ['blocked', '[ ! ] Action Required | shop', 'Run it?'],
    ['blocked', '⠹ shop', 'Allow command?\n  $ rm -rf build\n› 1. Yes\n  2. No'],
    ['blocked', 'shop', '  Extras\n\n› [ ] Undo\n  [x] Shell\n\n  Press space to select'],
    ['blocked', 'shop', '› Message from ann (gw_1): go\n\n\n  Which?\n\n  › 1. Ham\n    2. Egg'],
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
    ['working', '◇  Ready', `  Queued (press ↑ to edit):\n    Run the tests\n${boxed('>')}`],
    ['working', '◇  Ready', `${STARTING}\n${boxed('>')}`],
    ['idle', '◇  Ready', `${STARTING}\n > Go\n${boxed('>')}`],
    ['idle', '◇  Ready', `${STARTING}\nℹ Request cancelled.\n${boxed('>')}`],
    ['blocked', 'Gemini', boxed('Apply this change?')],
    ['blocked', 'Gemini', `${boxed("Allow execution of: 'rm'?")}\n(esc to cancel)`],
    ['idle', 'Gemini', boxed('>   Type your message')],
    ['unknown', '◇  Ready', 'Tips for getting started:\n1. Ask\n2. Be specific'],
  ],
}

for (const [name, screens] of Object.entries(SCREENS)) {
  t.test(`the screens of ${name} are told apart`, async (t) => {
    for (const [state, title, screen] of screens) {
      t.match(read(name, title, screen), { state, evidence: /\w/ }, JSON.stringify([title, screen]))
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
    '/nix/store/a1-claude-code/bin/.claude-unwrapped': 'claude',
    '/nix/store/a1-codex/bin/codex-raw': 'codex',
    'node /opt/happy/scripts/claude_local_launcher.cjs': 'claude',
    'vim claude': undefined,
    'bash -lc claude': undefined,
    'node server.js grok': undefined,
    'node /home/ann/claude/server.js': undefined,
    ngrok: undefined,
    bash: undefined,
  }
  for (const [command, name] of Object.entries(commands)) {
    t.equal(recognise(command.split(' '))?.kind.program, name, command)
  }
})

t.test('recorded screens have the state of their folder', async (t) => {
  const root = new URL('../../fixtures/screens/', import.meta.url)
  const names = readdirSync(root, { recursive: true }).filter((name) => name.endsWith('.ansi'))
  t.ok(names.some((name) => name.includes('claude-')))
  for (const name of names) {
    const [state, program, kind] = name.split(/[/-]/)
    const file = readFileSync(new URL(name, root), 'utf8')
    t.notMatch(file, /\/tmp\/|gangway-t/, 'it names no real folder')
    const [, width, cursor, title, screen] = /^(\d+) (\S+) (.*)\n([^]*)/.exec(file)
    const cursorRow = cursor === '-' ? undefined : Number(cursor)
    const reading = read(program, title, screen, cursorRow, { width: Number(width) })
    t.equal(reading.state, state, name)
    t.equal(reading.failure !== undefined, kind === 'failure')
    if (state !== 'blocked') continue
    t.equal(read(program, '', screen, cursorRow).state, 'blocked', 'also with no title')
    // This menu lists the earlier messages, and starts on the last.
    if (kind === 'rewind') continue
    t.ok(reading.dialog.items.length > 1 && reading.dialog.focus !== undefined)
    if (kind === 'tall') {
      const isWhole = /rm -rf[^]*part-0\.[^]*part-last\./.test(reading.dialog.text)
      t.equal(reading.dialog.isCut, !isWhole, 'a long command is whole, or marked')
    }
    t.notMatch(reading.dialog.text, /Message from|Earlier talk/)
    if (kind === 'question') {
      t.has(labelsOf(reading), ['Teal', 'Amber', 'Slate'])
      t.equal(reading.dialog.isCut, !labelsOf(reading).includes('Plum'), 'a list that scrolls')
    }
  }
})

t.test('a status file counts for more than words, and a dialog for more than either', async (t) => {
  const state = (screen, said) =>
    read('claude', '✳', screen, undefined, { statusFile: { state: said } }).state
  t.equal(state(ruled(), 'working'), 'working')
  t.equal(state(ruled(), 'blocked'), 'blocked')
  t.equal(state(`✢ Musing…\n${ruled()}`, 'idle'), 'idle')
  t.equal(state(`${RULE}\n${CHOICES}`, 'idle'), 'blocked')
  t.equal(state('● Done.', 'idle'), 'unknown')
})

t.test('a question is whole, or marked as cut', async (t) => {
  const command = (count) => Array.from({ length: count }, (_, n) => ` echo step ${n}`).join('\n')
  const dialog = (screen) => read('claude', '✳', `${screen}\n${CHOICES}`).dialog
  const whole = dialog(`● Earlier talk.\n${RULE}\n${command(30)}`)
  t.match(whole, { text: /^echo step 0\n[^]*2\. No$/, isCut: false })
  t.match(dialog(`${RULE}\n${command(400)}`), { text: /^echo step 0[^]*…[^]*No$/, isCut: true })
  t.has(dialog(command(30)), { isCut: true }, 'its start has scrolled away')
  for (const note of [
    '... first 7 lines hidden (Ctrl+O to show) ...',
    '... 2 hidden (Ctrl+O) ...',
    '... last 12 lin…',
    '[… 38 lines] ^a view all',
    'echo a… +3 lines',
    '↑ 6 more lines',
    '... Ctrl-F to expand',
  ]) {
    t.has(dialog(`${RULE}\n ${note}\n${command(3)}`), { isCut: true }, note)
  }
  t.has(dialog(`${RULE}\n go test ./... 2>&1`), { isCut: false })
  const gapped =
    '• Earlier.\n\n\n  Run this?\n\n  $ rm -r a\n\n\n  ls\n\n\n› 1. Yes (y)\n  2. No (esc)'
  t.has(read('codex', 'shop', gapped).dialog, { asks: 'Run this?\n$ rm -r a\nls' })
})

t.test('a menu in any words is a question, with its labels and its focus', async (t) => {
  const words = fc.stringMatching(/^[A-Z][a-z]{2,8}( [a-z]{2,8}){0,2}$/)
  const labels = fc.uniqueArray(words, { minLength: 2, maxLength: 9 })
  const property = fc.property(words, labels, fc.nat(), fc.boolean(), (ask, all, n, isNumbered) => {
    const focus = n % all.length
    const rows = all.map(
      (label, index) =>
        ` ${index === focus ? '❯' : ' '} ${isNumbered ? `${index + 1}. ` : ''}${label}`,
    )
    const reading = read(
      'claude',
      '✳',
      [`❯ Go\n\n● Said.\n\n${RULE}\n ${ask}\n`, ...rows].join('\n'),
    )
    const { asks, focus: found } = reading.dialog
    return asks === ask && found === focus && labelsOf(reading).join() === all.join()
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 14, numRuns: 300 }))
})

t.test('a question that is asked once in a run stays the same under a late banner', async (t) => {
  const contextsOf = (question) =>
    ['', 'Tips for getting started\n\n'].map((above) => {
      const lines = [question, '● 1. Yes', '  2. No'].map((line) => `│ ${line.padEnd(38)} │`)
      const screen = `${above}╭${RULE}╮\n${lines.join('\n')}\n╰${RULE}╯`
      return read('gemini', '', screen).dialog.context
    })
  t.equal(...contextsOf('Do you trust the files in this folder?'))
  t.not(...contextsOf('Allow execution of [Shell]?'))
})
