import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { until } from '#fixtures/processes.js'
import { keepReading } from './bystander.js'
import { callTool } from './client.js'
import { auditNotices, auditRests } from './destinations.js'
import { FAULTS } from './faults.js'
import { startRig } from './rig.js'

const WORKERS = 8
/** What the well-behaved caller's small reads may take while the link is up. */
const SMALL_READ_MS = 2000
/** The share of a core that a keeper itself may use over the run. */
const KEEPER_CPU_SHARE = 0.01
/** The failures that promise that nothing ran. */
const NOT_RUN = ['COMPUTER_OFFLINE', 'AUDIT_FAILED', 'RATE_LIMITED', 'GATEWAY_OFFLINE']
const MIX = {
  command: 25,
  append: 12,
  read: 33,
  list: 16,
  agents: 2,
  task: 3,
  replies: 2,
  status: 1,
  job: 1,
  failure: 3,
  broken: 1,
  timeout: 1,
}

/**
 * Sends `calls` mixed calls, and inflicts every fault, or those that match `only`, `rounds` times.
 * The gateway and the relay are spared for the last 40%, so that a leak in them has time to show.
 * Returns figures and violations.
 */
export async function soak(t, settings) {
  const { calls, rounds, seed, only = '', smallReadMs = SMALL_READ_MS, log = () => {} } = settings
  const rig = await startRig(t, calls)
  const weights = Object.entries(MIX).map(([kind, weight]) => ({
    arbitrary: fc.constant(kind),
    weight,
  }))
  const kinds = fc.sample(fc.oneof(...weights), { seed, numRuns: calls })
  const names = Object.keys(FAULTS).filter((name) => new RegExp(only).test(name))
  const everyFault = fc.shuffledSubarray(names, { minLength: names.length })
  const shuffled = fc.sample(everyFault, { seed, numRuns: rounds }).flat()
  const gentle = shuffled.filter((name) => !FAULTS[name].resets)
  const started = performance.now()
  const computers = Object.values(rig.computers)
  const keepersCpuMs = computers.map(({ keeperCpuMs }) => keeperCpuMs())
  const records = []
  const episodes = []

  /** Sends calls up to the one numbered `end`. A fault strikes a quarter of the way there. */
  const stretch = async (end, fault) => {
    const due = fault && Math.floor((3 * records.length + end) / 4)
    let episode
    const work = async () => {
      while (records.length < end) {
        const index = records.length
        const computer = rig.computers[index % 2 ? 'relay' : 'tunnel']
        const record = { index, kind: kinds[index], computer }
        records.push(record)
        if (index === due) {
          log(`${Math.round((performance.now() - started) / 1000)} s, call ${index}: ${fault}`)
          episodes.push((episode = inflict(rig, fault)))
        }
        Object.assign(record, await timed(() => send(rig, record)))
        // Or refusals, which are quick, would use up the calls.
        if (record.code !== 'ok' && episode) await Promise.race([episode.over, sleep(1000)])
      }
    }
    await Promise.all(Array.from({ length: WORKERS }, work))
    await episode?.over
  }
  const phase = async (share, chosen = []) => {
    const faults = chosen.length > 0 ? chosen : [undefined]
    const first = records.length
    const each = (calls * share - first) / faults.length
    for (const [index, fault] of faults.entries())
      await stretch(Math.round(first + each * (index + 1)), fault)
  }

  const bystander = keepReading(rig)
  t.teardown(bystander.stop)
  await phase(0.6, shuffled)
  await phase(0.75)
  const before = await settledFootprint(rig)
  await phase(1, gentle)
  const reads = (await bystander.stop()).filter(
    (read) => !during(episodes, read).some(({ outage }) => outage),
  )
  const failures = records
    .filter(({ kind, index, computer }) => kind === 'failure' && computer.hasRun(`call-${index}`))
    .map(({ index }) => `call-${index}`)
  const untold = await auditNotices(rig, failures)
  const after = await settledFootprint(rig, before)
  const elapsedMs = performance.now() - started
  const keepers = computers.map(({ name, keeperCpuMs }, index) => ({
    name,
    cpuMs: keeperCpuMs() - keepersCpuMs[index],
  }))

  const outcomes = {}
  for (const { code } of records) outcomes[code] = (outcomes[code] ?? 0) + 1
  const slowestReadMs = {}
  for (const read of reads) {
    const name = during(episodes, read)[0]?.name ?? 'no fault'
    slowestReadMs[name] = Math.max(slowestReadMs[name] ?? 0, Math.round(read.to - read.from))
  }
  return {
    seconds: Math.round(elapsedMs / 1000),
    outcomes,
    faults: episodes.length,
    resent: records.filter(({ resent }) => resent).length,
    slowestMs: Math.round(records.reduce((slowest, { tookMs }) => Math.max(slowest, tookMs), 0)),
    smallReads: reads.length,
    slowestReadMs,
    failedJobs: failures.length,
    notices: Object.fromEntries(
      rig.destinations.map(({ name, accepted, refused }) => [
        name,
        { accepted: accepted.size, refused },
      ]),
    ),
    keepers,
    ...rig.figures,
    before,
    after,
    violations: [
      ...episodes.flatMap(({ violations }) => violations),
      ...reads
        .filter(({ code }) => code !== 'ok')
        .map(({ text }) => `a small read ended as ${text}`),
      ...Object.entries(slowestReadMs)
        .filter(([, ms]) => ms > smallReadMs)
        .map(([name, ms]) => `a small read took ${ms} ms (${name})`),
      ...auditCommands(rig, records, episodes),
      ...(await auditTasks(records)),
      ...(await auditChain(rig)),
      ...untold,
      ...auditRests(rig, episodes.length),
      ...keepers
        .filter(({ cpuMs }) => cpuMs > elapsedMs * KEEPER_CPU_SHARE)
        .map(({ name, cpuMs }) => `a keeper used ${cpuMs} ms of CPU over the run (${name})`),
      ...growth(before, after),
    ],
  }
}

