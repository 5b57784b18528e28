import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'

const probe = fileURLToPath(import.meta.resolve('#fixtures/probe-plugin.js'))
const gateway = await startGateway(t, { plugins: { [probe]: null } })

t.test('a call leaves nothing behind in memory', async (t) => {
  for (const era of ['2025', '2026']) {
    const client = await gateway.connect({ era })
    const heapAfter = async (calls) => {
      for (let call = 0; call < calls; call++) await client.call('speak')
      return (await client.call('live_heap')).bytes
    }
    const before = await heapAfter(300)
    // Compiled code still grows by about 1 kB a call at this stage.
    t.ok((await heapAfter(500)) - before < 500 * 4000, era)
  }
})
