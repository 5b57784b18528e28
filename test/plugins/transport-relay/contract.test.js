import t from 'tap'
import { checkContract } from '#fixtures/contract.js'
import { RELAY_KEY, startRelay } from '#fixtures/relay.js'

const computer = { transport: 'relay' }

t.test('the gateway as its own relay keeps the transport contract', (t) =>
  checkContract(t, { plugins: { 'transport-relay': null }, computer }, { enrol: true }),
)

t.test('a separate relay keeps the transport contract', async (t) => {
  const { url } = await startRelay(t)
  const plugins = { 'transport-relay': { url, key: RELAY_KEY } }
  await checkContract(t, { plugins, computer }, { enrol: true })
})
