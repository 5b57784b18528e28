import { summarise } from '#core/audit/summarise.js'
import { Masker } from '#core/masking/masker.js'
import { HARD_TEXTS } from '#fixtures/hard-texts.js'
import { KEYS } from '#fixtures/keys.js'
import { medians, ms, times } from './measure.js'

const MEGABYTE = 1_000_000
const CALL = {
  command: `cd app && API_KEY=${KEYS.anthropic} npm test -- --bail 2>&1 | tail -n 20`,
  cwd: '~/shop',
  env: { CI: '1' },
}

export default async (bench) => {
  const masker = new Masker(['https://ntfy.example/a-topic'])
  const [call] = await medians([() => summarise(CALL, masker, true)], { runs: 3000 })
  bench.report({
    what: 'what masking adds to a short call',
    measured: `${call.toFixed(2)} ms`,
    target: '0.3 ms',
    met: call < 0.3,
  })

  const results = []
  for (const [name, make] of Object.entries(HARD_TEXTS)) {
    const actions = [make(MEGABYTE), make(4 * MEGABYTE)].map((text) => () => masker.mask(text))
    const [one, four] = await medians(actions, { runs: 3 })
    results.push({ name, one, growth: four / one })
  }
  const [slowest] = results.toSorted((a, b) => b.one - a.one)
  const growth = Math.max(...results.map((each) => each.growth))
  bench.report({
    what: `masking 1 MB of the hardest of ${results.length} texts, and the most that 4 MB of one takes`,
    measured: `${ms(slowest.one)} (${slowest.name}); ${times(growth)} as long`,
    target: 'linear: under 8×',
    met: growth < 8,
  })
}
