import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { startTestGateway } from 'gangway-mcp/testing'
import sharp from 'sharp'
import { startGateway } from '#fixtures/gateway.js'
import { slowLink } from '#fixtures/slow-link-plugin.js'
import { mb, memoryOf, ms } from './measure.js'

export default async function (bench) {
  await largeCalls(bench)
  await massTimeouts(bench)
  await overSlowLink(bench)
}

const many = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

/** A PNG of noise, which no compression shrinks. */
function noise(megabytes) {
  const side = Math.round(Math.sqrt((megabytes * 1e6) / 3))
  const raw = { width: side, height: side, channels: 3 }
  return sharp(randomBytes(side * side * 3), { raw })
    .png({ compressionLevel: 0 })
    .toBuffer()
}

async function largeCalls(bench) {
  const gateway = await startGateway(bench)
  fs.writeFileSync(join(gateway.home, 'large.png'), await noise(14))
  const helper = parseInt((await gateway.call('run_command', { command: 'echo $PPID' })).stdout)
  const content = 'x'.repeat(8_000_000)
  const pages = await many(20, () => gateway.call('read_file', { path: 'large.png' }))
  assert.ok(pages.every(({ encoding }) => encoding === 'image'))
  await many(30, (index) => gateway.call('write_file', { path: `written-${index}`, content }))
  for (const [who, pid, limit] of [
    ['gateway', gateway.process.pid, 500],
    ['helper', helper, 300],
  ]) {
    const { peak } = memoryOf(pid)
    const what = `${who} memory at peak, over 20 reads of a 14 MB image at once and 30 writes of 8 MB`
    bench.report({ what, measured: mb(peak), target: `${limit} MB`, met: peak <= limit })
  }
}

async function massTimeouts(bench) {
  const gateway = await startGateway(bench)
  fs.writeFileSync(join(gateway.home, 'small'), 'small')
  const commands = many(400, (index) =>
    gateway.call('run_command', { command: `sleep 600 # ${index}`, timeoutMs: 8000 }),
  )
  await sleep(7000)
  await reportSmallCalls(bench, gateway, commands, 'while 400 commands run out of time')
  assert.ok((await commands).every(({ state }) => state === 'timed_out'))
}

async function overSlowLink(bench) {
  const plugin = fileURLToPath(import.meta.resolve('#fixtures/slow-link-plugin.js'))
  const gateway = await startTestGateway({
    plugins: { [plugin]: null, 'tools-shell': null },
    computer: { transport: 'slow' },
  })
  bench.teardown(() => gateway.close())
  fs.writeFileSync(join(gateway.home, 'small'), 'small')
  fs.writeFileSync(join(gateway.home, 'large.png'), await noise(6))
  await gateway.computer.facts()
  slowLink.bytesPerSecond = 125_000
  const transfers = Promise.all([
    gateway.call('read_file', { path: 'large.png' }),
    gateway.call('write_file', { path: 'written', content: 'x'.repeat(8_000_000) }),
  ])
  await reportSmallCalls(
    bench,
    gateway,
    transfers,
    'over 1 Mbit/s, beside a 6 MB image and an 8 MB write',
  )
  const [page, written] = await transfers
  assert.deepEqual([page.encoding, written.bytes], ['image', 8_000_000])
}

async function reportSmallCalls(bench, gateway, work, when) {
  let slowest = 0
  do {
    const started = performance.now()
    assert.equal((await gateway.call('read_file', { path: 'small' })).content, 'small')
    slowest = Math.max(slowest, performance.now() - started)
  } while (!(await Promise.race([work, sleep(100)])))
  bench.report({
    what: `the slowest small call ${when}`,
    measured: ms(slowest),
    target: '2000 ms',
    met: slowest <= 2000,
  })
}
