// The long soak: `npm run soak -- [SEED] [--calls N] [--rounds N] [--only PATTERN]`.
// It stays on loopback, and ends by itself.
import '#fixtures/small-disks.js'
import { parseArgs } from 'node:util'
import { soak } from './soak.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    calls: { type: 'string', default: '20000' },
    only: { type: 'string' },
    rounds: { type: 'string', default: '3' },
  },
})
const settings = {
  calls: Number(values.calls),
  rounds: Number(values.rounds),
  seed: Number(positionals[0] ?? 1),
}
if (!Object.values(settings).every((value) => Number.isInteger(value) && value > 0)) {
  console.error('The seed, --calls and --rounds are whole numbers above 0.')
  process.exit(2)
}

const teardowns = []
try {
  const t = { teardown: (step) => teardowns.unshift(step) }
  const report = await soak(t, { ...settings, only: values.only, log: console.log })
  console.log(report)
  process.exitCode = report.violations.length > 0 ? 1 : 0
} finally {
  for (const step of teardowns) await step()
}
