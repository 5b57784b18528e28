import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { TestGateway } from '#fixtures/gateway.js'
import { freePort } from '#fixtures/processes.js'
import { startProxy } from '#fixtures/proxy.js'

/** A gateway whose computer has a chatty .bashrc, and dials through a proxy that can be frozen. */
export async function startBehindProxy(t) {
  const gateway = new TestGateway(t, { via: 'tunnel' })
  gateway.tunnelPort = await freePort()
  const proxy = await startProxy(t, gateway.tunnelPort)
  const transport = { tunnel: `127.0.0.1:${gateway.tunnelPort}`, dial: `127.0.0.1:${proxy.port}` }
  await gateway.configure({ plugins: { 'transport-ssh': transport, 'tools-shell': null } })
  writeFileSync(join(gateway.home, '.bashrc'), 'echo "Welcome, $USER"; printf "\\0\\1\\377"\n')
  await gateway.start()
  await gateway.enrol()
  return {
    gateway,
    proxy,
    sh: (command) => gateway.call('run_command', { command }),
    firstCheck: async () => (await gateway.call('status')).computers[0].checks[0],
  }
}
