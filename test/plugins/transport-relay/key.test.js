import { readdirSync, readFileSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { GANGWAY } from '#fixtures/gateway.js'
import { run, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'
import { registerStandIn } from '#fixtures/relay.js'

const RELAY = [...GANGWAY, 'relay', '--listen', '127.0.0.1:0']

async function startWithoutKeyFile(t, HOME) {
  const child = spawnClean(RELAY, { env: { HOME } })
  t.teardown(() => stop(child))
  let log = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text))
  const [, url] = await until(() => /is serving (\S+)\n.*\n/.exec(log))
  return { url, log }
}

t.test('with no key file, relays make one private key, keep it, and demand it', async (t) => {
  const home = scratchFolder(t)
  const together = await Promise.all([startWithoutKeyFile(t, home), startWithoutKeyFile(t, home)])
  const file = join(home, '.config/gangway/relay.key')
  const key = readFileSync(file, 'utf8').trim()
  t.match(key, /^[0-9a-f]{64}$/)
  t.equal(statSync(file).mode & 0o777, 0o600)
  t.same(readdirSync(dirname(file)), ['relay.key'])

  for (const { url, log } of [...together, await startWithoutKeyFile(t, home)]) {
    t.match(log, file)
    t.notMatch(log, key)
    for (const wrong of ['', 'a guess'])
      await t.rejects(
        registerStandIn(t, url, () => {}, { key: wrong }),
        /was refused/,
      )
    await t.resolves(registerStandIn(t, url, () => {}, { key }))
  }
})

t.test('a relay that cannot make a key does not start', async (t) => {
  const result = await run(RELAY, { env: { HOME: '/dev/null' } })
  t.match(result, { status: 2, stderr: /needs a key.*--key-file/ })
})
