import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { get } from 'node:http'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { rgPath } from '@vscode/ripgrep'
import { startGateway } from '#fixtures/gateway.js'
import { run } from '#fixtures/processes.js'
import { startSshd } from '#fixtures/sshd.js'
import { mb, median, medians, memoryOf, ms } from './measure.js'

const MEGABYTES = Number(process.env.MEGABYTES ?? 1000)
const NODE_MODULES = join(import.meta.dirname, '../node_modules')

export default async function (bench) {
  const gateway = await startGateway(bench, { via: 'tunnel' })
  await transfers(bench, gateway)
  await search(bench, gateway)
  await edit(bench, gateway)
}

async function transfers(bench, gateway) {
  const [original, copy] = [join(gateway.home, 'original'), join(gateway.home, 'copy')]
  const megabyte = randomBytes(1_000_000)
  for (let count = 0; count < MEGABYTES; count++) fs.appendFileSync(original, megabyte)
  fs.writeFileSync(join(gateway.home, 'small'), 'small')
  const { url } = await gateway.call('share_file', { path: original })
  const upload = await gateway.call('request_file', { path: copy })
  const helper = parseInt((await gateway.call('run_command', { command: 'echo $PPID' })).stdout)

  const speedOf = async (argv) => {
    const started = performance.now()
    assert.equal((await run(argv, { env: { HOME: gateway.folder } })).status, 0)
    const speed = MEGABYTES / ((performance.now() - started) / 1000)
    assert.equal(fs.statSync(copy).size, MEGABYTES * 1_000_000)
    fs.rmSync(copy)
    return speed
  }
  const { host, port, user, key } = (await startSshd(bench)).computer
  const unchecked = '-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'
  const scp = ['scp', ...unchecked.split(' '), '-i', key, '-P', String(port)]
  const baseline = await speedOf([...scp, original, `${user}@${host}:${copy}`])

  for (const [what, flags] of [
    ['download', ['-o', copy, url]],
    ['upload', ['-T', original, upload.url]],
  ]) {
    const moving = speedOf(['curl', '-sf', ...flags])
    const calls = await smallCallsDuring(gateway, moving)
    const speed = await moving
    bench.report({
      what: `a ${MEGABYTES} MB ${what}, through the tunnel`,
      measured: `${mb(speed)}/s`,
      target: `${mb(baseline / 4)}/s, a quarter of scp’s ${mb(baseline)}/s`,
      met: speed >= baseline / 4,
    })
    const slow = calls.toSorted((a, b) => a - b)[Math.floor(calls.length * 0.95)]
    bench.report({
      what: `a small call during the ${what}: median; 95th percentile`,
      measured: `${ms(median(calls))}; ${ms(slow)}`,
      target: '100 ms',
      met: slow < 100,
    })
  }

  const [stalled] = await once(get(url), 'response')
  await sleep(10_000)
  stalled.destroy()
  for (const [who, pid, limit] of [
    ['gateway', gateway.process.pid, 250],
    ['helper', helper, 120],
  ]) {
    const { peak } = memoryOf(pid)
    const what = `${who} memory at peak, over both and a reader that stalls for 10 s`
    bench.report({ what, measured: mb(peak), target: `${limit} MB`, met: peak <= limit })
  }
}

async function smallCallsDuring(gateway, work) {
  const durations = []
  while (!(await Promise.race([work, sleep(100)]))) {
    const started = performance.now()
    assert.equal((await gateway.call('read_file', { path: 'small' })).content, 'small')
    durations.push(performance.now() - started)
  }
  return durations
}

async function search(bench, gateway) {
  for (const pattern of ['createSecureServer', 'function']) {
    const input = { path: NODE_MODULES, pattern, includeIgnored: true }
    const argv = [rgPath, '--no-ignore', '--hidden', '-n', pattern, NODE_MODULES]
    const [bare, ours] = await medians(
      [
        async () =>
          assert.equal((await run(['sh', '-c', '"$@" | wc -l', 'sh', ...argv])).status, 0),
        async () => assert.ok((await gateway.call('search_files', input)).matches.length > 0),
      ],
      { runs: 9 },
    )
    bench.report({
      what: `search_files for “${pattern}” in node_modules`,
      measured: ms(ours),
      target: `${ms(bare * 1.5 + 30)}: 1.5× rg’s ${ms(bare)}, plus 30 ms`,
      met: ours <= bare * 1.5 + 30,
    })
  }
}

async function edit(bench, gateway) {
  const path = join(gateway.home, 'ten-megabytes')
  const half = 'A line of an ordinary text file, fifty characters\n'.repeat(100_000)
  fs.writeFileSync(path, `${half}version 0\n${half}`)
  let version = 0
  const next = async () => {
    const edits = [{ oldText: `version ${version}`, newText: `version ${++version}` }]
    assert.match((await gateway.call('edit_file', { path, edits })).diff, /^@@ -99998,7/)
  }
  const [time] = await medians([next], { runs: 15 })
  const what = 'edit_file on a 10 MB file'
  bench.report({ what, measured: ms(time), target: '200 ms', met: time <= 200 })
}
