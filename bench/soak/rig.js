import { smallDisk } from '#fixtures/small-disks.js'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { BareClient } from '#fixtures/bare-client.js'
import { writeTeam } from '#fixtures/bots.js'
import { TestGateway } from '#fixtures/gateway.js'
import { descendants, freePort, run, until } from '#fixtures/processes.js'
import { startProxy } from '#fixtures/proxy.js'
import { RELAY_KEY, startRelay } from '#fixtures/relay.js'
import { shiftableClock } from '#fixtures/shifted-clock.js'
import { cpuMs, memoryOf } from '../measure.js'
import { startDestinations } from './destinations.js'

/**
 * One gateway with two computers, `tunnel` and `relay`, each linked through a proxy that can freeze or
 * slow down. Each of the three has a disk of its own, with room for what `calls` calls write.
 * The gateway has a wall clock of its own, and sends notices to four destinations.
 */
export async function startRig(t, calls) {
  const relay = await startRelay(t)
  const destinations = await startDestinations(t)
  const gateway = new TestGateway(t, { via: 'tunnel' })
  const shiftClock = shiftableClock(gateway)
  const megabytes = 32 + Math.ceil(calls / 1000)
  const disk = smallDisk(t, gateway.dataDir, megabytes)
  gateway.tunnelPort = await freePort()
  const computers = {
    tunnel: await makeComputer(t, gateway, {
      name: 'tunnel',
      transport: 'ssh',
      port: gateway.tunnelPort,
      megabytes,
    }),
    relay: await makeComputer(t, gateway, {
      name: 'relay',
      transport: 'relay',
      port: relay.port,
      megabytes,
    }),
  }
  await gateway.configure({
    plugins: {
      'transport-ssh': {
        tunnel: `127.0.0.1:${gateway.tunnelPort}`,
        dial: `127.0.0.1:${computers.tunnel.proxy.port}`,
      },
      'transport-relay': { url: `http://127.0.0.1:${computers.relay.proxy.port}`, key: RELAY_KEY },
      'tools-shell': null,
      'tools-agents': { mailDir: '~/mail' },
      notices: { to: destinations.map(({ settings }) => settings) },
    },
    config: { computers: { tunnel: computers.tunnel.settings, relay: computers.relay.settings } },
  })
  await gateway.start()
  for (const { name, home } of Object.values(computers)) {
    const { command } = await gateway.cliJson('enroll', name)
    const { status, stderr } = await gateway.onComputer(command, { HOME: home })
    if (status !== 0) throw new Error(`${name} did not enrol: ${stderr}`)
    await gateway.call('agent_mail_setup', { computer: name })
  }

  const healed = () =>
    until(
      async () => (await gateway.call('status')).computers.every(({ online }) => online),
      'both links to heal',
      120_000,
    )
  /** A client with a token of its own. */
  const newClient = (name, era) => {
    const { id, token } = gateway.mint({ name })
    const client = new BareClient({ url: gateway.url, token }, { era })
    t.teardown(() => client.close())
    return Object.assign(client, { id })
  }
  const clients = {
    2025: await newClient('worker', '2025').initialize(),
    2026: newClient('worker', '2026'),
  }
  return {
    gateway,
    relay,
    disk,
    computers,
    destinations,
    clients,
    newClient,
    shiftClock,
    /** What faults have measured, for the report. */
    figures: {},
    healed,
    footprint: () => footprint(gateway, relay),
  }
}

async function makeComputer(t, gateway, { name, transport, port, megabytes }) {
  const home = join(gateway.folder, name)
  const disk = smallDisk(t, home, megabytes)
  // Commands write theirs off that disk, so that it tells whether they ran even while the disk is full.
  const ledgers = [`${home}.ledger`, join(home, 'ledger')]
  writeTeam(home, 3)
  writeFileSync(join(home, 'id'), name)
  // The blank lines make reading a ledger's end fetch a full page, from the first call on.
  for (const ledger of ledgers) writeFileSync(ledger, '\n'.repeat(50_000))
  t.teardown(() => run([join(home, '.gangway/bin/keeper'), 'stop']))
  const keeper = () => Number(readFileSync(join(home, '.gangway/run/keeper.pid'), 'utf8'))
  return {
    name,
    home,
    disk,
    proxy: await startProxy(t, port),
    settings: { transport, identity: { file: '~/id' }, env: { HOME: home } },
    /** The processes under its keeper whose command line matches. */
    find: (pattern) => descendants(keeper()).filter(({ command }) => pattern.test(command)),
    keeperCpuMs: () => cpuMs([keeper()], { children: false }),
    /** With that of all that the keeper has started. */
    linkCpuMs: () => cpuMs([keeper(), ...descendants(keeper()).map(({ pid }) => pid)]),
    commandLedger: ledgers[0],
    hasRun: (id) => readFileSync(ledgers[0]).includes(`${id}\n`),
    ledger: () => ledgers.flatMap((file) => readFileSync(file, 'utf8').split('\n').filter(Boolean)),
  }
}

function footprint(gateway, relay) {
  const of = ({ process: { pid } }) => ({
    megabytes: Math.round(memoryOf(pid).now),
    files: readdirSync(`/proc/${pid}/fd`).length,
  })
  // Orphans count too, so processes are found by the folder that their command or environment names.
  const isOurs = (pid) => {
    try {
      return ['cmdline', 'environ'].some((file) =>
        readFileSync(`/proc/${pid}/${file}`).includes(gateway.folder),
      )
    } catch {
      return false
    }
  }
  const processes = readdirSync('/proc').filter((name) => /^\d+$/.test(name) && isOurs(name)).length
  return { gateway: of(gateway), relay: of(relay), processes }
}
