// Gangway as a stranger gets it: installed by npm, into a project outside the checkout.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { checkMainJob, copySource, pack, sh } from '#fixtures/installing.js'
import { run, scratchFolder } from '#fixtures/processes.js'

t.setTimeout(2_700_000)
const source = await copySource(t)

/** Where SQLite must be compiled, optimising it would take minutes. */
async function install(t, spec) {
  const project = scratchFolder(t)
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }')
  await sh(`CFLAGS=-O0 CXXFLAGS=-O0 JOBS=2 npm install --prefer-offline ${spec}`, project)
  return project
}

const checkOverview = (t, project) => checkMainJob(t, [join(project, 'node_modules/.bin/gangway')])

t.test('installed from a git URL, it does the overview', async (t) => {
  await checkOverview(t, await install(t, `git+file://${source}`))
})

t.test('installed from npm pack', async (t) => {
  const project = await install(t, await pack(source))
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
    t.match(result, { status: 0, stdout: /pass [1-9]\d*\n. fail 0\n/ })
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
