// A plugin's own channel: the one in the guide, with the two functions that it leaves to the reader.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { privateTmuxFolder } from '#fixtures/tmux.js'

const home = scratchFolder(t)
const [requests, bundle] = [join(home, '.toy/requests'), join(home, 'channel.cjs')]
const [, shown] = /## Its channel[^]*?```js\n([^]*?)```/.exec(
  readFileSync('docs/guides/agent-kinds.md', 'utf8'),
)
const contents = `${shown}
  import * as fs from 'node:fs/promises'
  const folder = ${JSON.stringify(requests)}
  async function readRequests() {
    const names = await fs.readdir(folder).catch(() => [])
    return Promise.all(names.map(async (name) => JSON.parse(await fs.readFile(join(folder, name), 'utf8'))))
  }
  async function sendAnswer(session, label) {
    await fs.rename(join(folder, session), join(folder, '..', label))
    return 'answered'
  }`
await build({
  stdin: { contents, resolveDir: '.' },
  bundle: true,
  platform: 'node',
  outfile: bundle,
})

const plugin = fileURLToPath(new URL('stranger-plugin.js', import.meta.url))
const gateway = await startGateway(t, {
  home,
  env: { TOY_CHANNEL: pathToFileURL(bundle).href },
  computer: { env: privateTmuxFolder(t).env },
  plugins: { 'tools-panes': null, [plugin]: null },
})

t.test('it is heard once its folder is made, answered, and its failure is told', async (t) => {
  t.notOk((await gateway.call('list_panes')).elsewhere)
  mkdirSync(requests, { recursive: true })
  writeFileSync(
    join(requests, 'one'),
    JSON.stringify({ session: 'one', id: '1', command: 'ls  -l' }),
  )
  const [agent] = await until(
    async () => (await gateway.call('list_panes')).elsewhere,
    'its agent',
    5000,
  )
  t.has(agent, { agentId: 'one', state: 'blocked', may: ['answer'], request: { text: 'ls  -l' } })
  t.has(await gateway.call('answer_pane', { questionId: agent.questionId, choice: 'No' }), {
    outcome: 'answered',
  })
  t.ok(existsSync(join(home, '.toy/No')))

  writeFileSync(join(requests, 'two'), 'nonsense')
  const check = async () =>
    (await gateway.call('status')).computers[0].checks.find(({ name }) => name === 'toy channel')
  t.match(await until(check, 'the line in status'), { ok: false, detail: /JSON/ })
})
