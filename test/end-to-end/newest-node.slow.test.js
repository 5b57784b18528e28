// A stranger's first try, on the newest LTS Node, with no compiler.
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

t.test('npm start in a clone installs only what it needs, and answers', async (t) => {
  const clone = scratchFolder(t)
  await sh(`git clone -q ${source} .`, clone)
  const npm = Object.fromEntries(
    await Promise.all(
      ['userconfig', 'cache'].map(async (key) => [
        `npm_config_${key}`,
        (await sh(`npm config get ${key}`, clone)).trim(),
      ]),
    ),
  )
  const env = { ...NPM_ENV, ...npm, PATH, HOME: scratchFolder(t), GANGWAY_LISTEN: '127.0.0.1:0' }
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

t.test('installed globally by npm 12, which runs no install scripts', async (t) => {
  const tools = scratchFolder(t)
  await sh(`npm install -g --prefix ${tools} npm@12`, tools, { PATH })
  for (const spec of [`git+file://${source}`, await pack(await copySource(t))]) {
    await t.test(spec.startsWith('git') ? 'from a git URL' : 'from the tarball', async (t) => {
      const prefix = scratchFolder(t)
      const install = `npm install -g --prefer-offline --allow-git=all --prefix ${prefix} ${spec}`
      await sh(install, prefix, { PATH: `${tools}/bin:${PATH}` })
      await checkMainJob(t, [join(prefix, 'bin/gangway')], PATH)
    })
  }
})
