// Holds this build against what every release stored, and against the names that the last one offered.
// freeze.js makes the records.
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
  existsSync,
} from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { jobsOn } from '#fixtures/jobs.js'
import { PATH, run, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'
import { OAuthClient } from '#fixtures/sign-in.js'
import { asAccepted, breaks, commandsOf, exportsOf, missingFrom } from './interface.js'
import { releases, restoredGateway } from './releases.js'

const root = join(import.meta.dirname, '../..')
const last = releases.at(-1)

/** What breaks since the last release, each with the words of its upgrade step in the changelog. */
const EXPLAINED = {
  'config.plugins.tools-agents.notify is gone': 'Remove `notify` from `tools-agents`',
  ...Object.fromEntries(
    ['wait_for_pane', 'wait_for_any'].map((tool) => [
      `${tool} output may now lack paneId`,
      'has no `paneId`',
    ]),
  ),
}

function unexplained(problems) {
  return problems.filter((problem) => !(problem in EXPLAINED))
}

/** Starts the release's own runner, as the release's helper did. */
async function startRunner(t, gateway, { id, command, runner }) {
  const jobs = jobsOn(gateway)
  const program = join(gateway.folder, 'runner.cjs')
  writeFileSync(program, runner)
  mkdirSync(jobs.folderOf(id), { recursive: true })
  const child = spawnClean([process.execPath, program], { detached: true })
  t.teardown(() => stop(child))
  const orders = {
    id,
    argv: ['sh', '-c', command],
    cwd: gateway.home,
    env: { PATH },
    gangwayHome: jobs.at('.gangway'),
    timeoutMs: 600_000,
    work: { kind: 'program' },
  }
  child.stdin.end(JSON.stringify(orders))
  await until(() => readdirSync(jobs.folderOf(id)).includes('command'), 'the job to begin')
}

for (const release of releases) {
  const { version } = release

  t.test(`a gateway of ${version} is upgraded, with a computer behind a tunnel`, async (t) => {
    const { job, oauth, revokedToken, botId } = release.tunnel
    const gateway = await restoredGateway(t, release.tunnel)
    await startRunner(t, gateway, job)
    await gateway.start()

    await t.test('its tokens and its OAuth grant are as they were', async (t) => {
      const claude = new OAuthClient(gateway.origin)
      t.equal(await claude.tryToken(revokedToken), 401)
      await t.resolves(gateway.connect({ token: oauth.access_token }))
      const { body } = await claude.refresh(oauth.refresh_token)
      await t.resolves(gateway.connect({ token: body.access_token }))
    })

    await t.test('what it knew of the sleeping computer is still known', async (t) => {
      const [computer] = (await gateway.call('status')).computers
      t.match(computer, { online: false, lastSeenAt: String, jobs: [{ job: job.id }] })
      t.match(computer.checks, [{ name: 'tunnel', fix: gateway.keeperPath }])
      t.match(await gateway.call('list_agents'), { agents: [{ id: botId }] })
      t.match(await gateway.cli('audit', '--tool', 'send_task'), { stdout: /Count the logs/ })
    })

    await t.test('its keeper links, and the queued task arrives', async (t) => {
      t.match(await gateway.keeper('ensure'), { status: 0, stdout: /Linked/ })
      const task = join(gateway.home, 'mail', botId, 'inbox/stored-task.md')
      await until(() => existsSync(task), 'the task')
      t.match(readFileSync(task, 'utf8'), 'Count the logs.')
    })

    await t.test('its running job is followed to the end', async (t) => {
      const jobs = jobsOn(gateway)
      t.has(await jobs.untilProgress(job.id, /before/), { state: 'running' })
      jobs.open('finish')
      t.has(await jobs.finish(job.id), { state: 'done', result: { stdout: 'before\nafter\n' } })
    })

    await t.test('a database from a newer version is refused', async (t) => {
      await gateway.stop()
      gateway.withStore(({ db }) =>
        db.exec("UPDATE migrations SET version = 999 WHERE owner = 'core/grants'"),
      )
      t.match(await gateway.cli('serve'), { status: 1, stderr: /^STORE_FAILED: .*newer version/ })
    })
  })

  t.test(`a gateway of ${version} is upgraded, with a computer behind the relay`, async (t) => {
    const gateway = await restoredGateway(t, release.relay)
    await gateway.start()
    t.match(await gateway.keeper('ensure'), { status: 0, stdout: /Linked/ })
    t.has(await gateway.call('run_command', { command: 'echo hi' }), { stdout: 'hi\n' })
  })
}

t.test(`the changelog gives the upgrade step for each break since ${last.version}`, async (t) => {
  const [newer] = readFileSync(join(root, 'CHANGELOG.md'), 'utf8').split(`\n## ${last.version}`)
  t.same(
    Object.values(EXPLAINED).filter((words) => !newer.includes(words)),
    [],
  )
})

t.test(`the config keys and exports of ${last.version} remain`, async (t) => {
  const schema = JSON.parse(readFileSync(join(root, 'config.schema.json'), 'utf8'))
  t.same(unexplained(breaks(last.config, schema, 'input', 'config')), [])
  const exported = await exportsOf(root)
  const gone = Object.entries(last.exports).flatMap(([entry, names]) =>
    missingFrom(exported[entry], names).map((name) => `gangway-mcp/${entry} ${name} is gone`),
  )
  t.same(unexplained(gone), [])
})

t.test(`the example plugins of ${last.version} pass their own tests`, async (t) => {
  const folder = scratchFolder(t)
  const files = { ...last.examples, 'package.json': '{ "type": "module" }' }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(root, join(folder, 'node_modules/gangway-mcp'))
  symlinkSync(
    join(root, 'node_modules/fastify-plugin'),
    join(folder, 'node_modules/fastify-plugin'),
  )
  const options = { cwd: folder, env: { HOME: folder } }
  const { status, stdout, stderr } = await run([process.execPath, 'plugins.test.js'], options)
  t.equal(status, 0, 'they pass', { stdout, stderr })
})

t.test(`the tools of ${last.version} take what they took, and give what they gave`, async (t) => {
  const gateway = await restoredGateway(t, last.tunnel)
  await gateway.start()
  const { tools } = await gateway.connect()
  const problems = last.tools.flatMap(({ name, inputSchema, outputSchema }) => {
    const now = tools.find((tool) => tool.name === name)
    return [
      ...breaks(inputSchema, now && asAccepted(now.inputSchema), 'input', `${name} input`),
      ...breaks(outputSchema, now?.outputSchema, 'output', `${name} output`),
    ]
  })
  t.same(unexplained(problems), [])
})

t.test(`the commands and flags of ${last.version} remain`, async (t) => {
  const commands = await commandsOf(await restoredGateway(t, last.relay))
  for (const [name, then] of Object.entries(last.commands)) {
    const now = commands[name]
    t.same(missingFrom(now?.flags, then.flags), [], `${name} has its flags`)
    t.ok(now?.requiredArguments <= then.requiredArguments, 'and needs no more arguments')
    t.ok(now?.allArguments >= then.allArguments, 'and takes as many')
  }
})

t.test('the comparison of schemas allows additions and nothing else', async (t) => {
  const object = (properties, required) => ({ type: 'object', properties, required })
  const then = object({ a: { type: 'integer', maximum: 5 }, b: { enum: ['x', 'y'] } }, ['a'])
  const changed = (properties, required = ['a']) =>
    object({ ...then.properties, ...properties }, required)
  for (const [role, now, expected] of [
    ['input', changed({ a: { type: 'number' }, b: { type: 'string' }, c: {} }, []), []],
    ['input', changed({ a: { type: 'integer', maximum: 4 } }), ['.a has a stricter maximum']],
    ['input', changed({ b: { enum: ['x'] } }), ['.b no longer allows y']],
    ['input', changed({ b: undefined }), ['.b is gone']],
    ['input', changed({}, ['a', 'b']), [' now requires b']],
    ['output', changed({ c: {} }, ['a', 'c']), []],
    ['output', changed({}, []), [' may now lack a']],
    ['output', changed({ a: { type: 'string' } }), ['.a is no longer integer']],
  ])
    t.same(breaks(then, now, role), expected)
})
