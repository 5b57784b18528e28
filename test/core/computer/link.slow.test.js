import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { TestGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'

/** Starts a gateway whose one computer is reached by `body`. `tries` counts how often that has run. */
async function startThrough(t, body) {
  const gateway = new TestGateway(t, {
    plugins: { './transport.mjs': null, 'tools-shell': null },
    computer: { transport: 'test' },
  })
  const marks = join(gateway.folder, 'tries')
  writeFileSync(marks, '')
  writeFileSync(
    join(gateway.folder, 'transport.mjs'),
    `import { spawn } from 'node:child_process'
     import { appendFileSync } from 'node:fs'
     import { setTimeout as sleep } from 'node:timers/promises'
     import { LinkError } from '${import.meta.resolve('gangway-mcp/plugin')}'
     async function start() { appendFileSync(${JSON.stringify(marks)}, '.'); ${body} }
     export default async (app) => app.gangway.addTransport({ name: 'test', route: () => ({ start }) })`,
  )
  await gateway.configure()
  await gateway.start()
  return { gateway, tries: () => readFileSync(marks).length }
}

t.test('a transport whose program is not installed does not crash the gateway', async (t) => {
  const { gateway, tries } = await startThrough(t, `return spawn('no-such-program')`)
  await until(() => tries() > 2 || gateway.process.exitCode !== null)
  t.equal(gateway.process.exitCode, null, 'it is running', { log: gateway.log })
  const [check] = (await gateway.call('status')).computers[0].checks
  t.match(check, { ok: false, detail: /no-such-program ENOENT/ })
})

t.test(
  'once a dial has timed out, status gives its reason and sits through no other',
  async (t) => {
    const { gateway, tries } = await startThrough(
      t,
      `await sleep(9000); throw new Error('The host dropped every packet')`,
    )
    await until(() => tries() > 1)
    const [check] = (await gateway.call('status')).computers[0].checks
    t.match(check, { ok: false, detail: /dropped every packet/ })
  },
)

t.test('callers who keep asking cause no dial before it is due', async (t) => {
  const { gateway, tries } = await startThrough(
    t,
    `throw Object.assign(new LinkError('key', 'It refused our key.', ''), { retryAfterMs: 120_000 })`,
  )
  for (let call = 0; call < 20; call++)
    t.match(
      await gateway.fail('read_file', { path: 'any' }),
      /^COMPUTER_OFFLINE: .*refused our key/,
    )
  t.equal(tries(), 1)
})
