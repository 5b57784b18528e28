import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer, request } from 'node:http'
import { join } from 'node:path'
import picomatch from 'picomatch'
import t from 'tap'
import { parse } from 'yaml'
import { startGateway } from '#fixtures/gateway.js'
import { freePort, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'
import { Browser, CLAUDE_CODE, startGoogle } from '#fixtures/sign-in.js'

const beside = (name) => join(import.meta.dirname, name)
const excuses = parse(readFileSync(beside('not-applicable.yaml'), 'utf8')).flatMap(
  ({ scenarios }) => scenarios,
)
const unusedExcuses = new Set(excuses)

const google = await startGoogle(t)
const gateway = await startGateway(t, {
  plugins: { 'tools-shell': null, [beside('tools.js')]: null },
  config: { auth: google.auth() },
})

// The suite has no option for a token, so this adds one and changes nothing else.
const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, authorization: `Bearer ${gateway.token}` }
  const onward = request(gateway.url, { method: incoming.method, headers }, (answer) =>
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
  )
  incoming.pipe(onward.on('error', () => outgoing.destroy()))
})
await once(proxy.listen(0, '127.0.0.1'), 'listening')
t.teardown(() => proxy.close().closeAllConnections())

/** Starts the suite. `results` resolves to each scenario's name and checks. */
function startSuite(t, args) {
  const folder = scratchFolder(t)
  const child = spawnClean([process.execPath, beside('cli.js'), ...args, '--output-dir', folder])
  t.teardown(() => stop(child))
  const suite = { output: '' }
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => (suite.output += chunk))
  suite.results = once(child, 'exit').then(() =>
    readdirSync(folder).map((name) => ({
      scenario: /^(?:authorization|server)-(.+)-\d{4}-\d\d-\d\dT/.exec(name)[1],
      checks: JSON.parse(readFileSync(join(folder, name, 'checks.json'), 'utf8')),
    })),
  )
  return suite
}

/** Fails on any check that is not a success and has no excuse. Returns the scenarios that passed. */
function judge(t, results) {
  const passed = []
  for (const { scenario, checks } of results) {
    const judged = checks.filter(({ status }) => status !== 'INFO')
    const applicable = judged.filter(({ id, status }) => {
      const names = [scenario, `${scenario}:${id}`]
      const excuse = excuses.find((each) => names.some((name) => picomatch.isMatch(name, each)))
      if (status !== 'SUCCESS') unusedExcuses.delete(excuse)
      return excuse === undefined
    })
    if (judged.length === 0) {
      const excuse = excuses.find((each) => picomatch.isMatch(scenario, each))
      t.ok(excuse, `${scenario} checked nothing, and has an excuse`)
      unusedExcuses.delete(excuse)
    }
    if (applicable.length === 0) continue
    const failures = applicable.filter(({ status }) => status !== 'SUCCESS')
    if (t.same(failures, [], `${scenario}: ${applicable.length} checks`)) passed.push(scenario)
  }
  return passed
}

const BOTH_ERAS = [
  'dns-rebinding-protection',
  'json-schema-2020-12',
  'server-sse-multiple-streams',
  'tools-call-error',
  'tools-call-image',
  'tools-call-simple-text',
  'tools-call-with-progress',
  'tools-list',
]

for (const [revision, ownScenarios] of Object.entries({
  '2025-11-25': ['ping', 'server-initialize'],
  '2026-07-28': [
    'caching',
    'http-custom-header-server-validation',
    'http-header-validation',
    'server-stateless',
  ],
})) {
  t.test(`every scenario of ${revision} that applies passes`, async (t) => {
    const url = `http://127.0.0.1:${proxy.address().port}/mcp`
    const { results } = startSuite(t, ['server', '--url', url, '--requirements', revision])
    t.same(judge(t, await results).sort(), [...BOTH_ERAS, ...ownScenarios].sort())
  })
}

t.test('the authorization scenarios pass', async (t) => {
  const suite = startSuite(t, [
    ...['authorization', '--url', gateway.origin, '--resource', gateway.url],
    ...['--client-id', CLAUDE_CODE.client_id, '--port', String(await freePort())],
  ])
  const [url] = await until(() => /http\S+\/authorize\?\S+(?=\n)/.exec(suite.output), 'its URL')
  const { location } = await new Browser().approve(url)
  await fetch(location)
  t.match(judge(t, await suite.results).sort(), [/code-grant$/, /metadata-endpoint$/])
})

t.test('every excuse is still needed', async (t) => t.same([...unusedExcuses], []))
