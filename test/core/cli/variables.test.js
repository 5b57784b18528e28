// A service has the config's variables. The owner's shell may lack them, or have newer ones.
import t from 'tap'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'
import { run } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'

const hook = await startWebhook(t)
const gateway = await startGateway(t, { via: 'tunnel', enrol: false })
const { HOME, GANGWAY_CONFIG } = gateway.env
const inShell = (args, env) => run([...GANGWAY, ...args], { env: { HOME, GANGWAY_CONFIG, ...env } })
const plugins = { notices: { to: [{ url: '${NTFY_URL}' }] } }

t.test('a reload says that a new or changed variable takes a restart', async (t) => {
  await gateway.configure({ plugins })
  for (const env of [{ NTFY_URL: hook.url }, {}]) {
    const { status, stderr } = await inShell(['reload'], env)
    t.equal(status, 2)
    t.match(stderr, /gangway.yaml:\d+: .*NTFY_URL.*restart it\. The gateway goes on/)
    t.notMatch(stderr, 'Export')
  }

  gateway.env.NTFY_URL = hook.url
  await gateway.restart()
  for (const env of [{ NTFY_URL: hook.url }, {}])
    t.match(await inShell(['reload'], env), { status: 0, stdout: /^Reloaded .*\n$/ })
  const changed = await inShell(['reload'], { NTFY_URL: `${hook.url}/new` })
  t.match(changed, { status: 0, stdout: /NTFY_URL has another value.*until a restart/ })
})

t.test('a command fails only for a variable that it needs', async (t) => {
  await gateway.stop()
  t.match(await inShell(['enroll', 'bots']), { status: 0, stdout: /Run this on "bots"/ })

  await gateway.configure({ config: { publicUrl: '${PUBLIC_URL}' } })
  const archive = `${gateway.folder}/backup.tar.gz`
  for (const args of [['pause'], ['token', 'revoke', 'tester'], ['audit'], ['backup', archive]])
    t.has(await inShell(args), { status: 0, stderr: '' }, args.join(' '))
  for (const args of [['serve'], ['token', 'create', '--name', 'new']])
    t.match(await inShell(args), { status: 2, stderr: /publicUrl uses .*Export PUBLIC_URL/ })
})
