// Records what a release offers and stores, for released.test.js to hold every later build against:
//   node test/released/freeze.js BUILT_CHECKOUT
// The keys and tokens in the record are made for it, and open nothing else.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { gzipSync } from 'node:zlib'
import { writeTeam } from '#fixtures/bots.js'
import { TestGateway } from '#fixtures/gateway.js'
import { gate, jobsOn } from '#fixtures/jobs.js'
import { isAlive, until } from '#fixtures/processes.js'
import { OAuthClient, startGoogle } from '#fixtures/sign-in.js'
import { commandsOf, exportsOf } from './interface.js'
import { save } from './snapshot.js'

const root = resolve(process.argv[2])
const read = (path) => readFileSync(join(root, path), 'utf8')
const { version, bin } = JSON.parse(read('package.json'))
const command = [process.execPath, join(root, bin.gangway)]
const teardowns = []
const t = { teardown: (step) => teardowns.unshift(step) }

async function enrolledGateway(options) {
  const gateway = new TestGateway(t, { command, ...options })
  await gateway.configure()
  gateway.token = (
    await gateway.cliJson('token', 'create', '--name', 'tester', '--scope', 'control')
  ).token
  await gateway.start()
  await gateway.enrol()
  await gateway.untilOnline()
  return gateway
}

async function freezeTunnel() {
  const google = await startGoogle(t)
  const names = readdirSync(join(root, 'plugins')).filter((name) => name.startsWith('tools-'))
  const plugins = Object.fromEntries(names.map((name) => [name, null]))
  plugins['tools-agents'] = { mailDir: '~/mail' }
  const gateway = await enrolledGateway({ via: 'tunnel', plugins, config: { auth: google.auth() } })
  const { tools } = await gateway.connect()
  const oauth = await new OAuthClient(gateway.origin).signIn()
  const revoked = await gateway.cliJson('token', 'create', '--name', 'leaver')
  await gateway.cliJson('token', 'revoke', revoked.id)

  const [bot] = writeTeam(gateway.home, 1)
  await gateway.call('agent_mail_setup')
  const jobs = jobsOn(gateway)
  const jobCommand = `echo before; ${gate('finish')}; echo after`
  const id = await jobs.start(jobCommand, { timeoutMs: 600_000 })
  await jobs.untilProgress(id, /before/)
  await gateway.keeper('stop')
  await gateway.untilOnline(false)
  await gateway.call('send_task', { agent: bot.id, task: 'Count the logs.', taskId: 'stored-task' })
  await gateway.stop()

  // A process cannot be saved, so the test starts this release's runner on the same job again.
  const runner = jobs.runnerOf(id)
  jobs.open('finish')
  await until(() => !isAlive(runner))
  const snapshot = save(gateway)
  for (const path of Object.keys(snapshot.files))
    if (path.includes(id) || path.endsWith('/finish')) delete snapshot.files[path]
  const job = { id, command: jobCommand, runner: read('dist/helper/jobs/runner.program.cjs') }
  const secrets = { token: gateway.token, revokedToken: revoked.token, oauth }
  return { tools, tunnel: { snapshot, ...secrets, job, botId: bot.id } }
}

async function freezeRelay() {
  const gateway = await enrolledGateway({ via: 'relay' })
  await gateway.keeper('stop')
  await gateway.stop()
  return {
    relay: { snapshot: save(gateway), token: gateway.token },
    commands: await commandsOf(gateway),
  }
}

try {
  const examples = readdirSync(join(root, 'examples')).filter((name) => name.endsWith('.js'))
  const release = {
    ...Object.assign(...(await Promise.all([freezeTunnel(), freezeRelay()]))),
    config: JSON.parse(read('config.schema.json')),
    exports: await exportsOf(root),
    examples: Object.fromEntries(examples.map((name) => [name, read(`examples/${name}`)])),
  }
  const file = join(import.meta.dirname, `${version}.json.gz`)
  writeFileSync(file, gzipSync(JSON.stringify(release), { level: 9 }), { flag: 'wx' })
} finally {
  for (const step of teardowns) await step()
}
