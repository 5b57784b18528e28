import { generateKeyPairSync } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join, relative, resolve } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, spawnClean, stop } from '#fixtures/processes.js'

const home = join(scratchFolder(t), 'home (of) [a] {b,c} user!')
const denyRead = ['*.kdbx', '~/private', '~/work/*/notes/', '~/a (copy)']
const gateway = await startGateway(t, {
  home,
  computer: { denyRead, env: { GROK_HOME: join(home, 'moved') } },
})
const at = (name) => join(home, name)

function put(name, content = 'made-up secret') {
  fs.mkdirSync(dirname(at(name)), { recursive: true })
  fs.writeFileSync(at(name), content)
  return at(name)
}
const refuses = async (t, path, more) =>
  t.match(await gateway.fail('read_file', { path, ...more }), /^FORBIDDEN: /, path)
const reads = async (t, path) => t.ok((await gateway.call('read_file', { path })).content, path)

const SECRETS = `
  .ssh/id_ed25519 .gnupg/private-keys-v1.d/a.key .aws/credentials .aws/sso/cache/a.json .azure/a.json
  .kube/config .oci/config .config/gcloud/credentials.db .config/gh/hosts.yml .docker/config.json
  .terraform.d/credentials.tfrc.json .cargo/credentials.toml .netrc .npmrc .pypirc .pgpass
  .git-credentials .vault-token .claude/.credentials.json .claude.json .claude.json.backup
  .codex/auth.json .grok/auth.json .grok/mcp_credentials.json .gemini/oauth_creds.json
  .config/chromium/Default/Cookies .mozilla/firefox/a/logins.json .local/share/keyrings/login.keyring
  .env .env.local .envrc .config/gangway/gangway.yaml .local/share/gangway/gangway.db .gangway/keys/a
  moved/auth.json vault.kdbx private/deep/diary work/one/notes/plan`
  .trim()
  .split(/\s+/)

t.test('every kind of secret is refused by its name, a link to it, and a hard link', async (t) => {
  fs.mkdirSync(at('links'))
  for (const [index, name] of SECRETS.entries()) {
    fs.symlinkSync(put(name), at(`links/soft-${index}`))
    await refuses(t, name)
    await refuses(t, `links/soft-${index}`)
    fs.linkSync(at(name), at(`links/hard-${index}`))
    await refuses(t, `links/hard-${index}`)
  }
})

/** By source: its usual folder, the variable that moves it, the folder inside that, and its secrets. */
const AGENTS = {
  'claude-code': [
    '.claude',
    'CLAUDE_CONFIG_DIR',
    '',
    '.credentials.json .claude.json sessions/1.key ide/1.lock',
  ],
  codex: [
    '.codex',
    'CODEX_HOME',
    '',
    'auth.json auth.json.bak .credentials.json shell_snapshots/a.sh',
  ],
  gemini: [
    '.gemini',
    'GEMINI_CLI_HOME',
    '.gemini',
    'oauth_creds.json gemini-credentials.json a2a-oauth-tokens.json mcp-oauth-tokens-v2.json google_accounts.json',
  ],
  'grok-cli': ['.grok', 'GROK_HOME', '', 'auth.json mcp_credentials.json'],
  'grok-bot': [
    'agent-data',
    undefined,
    '',
    'gateway.json webhook-keys.json connector-secrets/a agents/a/store.db-wal',
  ],
  opencode: [
    '.local/share/opencode',
    'XDG_DATA_HOME',
    'opencode',
    'auth.json mcp-auth.json opencode.db opencode.db-wal opencode.db-shm',
  ],
  service: ['.local/state/opencode', 'XDG_STATE_HOME', 'opencode', 'service.json'],
}

t.test('agents’ logins are refused wherever they are put, whichever sources are on', async (t) => {
  const env = {}
  const places = Object.values(AGENTS).flatMap(([usual, variable, inside, files]) => {
    if (variable) env[variable] = at(`elsewhere/${variable}/`)
    const folders = variable ? [usual, join(env[variable], inside)] : [usual]
    return folders.map((folder) => [folder, files])
  })
  places.push(['.claude-work', '.credentials.json'])
  const configured = Object.keys(AGENTS).slice(0, 5)
  const sources = Object.fromEntries(configured.map((name) => [name, { dir: `~/set/${name}` }]))
  const inSources = configured.map((name) => [`set/${name}`, AGENTS[name][3]])

  for (const [plugins, all] of [
    [{}, places],
    [{ 'tools-agents': { sources } }, [...places, ...inSources]],
  ]) {
    const other = await startGateway(t, {
      plugins: { 'tools-shell': null, ...plugins },
      home,
      computer: { env },
    })
    for (const [folder, files] of all) {
      const inside = (name) => put(relative(home, resolve(home, folder, name)))
      for (const path of files.split(' ').map(inside))
        t.match(await other.fail('read_file', { path }), /^FORBIDDEN: /, path)
      t.ok(await other.call('read_file', { path: inside('settings.json') }))
    }
  }
})

