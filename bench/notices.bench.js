import { fileURLToPath } from 'node:url'
import { startGateway } from '#fixtures/gateway.js'
import { startWebhook } from '#fixtures/webhook.js'
import { medians, ms } from './measure.js'

const BURST = 1000

export default async (bench) => {
  const plugin = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
  const hook = await startWebhook(bench)
  const notices = { to: [{ url: hook.url }] }
  const gateway = await startGateway(bench, { plugins: { [plugin]: null, notices } })
  const emit = (summaries) =>
    gateway.call('emit', { all: summaries.map((summary) => ({ type: 'job.ended', summary })) })

  /** Resolves when the webhook has accepted this many new notices. It refuses any other. */
  async function tell(count) {
    let accepted = 0
    const told = new Promise((resolve) => {
      hook.answer = ({ body }) => {
        if (body.includes('Refused')) return [503]
        if (++accepted === count) resolve()
        return [200]
      }
    })
    await emit(Array(count).fill('Done'))
    await told
  }

  await tell(1)
  await emit(Array(10).fill('Refused'))
  const [one] = await medians([() => tell(1)], { runs: 100 })
  bench.report({
    what: 'from an event to its notice, at a webhook that keeps refusing ten others',
    measured: ms(one),
    target: '50 ms',
    met: one < 50,
  })

  const [burst] = await medians([() => tell(BURST)], { runs: 3, warmUp: 0 })
  bench.report({
    what: `each notice of a burst of ${BURST}`,
    measured: ms(burst / BURST),
    target: '10 ms',
    met: burst / BURST < 10,
  })
}
