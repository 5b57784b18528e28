import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { TestGateway } from '#fixtures/gateway.js'
import { startPanes } from '#fixtures/panes.js'
import { freePort } from '#fixtures/processes.js'
import { startProxy } from '#fixtures/proxy.js'
import { cpuMs, medians, ms } from './measure.js'

const PANES = 50
const WAITS = 200
const ROUND_TRIP_MS = 200
const QUIET_MS = 20_000
const IDLE_AGENT = `printf '\\033]2;✳ Claude Code\\007'; seq 1000; echo ${'a'.repeat(60)}!; echo '❯ '; cat\n`

export default async function (bench) {
  const plugins = { 'tools-shell': null }
  const { tmux, gateway, openAgent } = await startPanes(bench, { via: 'tunnel', plugins })
  const report = (what, value, target, format = ms) =>
    bench.report({ what, measured: format(value), target: format(target), met: value <= target })

  const agent = await openAgent(bench, { workMs: 0 })
  const script = join(tmux.folder, 'claude')
  writeFileSync(script, IDLE_AGENT)
  for (let n = 1; n < PANES; n++) await tmux.openTab(`idle-${n}`, { command: ['sh', script] })
  await gateway.call('list_panes')
  await sleep(3000)

  const server = Number(await tmux.run('display-message', '-p', '#{pid}'))
  const pids = [server, ...gateway.keeperProcesses().map(({ pid }) => pid)]
  const before = cpuMs(pids)
  await sleep(QUIET_MS)
  const share = (100 * (cpuMs(pids) - before)) / QUIET_MS
  const percent = (value) => `${value.toFixed(1)}% of a core`
  report(`watching ${PANES} idle agents, on the computer`, share, 3, percent)

  const [listing] = await medians([() => gateway.call('list_panes')], { runs: 30 })
  report(`\`list_panes\`, ${PANES} idle agents`, listing, 50)

  for (const [tool, input, ending, change] of [
    ['wait_for_pane', { paneId: agent.paneId }, 'the agent finishes', { working: false }],
    ['wait_for_pane', { paneId: agent.paneId }, 'a dialog opens', { dialog: true, working: false }],
    ['wait_for_any', {}, 'the agent finishes', { working: false }],
  ]) {
    let slowest = 0
    for (let run = 0; run < 5; run++) {
      agent.set({ working: true, dialog: false })
      await agent.untilState('working')
      const waiting = gateway.call(tool, input)
      // The change comes at a different point between two polls each time.
      await sleep(600 + run * 40)
      const changed = performance.now()
      agent.set(change)
      await waiting
      slowest = Math.max(slowest, performance.now() - changed)
    }
    report(`\`${tool}\` after ${ending}, slowest of 5`, slowest, 1000)
  }

  const { paneId } = (await gateway.call('list_panes', { tab: 'idle-1' })).panes[0]
  const other = await gateway.connect({ token: gateway.mint().token })
  const command = () => gateway.call('run_command', { command: 'true' })
  const [alone] = await medians([command], { runs: 100 })
  for (const [kind, pattern] of [
    ['on one idle pane', () => 'never printed'],
    ['with patterns that backtrack', (n) => `^(a+)+${n}$`],
  ]) {
    const control = new AbortController()
    const waits = Array.from({ length: WAITS }, (_, n) => {
      const input = { paneId, pattern: pattern(n), timeoutMs: 100_000 }
      return other.raw('wait_for_pane', input, { signal: control.signal })
    })
    const ended = Promise.allSettled(waits)
    await sleep(3000)
    const [beside] = await medians([command], { runs: 100 })
    control.abort()
    await ended
    const times = (value) => `${value.toFixed(2)}× its usual time`
    report(`\`run_command\` beside ${WAITS} waits ${kind}`, beside / alone, 1.5, times)
  }

  // What distance adds to the call tells how often it crosses the link.
  const lists = [() => gateway.call('list_panes'), await listOverDistance(bench, tmux)]
  const [near, far] = await medians(lists, { runs: 30 })
  const trips = (value) => `${value.toFixed(2)} round trips`
  const what = `what a ${ROUND_TRIP_MS} ms round trip adds to \`list_panes\`, ${PANES} idle agents`
  report(what, (far - near) / ROUND_TRIP_MS, 1.3, trips)
}

async function listOverDistance(bench, { socket }) {
  const gateway = new TestGateway(bench, { via: 'tunnel' })
  gateway.tunnelPort = await freePort()
  const proxy = await startProxy(bench, gateway.tunnelPort, { delayMs: ROUND_TRIP_MS / 2 })
  const transport = { tunnel: `127.0.0.1:${gateway.tunnelPort}`, dial: `127.0.0.1:${proxy.port}` }
  await gateway.configure({ plugins: { 'transport-ssh': transport, 'tools-panes': { socket } } })
  await gateway.start()
  await gateway.enrol()
  return () => gateway.call('list_panes')
}
