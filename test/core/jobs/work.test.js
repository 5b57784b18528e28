import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner } from '#fixtures/owner.js'

const plugin = fileURLToPath(import.meta.resolve('./work-plugin.js'))
// It is the only plugin with tools, so a job's `work` must need no other.
const gateway = await startGateway(t, { plugins: { [plugin]: null } })

t.test('work runs in the gateway, and its result outlasts a restart', async (t) => {
  const { job } = await gateway.call('say', { text: 'Hello' })
  const done = { state: 'done', result: { said: 'Hello' } }
  t.has(await gateway.call('get_job', { job, waitMs: 10_000 }), done)
  await gateway.restart()
  t.has(await gateway.call('get_job', { job }), done)
})

t.test('work tells its progress, and can be cancelled', async (t) => {
  const { job } = await gateway.call('say')
  t.match(await gateway.call('get_job', { job }), {
    state: 'running',
    progress: 'Waiting',
    fractionDone: 0.25,
  })
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
})

t.test('what work throws reaches its kind as data', async (t) => {
  const { job } = await gateway.call('say', { text: '' })
  const { result } = await gateway.call('get_job', { job, waitMs: 10_000 })
  t.has(result, { threw: 'INVALID_ARGUMENTS' })
})

t.test('a job’s error is a sentence for a model, and also data for the owner', async (t) => {
  const { job } = await gateway.call('say', { text: 'No' })
  const { error, failure } = await gateway.call('get_job', { job, waitMs: 10_000 })
  t.same([error, failure], ['FORBIDDEN: It said no. Ask nicely.', undefined])
  t.has(await asOwner(gateway, 'get_job', { job }), {
    failure: { code: 'FORBIDDEN', message: 'It said no. Ask nicely.' },
  })
})

t.test('work is lost if the gateway stops', async (t) => {
  const { job } = await gateway.call('say')
  await gateway.restart('SIGKILL')
  t.has(await gateway.call('get_job', { job }), { state: 'lost' })
})
