import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { run, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'
import { makeKey, startSshd } from '#fixtures/sshd.js'

const [jump, target, refusing] = await Promise.all([t, t, t].map(startSshd))
const folder = scratchFolder(t)
const file = (name) => join(folder, name)
writeFileSync(file('id'), 'remote\n')

// The jump host's key is only in an agent.
const env = { SSH_AUTH_SOCK: file('agent') }
const agent = spawnClean(['ssh-agent', '-D', '-a', env.SSH_AUTH_SOCK])
t.teardown(() => stop(agent))
await until(async () => (await run(['ssh-add', jump.computer.key], { env })).status === 0)
// The target takes a PKCS#8 key, and is asked for a post-quantum key exchange.
await run(['ssh-keygen', '-q', '-t', 'ecdsa', '-m', 'PKCS8', '-N', '', '-f', file('pkcs8')])
writeFileSync(`${target.computer.key}.pub`, readFileSync(file('pkcs8.pub')))
const stranger = await makeKey(file('stranger'))

writeFileSync(
  file('config'),
  `Host jump\n Port ${jump.computer.port}
   Host behind\n Port ${target.computer.port}\n ProxyJump jump\n IdentityFile ${file('pkcs8')}
     KexAlgorithms sntrup761x25519-sha512@openssh.com\n RequestTTY force\n RemoteCommand tmux
     ControlMaster auto\n ControlPath ${file('master')}
   Host unknown\n Port ${jump.computer.port}\n StrictHostKeyChecking yes\n HostKeyAlias unknown
   Host refusing\n Port ${target.computer.port}
   Host *\n HostName 127.0.0.1\n IdentityFile ${stranger.file}\n StrictHostKeyChecking accept-new
     UserKnownHostsFile ${file('known_hosts')}\n GlobalKnownHostsFile /dev/null\n`,
)
const identity = { file: file('id') }
const system = (host) => ({
  transport: 'ssh',
  client: 'system',
  sshConfig: file('config'),
  host,
  identity,
})
const computers = {
  behind: system('behind'),
  unknown: system('unknown'),
  refusing: system('refusing'),
  builtin: { ...refusing.computer, key: stranger.file, identity },
}
const plugins = { 'transport-ssh': null, 'tools-shell': null }
const gateway = await startGateway(t, { plugins, config: { computers }, env })
const check = async (computer) =>
  (await gateway.call('status', { computer })).computers[0].checks[0]
const settled = (name) =>
  until(async () => check(name).then((each) => !/within \d+ s/.test(each.detail) && each))

t.test(
  'the system’s ssh brings its config, agent, jump host, keys and key exchanges',
  async (t) => {
    const { stdout } = await gateway.call('run_command', { command: 'echo "$HOME"' })
    t.equal(stdout, `${target.home}\n`)
    t.notOk(existsSync(file('master')), 'the owner’s own ssh will not ride on this connection')
  },
)

t.test('status says why ssh failed, and what to run', async (t) => {
  t.match(await settled('unknown'), { name: 'host key', fix: /ssh -F \S+ -- unknown true.*accept/ })
  t.match(await settled('refusing'), { name: 'key', detail: /Permission denied/, fix: /3 minutes/ })
})

t.test('a refused key is not tried again at once, and the diagnosis stays', async (t) => {
  const first = await settled('builtin')
  t.match(first, { name: 'key', fix: /ssh-copy-id/ })
  for (let call = 0; call < 10; call++)
    await gateway.fail('list_dir', { path: '~', computer: 'builtin' })
  t.equal(refusing.log().match(/authenticating user/g).length, 1)
  await refusing.stop()
  t.same(await check('builtin'), first)
})