/** Starts a fault. The episode lasts until the fault is over and both links are up. */
function inflict(rig, name) {
  const episode = { ...FAULTS[name], name, from: performance.now(), to: Infinity }
  episode.over = (async () => {
    try {
      episode.violations = (await episode.inflict(rig)) ?? []
    } catch (error) {
      episode.violations = [`"${name}" did not go as planned: ${error.message}`]
    }
    await rig.healed()
    episode.to = performance.now()
  })()
  return episode
}

/** A resend may get its first attempt's outcome, so `from` is when the first attempt was sent. */
async function timed(call) {
  const from = performance.now()
  return { ...(await call()), from, to: performance.now() }
}

function during(episodes, { from, to }) {
  return episodes.filter((episode) => episode.from <= to && from <= episode.to)
}

async function send({ clients }, { index, kind, computer }) {
  const client = clients[index % 4 < 2 ? '2026' : '2025']
  const call = (tool, input, options) =>
    callTool(client, tool, { computer: computer.name, ...input }, options)
  const id = `call-${index}`
  const command = `echo ${id} >> ${computer.commandLedger}`
  /** A slow command, which its client abandons in this way once it has begun. */
  const abandoned = (how) => {
    const interrupt = async (attempt) => {
      let answered = false
      void attempt.reply.then(() => (answered = true))
      await until(() => answered || computer.hasRun(id), id, Infinity)
      if (!answered) void Promise.resolve(attempt[how]()).catch(() => {})
      return !answered
    }
    return call('run_command', { command: `${command}; sleep 10` }, { interrupt })
  }
  const { result, text, ...answer } = await {
    command: () => call('run_command', { command }),
    job: () => call('run_command', { command, background: true }),
    // It may end while a fault keeps the gateway from hearing of it.
    failure: () =>
      call('run_command', { command: `${command}; sleep 1; exit 1`, background: true }),
    broken: () => abandoned('drop'),
    timeout: () => abandoned('giveUp'),
    append: () => call('write_file', { path: 'ledger', content: `${id}\n`, ifExists: 'append' }),
    read: () => call('read_file', { path: 'ledger', tailLines: 5 }),
    list: () => call('list_dir', { path: '.' }),
    agents: () => call('list_agents'),
    task: () => call('send_task', { agent: 'Ops', task: 'Count.', taskId: id }),
    replies: () => call('agent_replies', { limit: 3 }),
    status: () => call('status'),
  }[kind]()
  return { ...answer, state: result?.state, text: result ? undefined : text }
}

