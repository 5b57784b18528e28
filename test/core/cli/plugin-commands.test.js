import { cpSync, existsSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { GANGWAY } from '#fixtures/gateway.js'
import { run, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'

const PLUGIN = `
  import { writeFileSync } from 'node:fs'
  writeFileSync('imported', '')
  export default async () => {}
  export const commands = [{ name: 'hello', description: 'greets', run: () => console.log('Hi.') }]`

const [clone, HOME] = [scratchFolder(t), scratchFolder(t)]
const config = 'listen: 127.0.0.1:0\ndataDir: data\nplugins: { transport-local:, ./plugin.mjs: }\n'
writeFileSync(join(clone, 'gangway.yaml'), config)
writeFileSync(join(clone, 'plugin.mjs'), PLUGIN)

async function gangway(args, { cwd = clone, env } = {}) {
  rmSync(join(cwd, 'imported'), { force: true })
  const result = await run([...GANGWAY, ...args], { cwd, env: { HOME, ...env } })
  return { ...result, imported: existsSync(join(cwd, 'imported')) }
}

t.test('help, the version and a mistyped command run no code of the folder’s', async (t) => {
  const cases = [
    [['--help'], { status: 0, stdout: /\n {2}relay / }],
    [['help'], { status: 0, stdout: /\n {2}overview / }],
    [[], { status: 2, stderr: /\n {2}notices / }],
    [['-V'], { status: 0, stdout: /^\d+\.\d+/ }],
    [['hello', '--version'], { status: 0, stdout: /^\d+\.\d+/ }],
    [['help', 'relay'], { status: 0, stdout: /--key-file/ }],
    [['serve', '--help'], { status: 0, stdout: /run the gateway/ }],
    [['hello', '--help'], { stderr: /add --config gangway.yaml/ }],
    [['serv'], { status: 2, stderr: /Did you mean serve/ }],
    [['hello'], { status: 2, stderr: /add --config gangway.yaml/ }],
  ]
  for (const [args, expected] of cases)
    t.match(await gangway(args), { ...expected, imported: false }, args.join(' '))
})

t.test('a plugin’s command works with a config that was named', async (t) => {
  t.has(await gangway(['hello', '--config', 'gangway.yaml']), { status: 0, stdout: 'Hi.\n' })
  const env = { GANGWAY_CONFIG: 'gangway.yaml' }
  t.match(await gangway(['help', 'hello'], { env }), { status: 0, stdout: /greets/ })
  t.has(await gangway(['--help'], { env }), { status: 0, imported: false })
})

t.test('and with one that was served, which a copy of its folder cannot claim', async (t) => {
  const server = spawnClean([...GANGWAY, 'serve'], { cwd: clone, env: { HOME } })
  t.teardown(() => stop(server))
  await until(() => String(server.stdout.read()).includes('is serving'))
  await stop(server)
  t.has(await gangway(['hello']), { status: 0, stdout: 'Hi.\n' })

  const copy = scratchFolder(t)
  cpSync(clone, copy, { recursive: true })
  t.has(await gangway(['hello'], { cwd: copy }), { status: 2, imported: false })
})
