// A keeper's cost, before and after the gateway replaces that of 0.2.0, and how soon it does.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { keeperOf, releasedGateway } from '#fixtures/keepers.js'
import { spawnClean, until } from '#fixtures/processes.js'
import { ms } from './measure.js'

const WINDOW_MS = 20_000

export default async function (bench) {
  for (const via of ['tunnel', 'relay']) {
    for (const version of ['0.1.0', '0.2.0']) await timeToReplace(bench, version, via)
    await costBeforeAndAfter(bench, via)
  }
}

async function timeToReplace(bench, version, via) {
  const gateway = await releasedGateway(bench, version, via)
  await gateway.start()
  const ensuring = gateway.keeper('ensure')
  await until(() => gateway.log.includes('computer connected'))
  const linkedAt = performance.now()
  await until(() => gateway.log.includes('the replacement of a keeper ended'))
  const tookMs = performance.now() - linkedAt
  const [{ outcome, durationMs }] = keeperOf(gateway).attempts()
  bench.report({
    what: `from linking until the keeper of ${version} is replaced, through the ${via}`,
    measured: `${ms(tookMs)}, with calls held for at most ${ms(durationMs)}`,
    target: '10000 ms',
    met: outcome === 'ok' && tookMs <= 10_000,
  })
  await ensuring
  await gateway.close()
}

async function costBeforeAndAfter(bench, via) {
  const gateway = await releasedGateway(bench, '0.2.0', via)
  await gateway.start()
  await gateway.cliJson('pause') // It keeps the old keeper in place.
  spawnClean([gateway.keeperPath, 'run'], { stdio: 'ignore', detached: true }).unref()
  const before = await idleAndAway(gateway)
  await gateway.start()
  await gateway.cliJson('resume')
  await keeperOf(gateway).untilOutcome('ok')
  const after = await idleAndAway(gateway)
  for (const [state, when, target] of [
    ['idle', 'linked and idle', 1],
    ['away', 'in the first 20 s without its gateway', 2],
  ]) {
    const percent = (cost) => `${cost[state].toFixed(1)}%`
    bench.report({
      what: `CPU of a keeper and its ${via} link, ${when}`,
      measured: `${percent(after)} of a core (0.2.0: ${percent(before)})`,
      target: `${target}%`,
      met: after[state] <= target,
    })
  }
  await gateway.close()
}

async function idleAndAway(gateway) {
  await gateway.untilOnline()
  await sleep(16_000) // The link has lasted, so the back-off starts afresh.
  const idle = await cpuPercent(gateway, ({ command }) => !command.startsWith('gangway-helper'))
  await gateway.stop()
  await sleep(500)
  return { idle, away: await cpuPercent(gateway, () => true) }
}

/** Of the keeper and what runs under it, with the children that they have waited for. */
async function cpuPercent(gateway, counts) {
  const ticksOf = ({ pid }) => {
    try {
      const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')
      return fields.slice(11, 15).map(Number)
    } catch {
      return [] // It has just ended.
    }
  }
  const total = () =>
    gateway
      .keeperProcesses()
      .filter(counts)
      .flatMap(ticksOf)
      .reduce((sum, each) => sum + each, 0)
  const before = total()
  await sleep(WINDOW_MS)
  return ((total() - before) * 10 * 100) / WINDOW_MS
}
