import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { BareClient } from '#fixtures/bare-client.js'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { freePort, PATH } from '#fixtures/processes.js'
import { startProxy } from '#fixtures/proxy.js'
import { mb, medians, memoryOf, ms, times } from './measure.js'
import { startControlMaster, startRival } from './rival.js'

const CONTENT = 'A line of an ordinary text file, fifty characters\n'.repeat(100)
const ROUND_TRIP_MS = 50
const PLUGINS = {
  'tools-shell': null,
  'tools-agents': null,
  'tools-desktop': null,
  'tools-imagine': null,
}

export default async function (bench) {
  const gateway = await startGateway(bench, { via: 'tunnel', plugins: PLUGINS })
  await sleep(10_000)
  const idle = memoryOf(gateway.process.pid).now
  bench.report({
    what: 'gateway memory, idle',
    measured: mb(idle),
    target: '150 MB',
    met: idle <= 150,
  })
  await flood(bench, gateway)
  await againstSsh(bench, gateway)
  await againstRival(bench, gateway)
  await allAtOnce(bench, gateway)
  await overDistance(bench)
}

/** The two calls that are timed. Each checks its answer. */
async function callsOn(gateway) {
  const client = await gateway.connect({ era: '2025' })
  const path = join(gateway.home, 'five-kb.txt')
  writeFileSync(path, CONTENT)
  return {
    path,
    echo: async () =>
      assert.equal((await client.call('run_command', { command: 'echo hi' })).stdout, 'hi\n'),
    read: async () => assert.equal((await client.call('read_file', { path })).content, CONTENT),
  }
}

/** A bare HTTP client, so that the figure is the gateway's and not an SDK's. Ours and theirs take turns. */
async function againstSsh(bench, gateway) {
  const ssh = await startControlMaster(bench)
  const path = join(gateway.home, 'five-kb.txt')
  writeFileSync(path, CONTENT)
  const contests = [
    {
      tool: 'run_command',
      input: { command: 'echo hi' },
      theirs: 'echo hi',
      expected: 'hi\n',
      factor: 1.4,
    },
    { tool: 'read_file', input: { path }, theirs: `cat ${path}`, expected: CONTENT, factor: 2.5 },
  ]
  for (const era of ['2026', '2025']) {
    const client = await new BareClient(gateway, { era }).initialize()
    for (const { tool, input, theirs, expected, factor } of contests) {
      const call = async () => {
        const { result } = await client.call(tool, input)
        assert.equal(result.stdout ?? result.content, expected)
      }
      const overSsh = async () => assert.equal(await ssh(theirs), expected)
      await medians([call], { runs: 0, warmUp: 500 })
      const [ours, peer] = await medians([call, overSsh], { runs: 300 })
      bench.report({
        what: `\`${tool}\` from a bare ${era} client, beside \`ssh ${theirs.split(' ')[0]}\` over ControlMaster`,
        measured: `${ms(ours)} against ${ms(peer)}: ${times(peer / ours)} faster`,
        target: `${factor}× faster`,
        met: peer / ours >= factor,
      })
    }
    client.close()
  }
}

async function againstRival(bench, gateway) {
  const { path, echo, read } = await callsOn(gateway)
  const rival = await startRival(bench)
  const ask = async (tool, input, expected) =>
    assert.ok((await rival.raw(tool, input)).content[0].text.includes(expected))
  const spawnHere = () =>
    promisify(execFile)('bash', ['--norc', '-c', 'echo hi'], { env: { PATH } })
  // Not in turns, for a fork leaves this process with page faults that the next call would pay for.
  const [ourEcho] = await medians([echo], { runs: 500 })
  const [floor] = await medians([spawnHere], { runs: 500 })
  const [ourRead] = await medians([read], { runs: 500 })
  const [theirEcho, theirRead] = await medians(
    [
      () => ask('run-command', { command: 'echo hi' }, 'hi'),
      () => ask('sftp-download', { remotePath: path }, 'fifty'),
    ],
    { runs: 30 },
  )
  const faster = (what, ours, theirs) =>
    bench.report({
      what,
      measured: `${ms(ours)} against ${ms(theirs)}: ${times(theirs / ours)} faster`,
      target: 'none',
      met: true,
    })
  faster('`run_command` `echo hi`, beside ssh-mcp', ourEcho, theirEcho)
  bench.report({
    what: '`run_command` `echo hi`, beside a local spawn',
    measured: `${ms(ourEcho)} against ${ms(floor)}: ${times(ourEcho / floor)}`,
    target: 'within 2.5×',
    met: ourEcho / floor <= 2.5,
  })
  faster('`read_file`, 5 kB, beside ssh-mcp', ourRead, theirRead)
}

async function allAtOnce(bench, gateway) {
  const { echo } = await callsOn(gateway)
  const results = await Promise.allSettled(Array.from({ length: 200 }, echo))
  const succeeded = results.filter(({ status }) => status === 'fulfilled').length
  bench.report({
    what: '200 calls at once',
    measured: `${succeeded} succeed`,
    target: 'all',
    met: succeeded === 200,
  })
}

async function flood(bench, gateway) {
  const { stdout, omittedBytes } = await gateway.call('run_command', {
    command: 'echo $PPID; head -c 1G /dev/zero',
  })
  assert.ok(omittedBytes > 1e9)
  for (const [who, pid, limit] of [
    ['gateway', gateway.process.pid, 250],
    ['helper', parseInt(stdout), 120],
  ]) {
    const { peak } = memoryOf(pid)
    bench.report({
      what: `${who} memory at peak, while a command prints 1 GB`,
      measured: mb(peak),
      target: `${limit} MB`,
      met: peak <= limit,
    })
  }
}

async function overDistance(bench) {
  const gateway = new TestGateway(bench, { via: 'tunnel' })
  gateway.tunnelPort = await freePort()
  const proxy = await startProxy(bench, gateway.tunnelPort, { delayMs: ROUND_TRIP_MS / 2 })
  const transport = { tunnel: `127.0.0.1:${gateway.tunnelPort}`, dial: `127.0.0.1:${proxy.port}` }
  await gateway.configure({ plugins: { 'transport-ssh': transport, 'tools-shell': null } })
  await gateway.start()
  await gateway.enrol()
  const { echo, read } = await callsOn(gateway)
  const roundTripMs = await bareRoundTrip(bench)
  for (const [tool, action] of [
    ['run_command', echo],
    ['read_file', read],
  ]) {
    const [time] = await medians([action], { runs: 100, warmUp: 100 })
    const trips = time / roundTripMs
    bench.report({
      what: `\`${tool}\` over a ${ROUND_TRIP_MS} ms round trip`,
      measured: `${ms(time)} against ${ms(roundTripMs)} for one byte: ${trips.toFixed(2)} round trips`,
      target: '1.3',
      met: trips <= 1.3,
    })
  }
}

/** What one byte takes there and back through such a proxy, whose timers run a little late. */
async function bareRoundTrip(bench) {
  const mirror = createServer({ noDelay: true }, (socket) => socket.pipe(socket))
  await once(mirror.listen(0, '127.0.0.1'), 'listening')
  const { port } = await startProxy(bench, mirror.address().port, { delayMs: ROUND_TRIP_MS / 2 })
  const socket = connect({ port, host: '127.0.0.1', noDelay: true })
  const [time] = await medians([() => (socket.write('.'), once(socket, 'data'))], { runs: 50 })
  socket.end()
  mirror.close()
  return time
}
