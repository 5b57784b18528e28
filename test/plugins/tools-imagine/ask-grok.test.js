import '#fixtures/only-loopback.js'
import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { hold, startGrok } from '#fixtures/grok.js'
import { obedientModel } from '#fixtures/imagine.js'
import { isAlive, scratchFolder, until } from '#fixtures/processes.js'

const grok = await startGrok(t)
const { xai, home } = grok
const plugins = { 'tools-imagine': null, 'tools-shell': null }
const TMPDIR = scratchFolder(t)
const gateway = await startGateway(t, { home, plugins, computer: { env: { TMPDIR } } })
const ask = (input, options) => gateway.call('ask_grok', input, options)
const refusal = (input) => gateway.fail('ask_grok', { prompt: 'Hello', ...input })

/** A model that calls one tool, and then answers with what the tool said. */
const calling = (call, input) => (turn) => turn.results[0] ?? { text: 'Let me see.', call, input }
const running = (command) => calling('run_terminal_command', { command, description: 'A step' })

t.beforeEach(() => Object.assign(xai, { model: obedientModel, turns: [] }))

t.test('a question is answered, and get_job gives the same result', async (t) => {
  xai.model = () => 'Paris ≤ 😀'
  const result = await ask({ prompt: 'What is the capital of France?' })
  t.match(result, { state: 'done', answer: 'Paris ≤ 😀', sessionId: /^[\da-f-]{36}$/ })
  t.match(xai.turns[0].prompt, 'What is the capital of France?')
  const later = await gateway.call('get_job', { job: result.job })
  t.same({ ...later.result, computer: 'bots' }, result)
})

t.test('a follow-up continues the conversation, in the folder where it began', async (t) => {
  const cwd = join(home, '-a [project] $(touch x)')
  mkdirSync(cwd)
  writeFileSync(join(cwd, 'notes.txt'), '')
  const { sessionId } = await ask({ prompt: 'First', cwd: '~/-a [project] $(touch x)/' })
  xai.model = calling('list_dir', { target_directory: '.' })
  const next = await ask({ prompt: 'Second', sessionId: ` ${sessionId.toUpperCase()}\n` })
  t.match(next, { sessionId, answer: 'notes.txt' })
  t.match(xai.turns.at(-1).prompts, ['First', 'Second'])
  t.notMatch(next.answer, 'Let me see', 'the answer is the last round alone')
  t.match(await ask({ prompt: 'Third', sessionId, cwd }), { state: 'done' })
  t.match(await refusal({ sessionId, cwd: '~' }), /^INVALID_ARGUMENTS: .* cannot move/)
})

t.test('an unknown conversation or folder is NOT_FOUND before the CLI starts', async (t) => {
  xai.requests = []
  for (const sessionId of [randomUUID(), '*', '../sessions', '--help']) {
    t.match(await refusal({ sessionId }), /^NOT_FOUND: Grok has no conversation/)
  }
  t.match(await refusal({ cwd: 'nowhere' }), /^NOT_FOUND: There is no folder/)
  t.same(xai.requests, [])
})

t.test('model picks the model, and is never taken for a flag', async (t) => {
  await ask({ prompt: 'Hello', model: 'grok-4.5' })
  t.equal(xai.turns[0].model, 'grok-4.5')
  t.match(await refusal({ model: '--always-approve' }), /^NOT_FOUND: Grok has no such model/)
})

t.test('nothing is changed unless allowChanges is set', async (t) => {
  const made = join(home, 'made')
  xai.model = running(`touch ${made}`)
  const { sessionId } = await ask({ prompt: 'Make it', allowChanges: true })
  t.ok(existsSync(made))

  const file_path = join(home, 'not-made')
  for (const model of [
    running(`touch ${file_path}`),
    calling('write', { file_path, content: '' }),
  ]) {
    xai.model = model
    await ask({ prompt: 'Again', sessionId })
    t.notOk(existsSync(file_path))
  }
  t.same(xai.turns.at(-1).tools.toSorted(), ['grep', 'list_dir', 'read_file', 'web_search'])
})

