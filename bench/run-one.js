// Runs one `*.bench.js`, prints its rows, and exits 1 if a target is missed.
// It default-exports `async (bench) => {}`. `bench` stands in for `t` with the test fixtures.
const { default: measure } = await import(`./${process.argv[2]}.bench.js`)
const teardowns = []
try {
  await measure({
    teardown: (step) => teardowns.unshift(step),
    report({ what, measured, target, met }) {
      const verdict = target === undefined ? '' : met ? 'met' : 'MISSED'
      console.log(`| ${what} | ${measured} | ${target ?? 'none'} | ${verdict} |`)
      if (verdict === 'MISSED') process.exitCode = 1
    },
  })
} finally {
  for (const step of teardowns) await step()
}
