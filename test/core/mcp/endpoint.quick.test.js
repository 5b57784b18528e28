import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'

const probe = fileURLToPath(import.meta.resolve('#fixtures/probe-plugin.js'))
const gateway = await startGateway(t, { plugins: { 'tools-shell': null, [probe]: null } })
const rpc = (name, input) => ({
  jsonrpc: '2.0',
  id: 1,
  method: 'tools/call',
  params: { name, arguments: input },
})

/** Node's own client, because fetch will not send another Host. */
function post(body, headers = {}, method = 'POST') {
  const all = {
    authorization: `Bearer ${gateway.token}`,
    'content-type': 'application/json',
    accept: 'application/json',
    ...headers,
  }
  return new Promise((resolve, reject) => {
    const answered = async (response) =>
      resolve({
        status: response.statusCode,
        headers: response.headers,
        body: await text(response),
      })
    request(gateway.url, { method, headers: all, agent: false }, answered)
      .on('error', reject)
      .end(typeof body === 'object' ? JSON.stringify(body) : body)
  })
}

for (const era of ['2025', '2026']) {
  t.test(
    `a ${era} client gets annotations, whole results, progress and its own name`,
    async (t) => {
      const client = await gateway.connect({ era, name: `Client\n${era}`, ...gateway.mint() })
      const annotationsOf = (name) => client.tools.find((tool) => tool.name === name).annotations
      t.has(annotationsOf('read_file'), { readOnlyHint: true, destructiveHint: false })
      t.has(annotationsOf('speak'), { readOnlyHint: false, destructiveHint: true })

      const { content, structuredContent } = await client.raw('whoami')
      t.same(JSON.parse(content[0].text), structuredContent)
      t.equal(structuredContent.client, `Client ${era}`)

      const seen = []
      await client.call('counts', {}, { onprogress: ({ message }) => seen.push(message) })
      t.same(seen, ['one', 'two'])
      await t.rejects(client.call('read_fil'), /Did you mean "read_file"/)
    },
  )

  t.test(
    `in ${era}, only Codex goes without structuredContent, even on a shared token`,
    async (t) => {
      const shared = { era, ...gateway.mint() }
      const codex = await gateway.connect({ ...shared, name: 'codex-mcp-client' })
      const other = await gateway.connect(shared)
      const content = [{ text: '{"shown":1}' }, { type: 'image', mimeType: 'image/png' }]
      t.match(await codex.raw('shows'), { content, structuredContent: undefined })
      t.match(await other.raw('shows'), { content, structuredContent: { shown: 1 } })
    },
  )

  t.test(`a ${era} client gets the resources and prompts of the tools that it has`, async (t) => {
    const { sdk, tools } = await gateway.connect({ era })
    t.same(tools.find(({ name }) => name === 'confides')._meta, { 'test/own': 1, 'test/added': 2 })
    const page = { uri: 'ui://probe/page', mimeType: 'text/html', _meta: { 'test/page': 3 } }
    t.has(await sdk.listResources(), { resources: [{ ...page, name: 'page' }, { name: 'broken' }] })
    t.has(await sdk.readResource({ uri: page.uri }), { contents: [{ ...page, text: '<p>Hello' }] })
    await t.rejects(sdk.readResource({ uri: 'ui://probe/broken' }), /INTERNAL: It failed inside/)
    t.has(await sdk.getPrompt({ name: 'greet', arguments: { who: 'Ops' } }), {
      messages: [{ role: 'user', content: { text: 'Greet Ops.' } }],
    })
    await t.rejects(sdk.getPrompt({ name: 'greet' }), /needs who/)

    const { sdk: reader } = await gateway.connect({ era, ...gateway.mint({ scope: 'read' }) })
    t.equal((await reader.listResources()).resources.length, 1)
    await t.rejects(reader.readResource({ uri: page.uri }), /not found/i)
    t.same((await reader.listPrompts()).prompts, [])
  })
}

t.test('a client is listed only the tools that it may call, and refused the others', async (t) => {
  const namesFor = async (terms) =>
    (await gateway.connect(gateway.mint(terms))).tools.map(({ name }) => name)
  const [read, message, control] = await Promise.all(
    ['read', 'message', 'control'].map((scope) => namesFor({ scope })),
  )
  t.same(
    message.filter((name) => !read.includes(name)),
    ['speak'],
  )
  t.ok(control.includes('run_command') && !message.includes('run_command'))
  t.same(await namesFor({ scope: 'read', plugins: [probe] }), [
    'whoami',
    'live_heap',
    'counts',
    'refuses',
    'forgets',
    'returns_nothing',
    'floods',
    'echoes',
    'waits',
    'advises',
    'may_call',
    'shows',
  ])

  const reader = await gateway.connect(gateway.mint({ scope: 'read', plugins: [probe] }))
  t.match(await reader.fail('run_command', { command: 'true' }), /^FORBIDDEN: .*control scope/)
  t.match(await reader.fail('list_dir', { path: '.' }), /^FORBIDDEN/)
})

