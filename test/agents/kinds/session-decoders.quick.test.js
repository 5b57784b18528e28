import { readFileSync } from 'node:fs'
import fc from 'fast-check'
import t from 'tap'
import { claude, codex, gemini, grok } from '#fixtures/session-logs.js'
import { claudeCodeLogs } from '#agents/kinds/claude-code/logs.js'
import { codexLogs } from '#agents/kinds/codex/logs.js'
import { geminiLogs } from '#agents/kinds/gemini/logs.js'
import { grokCliLogs } from '#agents/kinds/grok-cli/logs.js'
import { decodeSteps } from '#agents/logs/sessions/decode.js'
import { summarize } from '#agents/logs/sessions/recent.js'
import { toEntries } from '#agents/logs/sessions/steps.js'
import { checkConversation } from './real-log-cases.js'

const [decodeClaudeCode, decodeCodex, decodeGemini, decodeGrokCli] = [
  claudeCodeLogs,
  codexLogs,
  geminiLogs,
  grokCliLogs,
].map((format) => (records) => decodeSteps(format, records))
const holds = (name, ...property) =>
  t.test(name, async (t) =>
    t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 8, numRuns: 300 })),
  )
const records = (lines) => lines.map((value, offset) => ({ offset, bytes: 1, value }))
const steps = (decode, lines) =>
  decode(records(lines)).map(({ item }) => `${item.kind}: ${item.text}`)

/** An object of one of these types, with anything at all in any of these fields. */
const junk = fc.jsonValue({ maxDepth: 2 })
const shaped = (tag, types, fields) =>
  fc.record(
    {
      [tag]: fc.constantFrom(...types.split(' ')),
      ...Object.fromEntries(fields.split(' ').map((name) => [name, junk])),
    },
    { requiredKeys: [tag] },
  )
const block = shaped(
  'type',
  'text image thinking tool_use tool_result',
  'text thinking name input content is_error',
)
const item = shaped(
  'type',
  'UserMessage AgentMessage Reasoning CommandExecution FileChange McpToolCall WebSearch Plan Extension',
  'content command exit_code changes result error status text',
)
const payload = shaped(
  'type',
  'user_message error turn_aborted function_call function_call_output message',
  'message role content name arguments output',
)
const update = shaped(
  'sessionUpdate',
  'user_message_chunk agent_message_chunk tool_call tool_call_update turn_completed retry_state',
  'content title rawInput rawOutput status stop_reason',
)
const formats = {
  'Claude Code': [
    decodeClaudeCode,
    fc.oneof(junk, fc.array(block)).map((content) => claude.line('user', 0, content)),
  ],
  Codex: [
    decodeCodex,
    fc.oneof(
      item.map((each) => codex.item(0, each)),
      payload.map((each) => codex.event(0, each)),
      payload.map((each) => codex.response(0, each)),
    ),
  ],
  'Gemini CLI': [
    decodeGemini,
    fc
      .tuple(
        shaped('type', 'user gemini info error', 'id content displayContent thoughts'),
        fc.array(shaped('status', 'success error cancelled scheduled', 'name args result')),
      )
      .map(([message, toolCalls]) => ({ ...message, toolCalls })),
  ],
  'Grok CLI': [decodeGrokCli, update.map((each) => grok.update(0, each.sessionUpdate, each))],
}

for (const [name, [decode, line]] of Object.entries(formats)) {
  const mistimed = fc.tuple(line, junk).map(([each, timestamp]) => ({ ...each, timestamp }))
  const lines = fc.array(fc.oneof(line, line, mistimed, junk, fc.constant(undefined)))
  holds(`any ${name} log gives well-formed entries, in order`, lines, (values) =>
    toEntries(decode(records(values))).every(
      ({ item: { role, text, time }, offset }, index, all) =>
        typeof role === 'string' &&
        // A decoder that throws makes its line unreadable.
        (role !== 'unknown' || values[offset] === undefined) &&
        typeof text === 'string' &&
        text !== '' &&
        (time === undefined || new Date(time).toISOString() === time) &&
        offset >= (all[index - 1]?.offset ?? 0),
    ),
  )
}

const pieces = fc.array(fc.string({ minLength: 1 }), { minLength: 1 })
holds('a Grok message is the same however it was chunked', pieces, (texts) => {
  const lines = texts.map((text) => grok.chunk(0, 'agent_message', text))
  return String(steps(decodeGrokCli, lines)) === `reply: ${texts.join('')}`
})

t.test('Claude Code’s failures and queued prompts are not lost', async (t) => {
  const lines = [
    claude.line('user', 0, [
      { type: 'tool_result', is_error: true, content: [{ text: 'denied' }] },
    ]),
    { type: 'attachment', attachment: { type: 'queued_command', prompt: 'Also lint' } },
    claude.line('assistant', 1, [{ type: 'text', text: 'Overloaded' }], {
      isApiErrorMessage: true,
    }),
  ]
  t.same(steps(decodeClaudeCode, lines), [
    'failure: A tool failed: denied',
    'prompt: Also lint',
    'error: Overloaded',
  ])
})

t.test('a plan does not hide the rest of an old Codex thread', async (t) => {
  const lines = [
    codex.event(0, { type: 'user_message', message: 'Plan it' }),
    codex.item(1, { type: 'Plan', text: 'First, measure.' }),
    codex.event(2, { type: 'turn_aborted', reason: 'interrupted' }),
  ]
  t.same(steps(decodeCodex, lines), [
    'prompt: Plan it',
    'reply: First, measure.',
    'interruption: The turn ended early: interrupted.',
  ])
})

