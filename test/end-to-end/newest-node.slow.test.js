// A stranger's first try, on the two newest LTS Nodes, with no compiler.
import { join } from 'node:path'
import t from 'tap'
import { connectClient } from '#fixtures/clients.js'
import { condaBin } from '#fixtures/conda.js'
import {
  checkMainJob,
  copySource,
  NPM_ENV,
  pack,
  sh,
  withoutCompilers,
} from '#fixtures/installing.js'
import {
  descendants,
  PATH as OURS,
  scratchFolder,
  spawnClean,
  stop,
  until,
} from '#fixtures/processes.js'

t.setTimeout(1_500_000)
const node = condaBin('nodejs=26', 'node')
const compilers = withoutCompilers(t)
const PATH = `${compilers.folder}:${node}:${OURS}`
const source = await copySource(t)

const npmSetting = async (key) => (await sh(`npm config get ${key}`, source)).trim()
const npm = {
  npm_config_userconfig: await npmSetting('userconfig'),
  npm_config_cache: await npmSetting('cache'),
}
/** A home with nothing in it. npm still finds its way to the registry, and its cache. */
const strangersEnv = (t, path = PATH) => ({ ...npm, PATH: path, HOME: scratchFolder(t) })

t.test('npm start in a clone installs only what it needs, and answers', async (t) => {
  const clone = scratchFolder(t)
  await sh(`git clone -q ${source} .`, clone)
  const env = { ...NPM_ENV, ...strangersEnv(t), GANGWAY_LISTEN: '127.0.0.1:0' }
  const started = spawnClean(['npm', 'start'], { cwd: clone, env })
  t.teardown(async () => {
    for (const { pid } of descendants(started.pid).reverse()) process.kill(pid)
    await stop(started)
  })
  let printed = ''
  for (const stream of [started.stdout, started.stderr])
    stream.on('data', (text) => (printed += text))
  await until(() => printed.includes('/sign-in#') || started.exitCode !== null, 'a link', 600_000)

  const [, url, token] = /serving (\S+)[^]*?(gw_\S+)/.exec(printed) ?? [null, printed]
  const client = await connectClient(url, token)
  t.teardown(() => client.close())
  t.match((await client.call('run_command', { command: 'node -v' })).stdout, /^v\d+/)
  t.match(
    (await client.call('run_command', { command: 'test -t 1 && echo yes', tty: true })).stdout,
    'yes',
  )
  t.notOk(compilers.wereTried())
  await t.rejects(sh('test -d node_modules/tap', clone), 'no test tools were installed')
  await checkMainJob(t, [join(node, 'node'), join(clone, 'dist/core/cli/main.js')], PATH)
})

async function checkGlobalInstall(t, { npmVersion, nodeBin, args }) {
  const [tools, prefix] = [scratchFolder(t), scratchFolder(t)]
  const path = `${compilers.folder}:${tools}/bin:${nodeBin}:${OURS}`
  const env = strangersEnv(t, path)
  await sh(`npm install -g --prefer-offline --prefix ${tools} npm@${npmVersion}`, tools, env)
  t.match(await sh('npm --version', tools, env), new RegExp(`^${npmVersion}\\.`))
  await sh(`npm install -g --prefer-offline --prefix ${prefix} ${args}`, prefix, env)
  await checkMainJob(t, [join(prefix, 'bin/gangway')], path)
}

// npm 10 and 11.19 run a global install inside the git clone. npm 12 runs no install scripts.
for (const [npmVersion, flags] of [
  ['10', ''],
  ['11.19', ''],
  ['12', '--allow-git=all'],
]) {
  t.test(`installed globally from a git URL by npm ${npmVersion}`, (t) => {
    const nodeBin = condaBin('nodejs=24', 'node')
    return checkGlobalInstall(t, { npmVersion, nodeBin, args: `${flags} git+file://${source}` })
  })
}

t.test('installed globally from the tarball by npm 12', async (t) => {
  const clone = await copySource(t)
  const args = await pack(clone)
  t.notMatch(await sh(`tar -xzOf ${args} package/package.json`, clone), '"bundleDependencies"')
  t.equal(await sh('git diff', clone), '', 'packing leaves the clone as it was')
  await checkGlobalInstall(t, { npmVersion: '12', nodeBin: node, args })
})