t.test('a handler that throws, hangs or floods costs only its own call', async (t) => {
  t.equal(await gateway.fail('refuses'), 'NOT_FOUND: It is gone. Look elsewhere.')
  const thrown = await gateway.fail('throws')
  t.match(thrown, /^INTERNAL/)
  t.notMatch(thrown, 'hunter2')
  t.match(await gateway.fail('returns_nothing'), /^INTERNAL/)
  t.match(await gateway.fail('hangs'), /^OUTCOME_UNKNOWN/)
  await gateway.call('forgets')
  const { content, structuredContent } = await gateway.raw('floods')
  t.ok(content[0].text.length < 40_000)
  t.match(structuredContent, { cut: /was shortened/, text: /more characters\]$/ })
})

t.test('a client that accepts only JSON gets JSON', async (t) => {
  const { headers, body } = await post(rpc('run_command', { command: 'echo hi' }))
  t.match(headers['content-type'], 'application/json')
  t.equal(JSON.parse(body).result.structuredContent.stdout, 'hi\n')
})

t.test('a slow call starts a stream before it has a result', async (t) => {
  const slow = rpc('run_command', { command: 'sleep 1; echo hi' })
  const { headers, body } = await post(slow, { accept: 'application/json, text/event-stream' })
  t.has(headers, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' })
  t.match(body, /^: waiting\n\nevent: message\ndata: \{.*"stdout":"hi\\n".*\}\n\n$/)
})

t.test('a foreign Origin or Host is refused', async (t) => {
  const statusWith = async (headers) => (await post(rpc('whoami'), headers)).status
  t.equal(await statusWith({ origin: 'https://other.example' }), 403)
  t.equal(await statusWith({ origin: 'null' }), 403)
  t.equal(await statusWith({ host: 'other.example', origin: 'http://other.example' }), 403)
  t.match(gateway.audit().at(-1), { outcome: 'FORBIDDEN', arguments: /"host":"other.example"/ })
  t.equal(await statusWith({ origin: gateway.origin }), 200)
})

t.test('a request that is malformed, too deep or too large gets a clear refusal', async (t) => {
  t.match(await post('{"jsonrpc":'), { status: 400, body: /-32700/ })
  t.match(await post(`{"a":${'['.repeat(5000)}${']'.repeat(5000)}}`), {
    status: 400,
    body: /nested/,
  })
  t.match(await post('', { 'content-length': 9 * 1024 * 1024 }), { status: 413, body: /8 MiB/ })
  const keys = Object.fromEntries(Array.from({ length: 600_000 }, (_, at) => [`k${at}`, 1]))
  t.match(await post(rpc('whoami', keys)), { status: 413, body: /at most 50000 keys/ })
  t.match(await post('{"__proto__":{}}'), { status: 400 })
  t.match(await post('{}', { 'content-type': 'text/plain' }), { status: 415, body: /not an MCP/ })
  t.match(await post(undefined, {}, 'GET'), { status: 405 })
})

t.test('an error in a handler’s callback fails that call, and no other', async (t) => {
  const other = gateway.call('run_command', { command: 'sleep 0.3; echo still here' })
  t.match(await gateway.fail('spawns_missing'), /^INTERNAL: .*may have acted/)
  await until(() => gateway.log.includes('spawn no-such-program ENOENT'))
  t.equal((await other).stdout, 'still here\n')
})

t.test('only a job’s state is taken for the outcome in the audit log', async (t) => {
  await gateway.call('echoes', { state: 'failed' })
  await gateway.call('run_command', { command: 'sleep 9', timeoutMs: 100 })
  t.match(gateway.audit().slice(-2), [{ outcome: 'ok' }, { outcome: 'timed_out' }])
})

t.test('a tuple is checked, and published as draft 2020-12 has it', async (t) => {
  const { tools, call, fail } = await gateway.connect()
  const { inputSchema, outputSchema } = tools.find(({ name }) => name === 'echoes')
  const prefixItems = [{ type: 'integer' }, { type: 'integer' }]
  for (const { properties } of [inputSchema, outputSchema])
    t.strictSame(properties.point, { type: 'array', prefixItems, minItems: 2, maxItems: 2 })
  t.match(await fail('echoes', { point: ['x', {}] }), /point.0 must be a whole number/)
  t.match(await fail('echoes', { point: [1, 2, 3] }), /point must not have more than 2/)
  t.strictSame((await call('echoes', { point: [1, '2'] })).point, [1, 2])
})

t.test('defaults inside a union are filled in', async (t) => {
  const echo = (input) => gateway.call('echoes', input)
  t.strictSame(await echo({ shape: { side: 2 } }), { shape: { side: 2, unit: 'cm' }, limit: 5 })
  t.strictSame(await echo({ shape: '7', limit: null }), { shape: '7', limit: null })
})

t.test('/healthz needs no token and tells nothing', async (t) => {
  t.same(await (await fetch(`${gateway.origin}/healthz`)).json(), { ok: true })
})

t.test('guesses are rate limited, which never locks out a valid token', async (t) => {
  const statusWith = async (authorization) => (await post(rpc('whoami'), { authorization })).status
  const statuses = []
  for (let guess = 0; guess < 25; guess++) statuses.push(await statusWith(`Bearer guess${guess}`))
  t.same([statuses[0], statuses.at(-1)], [401, 429])
  t.equal(await statusWith(`Bearer ${gateway.token}`), 200)
  t.equal(await statusWith(''), 401, 'a client can still learn that it must sign in')
  t.ok(gateway.audit().some(({ outcome }) => outcome === 'UNAUTHORIZED'))
})
