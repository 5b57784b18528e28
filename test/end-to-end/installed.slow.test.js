// Gangway as a stranger gets it: installed by npm, outside the checkout.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { run, scratchFolder } from '#fixtures/processes.js'

t.setTimeout(2_700_000)
const root = join(import.meta.dirname, '../..')

/** npm keeps the user's environment, which says how to reach the registry. */
async function sh(line, cwd) {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(_?TAP|NODE_OPTIONS|npm_(?!config_(registry|userconfig|cache)$))/.test(name),
  )
  const result = await run(['sh', '-ec', line], {
    cwd,
    env: Object.fromEntries(kept),
    timeout: 1_500_000,
  })
  if (result.status !== 0) throw new Error(`${line}\n${result.stdout}${result.stderr}`)
  return result.stdout
}

// A repository of the working tree as it is now, committed or not.
const source = scratchFolder(t)
await sh(
  `git ls-files -zco --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -xC ${source}`,
  root,
)
await sh(
  'git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy',
  source,
)

/** Where SQLite must be compiled, optimising it would take minutes. */
async function install(t, spec) {
  const project = scratchFolder(t)
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }')
  await sh(`CFLAGS=-O0 CXXFLAGS=-O0 JOBS=2 npm install --prefer-offline ${spec}`, project)
  return project
}

async function checkOverview(t, project) {
  const command = [join(project, 'node_modules/.bin/gangway')]
  const gateway = await startGateway(t, {
    command,
    via: 'tunnel',
    plugins: { 'tools-agents': null },
  })
  await writeTeam(gateway.home)
  const { agents, total } = await gateway.call('list_agents', { source: 'grok-bot' })
  t.ok(total >= 11, 'it enrols a computer and lists its Bots')
  t.ok((await gateway.call('agent_activity', { agent: agents[0].id })).events.length > 0)
}

t.test('installed from a git URL, it does the overview', async (t) => {
  await checkOverview(t, await install(t, `git+file://${source}`))
})

t.test('installed from npm pack', async (t) => {
  const packed = await sh(`ln -s ${root}/node_modules . && npm pack --silent`, source)
  const project = await install(t, join(source, packed.trim().split('\n').at(-1)))
  const env = { HOME: scratchFolder(t) }

  await t.test('it does the overview', (t) => checkOverview(t, project))

  await t.test('init points editors to a schema that was installed', async (t) => {
    await run([join(project, 'node_modules/.bin/gangway'), 'init'], { cwd: project, env })
    const [, schema] = /\$schema=(.+)/.exec(readFileSync(join(project, 'gangway.yaml'), 'utf8'))
    t.ok(existsSync(new URL(schema)))
  })

  await t.test('the example plugins are short, and pass their tests against it', async (t) => {
    cpSync(join(project, 'node_modules/gangway-mcp/examples'), project, { recursive: true })
    const result = await run([process.execPath, '--test', 'plugins.test.js'], { cwd: project, env })
    t.match(result, { status: 0, stdout: /pass 8\n/ })
    for (const name of ['tool-plugin.js', 'transport-plugin.js']) {
      t.ok(readFileSync(join(project, name), 'utf8').split('\n').length < 60, name)
    }
  })

  await t.test('a plugin in TypeScript gets its types', async (t) => {
    const plugin = `
      import fp from 'fastify-plugin'
      import { defineTool, Type } from 'gangway-mcp/plugin'
      const parts = { name: 'n', title: 't', description: 'd', input: Type.Object({ a: Type.String() }), output: Type.Object({ b: Type.Number() }) }
      export default fp(async (app) => app.gangway.addTools([
        defineTool({ ...parts, effect: 'read', run: ({ a }) => ({ b: a.length }) }),
        defineTool({ ...parts, effect: 'read', run: ({ a }) => ({ b: a }) }),
      ]))`
    writeFileSync(join(project, 'typed.ts'), plugin)
    const tsc = join(dirname(new URL(import.meta.resolve('typescript')).pathname), 'tsc.js')
    const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext']
    const { stdout } = await run([process.execPath, tsc, ...flags, 'typed.ts'], {
      cwd: project,
      env,
    })
    t.same(stdout.match(/^typed\.ts\(\d+/gm), ['typed.ts(7'], 'only the wrong handler is an error')
  })
})
