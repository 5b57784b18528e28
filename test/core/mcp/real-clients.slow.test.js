// The real Codex and Gemini CLI as MCP clients, with a mock for their model and for Google.
import '#fixtures/only-loopback.js'
import { once } from 'node:events'
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import sharp from 'sharp'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { run, spawnClean, stop, until } from '#fixtures/processes.js'
import { installAgents } from '#fixtures/real-agents.js'
import { Browser, startGoogle } from '#fixtures/sign-in.js'

const google = await startGoogle(t)
const gateway = await startGateway(t, { config: { auth: google.auth() } })
const { home, folder, model, path } = await installAgents(t, ['codex', 'gemini'])
const create = { width: 8, height: 8, channels: 3, background: 'teal' }
const image = await sharp({ create }).png().toBuffer()
writeFileSync(join(gateway.home, 'dot.png'), image)
writeFileSync(join(gateway.home, 'note.txt'), 'words from the computer')

/** Has the agent read both files through the gateway, and checks what its model was then shown. */
async function checkReading(t, argv, tool, env) {
  const read = (name) => ({ ...tool, input: { path: `~/${name}` } })
  const prompt = model.script(`Read for ${t.name}`, read('note.txt'), read('dot.png'))
  const { status, stderr } = await run([...argv, prompt], { cwd: folder, env })
  t.equal(status, 0, stderr.slice(-500))
  const shown = JSON.stringify(model.turns.at(-1).body)
  t.ok(shown.includes('words from the computer'), 'the text')
  t.ok(shown.includes(image.toString('base64')), 'the image')
}

const codexConfig = join(home, '.codex/config.toml')
const withoutServer = readFileSync(codexConfig, 'utf8')
const codex = [path('codex'), 'exec', '--skip-git-repo-check']
const codexTool = { call: 'read_file', namespace: 'mcp__gangway' }
const server = `[mcp_servers.gangway]\nurl = "${gateway.url}"\nrequired = true\nstartup_timeout_sec = 120\n`

t.test('Codex with a token', async (t) => {
  appendFileSync(codexConfig, `${server}bearer_token_env_var = "GANGWAY_TOKEN"\n`)
  await checkReading(t, codex, codexTool, { GANGWAY_TOKEN: gateway.token })
})

t.test('Codex after signing in', async (t) => {
  writeFileSync(codexConfig, `mcp_oauth_credentials_store = "file"\n${withoutServer}${server}`)
  const login = spawnClean([path('codex'), 'mcp', 'login', 'gangway'], { env: { BROWSER: 'true' } })
  t.teardown(() => stop(login))
  const exited = once(login, 'exit')
  let printed = ''
  for (const stream of [login.stdout, login.stderr]) stream.on('data', (text) => (printed += text))
  const [url] = await until(
    () => /http\S+\/authorize\S+(?=\s)/.exec(printed),
    'its sign-in address',
  )
  await fetch((await new Browser().approve(url)).location)
  t.same(await exited, [0, null])
  await checkReading(t, codex, codexTool)
  t.match(gateway.audit().at(-1), { account: 'owner@example.com', tool: 'read_file' })
})

t.test('the Gemini CLI with a token', async (t) => {
  const file = join(home, '.gemini/settings.json')
  const headers = { Authorization: `Bearer ${gateway.token}` }
  const mcpServers = { gangway: { httpUrl: gateway.url, headers, trust: true } }
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), mcpServers }))
  await checkReading(t, [path('gemini'), '-p'], { call: 'mcp_gangway_read_file' })
})
