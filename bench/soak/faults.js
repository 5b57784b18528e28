// What the soak inflicts. Each fault resolves once it is over, to the violations that it saw itself.
// `outage` marks one that takes a link down, and `allows` lists the failures that are true under it.
import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import Sqlite from 'better-sqlite3'
import sharp from 'sharp'
import { until } from '#fixtures/processes.js'
import { YEAR_MS } from '#fixtures/shifted-clock.js'
import { jumpClock } from './clock.js'
import { stallDownloads } from './downloads.js'

const HOLD_MS = 5000
const ONE_MEGABIT = 125_000
const AWAY_MS = 60_000
/** Waits of 1, 2, 4, 8 and then 10 s make nine. A relay's link dials more often, but starts no process to. */
const MOST_DIALS = { tunnel: 15, relay: 45 }
const MOST_DIALLING_CPU_MS = AWAY_MS / 10
const LINK_LOST = ['COMPUTER_OFFLINE', 'OUTCOME_UNKNOWN']
const UNRECORDED = ['AUDIT_FAILED', 'STORE_FAILED']

const kill = (processes) => processes.forEach(({ pid }) => process.kill(pid, 'SIGKILL'))
const outage = (inflict, more) => ({ outage: true, allows: LINK_LOST, inflict, ...more })
const withRestart = (inflict) =>
  outage(inflict, { resets: true, allows: [...LINK_LOST, 'GATEWAY_OFFLINE', 'CANCELLED'] })
const expect = (holds, violation) => (holds ? [] : [violation])

/** `resets` marks a fault that restarts the gateway or the relay, or swells it, and so hides a leak. */
export const FAULTS = {
  'kill the gateway': outage(({ gateway }) => gateway.restart('SIGKILL'), { resets: true }),
  'stop the gateway': withRestart(({ gateway }) => gateway.restart('SIGTERM')),
  'keep the gateway away for a minute': withRestart(stayAway),
  'set the clock a year ahead, and back': withRestart((rig) => jumpClock(rig, YEAR_MS)),
  'set the clock a year behind, and back': withRestart((rig) => jumpClock(rig, -YEAR_MS)),
  'kill the helper behind the tunnel': outage(({ computers }) =>
    kill(computers.tunnel.find(/^gangway-helper/)),
  ),
  'kill the helper behind the relay': outage(({ computers }) =>
    kill(computers.relay.find(/^gangway-helper/)),
  ),
  'kill sshd': outage(({ computers }) => kill(computers.tunnel.find(/sshd/).reverse())),
  'kill the relay': outage(({ relay }) => relay.stop('SIGKILL').then(() => relay.start()), {
    resets: true,
  }),
  'freeze both links': outage(
    ({ computers }) => Object.values(computers).forEach(({ proxy }) => proxy.freeze()),
    { resets: true },
  ),
  'move large files over slow links': { inflict: transferSlowly, resets: true },
  'stall downloads beside large transfers': { inflict: stallDownloads, resets: true },
  'let 200 commands time out together': { inflict: timeOutTogether, resets: true },
  'flood from one token': { inflict: flood, resets: true },
  'fill the gateway’s disk': { inflict: fillGatewayDisk, allows: UNRECORDED },
  'lock the database': { inflict: lockDatabase, allows: UNRECORDED },
  'fill the computers’ disks': { inflict: fillComputerDisks, allows: ['FAILED', 'DISK_FULL'] },
}

/** Meanwhile each keeper must go on dialling, and cost its computer next to nothing. */
async function stayAway({ gateway, computers, figures }) {
  const sample = ({ proxy, linkCpuMs }) => ({ dials: proxy.connections(), cpuMs: linkCpuMs() })
  const watch = async (computer) => {
    const before = sample(computer)
    await sleep(AWAY_MS)
    const after = sample(computer)
    const [dials, cpuMs] = [after.dials - before.dials, after.cpuMs - before.cpuMs]
    const { name } = computer
    figures[`a minute without the gateway (${name})`] = { dials, cpuMs }
    return [
      ...expect(dials > 0 && dials <= MOST_DIALS[name], `${dials} dials in a minute (${name})`),
      ...expect(
        cpuMs <= MOST_DIALLING_CPU_MS,
        `a minute’s dials took ${cpuMs} ms of CPU (${name})`,
      ),
    ]
  }
  await gateway.stop()
  const watching = Promise.all(Object.values(computers).map(watch))
  return (await watching.finally(() => gateway.start())).flat()
}

