import '#fixtures/only-loopback.js'
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { hold, startGrok } from '#fixtures/grok.js'
import { noisyPng, sentTo, serveImagine, serveSignIn, SIGNED_OUT } from '#fixtures/imagine.js'
import { PATH, until } from '#fixtures/processes.js'

const plugins = { 'tools-imagine': null, 'tools-shell': null }

/** For a wrapper around the real CLI, which then acts as if a later version had renamed `grep`. */
const RENAME_A_TOOL = 'for a; do shift; set -- "$@" "$(echo "$a" | sed s/,grep,/,gone,/)"; done'

/** The check's verdict, once the CLI has been quick enough to give one. */
function checkOf(gateway) {
  return until(async () => {
    const { ok, computers } = await gateway.call('status')
    const check = computers[0].checks.find(({ name }) => name === 'grok')
    return !check.detail.includes('is slow') && { ...check, allOk: ok }
  }, 'the check')
}

t.test('a signed-out CLI is signed in from a chat', async (t) => {
  const { xai, home } = await startGrok(t, SIGNED_OUT)
  const gateway = await startGateway(t, { home, plugins })
  let isApproved = false
  serveImagine(xai, await noisyPng(64))
  serveSignIn(xai, () => isApproved)
  xai.routes['GET /v1/settings'] = () => ({ subscription_tier_display: 'Free' })

  const signedOut = await checkOf(gateway)
  t.match(signedOut, { ok: false, optional: true, allOk: true, detail: 'signed out' })
  const refusal = await gateway.fail('ask_grok', { prompt: 'Hello' })
  t.match(refusal, /^GROK_SIGNED_OUT: /)
  t.match(refusal, signedOut.fix)

  const [, command] = /the command: (.*?)\. Then/.exec(signedOut.fix)
  const { job } = await gateway.call('run_command', { command, background: true })
  const shown = await until(async () => {
    const progress = (await gateway.call('get_job', { job })).progress
    return progress.includes('WDJB-MJHT') && progress
  }, 'the device code')
  t.match(shown, `${xai.url}/device`)
  isApproved = true
  t.match(await gateway.call('get_job', { job, waitMs: 50_000 }), { result: { exitCode: 0 } })
  t.match(await checkOf(gateway), { ok: true, detail: 'logged in with grok.com' })
  t.same(sentTo(xai, '/v1/responses'), [], 'no check spent quota')
  t.match(await gateway.call('ask_grok', { prompt: 'Hello' }), { state: 'done' })

  await t.test('a token that has just expired is not mistaken for no login', async (t) => {
    const file = join(home, '.grok/auth.json')
    writeFileSync(file, readFileSync(file, 'utf8').replace(/(?<="expires_at": *")\d{4}/, '2020'))
    t.match(await checkOf(gateway), { ok: true })
  })

  await t.test('a plan without Imagine has its own message', async (t) => {
    t.match(await gateway.fail('grok_image', { prompt: 'A cat' }), /^GROK_NOT_ON_PLAN: /)
  })
})

t.test('the CLI is looked for where it is installed, and judged by what it does', async (t) => {
  const { xai, home, path } = await startGrok(t)
  const elsewhere = join(home, 'opt/grok')
  const onPath = join(home, 'bin/grok')
  for (const folder of ['opt', 'bin']) mkdirSync(join(home, folder))
  const computer = { env: { PATH: `${join(home, 'bin')}:${PATH}` } }
  const configured = { 'tools-imagine': { grok: '~/opt/grok' } }
  const gateway = await startGateway(t, { home, plugins: configured, computer })
  const script = (text) => writeFileSync(elsewhere, `#!/bin/sh\n${text}\n`, { mode: 0o755 })
  const refusal = () => gateway.fail('ask_grok', { prompt: 'Hello' })

  await t.test('a missing one comes with the command that installs it', async (t) => {
    const missing = { ok: false, optional: true, allOk: true, fix: '@xai-official/grok' }
    t.match(await checkOf(gateway), { ...missing, detail: 'not at ~/opt/grok' })
    t.match(await refusal(), /^GROK_NOT_INSTALLED: /)
  })

  await t.test('one that fails at start-up is quoted', async (t) => {
    script('echo "Error: bad config.toml" >&2; exit 1')
    t.match(await checkOf(gateway), { ok: false, detail: 'bad config.toml' })
    t.match(await refusal(), /^GROK_FAILED: .*bad config.toml/)
  })

  await t.test('one that cannot be run says why', async (t) => {
    rmSync(elsewhere)
    writeFileSync(elsewhere, '')
    t.match(await refusal(), /^GROK_FAILED: .*EACCES/)
    rmSync(elsewhere)
  })

  await t.test('one that hangs does not spoil status', async (t) => {
    script('while [ -e "$0" ] && [ ! -e "$0.go" ]; do sleep 0.1; done')
    const { ok, computers } = await gateway.call('status')
    t.ok(ok)
    t.match(computers[0].checks.at(-1), { name: 'grok', ok: false, detail: 'is slow' })
    writeFileSync(`${elsewhere}.go`, '')
    await checkOf(gateway)
  })

  await t.test(
    'one that does not know a name in --tools, and fails open, is stopped',
    async (t) => {
      script(`${RENAME_A_TOOL}\n${path} "$@"`)
      xai.model = hold().wait
      t.match(await refusal(), /^GROK_UNCONFINED: .*run_terminal_command/)
    },
  )

  await t.test('even unstopped, it could change nothing', async (t) => {
    script(`${RENAME_A_TOOL}\n${path} "$@" | grep -v available_commands`)
    const input = { command: 'touch made', description: 'A step' }
    xai.model = ({ results }) => results[0] ?? { call: 'run_terminal_command', input }
    t.match(await gateway.call('ask_grok', { prompt: 'Hello' }), { answer: 'Denied' })
    t.notOk(existsSync(join(home, 'made')))
  })

  await t.test('with no setting, one on PATH is found', async (t) => {
    renameSync(path, onPath)
    computer.env.GROK_HOME = join(home, 'grok-home')
    await gateway.configure({ plugins, computer })
    await gateway.restart()
    await gateway.untilOnline()
    t.match(await checkOf(gateway), { ok: true, detail: /XAI_API_KEY.*Only a real call/ })
  })

  await t.test('conversations are found under GROK_HOME', async (t) => {
    xai.model = () => 'Hello'
    const { sessionId } = await gateway.call('ask_grok', { prompt: 'First' })
    t.ok(existsSync(join(home, 'grok-home/sessions')))
    t.match(await gateway.call('ask_grok', { prompt: 'Second', sessionId }), { state: 'done' })
  })
})