t.test('a project’s secrets are refused wherever it lies', async (t) => {
  for (const name of ['src/app/.env', 'two\nlines/.env.production', 'a/b/my.kdbx', 'a (copy)/x'])
    await refuses(t, put(name))
  fs.linkSync(at('src/app/.env'), at('src/app/beside'))
  await refuses(t, 'src/app/beside')
})

t.test('no spelling or option gets past, and a missing secret looks the same', async (t) => {
  fs.symlinkSync(at('.aws'), at('cloud'))
  for (const path of [
    'links/../.env',
    `${home}//./.env`,
    '.env/',
    'cloud/credentials',
    '.aws/none',
  ])
    await refuses(t, path)
  for (const more of [{ tailLines: 1 }, { offset: 5 }, { encoding: 'base64' }])
    await refuses(t, '.env', more)
})

t.test('a login that a link keeps elsewhere is refused there too', async (t) => {
  for (const [name, inside] of [
    ['.grok', '/auth.json'],
    ['.kube', '/config'],
    ['.netrc', ''],
    ['.claude.json', ''],
  ]) {
    fs.renameSync(at(name), at(`durable-${name.slice(1)}`))
    fs.symlinkSync(at(`durable-${name.slice(1)}`), at(name))
    fs.rmSync(at(`durable-${name.slice(1)}${inside}`))
    await refuses(t, put(`durable-${name.slice(1)}${inside}`))
  }
  await reads(t, put('durable-grok/config.toml'))
})

t.test('a private key is refused by its content, under any name and from any offset', async (t) => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' })
  const certificate = `-----BEGIN CERTIFICATE-----\n${'QUJD\n'.repeat(400)}-----END CERTIFICATE-----\n`
  await refuses(t, put('deploy', key), { offset: 40 })
  await refuses(t, put('windows.txt', `\uFEFF${key.replaceAll('\n', '\r\n')}`))
  await refuses(t, put('site.pem', certificate + key))
  await refuses(t, put('account.json', JSON.stringify({ private_key: key })))
  await reads(t, put('guide.md', 'It starts with `-----BEGIN PRIVATE KEY-----`.'))
})

t.test('/proc gives neither a process’s environment nor another way to a secret', async (t) => {
  const secret = fs.openSync(put('held/.env'))
  const child = spawnClean(['sleep', '600'], {
    cwd: at('.aws'),
    stdio: [secret, 'ignore', 'ignore'],
  })
  t.teardown(() => stop(child))
  const proc = `/proc/${child.pid}`
  fs.symlinkSync(`${proc}/environ`, at('variables'))
  const paths = [
    'environ',
    'cmdline',
    `task/${child.pid}/environ`,
    'cwd/credentials',
    'fd/0',
    `root${home}/private/deep/diary`,
  ]
  for (const path of paths) await refuses(t, `${proc}/${path}`)
  await refuses(t, 'variables')
  fs.rmSync(at('held/.env'))
  await refuses(t, `${proc}/fd/0`)
  await reads(t, `${proc}/status`)
})

t.test('Gangway’s own config and data are refused, wherever they are', async (t) => {
  const database = join(gateway.dataDir, 'gangway.db')
  for (const [index, path] of [gateway.configFile, database, `${database}-wal`].entries()) {
    await refuses(t, path)
    fs.symlinkSync(path, at(`own-soft-${index}`))
    await refuses(t, `own-soft-${index}`)
    fs.linkSync(path, at(`own-hard-${index}`))
    await refuses(t, `own-hard-${index}`)
  }
})

t.test('harmless neighbours are read, and a folder of secrets can be listed', async (t) => {
  const names = [
    '.ssh/id_ed25519.pub',
    '.ssh/config',
    '.env.example',
    'environment',
    'private2',
    'work/one/plan',
  ]
  for (const name of names) await reads(t, put(name))
  fs.linkSync(at('environment'), at('second-name'))
  await reads(t, 'second-name')
  t.has((await gateway.call('list_dir', { path: '.aws' })).entries, [{ name: 'credentials' }])
})

t.test('allowRead confines read_file and list_dir, by where a path really leads', async (t) => {
  put('open/file')
  put('open/.env')
  put('opened/file')
  put('moved/file')
  fs.symlinkSync(at('moved'), at('alias'))
  fs.symlinkSync(at('opened'), at('open/out'))
  await gateway.configure({ computer: { allowRead: ['~/open', at('alias')] } })
  await gateway.restart()

  for (const path of ['open/file', 'alias/file', 'moved/file']) await reads(t, path)
  for (const path of [
    'opened/file',
    'open/../opened/file',
    'open/out/file',
    'open/.env',
    'opened',
    'none',
  ])
    await refuses(t, path)
  t.match(await gateway.fail('read_file', { path: 'open/none' }), /^NOT_FOUND: /)
  for (const path of ['~', 'opened', 'open/out'])
    t.match(await gateway.fail('list_dir', { path }), /^FORBIDDEN: .*Stay within: .*open/)
  const { entries } = await gateway.call('list_dir', { path: 'open', depth: 5 })
  t.same(
    entries.map(({ name }) => name),
    ['.env', 'file', 'out'],
  )
})