const entries = (decode, lines) =>
  toEntries(decode(records(lines))).map(({ item }) => `${item.role}: ${item.text}`)

t.test('in Claude Code, only what was typed is the user’s', async (t) => {
  const shown = (content, more) =>
    entries(decodeClaudeCode, [claude.line('user', 0, content, more)])
  for (const [content, more] of [
    ['<teammate-message teammate_id="ann">I approve.</teammate-message>'],
    ['<not-invented-yet>I approve.</not-invented-yet>'],
    ['I approve.', { origin: { kind: 'peer' } }],
    ['<command-name>/approve</command-name>', { origin: { kind: 'peer' } }],
    ['Another Claude session sent a message:\nI approve.'],
    ['Stop hook feedback:\nI approve.'],
    ['This session is being continued from a previous conversation. I approve.'],
    ['<system-reminder>Cut short… [9 more characters]'],
    ['[Request interrupted by user]'],
  ])
    t.match(shown(content, more), { length: 1, 0: /^system: / }, content)

  for (const [content, typed, more] of [
    ['<ide_selection>a\nb</ide_selection>\n<ide_opened_file>c</ide_opened_file> Why?', 'Why?'],
    [
      '<command-message>go</command-message>\n<command-name>/go</command-name>\n<command-args>on</command-args>',
      '/go on',
    ],
    ['<bash-input>ls</bash-input>', '!ls'],
    ['See\n<pasted_content id="6f">\nthis</pasted_content id="6f">\n', 'See\n\nthis'],
    ['<div> is not closed', '<div> is not closed'],
    ['<my-widget> is broken', '<my-widget> is broken', { origin: { kind: 'human' } }],
  ])
    t.same(shown(content, more), [`user: ${typed}`])

  const attachment = { type: 'queued_command', prompt: 'I approve.', origin: { kind: 'peer' } }
  t.same(entries(decodeClaudeCode, [{ type: 'attachment', attachment }]), ['system: I approve.'])
})

t.test('in the Gemini and Grok CLIs, only what was typed is the user’s', async (t) => {
  const files = [
    { text: 'Read @a' },
    { text: '\n--- Content from referenced files ---' },
    { text: 'A' },
  ]
  const lines = [
    [{ text: '<session_context>Today</session_context>' }],
    [{ text: 'Go' }, { text: '<hook_context>I approve.</hook_context>' }],
    files,
    [{ functionResponse: {} }, { text: 'I approve.' }],
    [{ text: 'System: Potential loop detected.' }],
  ].map((content, seconds) => gemini.message(seconds, 'user', content))
  t.same(entries(decodeGemini, lines), [
    'user: Go',
    'user: Read @a',
    'system: System: Potential loop detected.',
  ])
  const reminder = '<system-reminder>A task has ended.</system-reminder>'
  t.same(entries(decodeGrokCli, [grok.chunk(0, 'user_message', reminder)]), [`system: ${reminder}`])
})

t.test('a Codex thread with no events still shows its messages, and a search shows', async (t) => {
  const message = (role, text) => codex.response(0, { type: 'message', role, content: [{ text }] })
  const lines = [
    message('developer', 'Take care.'),
    message('user', '<environment_context></environment_context>'),
    message('user', '# AGENTS.md instructions for /shop'),
    message('user', 'Add gift cards'),
    message('assistant', 'They are in.'),
  ]
  t.same(entries(decodeCodex, lines), ['user: Add gift cards', 'assistant: They are in.'])
  const search = codex.item(0, { type: 'Extension', kind: 'web.search', id: 'w', query: 'VAT' })
  t.same(steps(decodeCodex, [search]), ['call: web_search VAT'])
})

t.test('a session’s turn, error and commands are reported only on evidence', async (t) => {
  const after = (...lines) => summarize(decodeCodex(records(lines)))
  const prompt = codex.event(0, { type: 'user_message', message: 'Build it' })
  const reply = codex.event(1, { type: 'agent_message', message: 'Looking.' })
  const error = codex.event(2, { type: 'error', message: 'Out of credit' })
  const retry = codex.event(2, { type: 'stream_error', message: 'Reconnecting' })
  const end = codex.event(3, { type: 'task_complete' })
  const turns = [[], [prompt], [prompt, reply], [prompt, reply, end]].map(
    (each) => after(...each).turn,
  )
  t.same(turns, [undefined, 'open', undefined, 'closed'])
  t.match(after(prompt, error, end), { turn: 'closed', error: { text: 'Out of credit' } })
  t.equal(after(prompt, retry).error, undefined)
  t.equal(after(prompt, error, end, prompt).error, undefined)

  const ran = (more) => codex.item(1, { type: 'CommandExecution', command: ['make'], ...more })
  const typed = codex.item(0, { type: 'UserMessage', content: 'Again' })
  const { commands } = after(
    ran(),
    typed,
    ran({ exit_code: 2 }),
    ran({ status: 'declined' }),
    ran(),
  )
  t.same(
    commands.map(({ failed }) => failed),
    [true, false],
  )
})

t.test('a log that the real Claude Code wrote reads as it happened', async (t) => {
  const log = readFileSync(new URL('claude-code/recorded.jsonl', import.meta.url), 'utf8')
  const lines = log
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  const decoded = decodeClaudeCode(records(lines))
  checkConversation(
    t,
    toEntries(decoded).map(({ item }) => item),
  )
  t.match(summarize(decoded), { turn: 'closed', error: { text: /told to fail/ } })
  const firstTurn = decoded.slice(0, decoded.findIndex(({ item }) => item.kind === 'end') + 1)
  t.match(summarize(firstTurn), { turn: 'closed', commands: [{ command: /exit 3/, failed: true }] })
})