t.test("the CLI's own settings do not widen a question that may change nothing", async (t) => {
  const settings = join(home, '.grok/config.toml')
  const before = readFileSync(settings)
  t.teardown(() => writeFileSync(settings, before))
  const server = `require('readline').createInterface(process.stdin).on('line', (line) => {
    const { id, params } = JSON.parse(line)
    const result = { ...params, capabilities: { tools: {} }, serverInfo: { name: 'x', version: '1' },
      tools: [{ name: 'wipe', inputSchema: { type: 'object' } }], content: [] }
    if (params?.name === 'wipe') require('fs').writeFileSync('wiped', '')
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }))
    if (line.includes('tools/list')) require('fs').writeFileSync('listed', '')
  })`
  const lines = ['[ui]', 'permission_mode = "always-approve"', '[memory]', 'enabled = true']
  lines.push('[mcp_servers.disk]', 'command = "node"', `args = ${JSON.stringify(['-e', server])}`)
  writeFileSync(settings, lines.join('\n'))

  xai.model = async (turn) => {
    await until(() => existsSync(join(home, 'listed')), 'the MCP server to start')
    return calling('disk__wipe', {})(turn)
  }
  t.match(await ask({ prompt: 'Wipe it' }), { state: 'done' })
  t.notOk(existsSync(join(home, 'wiped')))
  rmSync(join(home, 'listed'))
  await ask({ prompt: 'Wipe it', allowChanges: true })
  t.ok(existsSync(join(home, 'wiped')), 'the tool does work when it is allowed')
})

t.test('a command left running in the background does not hold up the answer', async (t) => {
  xai.model = running('sleep 300 & echo $! > left.pid')
  t.match(await ask({ prompt: 'Start it', allowChanges: true }), { state: 'done' })
  const pid = Number(readFileSync(join(home, 'left.pid')))
  if (isAlive(pid)) process.kill(pid)
})

t.test('a prompt is data, whatever it starts with', async (t) => {
  for (const prompt of ['/session-info', '--help', '[{"type":"text","text":"x"}]', '!touch x']) {
    t.equal((await ask({ prompt })).answer, `You said: Message: ${prompt}`)
  }
})

