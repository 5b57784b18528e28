import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import t from 'tap'
import { TestGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'

/** A gateway, not yet started, with a plugin that runs `body`, between two that do no wrong. */
async function withPlugin(t, body, { shared = true } = {}) {
  const plugins = { './mine.mjs': null, 'tools-shell': null }
  const gateway = new TestGateway(t, { plugins })
  writeFileSync(
    join(gateway.folder, 'mine.mjs'),
    `export default async function plugin(app) { ${body} }
     plugin[Symbol.for('skip-override')] = ${shared}`,
  )
  await gateway.configure()
  return gateway
}

for (const shared of [true, false]) {
  const kind = shared ? 'a plugin' : 'an encapsulated plugin'
  t.test(`${kind} whose onReady throws is named, with no stack trace`, async (t) => {
    const body = `app.addHook('onReady', async () => { throw new Error('no licence') })`
    const { status, stderr } = await (await withPlugin(t, body, { shared })).cli('serve')
    t.equal(status, 2)
    t.match(stderr, /gangway.yaml:\d+: plugins.\.\/mine.mjs could not start: no licence\n$/)
  })
}

t.test('a tunnel port that is taken is not blamed on the HTTP address', async (t) => {
  const gateway = new TestGateway(t, { via: 'tunnel' })
  await gateway.configure()
  const squatter = createServer().listen(gateway.tunnelPort, '127.0.0.1')
  await once(squatter, 'listening')
  t.teardown(() => squatter.close())
  t.match(await gateway.cli('serve'), { status: 1, stderr: /^CANNOT_LISTEN.*change `tunnel`/ })
})

t.test('a plugin whose onClose throws does not keep the gateway from stopping', async (t) => {
  const body = `app.addHook('onClose', async () => { throw new Error('stuck') })`
  const gateway = await withPlugin(t, body)
  await gateway.start()
  t.equal(await gateway.stop(), 0)
  await until(() => /stuck.*a plugin failed to close/.test(gateway.log))
})

t.test(
  'a call that arrives during shutdown is refused, not started and then cut off',
  async (t) => {
    const gateway = await withPlugin(
      t,
      `const run = (_, { signal }) => new Promise((resolve) => {
       console.error('lingering')
       signal.onabort = () => console.error('draining')
       process.once('SIGUSR2', () => resolve({}))
     })
     const input = { type: 'object', properties: {} }
     app.gangway.addTools([
       { name: 'linger', title: 'Linger', description: 'Lingers.', effect: 'read', input, output: input, run },
     ])`,
    )
    await gateway.start()
    const lingering = gateway.call('linger')
    await until(() => gateway.log.includes('lingering'))
    const stopped = gateway.stop()
    await until(() => gateway.log.includes('draining'))
    t.match(await gateway.fail('run_command', { command: 'true' }), /^GATEWAY_OFFLINE/)
    gateway.process.kill('SIGUSR2')
    t.match(await lingering, { interruption: /gateway stopped/ })
    t.equal(await stopped, 0)
  },
)

t.test('the gateway outlives the reader of its log', async (t) => {
  const gateway = await withPlugin(t, `app.get('/log', async () => (app.log.warn('hi'), {}))`)
  await gateway.start()
  await once(gateway.process.stderr.destroy(), 'close')
  await fetch(`${gateway.origin}/log`)
  t.match(await gateway.call('run_command', { command: 'echo hi' }), { stdout: 'hi\n' })
})