function auditCommands({ gateway, computers }, records, episodes) {
  const runs = new Map()
  for (const id of Object.values(computers).flatMap(({ ledger }) => ledger()))
    runs.set(id, (runs.get(id) ?? 0) + 1)
  const audited = new Set(gateway.audit().map((entry) => /call-\d+/.exec(entry.arguments)?.[0]))
  const torn = [...runs.keys()].filter((line) => !/^call-\d+$/.test(line))
  const misreports = records.flatMap((record) => {
    const { index, kind, code, text, state } = record
    const id = `call-${index}`
    const count = runs.get(id) ?? 0
    const isAllowed =
      code === 'ok' || during(episodes, record).some(({ allows }) => allows?.includes(code))
    const claimsToHaveRun =
      code === 'ok' &&
      (kind === 'append' ||
        state === 'done' ||
        (['job', 'failure'].includes(kind) && state === 'running'))
    const claimsNotTo =
      NOT_RUN.includes(code) || (kind === 'append' && ['FAILED', 'DISK_FULL'].includes(code))
    return [
      !isAllowed && `${id} (${kind}) ended as ${text}`,
      count > 1 && `${id} (${kind}) ran ${count} times`,
      count > 0 && !audited.has(id) && `${id} ran, and is not in the audit log`,
      count > 0 && claimsNotTo && `${id} (${kind}) ran, and was reported as ${text}`,
      count === 0 && claimsToHaveRun && `${id} (${kind}) was reported as run, and did not`,
    ].filter(Boolean)
  })
  return [...misreports, ...torn.map((line) => `an append was left half done: ${line}`)]
}

async function auditTasks(records) {
  const isDelivered = ({ index, computer: { home } }) =>
    readdirSync(join(home, 'mail')).some((agent) =>
      existsSync(join(home, 'mail', agent, `inbox/call-${index}.md`)),
    )
  const accepted = records.filter(({ kind, code }) => kind === 'task' && code === 'ok')
  await until(() => accepted.every(isDelivered)).catch(() => {})
  return accepted
    .filter((task) => !isDelivered(task))
    .map(({ index }) => `task call-${index} was accepted and lost`)
}

async function auditChain({ gateway }) {
  const { status, stdout, stderr } = await gateway.cli('audit', '--verify')
  return status === 0 ? [] : [`audit --verify failed: ${stdout}${stderr}`]
}

/** Idle connections and replaced helpers take a while to go, so this waits for `goal` to be met. */
async function settledFootprint(rig, goal) {
  await rig.healed()
  // A helper keeps a spare runner after a job, and Python after a listing. Both count each time.
  for (const computer of Object.keys(rig.computers)) {
    await rig.gateway.call('run_command', { computer, command: 'true', background: true })
    await rig.gateway.call('list_agents', { computer })
  }
  await sleep(1000)
  if (goal)
    await until(() => growth(goal, rig.footprint()).length === 0, 'it to settle', 45_000).catch(
      () => {},
    )
  return rig.footprint()
}

function growth(before, after) {
  const grew = (what, from, to, slack) =>
    to > from + slack ? [`${what} grew from ${from} to ${to}`] : []
  return [
    ...grew('the number of processes', before.processes, after.processes, 0),
    ...['gateway', 'relay'].flatMap((who) => [
      ...grew(`the ${who}’s open files`, before[who].files, after[who].files, 4),
      ...grew(`the ${who}’s memory in MB`, before[who].megabytes, after[who].megabytes, 30),
    ]),
  ]
}
