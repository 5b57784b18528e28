import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { connectClient } from '#fixtures/clients.js'
import { freePort, spawnClean, stop, until } from '#fixtures/processes.js'
import { startSshd } from '#fixtures/sshd.js'

const PACKAGE = 'ssh-mcp@2.11.0'
const TOKEN = 'only-for-this-benchmark'

/** A client of ssh-mcp, over HTTP, on a private sshd. It is installed here because only this needs it. */
export async function startRival(bench) {
  const prefix = join(import.meta.dirname, '../node_modules/.cache', PACKAGE)
  const main = join(prefix, 'node_modules/ssh-mcp/build/index.js')
  if (!existsSync(main))
    execFileSync('npm', ['install', '--silent', '--ignore-scripts', '--prefix', prefix, PACKAGE])

  const { home, computer } = await startSshd(bench)
  const { host, port, user, key } = computer
  const httpPort = await freePort()
  const flags = {
    host,
    port,
    user,
    key,
    httpPort,
    group: 'dev',
    transport: 'http',
    bearerToken: TOKEN,
  }
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`)
  const child = spawnClean([process.execPath, main, ...args, '--disableApproval'], {
    env: { HOME: home },
    stdio: 'ignore',
  })
  bench.teardown(() => stop(child))
  const url = `http://127.0.0.1:${httpPort}/`
  await until(() => fetch(`${url}health`).catch(() => false))
  const client = await connectClient(url, TOKEN, { era: '2025' })
  bench.teardown(() => client.close())
  return client
}

/** `ssh` over a ControlMaster connection to a private sshd. Gives a function from a command to its output. */
export async function startControlMaster(bench) {
  const { home, computer } = await startSshd(bench)
  const { host, port, user, key } = computer
  const socket = join(home, 'master')
  const ssh = ['-F', 'none', '-S', socket, '-p', port, '-i', key, `${user}@${host}`].map(String)
  const options = ['BatchMode=yes', 'StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null']
  const master = spawnClean(['ssh', '-MN', ...options.flatMap((each) => ['-o', each]), ...ssh], {
    env: { HOME: home },
    stdio: 'ignore',
  })
  bench.teardown(() => stop(master))
  await until(() => existsSync(socket), 'the master connection')

  // A small shell starts each `ssh`, because a fork of this large process would slow the peer down.
  const loop = 'while read -r command; do ssh -n "$@" "$command"; printf "\\0"; done'
  const shell = spawnClean(['bash', '--norc', '-c', loop, 'bash', ...ssh], { env: { HOME: home } })
  bench.teardown(() => stop(shell))
  let output = ''
  let finish
  shell.stdout.on('data', (chunk) => {
    output += chunk
    if (output.endsWith('\0')) finish(output.slice(0, -1))
  })
  return (command) =>
    new Promise((resolve) => {
      output = ''
      finish = resolve
      shell.stdin.write(`${command}\n`)
    })
}
