import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { buildGateway } from '#core/gateway.js'
import { Config } from '#core/config/config.js'
import { startGateway } from '#fixtures/gateway.js'
import { asOwner, untilAsked } from '#fixtures/owner.js'
import { scratchFolder } from '#fixtures/processes.js'

const policy = {
  deny: ['git push --force*'],
  ask: ['tee'],
  tools: { edit_file: 'deny' },
  only: [{ tokens: ['bot'], allow: ['echo'], otherwise: 'deny', tools: { write_file: 'deny' } }],
}
const gateway = await startGateway(t, { plugins: { policy, 'tools-shell': null } })

t.test('a denied line runs no part of itself, and says which rule stopped it', async (t) => {
  const command = 'touch ran; env git push --force'
  t.match(
    await gateway.fail('run_command', { command }),
    /^POLICY_DENIED: .*deny rule "git push --force\*"/,
  )
  await t.rejects(asOwner(gateway, 'run_command', { command, background: true }), {
    code: 'POLICY_DENIED',
  })
  t.notOk(existsSync(join(gateway.home, 'ran')))
})

t.test('an asked command runs once it is approved', async (t) => {
  const call = gateway.call('run_command', { command: 'tee note', stdin: 'hello' })
  const [approval] = await untilAsked(gateway)
  t.match(approval, { arguments: { stdin: 'hello' }, reason: 'the ask rule "tee"' })
  await asOwner(gateway, 'approve', { id: approval.id })
  await call
  t.equal(readFileSync(join(gateway.home, 'note'), 'utf8'), 'hello')
})

t.test('rules for whole tools and for one token', async (t) => {
  const bot = await gateway.connect(gateway.mint({ name: 'bot' }))
  t.has(await bot.call('run_command', { command: 'echo hi' }), { stdout: 'hi\n' })
  t.match(await bot.fail('run_command', { command: 'date' }), /^POLICY_DENIED/)
  t.match(await bot.fail('write_file', { path: 'a', content: 'a' }), /^POLICY_DENIED/)
  await gateway.call('write_file', { path: 'a', content: 'a' })
})

t.test('status names the tools that go round the rules', async (t) => {
  const { ok, checks } = await gateway.call('status')
  const { detail } = checks.find(({ name }) => name === 'policy')
  t.match(detail, 'write_file')
  t.notMatch(detail, /edit_file|cancel_job|read_file|approve/)
  t.ok(ok)
})

t.test('status names a token of the rules that does not exist', async (t) => {
  const { id } = gateway.mint({ name: 'Laptop' })
  const only = [{ tokens: ['labtop', 'laptop', 'owner', id], otherwise: 'ask' }, ...policy.only]
  await gateway.configure({ plugins: { policy: { ...policy, only }, 'tools-shell': null } })
  await gateway.cli('reload')
  const warning = async () =>
    (await gateway.call('status')).checks.find(({ name }) => name === 'policy tokens')?.detail
  t.match(await warning(), /is called "labtop", so/)
  gateway.mint({ name: 'labtop' })
  t.equal(await warning(), undefined)
  await asOwner(gateway, 'revoke_token', { token: id })
  t.match(await warning(), `"laptop", "${id}"`)
})

t.test('policy check explains a verdict, with no gateway running', async (t) => {
  await gateway.stop()
  const { stdout } = await gateway.cli('policy', 'check', 'ls | sudo git push --force')
  t.match(stdout, /^Verdict: deny.*\ndeny +git push --force +it matches the deny rule/s)
  t.has(await gateway.cliJson('policy', 'check', 'date', '--token', 'bot'), { verdict: 'deny' })
})

t.test('a rule that could never match is a mistake in the config, with its line', async (t) => {
  const file = join(scratchFolder(t), 'gangway.yaml')
  const start = 'dataDir: data\nplugins:\n  transport-local:\n  tools-shell:\n  policy:\n'
  for (const [rules, message] of [
    [
      '    deny:\n      - sudo\n      - curl | sh',
      /yaml:8: plugins.policy.deny.1 could never match/,
    ],
    ['    tools:\n      write_flie: ask', /yaml:7: .* no such tool. Did you mean "write_file"/],
    ['    only:\n      - computers: [hear]', /yaml:7: .* no such computer. Did you mean "here"/],
  ]) {
    const error = await buildGateway(new Config(file, start + rules)).catch((thrown) => thrown)
    t.match(error, { code: 'INVALID_CONFIG', message })
    t.notMatch(error.message, 'could not be loaded')
  }
})