/** An image comes one way and a file goes the other, on both links at once. */
async function transferSlowly(rig) {
  const raw = { width: 700, height: 700, channels: 3 }
  const image = await sharp(randomBytes(700 * 700 * 3), { raw })
    .png()
    .toBuffer()
  const content = randomBytes(750_000).toString('hex')
  const client = rig.newClient('mover')
  const transfer = async ({ name: computer, home, proxy }) => {
    writeFileSync(join(home, 'large.png'), image)
    proxy.throttle(ONE_MEGABIT)
    const [read, written] = await Promise.all([
      client.call('read_file', { computer, path: 'large.png' }),
      client.call('write_file', { computer, path: 'large.txt', content, ifExists: 'overwrite' }),
    ])
    proxy.throttle(Infinity)
    const arrived =
      written.code === 'ok' && readFileSync(join(home, 'large.txt'), 'utf8') === content
    return [
      ...expect(read.code === 'ok', `a slow read ended as ${read.text}`),
      ...expect(arrived, `a slow write did not arrive whole: ${written.text}`),
    ]
  }
  return (await Promise.all(Object.values(rig.computers).map(transfer))).flat()
}

async function timeOutTogether(rig) {
  const client = rig.newClient('sleeper')
  const sleepOnce = (_, index) =>
    client.call('run_command', { command: `sleep 50 # ${index}`, timeoutMs: 3000 })
  const replies = await Promise.all(Array.from({ length: 200 }, sleepOnce))
  client.close()
  const wrong = replies.filter(({ result }) => result?.state !== 'timed_out')
  return expect(wrong.length === 0, `${wrong.length} timeouts ended otherwise: ${wrong[0]?.text}`)
}

/** It asks for 1,000 waits, repeats each that is refused at once, and is then revoked. */
async function flood(rig) {
  const { gateway } = rig
  const client = rig.newClient('flooder')
  const { job } = (await client.call('run_command', { command: 'sleep 200', background: true }))
    .result
  const codes = new Set()
  const insist = async () => {
    let code
    do {
      code = (await client.call('get_job', { job, waitMs: 50_000 }).catch(() => ({}))).code
      codes.add(code)
    } while (code !== 'UNAUTHORIZED')
  }
  const flooding = Promise.all(Array.from({ length: 1000 }, insist))
  await until(() => codes.has('RATE_LIMITED'), 'the flood to be limited')
  await sleep(HOLD_MS)
  const { checks } = await gateway.call('status')
  await gateway.cliJson('token', 'revoke', client.id)
  const revokedAt = performance.now()
  await flooding
  const lingeredMs = Math.round(performance.now() - revokedAt)
  client.close()
  await gateway.call('cancel_job', { job })
  return [
    ...expect(JSON.stringify(checks).includes(client.id), 'status did not name the flooder'),
    ...expect(lingeredMs < 10_000, `a revoked token’s calls went on for ${lingeredMs} ms`),
  ]
}

function fillGatewayDisk(rig) {
  // Or the log would have room to spare, from writes that have since been moved out of it.
  rig.gateway.withStore(({ db }) => db.pragma('wal_checkpoint(TRUNCATE)'))
  rig.disk.fill()
  return whileUnwritable(rig, /disk is full/, () => rig.disk.empty())
}

function lockDatabase(rig) {
  const other = new Sqlite(join(rig.gateway.dataDir, 'gangway.db')).exec('BEGIN IMMEDIATE')
  return whileUnwritable(rig, /write lock/, () => other.close())
}

async function whileUnwritable({ gateway }, diagnosis, cure) {
  const troubles = async () => (await gateway.call('status')).checks.filter(({ ok }) => !ok)
  await sleep(HOLD_MS)
  const said = JSON.stringify(await troubles())
  cure()
  await until(async () => !diagnosis.test(JSON.stringify(await troubles())), 'the store to heal')
  return expect(diagnosis.test(said), `status said ${said}, and not ${diagnosis}`)
}

async function fillComputerDisks({ computers }) {
  const disks = Object.values(computers).map(({ disk }) => disk)
  for (const disk of disks) disk.fill()
  await sleep(HOLD_MS)
  for (const disk of disks) disk.empty()
}
