import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startTestGateway } from 'gangway-mcp/testing'
import { AuditLog } from '#core/audit/log.js'
import { Store } from '#core/store/store.js'
import { TestGateway } from '#fixtures/gateway.js'
import { scratchFolder } from '#fixtures/processes.js'
import { medians } from './measure.js'

const RUNS = { runs: 3000 }
const ENTRIES = 1_000_000
const COMMAND = 'cd app && env CI=1 npm test -- --bail 2>&1 | tail -n 20; git push origin main'
const STARTED = {
  grantId: 'gw_0123abcd',
  account: 'phone',
  client: 'claude-ai',
  tool: 'run_command',
  computer: 'bots',
  arguments: { command: COMMAND },
  outcome: 'running',
}
const ENDED = { outcome: 'ok', durationMs: 12, computer: 'bots', details: { exitCode: 0 } }

/** Starting bash varies by more than the rules cost, so this `run_command` starts nothing. */
const EMPTY_TOOL = `export default async ({ gangway }) => gangway.addTools([{
  name: 'run_command', description: 'Does nothing.', effect: 'control', run: () => ({}),
  input: { type: 'object', properties: { command: { type: 'string' } } },
}])`

export default async (bench) => {
  const [rules, chain] = [await costOfRules(bench), await costOfChain(bench)]
  const fine = (value) => `${value.toFixed(2)} ms`
  bench.report({
    what: 'what a hundred rules and the audit chain add to a call',
    measured: `${fine(rules + chain)}: ${fine(rules)} and ${fine(chain)}`,
    target: '0.5 ms',
    met: rules + chain < 0.5,
  })
  await verifying(bench)
}

/** No rule matches, so each is tried on every part of the line. */
async function costOfRules(bench) {
  const plugin = join(scratchFolder(bench), 'empty-tool.mjs')
  writeFileSync(plugin, EMPTY_TOOL)
  const programs = ['git push', 'npm', 'rm -r', 'docker', 'kubectl delete']
  const rules = Array.from({ length: 100 }, (_, at) => `${programs[at % 5]} --option-${at}*`)
  const policy = { deny: rules.slice(0, 50), ask: rules.slice(50) }
  const gateways = [
    await startTestGateway({ plugins: { [plugin]: null } }),
    await startTestGateway({ plugins: { [plugin]: null, policy } }),
  ]
  for (const gateway of gateways) bench.teardown(gateway.close)
  const denied = gateways[1].call('run_command', { command: 'git push --option-0' })
  await assert.rejects(denied, { code: 'POLICY_DENIED' })

  const calls = gateways.map((gateway) => () => gateway.call('run_command', { command: COMMAND }))
  const [without, withRules] = await medians(calls, RUNS)
  return withRules - without
}

/** The chain cannot be turned off, so it is held against the same two writes with no links. */
async function costOfChain(bench) {
  const [plain, chained] = [0, 1].map(() => new Store(scratchFolder(bench)))
  const [, log] = [plain, chained].map((store) => new AuditLog(store))
  const insert = plain.quickDb.prepare(
    `INSERT INTO audit (time, grantId, account, client, tool, computer, arguments, outcome, stranger)
     VALUES (@time, @grantId, @account, @client, @tool, @computer, @arguments, @outcome, 0)`,
  )
  const update = plain.quickDb.prepare(
    'UPDATE audit SET outcome = @outcome, durationMs = @durationMs, details = @details WHERE id = @id',
  )
  const unchained = () => {
    const row = { time: new Date().toISOString(), arguments: JSON.stringify(STARTED.arguments) }
    const id = insert.run({ ...STARTED, ...row }).lastInsertRowid
    update.run({ ...ENDED, id, details: JSON.stringify(ENDED.details) })
  }
  const [without, withChain] = await medians(
    [unchained, () => log.finish(log.record(STARTED), ENDED)],
    RUNS,
  )
  for (const store of [plain, chained]) store.close()
  return withChain - without
}

/** Every entry is of an acting call, which has two links and so takes longest. */
async function verifying(bench) {
  const gateway = new TestGateway(bench)
  await gateway.configure()
  gateway.withStore((store) => {
    const log = new AuditLog(store)
    const addBatch = store.quickDb.transaction(() => {
      for (let count = 0; count < 10_000; count++) log.finish(log.record(STARTED), ENDED)
    })
    for (let count = 0; count < ENTRIES; count += 10_000) addBatch()
  })
  const started = performance.now()
  const { entries } = await gateway.cliJson('audit', '--verify')
  const seconds = (performance.now() - started) / 1000
  assert.equal(entries, ENTRIES)
  bench.report({
    what: '`gangway audit --verify` of a million entries',
    measured: `${seconds.toFixed(1)} s`,
    target: '15 s',
    met: seconds < 15,
  })
}