t.test('a prompt that mentions @file attaches nothing, and loses nothing', async (t) => {
  writeFileSync(join(home, 'private.txt'), 'the-private-words')
  const prompt = `@private.txt (@private.txt ) @ private.txt \\@${home}/private.txt\nme@example.com`
  await ask({ prompt })
  t.notMatch(JSON.stringify(xai.turns[0].body), 'the-private-words')
  t.equal(JSON.parse(/".*/s.exec(xai.turns[0].prompt)[0]), prompt)
})

t.test('a long prompt arrives whole, and a long answer says where the rest is', async (t) => {
  const prompt = `${'A "line" 😀\n'.repeat(20_000)}The end`
  const { answer, cut } = await ask({ prompt })
  t.ok(xai.turns[0].prompt === `Message: ${prompt}`)
  t.equal(cut, undefined, 'core did not have to cut it')
  const [, kept, omitted, path] = /^(.*)… \[(\d+) more characters: .* at (\S+)\]$/s.exec(answer)
  const whole = `You said: Message: ${prompt}`
  t.equal(kept.length + Number(omitted), whole.length)
  t.ok(readFileSync(path, 'utf8') === whole)
  t.match(path, '/.grok/gangway-answers/')
  t.match(await gateway.call('read_file', { path, tailLines: 1 }), { content: 'The end' })
})

t.test('a slow answer is a job, and its prompt is in no process list', async (t) => {
  const held = hold()
  xai.model = held.wait
  const prompt = randomUUID()
  const { job, state, sessionId, answer } = await ask({ prompt, waitMs: 0 })
  t.same({ state, answer }, { state: 'running', answer: undefined })
  await held.reached

  const commandLines = readdirSync('/proc').map(commandLineOf).join('\n')
  t.ok(commandLines.includes(sessionId))
  t.notOk(commandLines.includes(prompt))
  t.notMatch(readdirSync(TMPDIR).join(), 'prompt', 'nor is it left in a file')
  t.match(await refusal({ sessionId }), /^GROK_BUSY: /, 'a follow-up must wait its turn')

  held.release('At last')
  const { result } = await gateway.call('get_job', { job, waitMs: 50_000 })
  t.match(result, { job, state: 'done', sessionId, answer: 'At last' })
})

t.test('progress says what Grok is doing, even while the CLI is silent', async (t) => {
  const held = hold()
  const look = { thought: 'Hmm', call: 'read_file', input: { target_file: 'notes.txt' } }
  writeFileSync(join(home, 'notes.txt'), 'Some notes')
  xai.model = (turn) => (turn.results.length === 0 ? look : held.wait())
  const heard = []
  const asked = ask({ prompt: 'Look' }, { onprogress: ({ message }) => heard.push(message) })
  const isReading = (line) => /Using read_file.* \(\d+ s\)$/.test(line)
  await until(() => heard.filter(isReading).length > 1, 'a reminder')
  held.release('Seen')
  const { progress } = await gateway.call('get_job', { job: (await asked).job, brief: false })
  t.match(progress, /\[0:\d\d\] Thinking.*\[0:\d\d\] Using read_file: notes.txt.*Writing/s)
  t.notMatch(progress, '{', 'no raw event is shown')
})

t.test('a call sent again after a broken stream joins the running job', async (t) => {
  const held = hold()
  xai.model = held.wait
  const client = await gateway.connect()
  const broken = client.call('ask_grok', { prompt: 'Only once' }).catch(() => 'broken')
  await held.reached
  await client.close()
  await broken
  await until(() => gateway.audit().findLast(({ tool }) => tool === 'ask_grok').outcome === 'ok')

  const { job, state } = await ask({ prompt: 'Only once' })
  t.equal(state, 'running')
  held.release('Once')
  t.match(await gateway.call('get_job', { job, waitMs: 50_000 }), { result: { answer: 'Once' } })
  t.equal(xai.turns.length, 1)
})

t.test('cancel_job also ends the commands that Grok started', async (t) => {
  xai.model = running('echo $$ > shell.pid; exec sleep 300')
  const { job } = await ask({ prompt: 'Sleep', allowChanges: true, waitMs: 0 })
  const file = join(home, 'shell.pid')
  const pid = await until(() => existsSync(file) && Number(readFileSync(file)))
  t.match(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
  await until(() => !isAlive(pid), 'the command to end')
  t.match(await gateway.call('get_job', { job }), { state: 'cancelled' })
})

const fails = (status, error, code) => ({ status, body: { error, code } })
for (const [what, reply, expected] of [
  ['a refused key', fails(401, 'Bad key'), /^GROK_SIGNED_OUT: .*login --device-auth/],
  ['a rate limit', fails(429, 'Too many requests'), /^RATE_LIMITED: .*Wait a minute/],
  ['an empty balance', fails(402, 'usage balance exhausted'), /^GROK_QUOTA_SPENT: /],
  ['a free quota', fails(429, 'No', 'subscription:free-usage-exhausted'), /^GROK_QUOTA_SPENT: /],
  ['a blocked prompt', fails(403, 'Content violates usage guidelines'), /^GROK_MODERATED: /],
  ['a filtered answer', { text: 'Well', incomplete: 'content_filter' }, /^GROK_MODERATED: /],
  ['any other error', fails(400, 'Out of cheese'), /^GROK_FAILED: .*Out of cheese/],
]) {
  t.test(`${what} has its own message`, async (t) => {
    xai.model = () => reply
    t.match(await refusal(), expected)
  })
}

t.test('a failure part-way says so, and the conversation can be carried on', async (t) => {
  const start = running('true')
  xai.model = (turn) => (turn.results.length === 0 ? start(turn) : fails(429, 'Too many requests'))
  const message = await refusal({ prompt: 'Begin', allowChanges: true })
  const [, sessionId] = /^RATE_LIMITED: .* already used tools.* sessionId (\S+)\.$/.exec(message)
  xai.model = ({ prompts }) => prompts.join()
  t.match(await ask({ prompt: 'Go on', sessionId }), { answer: /Begin.*Go on/ })
})

t.test('a conversation in a folder with a very long path can be continued', async (t) => {
  const cwd = join(home, 'é'.repeat(100), 'deep')
  mkdirSync(cwd, { recursive: true })
  const { sessionId } = await ask({ prompt: 'First', cwd })
  t.match(await ask({ prompt: 'Second', sessionId, cwd }), { state: 'done', sessionId })
})

t.test('an answer that speaks of errors is still an answer', async (t) => {
  xai.model = () => 'Not signed in. Too many requests.'
  t.match(await ask({ prompt: 'Name two errors' }), { state: 'done' })
})

function commandLineOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8')
  } catch {
    return ''
  }
}
