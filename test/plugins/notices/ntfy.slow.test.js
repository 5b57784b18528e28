// Against ntfy's own server, from conda-forge.
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { condaBin } from '#fixtures/conda.js'
import { startGateway } from '#fixtures/gateway.js'
import { freePort, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'

const ntfy = join(condaBin('ntfy', 'ntfy'), 'ntfy')
const origin = `http://127.0.0.1:${await freePort()}`
const server = spawnClean(
  [
    ntfy,
    'serve',
    '--listen-http',
    new URL(origin).host,
    '--visitor-request-limit-exempt-hosts=127.0.0.1',
  ],
  {
    env: { HOME: scratchFolder(t) },
  },
)
t.teardown(() => stop(server))
await until(() => fetch(`${origin}/v1/health`).catch(() => false), 'ntfy to start')

const plugin = fileURLToPath(import.meta.resolve('#fixtures/events-plugin.js'))
const notices = { to: [{ url: `${origin}/agents`, format: 'ntfy' }] }
const gateway = await startGateway(t, { plugins: { [plugin]: null, notices } })

async function messages(count) {
  const poll = async () =>
    (await (await fetch(`${origin}/agents/json?poll=1`)).text()).split('\n').filter(Boolean)
  await until(async () => (await poll()).length >= count, `${count} messages`, 90_000)
  return (await poll()).map((line) => JSON.parse(line))
}

t.test('ntfy shows a need with its title, text and link, and a burst as one', async (t) => {
  const question = `Überweisen? ${'界'.repeat(3000)}`
  await gateway.call('raise', { key: 'a', agent: 'Zoë\nTags: x', summary: 'Zoë asks', question })
  const [first] = await messages(1)
  t.match(first, { title: 'Zoë Tags: x needs you', priority: 4, click: '/#need_' })
  t.match(first.message, /^Zoë asks\n\nÜberweisen\? 界+… \[\d+ more characters\]$/)
  t.same([first.attachment, first.tags], [undefined, undefined])

  const all = Array.from({ length: 20 }, (_, at) => ({ type: 'job.ended', summary: `Job ${at}` }))
  await gateway.call('emit', { all })
  const received = await messages(6)
  t.equal(received.length, 6)
  t.match(received[5], { title: '16 things happened', message: /^Job 4\n/ })
})
