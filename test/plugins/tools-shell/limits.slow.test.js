import * as fs from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { registeredId, startGatewayBehind, startRelay } from '#fixtures/relay.js'

const relay = await startRelay(t)
const config = { publicUrl: `http://localhost:${relay.port}` }
const gateway = await startGatewayBehind(t, relay.url, { via: 'local', publish: true, config })
gateway.mint({ remote: true })
const id = await registeredId(gateway)
await relay.stop()
await relay.start(['--host', `localhost=${id}`])
await gateway.restart()
await registeredId(gateway)

t.test('past two minutes, an upload that moves goes on and one that stalls is ended', async (t) => {
  async function send(path, pauses) {
    const { url } = await gateway.call('request_file', { path })
    async function* trickle() {
      for (const pause of pauses) {
        yield Buffer.from('x')
        await sleep(pause)
      }
    }
    return fetch(url, { method: 'PUT', body: trickle(), duplex: 'half' })
  }
  const [moving, stalled] = await Promise.all([
    send('moving', Array(26).fill(5000)),
    send('stalled', [130_000]),
  ])
  t.has(await moving.json(), { bytes: 26 })
  t.match(await stalled.json(), { code: 'CANCELLED', message: /stalled/ })
  t.notOk(fs.existsSync(join(gateway.home, 'stalled')))
})

t.test('a search goes on past more refused files than one walk keeps', async (t) => {
  const folder = join(gateway.home, 'many')
  fs.mkdirSync(join(folder, '.aws'), { recursive: true })
  for (let name = 0; name < 20_100; name++) fs.writeFileSync(join(folder, `.aws/${name}`), '')
  fs.writeFileSync(join(folder, 'last'), '')
  t.same(await gateway.call('search_files', { path: folder, timeoutMs: 50_000 }), {
    matches: [{ path: join(folder, 'last') }],
  })
})
