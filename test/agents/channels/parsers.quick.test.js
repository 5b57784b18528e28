import fc from 'fast-check'
import { commandCall, replaceCall, usualCall } from 'gangway-mcp/agents/channels'
import t from 'tap'
import { dialogOf, toolUseIn } from '#agents/kinds/claude-code/channel/dialogs.js'
import { SessionLog } from '#agents/kinds/claude-code/channel/log.js'
import { ThreadLog } from '#agents/kinds/codex/channel/log.js'
import { askOf, resultFor, unwrap } from '#agents/kinds/codex/channel/requests.js'
import { formAsk, permissionAsk } from '#agents/kinds/opencode/channel/dialogs.js'
import { decodeOpencode } from '#agents/kinds/opencode/decode.js'
import { shellJoin } from '#protocol/shell-words.js'

const holds = (t, ...parts) =>
  t.doesNotThrow(() => fc.assert(fc.property(...parts), { seed: 24, numRuns: 300 }))
const script = fc.string({ unit: fc.constantFrom(...`ab '"\\$\`\n\t!é`), minLength: 1 })
const COMMAND = 'item/commandExecution/requestApproval'

t.test('a script comes out of its shell as it went in, however it was quoted', async (t) => {
  const doubled = (text) => `"${text.replace(/[$`"\\]/g, '\\$&')}"`
  holds(
    t,
    script,
    script,
    (one, two) => unwrap(`/bin/bash -lc ${shellJoin([one])}${doubled(two)}`) === one + two,
  )
  for (const line of [
    "bash -lc 'ls' ; rm x",
    "bash -lc 'ls' extra",
    "bash -lc 'open",
    'git status',
  ])
    t.equal(unwrap(line), line)
})

t.test('a request is whole, or says that it is not', async (t) => {
  holds(t, script, fc.nat(6000), (text, times) => {
    const { request } = commandCall(text.repeat(times))
    const isWhole = request.text === text.repeat(times)
    return isWhole === !request.cut && JSON.stringify(request).length < 24_100
  })
})

t.test('an edit is a diff', async (t) => {
  const { request } = replaceCall('/a', [{ before: '  x\n', after: '', everywhere: true }])
  t.equal(request.text, '--- /a\n+++ /a\n@@ every match @@\n-  x\n')
  t.has(usualCall('Write', 'edit', { file_path: '/a', content: 7 }).request, { kind: 'other' })
})

t.test('a patch with commands after its here-document is shown as a command', async (t) => {
  const kindOf = (cmd) => {
    const log = new ThreadLog()
    log.see({
      payload: {
        type: 'function_call',
        name: 'exec_command',
        call_id: '1',
        arguments: JSON.stringify({ cmd }),
      },
    })
    return log.pending.get('1').request.kind
  }
  const patch = (inside) =>
    `apply_patch <<'END'\n*** Begin Patch\n*** Add File: a\n${inside}\n*** End Patch\nEND`
  t.same([patch('+a'), `${patch('+a')}\nrm x`, patch('END\nrm x')].map(kindOf), [
    'edit',
    'command',
    'command',
  ])
})

t.test('a request of Codex that is not understood is left to its keyboard', async (t) => {
  const secret = { questions: [{ id: 'key', question: 'Key?', isSecret: true }] }
  for (const [method, params] of [
    ['item/permissions/requestApproval', {}],
    ['mcpServer/elicitation/request', { message: 'Sign in?' }],
    ['item/tool/requestUserInput', secret],
    [COMMAND, { command: 'curl x', networkApprovalContext: { host: 'x' } }],
  ])
    t.has(askOf({ method, params }), { unanswerable: 'keyboard' }, method)
  t.has(askOf({ method: 'item/fileChange/requestApproval', params: {} }), { isCut: true })
  t.same(resultFor({ method: COMMAND, params: {} }, [{ labels: ['Unheard of'] }]), {
    decision: 'cancel',
  })
})

t.test('nothing that a channel may say makes a parser throw', async (t) => {
  const key = fc.constantFrom(
    ...'type payload message content attachment questions options fields metadata files source id state input'.split(
      ' ',
    ),
    ...'tool_name tool_input command name arguments availableDecisions permission_suggestions rules'.split(
      ' ',
    ),
  )
  const word = fc.constantFrom(
    'assistant',
    'tool',
    'tool_use',
    'function_call',
    'Bash',
    'AskUserQuestion',
    'question',
    '',
  )
  const anything = fc.anything({
    key,
    values: [word, fc.integer(), fc.constant(null)],
    maxDepth: 4,
  })
  holds(t, anything, (value) => {
    for (const log of [new SessionLog(), new ThreadLog()]) log.see(value)
    const asks = [
      dialogOf(toolUseIn(value), value),
      askOf({ method: COMMAND, params: value }),
      askOf({ method: 'item/tool/requestUserInput', params: value }),
      permissionAsk(value, value),
      formAsk(value),
    ]
    return (
      Array.isArray(decodeOpencode(value)) &&
      asks.every(({ questions }) => Array.isArray(questions))
    )
  })
})
